"""Reruns the findings with other seeds, and writes each claim's two verdicts to other_seeds.csv.

It fails if a verdict turns into its opposite. Bold phrases whose words or signs differ are printed,
since only a reader can tell an opposite from a close call. `other_seeds.py 200` takes another seed.
"""

import json
import re
import subprocess
import sys
from itertools import zip_longest
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
FINDINGS = ["00", "1", "2", "50", "90"]


def rerun(seed):
    """The folder of a full run on field data."""
    command = [sys.executable, "-m", "tbmlib", "run", *FINDINGS, "--data", "field"]
    said = subprocess.check_output([*command, "-p", "seed", seed], cwd=ROOT, encoding="utf-8")
    [folder] = re.findall("Up to date: (.*)", said)
    return Path(folder)


def bold_phrases(notebook):
    """What the cells said in bold."""
    cells = json.loads(notebook.read_bytes())["cells"]
    outputs = (output for cell in cells for output in cell.get("outputs", []))
    texts = ("".join(output.get("data", {}).get("text/markdown", "")) for output in outputs)
    prose = " ".join(text for text in texts if not text.startswith("```"))
    return re.findall(r"\*\*(.+?)\*\*", " ".join(prose.split()))


def words(phrase):
    return re.sub(r"\d*\.\d+|\d+%", "", phrase)


def main(seed="100"):
    other = rerun(seed)
    for rerun_notebook in sorted(other.glob("notebooks/*.ipynb")):
        both = map(bold_phrases, (ROOT / "notebooks" / rerun_notebook.name, rerun_notebook))
        for before, after in zip_longest(*both, fillvalue=""):
            if words(before) != words(after):
                print(f"{rerun_notebook.stem}: {before!r} became {after!r}")

    ours, theirs = (
        pd.read_csv(folder / "tables/scorecard.csv", index_col="claim")[["obtained", "verdict"]]
        for folder in (ROOT, other)
    )
    card = ours.join(theirs.add_prefix("other_"))
    card.to_csv(ROOT / "benchmarks/other_seeds.csv", lineterminator="\n")
    moved = card[card["verdict"] != card["other_verdict"]]
    print(f"{len(moved)} of {len(card)} verdicts moved:\n{moved.to_string()}")
    verdicts = moved[["verdict", "other_verdict"]]
    turned = verdicts.eq("not reproduced").any(axis=1) & verdicts.ne("inconclusive").all(axis=1)
    return f"These turned into their opposite: {list(moved.index[turned])}" if turned.any() else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
