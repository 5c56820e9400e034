"""Many drives from one parameter file: a folder and a report for each, and a summary."""

import re
import tempfile
import time
from pathlib import Path
from typing import Any

from tbmlib.cache.paths import build_folder, bundled_notebooks, project_root, write_whole
from tbmlib.notebook.parameters import check_names, check_values
from tbmlib.reports.batches import merged, read_drives
from tbmlib.workflow.notebooks import find_notebooks
from tbmlib.workflow.runner import update


def run_batch(file: Path, budget: dict[str, int], given: dict[str, Any], out: Path | None) -> None:
    """Run every drive, whatever becomes of the others. Raise an error at the end if any failed."""
    import pandas as pd

    from tbmlib.notebook.spreadsheet import csv_bytes

    drives = read_drives(file)
    if out is None:
        (build_folder() / "reports").mkdir(parents=True, exist_ok=True)
        out = Path(tempfile.mkdtemp("", time.strftime("%Y%m%d-%H%M-"), build_folder() / "reports"))
    elif out.exists():
        raise ValueError(
            f"{out} exists already. Name a new folder, so that nothing is overwritten."
        )
    else:
        out.mkdir(parents=True)

    rows = []
    for number, (name, parameters) in enumerate(drives.items(), start=1):
        # The number keeps apart names that differ only in case or punctuation.
        folder = (
            out.resolve() / f"{number}-{re.sub(r'[^0-9A-Za-z_一-鿿]+', '-', name)[:40].strip('-')}"
        )
        print(f"Drive {name}", flush=True)
        try:
            _report(name, merged(parameters, given), budget, folder)
            result, detail = "ok", f"{folder.name}/report.html"
        except Exception as error:  # whatever it is, the other drives still get their reports
            result, detail = "failed", getattr(error, "cause", str(error))
        rows.append({"drive": name, "result": result, "detail": detail})
    write_whole(out / "summary.csv", csv_bytes(pd.DataFrame(rows)))
    width = max(map(len, [*drives, "drive"]))
    for row in [{"drive": "drive", "result": "result", "detail": f"in {out}"}, *rows]:
        print(f"{row['drive']:{width}}  {row['result']:6}  {row['detail']}")
    if failed := sum(row["result"] == "failed" for row in rows):
        raise ValueError(f"{failed} of {len(rows)} drives failed.")


def _report(name: str, parameters: dict[str, Any], budget: dict[str, int], folder: Path) -> None:
    # Without a path a notebook runs its example, which must not pass for a drive's report.
    if not parameters.get("path") or "notebook" not in parameters:
        raise ValueError("A drive needs a `path`, and a `notebook`: 31 for a log or 32 for rings.")
    own = project_root() / "notebooks"
    number = str(parameters.pop("notebook"))
    notebook, *others = find_notebooks(
        own if any(own.glob(f"{number}*")) else bundled_notebooks(), [number]
    )
    if others:
        raise ValueError(f"`notebook: {number}` names more than one notebook.")
    check_names(parameters, notebook.defaults)
    check_values(parameters)
    update(notebook.without_its_drive(), {"name": name} | budget | parameters, folder)
    if not (folder / "report.html").exists():
        raise ValueError(f"{notebook.path.name} writes no report.html. Use notebook 31 or 32.")
