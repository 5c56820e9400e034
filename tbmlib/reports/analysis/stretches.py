"""Runs of neighbouring rows, and where they lie."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage


def runs(mask: Any) -> list[slice]:
    """Each unbroken run of true values."""
    return [run for (run,) in ndimage.find_objects(ndimage.label(mask)[0])]


def alike(rows: pd.DataFrame, *columns: str) -> pd.Series:
    """Numbers that change where a row is skipped, at a new drive, and with each of `columns`."""
    same = rows[["drive", *columns]].assign(skipped=rows.index - np.arange(len(rows)))
    return same.ne(same.shift()).any(axis=1).cumsum()


def numbers(flagged: pd.Series, breaks: pd.Series, shortest: int = 3) -> pd.Series:
    """Count from 1 the runs of at least `shortest` flagged rows, and give other rows 0."""
    run = (flagged.ne(flagged.shift()) | breaks).cumsum()
    long = flagged & (run.groupby(run).transform("size") >= shortest)
    return (long & run.ne(run.shift())).cumsum().where(long, 0)


def ends(rows: pd.DataFrame, stretch: Any) -> pd.DataFrame:
    """Where each stretch of rows begins and ends, in all the ways that the rows can tell."""
    groups = rows.groupby(stretch)
    table = groups[["drive"]].first()
    for place in rows.columns.intersection(["ring", "chainage"]):
        table[f"first_{place}"] = groups[place].first()
        table[f"last_{place}"] = groups[place].last()
    if "time" in rows:
        table["start"] = groups["time"].min()
        table["end"] = groups["end" if "end" in rows else "time"].max()
    return table.assign(length=groups.size())
