"""What matters on site: late warnings of a change of ground, false alarms, and thin lenses."""

import numpy as np
import pandas as pd

LENS = 5  # rings: anything thinner is a lens


def _starts(rows: pd.DataFrame, drive: np.ndarray) -> pd.Series:
    """True where a row does not follow on from the one before it."""
    return (rows["row"].diff() != 1) | (np.diff(drive[rows["row"]], prepend=-1) != 0)


def changes(rows: pd.DataFrame, drive: np.ndarray) -> pd.DataFrame:
    """For each change: its `kind`, and how many rings `late` the new ground is first called.

    `rows` are one model's answers to one task. Ground that it never calls is infinitely late.
    The kinds are a lens, a return to the stratum that a lens interrupted, and a new stratum.
    """
    rows = rows.sort_values("row")
    starts = _starts(rows, drive)
    runs = rows.assign(start=starts).groupby((starts | (rows["truth"].diff() != 0)).cumsum())
    ground, start, thin = runs["truth"].first(), runs["start"].first(), runs.size() < LENS
    before = ground.mask(thin & ~start).ffill().shift()
    late = runs["right"].apply(lambda hits: hits.argmax() if hits.any() else np.inf)
    kind = np.select([thin, ground == before], ["lens", "return"], "stratum")
    return pd.DataFrame({"kind": kind, "late": late})[~start]


def false_alarms(rows: pd.DataFrame, drive: np.ndarray) -> int:
    """How often the call turns to ground that is not there, nor within the next few rings."""
    rows = rows.sort_values("row")
    turns = (rows["predicted"].diff() != 0) & ~_starts(rows, drive)
    comes = sum(rows["truth"].shift(-ahead) == rows["predicted"] for ahead in range(LENS))
    return int((turns & (comes == 0)).sum())


def summary(rows: pd.DataFrame, drive: np.ndarray) -> pd.Series:
    """The median lateness is that of the new strata, missed ones included."""
    table = changes(rows, drive)
    strata, lenses = (table["late"][table["kind"] == kind] for kind in ("stratum", "lens"))
    return pd.Series(
        {
            "changes": len(table),
            "right_at_change": (table["late"] == 0).mean(),
            "strata": len(strata),
            "median_rings_late": strata.median(),
            "strata_missed": np.isinf(strata).sum(),
            "lenses": len(lenses),
            "lenses_found": np.isfinite(lenses).sum(),
            "false_alarms_per_100": 100 * false_alarms(rows, drive) / len(rows),
        }
    )
