"""The papers' own numbers, for showing beside ours."""

import tomllib
from pathlib import Path

import pandas as pd


def published(paper: str, name: str) -> pd.DataFrame | pd.Series:
    """A table of the "torque" or the "ground" paper, or its loose "facts"."""
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    rows = tomllib.loads(text)[paper][name]
    if "columns" not in rows:
        return pd.Series(rows, dtype=object)
    columns = rows.pop("columns")
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    return table.rename(index=lambda row: int(row) if row.isdigit() else row)


def beside(ours: pd.DataFrame, paper: pd.DataFrame) -> pd.DataFrame:
    """Our rows, with each column that the paper also has followed by the paper's."""
    paper = paper.reindex(ours.index)
    sides = {"ours": ours, "paper": paper}
    shared = [column for column in ours if column in paper]
    return pd.DataFrame({(c, side): table[c] for c in shared for side, table in sides.items()})
