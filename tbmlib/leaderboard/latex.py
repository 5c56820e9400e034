"""A table of scores as a paper would print it."""

import pandas as pd

from tbmlib.leaderboard.scores import HEADLINES, HIGHER_IS_BETTER, METRICS

_CAUTIONS = {"guangzhou": " (digitised labels)"}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def tables(scores: pd.DataFrame, rank: pd.DataFrame, stem: str, caveat: str = "") -> dict[str, str]:
    """By file name: the headline, each other metric, and the overall score of one kind of task."""
    headline = HEADLINES[rank["kind"].iloc[0]]
    files = {
        f"{stem}.tex" if metric == headline else f"{stem}_{metric}.tex": tabular(
            scores, metric, caveat
        )
        for metric in scores["metric"].unique()
    }
    overall = rank.assign(task="all tasks/geometric mean", metric=headline)
    return files | {f"{stem}_rank.tex": tabular(overall, headline, caveat)}


def tabular(scores: pd.DataFrame, metric: str, caveat: str = "") -> str:
    """One metric, with a block for each tunnel and a column for each task. It needs booktabs."""
    rows = scores[scores["metric"] == metric].copy()
    rows[["site", "column"]] = rows["task"].str.rsplit("/", n=1, expand=True)
    digits = 2 if metric == "mape" else 3
    shown = rows["value"].round(digits)  # so that equal numbers are both bold
    best = shown.groupby(rows["task"]).transform("max" if metric in HIGHER_IS_BETTER else "min")
    bold = (shown == best) & (metric != "coverage")
    value, low, high = (rows[c].map(f"{{:.{digits}f}}".format) for c in ("value", "low", "high"))
    value = value.mask(bold, r"\textbf{" + value + "}")
    rows["cell"] = value + r" {\scriptsize[" + low + ", " + high + "]}"

    columns = rows["column"].unique()

    def across(text: str, style: str) -> str:
        return rf"\multicolumn{{{1 + len(columns)}}}{{@{{}}l}}{{{style} {_text(text)}}} \\"

    heads = (rf"\multicolumn{{1}}{{c}}{{{_text(heading(column))}}}" for column in columns)
    lines = [rf"\begin{{tabular}}{{@{{}}l{'r' * len(columns)}@{{}}}}", r"\toprule"]
    lines.append(" & ".join([_text(METRICS[metric]), *heads]) + r" \\")
    for site, block in rows.groupby("site", sort=False):
        lines += [r"\midrule", across(heading(site), r"\itshape")]
        for model, cells in block.groupby("model", sort=False):
            filled = cells.set_index("column")["cell"].reindex(columns, fill_value="--")
            lines.append(" & ".join([f"{{{_text(model)}}}", *filled]) + r" \\")
    notes = ["In brackets, the 95% block-bootstrap interval.", caveat and f"{caveat}."]
    lines += [r"\bottomrule", across(" ".join(notes).strip(), r"\footnotesize"), r"\end{tabular}"]
    return "\n".join([r"{\small", *lines, "}\n"])


def heading(part: str) -> str:
    """Half of a task's name, as a title."""
    return part[:1].upper() + part[1:].replace("_", " ") + _CAUTIONS.get(part, "")


def _text(text: str) -> str:
    return " ".join(str(text).split()).translate(_ESCAPES)
