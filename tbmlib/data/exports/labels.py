"""The ground of each ring, from a geologist's table of intervals or of boreholes."""

import re

import numpy as np
import pandas as pd

from tbmlib.data.classes import class_key
from tbmlib.data.exports.account import Options
from tbmlib.data.exports.header import Job
from tbmlib.data.exports.names import plain
from tbmlib.data.exports.physics import refuse_unstated_feet
from tbmlib.data.exports.rows import Table
from tbmlib.data.exports.table import Source, read_table

AXES = ("chainage", "ring", "row")
ENDS = ("from", "to", *(f"{end}_{axis}" for axis in AXES for end in ("from", "to")))
LABELS = Job(["ground"], ("drive", *AXES, "radius", *ENDS), [["ground"]])


def label_rings(
    rings: pd.DataFrame,
    labels: Source,
    radius: float | None,
    options: Options,
    source: Table,
    by_row: bool,
) -> pd.Series:
    """Each ring's label, or a missing one where the table does not reach."""
    table, account = read_table(labels, LABELS, options), source.account
    drives = rings["drive"].astype(object).map(class_key) if "drive" in rings else [""] * len(rings)
    if "ring" not in rings:  # a report counts the rows instead
        rings = rings.assign(row=rings.groupby(drives).cumcount() + 1)
    table.drop(table.rows["ground"].isna(), "no ground")
    numbers = table.rows.filter(["ring", "from_ring", "to_ring"]).stack().dropna()
    if by_row and "row" in rings and len(numbers) and numbers.between(1, rings["row"].max()).all():
        rings = rings.assign(ring=rings["row"])
    axis, ends = _axis(table, [axis for axis in AXES if axis in rings])
    if axis == "ring" and "row" in rings:
        table.account.counts["ring numbers taken for rows, counted from 1"] = len(table.rows)
    if axis == "chainage":
        refuse_unstated_feet((source, axis), *((table, end) for end in ends))
    rows, boreholes, reach = table.rows, len(ends) == 1, 0.0
    if boreholes:
        if radius is None and "radius" not in rows and axis == "chainage":
            raise ValueError("Boreholes need a `radius` column, or radius= in metres.")
        stated = {plain(unit) for unit in table.stated_units("radius") if unit and radius is None}
        if any((unit in ("rings", "ring", "环")) == (axis == "chainage") for unit in stated):
            raise ValueError(
                f"The boreholes go by {axis}, but their radius is in {stated.pop()}. Give each its "
                "chainage and a radius in metres, or its ring and radius= in rings."
            )
        reach = rows.get("radius", 0) if radius is None else radius
        if (rows.groupby([*rows.filter(["drive"]), axis])["ground"].nunique() > 1).any():
            raise ValueError(
                f"The labels give one {axis} several grounds, as a borehole's log does by depth. "
                "Keep only the row at the depth of the tunnel, for one drive."
            )
    edges = rows[ends].to_numpy()
    rows = rows.assign(low=edges.min(axis=1) - reach, high=edges.max(axis=1) + reach)
    if len(placeless := rows["ground"][rows["low"].isna()]):
        raise ValueError(
            f"A label, {placeless.iloc[0]}, has no readable place or radius. Fill that in."
        )

    by_drive = "drive" in rows and rows["drive"].notna().any()
    if by_drive and "drive" not in rings and rows["drive"].nunique() > 1:
        raise ValueError(
            "The labels are for several drives, and the rings name none. Name theirs with "
            "columns={'drive': ...}, or keep only this drive's labels."
        )
    codes = np.full(len(rings), -1)
    for drive, numbers in rings.groupby(drives).indices.items():
        own = rows
        if by_drive and "drive" in rings:
            own = rows[rows["drive"].astype(object).map(class_key) == drive]
        codes[numbers] = _place(rings[axis].to_numpy(float)[numbers], own, boreholes)
    if (codes < 0).all():
        raise ValueError(
            f"No ring lies within the labels: their {axis} runs from {rows['low'].min():g} to "
            f"{rows['high'].max():g}, and the rings' from {rings[axis].min():g} to "
            f"{rings[axis].max():g}. Check that both have the same origin, unit and drive."
        )
    if axis == "ring":  # a counter that was set back leaves it open which ring is meant
        twice = rings.filter(["drive", "ring"]).duplicated(keep=False).to_numpy() & (codes >= 0)
        table.account.counts["not given to rings that share a number"] = int(twice.sum())
        codes[twice] = -1
    used = {"ground", "drive", *ends, *["radius"] * (boreholes and radius is None)}
    for name in table.account.headers.keys() - used:
        table.account.set_aside(name, "not needed for this")
    table.account.counts["rings that have none"] = int((codes < 0).sum())
    account.add(table.account, "labels: ")
    account.set_aside("ground", "labels= gives the ground")
    account.headers["ground"] = table.account.headers["ground"]
    return pd.Series(pd.Categorical.from_codes(codes, rows["ground"].cat.categories), rings.index)


def _axis(table: Table, axes: list[str]) -> tuple[str, list[str]]:
    """Whether the labels go by ring or by chainage, and the columns that say where they lie."""
    rows, headers = table.rows, table.account.headers
    forms = [(axis, [f"from_{axis}", f"to_{axis}"]) for axis in AXES]
    if {"from", "to"} <= set(rows):
        plan, ends = table.plans[0], ["from", "to"]
        naming = {
            axis: f"label_columns={dict(zip(names, map(headers.get, ends), strict=True))}"
            for axis, names in forms[:2]
        }
        words = " ".join(text for heading in plan.headings for text in heading.spellings)
        metres = plan.headings[plan.positions["from"]].meaning.unit or (rows[ends] % 1 > 0).any(
            axis=None
        )
        if {"chainage", "ring"} & set(rows) or re.search("(?i)depth|bore|hole|深|孔", words):
            raise ValueError(
                "`from` and `to` seem to be depths in boreholes, and a depth is not a chainage. "
                "Keep each borehole's row at the tunnel's depth, without them. If they do run "
                f"along the tunnel, pass {naming['chainage']}."
            )
        touching = len(rows) > 1 and rows["from"].isin(rows["to"]).sum() == len(rows) - 1
        # Stretches of rings do not share their ends, and stretches in metres do.
        if not metres and "ring" in axes and ("chainage" in axes or touching):
            raise ValueError(
                f"`from` and `to` could be rings or chainages. Pass {' or '.join(naming.values())}."
            )
        forms.append(("chainage" if metres or axes == ["chainage", "row"] else "ring", ends))
    forms += [(axis, [axis]) for axis in AXES]
    forms = [(axis, ends) for axis, ends in forms if set(ends) <= set(rows)]
    forms = [form for form in forms if form[1] != ["row"]] or forms  # it may number the table's own
    for axis, ends in forms:
        if axis == "ring" and (rows[ends] % 1 > 0).any(axis=None):
            raise ValueError(
                "The labels' rings are not whole numbers. If they are metres, name them as "
                "from_chainage and to_chainage, or as chainage, with label_columns=."
            )
        if axis in axes:
            return axis, ends
    if forms:
        raise ValueError(
            f"The labels go by {forms[0][0]}, which the rings lack, and metres are not ring "
            f"numbers. Name the rings' column with columns={{{forms[0][0]!r}: ...}}. "
            "To count unnumbered rings from 1, as a report does, use `from row` and `to row`."
        )
    raise ValueError(
        "A table of labels needs from_ring and to_ring, or from_chainage and to_chainage, or a "
        "borehole's ring or chainage. Name them, as in label_columns={'from_ring': ..., 'to_ring': "
        f"...}}. There are {[heading.text for heading in table.plans[0].headings[:20]]}."
    )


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
                f"Two intervals of different ground overlap at {position[clash][0]:g}. "
                "Correct one of them in the table."
            )
        inside |= within & (position != (high if rising else low))
        codes[within] = code
    return codes
