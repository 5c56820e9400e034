"""The ground of each ring, from a geologist's table of intervals or of boreholes."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from tbmlib.data.exports.files import Source
from tbmlib.data.exports.table import Options, read_table

ENDS = ("from", "to", "from_ring", "to_ring", "from_chainage", "to_chainage")
FORMS = (
    "A table of labels needs `ground`, and either `from ring` and `to ring`, or `from chainage` "
    "and `to chainage`, or a borehole's `ring` or `chainage`."
)


def label_rings(
    rings: pd.DataFrame, labels: Source, radius: float | None, options: Options
) -> pd.Series:
    """Each ring's label, or a missing one where the table does not reach."""
    wanted = ("ground", "drive", "ring", "chainage", "radius", *ENDS)
    table = read_table(labels, wanted, options, _select).rows.dropna(subset="ground")
    axes = [axis for axis in ("chainage", "ring") if axis in rings]
    if {"from", "to"} <= set(table):
        if len(axes) > 1:
            raise ValueError(f"`from` and `to` could be rings or chainages. {FORMS}")
        table = table.rename(columns={end: f"{end}_{axis}" for end in ENDS[:2] for axis in axes})
    intervals = [axis for axis in axes if {f"from_{axis}", f"to_{axis}"} <= set(table)]
    usable = intervals or [axis for axis in axes if axis in table]
    if not usable:
        raise ValueError(f"{FORMS} The rings have: {', '.join(axes) or 'neither'}.")
    axis = usable[0]
    if not intervals:
        if radius is None and "radius" not in table and axis == "chainage":
            raise ValueError("Boreholes need a `radius` column, or radius= in metres.")
        reach = table.get("radius", 0) if radius is None else radius
        table = table.assign(
            **{f"from_{axis}": table[axis] - reach, f"to_{axis}": table[axis] + reach}
        )
    ends = table[[f"from_{axis}", f"to_{axis}"]]
    if ends.isna().any(axis=None):
        raise ValueError(
            f"A label, {table['ground'][ends.isna().any(axis=1)].iloc[0]}, has no place."
        )
    table = table.assign(low=ends.min(axis=1), high=ends.max(axis=1))

    codes = np.full(len(rings), -1)
    drives = rings["drive"].astype(str).str.casefold() if "drive" in rings else np.zeros(len(rings))
    for drive, rows in rings.groupby(drives).indices.items():
        own = table
        if "drive" in table and "drive" in rings:
            own = table[table["drive"].astype(str).str.casefold() == drive]
        codes[rows] = _place(rings[axis].to_numpy(float)[rows], own, boreholes=not intervals)
    if (codes < 0).all():
        raise ValueError(
            f"No ring lies within the labels: their {axis} runs from {table['low'].min():g} to "
            f"{table['high'].max():g}, and the rings' from {rings[axis].min():g} to "
            f"{rings[axis].max():g}."
        )
    ground = pd.Categorical.from_codes(codes, table["ground"].cat.categories)
    return pd.Series(ground, rings.index)


def _select(found: Collection[str], header: Sequence[str]) -> Collection[str]:
    if "ground" not in found:
        raise ValueError(f"{FORMS} This has: {', '.join(header)}.")
    return found


def _place(position: np.ndarray, table: pd.DataFrame, boreholes: bool) -> np.ndarray:
    """The nearest borehole wins. Where two intervals meet, the one being entered does."""
    codes, nearest = np.full(len(position), -1), np.full(len(position), np.inf)
    rising = bool(np.nansum(np.diff(position)) >= 0)
    table = table.sort_values(["low", "high"] if rising else ["high", "low"], ascending=rising)
    inside = np.zeros(len(position), bool)  # and not just at the far end of an interval
    for low, high, code in zip(table["low"], table["high"], table["ground"].cat.codes, strict=True):
        within = (low <= position) & (position <= high)
        if boreholes:
            distance = np.abs(position - (low + high) / 2)
            within &= distance < nearest
            nearest[within] = distance[within]
        elif (clash := within & inside & (codes != code)).any():
            raise ValueError(
                f"Two intervals of different ground overlap at {position[clash][0]:g}."
            )
        inside |= within & (position != (high if rising else low))
        codes[within] = code
    return codes
