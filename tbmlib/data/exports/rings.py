"""One row for each ring, from a ring report or from a log."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd

from tbmlib.data.boring import PLAIN_SPEED
from tbmlib.data.exports.account import Naming, Options
from tbmlib.data.exports.header import Job
from tbmlib.data.exports.labels import label_rings
from tbmlib.data.exports.names import COLUMNS
from tbmlib.data.exports.numbering import in_drive_order, is_log, number_rings
from tbmlib.data.exports.physics import MOVING, check_readings
from tbmlib.data.exports.plausibility import check_one_machine
from tbmlib.data.exports.rows import Table, has_clock
from tbmlib.data.exports.table import Source, read_table
from tbmlib.data.mechanics import FEATURE_UNITS, SENSORS, ring_features

PLACES = ("drive", "ring", "chainage", "time")
READY_MADE = ("PR", "MF", "MT", "FPI", "TPI", "SE")


def read_rings(
    path: Source,
    columns: Naming | None = None,
    units: Mapping[str, str] | None = None,
    diameter: float | None = None,
    *,
    extra: Sequence[str] | None = None,
    counts_down: bool | None = None,
    labels: Source | None = None,
    radius: float | None = None,
    label_columns: Naming | None = None,
    label_units: Mapping[str, str] | None = None,
    label_sheet: str | int | None = None,
    label_rows: bool = False,
    sheet: str | int | None = None,
    encoding: str | None = None,
    dayfirst: bool | None = None,
    yearfirst: bool | None = None,
    decimal: str | None = None,
    timezone: str | None = None,
    changes_only: bool | None = None,
    check_order: bool = True,
) -> pd.DataFrame:
    """Read a ring report or a log as one row for each ring, in drive order.

    Parameters
    ----------
    diameter : float, optional
        Of the cutterhead, in metres. MF, MT and SE need it.
    counts_down : bool, optional
        Whether the ring numbers fall along the drive, for a file with no times to show it.
    labels : path or DataFrame, optional
        The ground, as a table of intervals or of boreholes.
    radius : float, optional
        How far a borehole reaches either way: metres of chainage, or else rings.
    label_columns, label_units, label_sheet : optional
        For the table of labels, what `columns`, `units` and `sheet` are for the rings.
    label_rows : bool, default False
        Whether, for rings with no numbers, the labels' ring numbers count the rows from 1.
    path, columns, units, extra, ...
        As for `read_log`.

    Returns
    -------
    DataFrame
        Any of `drive`, `ring`, `chainage` and `time`, those of the ten features that the files
        allow, the mean of each `extra` while boring, and `ground`. `attrs` is as for `read_log`.

    Examples
    --------
    >>> report = pd.DataFrame(
    ...     {"Ring": [2, 1, 3], "RPM": [-1.5, 1.0, 2.0], "Advance rate (m/h)": [1.8, 1.8, 1.2]}
    ... )
    >>> mapped = pd.DataFrame({"From": [1, 3], "To": [2, 9], "Strata": ["clay", "rock"]})
    >>> read_rings(report, labels=mapped, label_columns={"ground": "Strata"})
       ring  CRS    AR    PR ground
    0     1  1.0  30.0  30.0   clay
    1     2  1.5  30.0  20.0   clay
    2     3  2.0  20.0  10.0   rock
    """
    if diameter is not None and not (isinstance(diameter, Real) and 0.3 <= float(diameter) <= 25):
        raise ValueError(f"diameter is {diameter!r}. Give it in metres, as in 6.3, from 0.3 to 25.")
    doubts = sheet, encoding, dayfirst, yearfirst, decimal, timezone, changes_only, check_order
    options = Options(columns or {}, units or {}, extra or (), *doubts)
    values, watched = (*SENSORS, *READY_MADE), (*SENSORS[:4], "ring")
    needs = [["torque", *values]]
    job = Job(values, (*PLACES, "date", "ground"), needs, watched, partial(_derived, diameter))
    table = read_table(path, job, options)
    dead = _tidy(table)
    check_one_machine(table, readings := is_log(table.rows))
    if "ring" in table.rows:
        number_rings(table, readings, counts_down)
    _keep_boring(table, dead)

    means = _by_ring(table) if "ring" in table.rows else in_drive_order(table)
    features = _features(means, diameter)
    if features.empty:
        raise ValueError("Thrust and torque alone give no feature. Pass diameter=, in metres.")
    for name in [name for name in table.measured if name in values]:
        if _features(means.drop(columns=name), diameter).equals(features):
            table.account.set_aside(name, "gives no feature without diameter= or other sensors")
    others = means.filter([*options.extras, "ground"])
    rings = pd.concat([means.filter(PLACES), features, others], axis=1)
    if labels is not None:
        own = {"columns": label_columns or {}, "units": label_units or {}, "sheet": label_sheet}
        theirs = replace(options, **own, extra=(), prefix="label_")  # type: ignore[arg-type]
        rings["ground"] = label_rings(rings, labels, radius, theirs, table, label_rows)
    for name in rings.select_dtypes("category"):
        rings[name] = rings[name].cat.remove_unused_categories()
    return table.account.attach(rings, options.extras)


def _derived(diameter: float | None, found: Collection[str]) -> list[str]:
    """Features are worked out afresh where possible, since a file seldom gives their units."""
    sensors = pd.DataFrame(1.0, [0], [name for name in SENSORS if name in found])
    return list(ring_features(sensors, diameter))


@np.errstate(divide="ignore")
def _features(means: pd.DataFrame, diameter: float | None) -> pd.DataFrame:
    features = ring_features(means, diameter)
    if "PR" in means:  # the indices need only the penetration, and not what makes it up
        indices = ring_features(means.assign(rpm=1, advance_rate=means["PR"]), diameter)
        features = features.combine_first(indices.drop(columns=["CRS", "AR"], errors="ignore"))
    features = features.combine_first(means.filter(READY_MADE)).filter(list(FEATURE_UNITS))
    # A ring that only stalled has no penetration to divide by.
    return features.replace([np.inf, -np.inf], np.nan).dropna(axis=1, how="all")


def _tidy(table: Table) -> list[str]:
    """Drop what is no reading, and mark the `wild`. Returns the sensors that never moved."""
    wild = check_readings(table)
    dead = [name for name in MOVING if name in table.rows and not (table.rows[name] > 0).any()]
    for name in [name for name in wild if name.endswith("pressure")]:
        table.blank(name, wild.pop(name) & table.rows["boring"], f"impossible {name}")
    table.rows["wild"] = np.any([np.zeros(len(table.rows), bool), *wild.values()], axis=0)
    table.drop_empty_columns()
    if "ring" in table.rows:
        table.drop(table.rows["ring"].isna(), "no ring number")
    table.drop(table.rows.filter([*SENSORS, *READY_MADE]).isna().all(axis=1), "no readings")
    if not table.rows.empty:
        _drop_repeats(table)
    return dead


def _keep_boring(table: Table, dead: list[str]) -> None:
    """A ring is the mean of its boring or, if it has none, of its stall."""
    rows = table.rows
    if {"torque", "rpm", "advance_rate"} <= set(rows):
        # A whole ring that advanced under load did so with a dead rpm sensor.
        unturned = (rows["rpm"] == 0) & (rows["advance_rate"] >= PLAIN_SPEED["advance_rate"])
        unturned &= rows["torque"] > rows["torque"][rows["boring"]].median() / 2
        unturned &= ~rows.groupby(rows.get("place", rows.index))["boring"].transform("any")
        table.blank("rpm", unturned, "rpm of zero while advancing under load")
        rows["boring"] |= unturned
    table.drop(~(table.rows["boring"] | table.rows["stalled"]), "standstill")
    table.drop(table.rows["wild"], "impossible value")
    if {"advance_rate", "rpm"} <= set(table.rows):
        depth = table.rows["advance_rate"] / table.rows["rpm"]
        table.drop(depth > COLUMNS["PR"].possible[1], "impossible penetration")
    if not table.rows["boring"].any():
        raise ValueError(
            f"No row of boring is left: {dict(+table.account.counts)}."
            + "".join(f" If {n} was not logged, pass columns={{{n!r}: None}}." for n in dead)
        )
    if "place" in (rows := table.rows):
        bored = rows.groupby("place")["boring"].transform("any")
        table.drop(rows["stalled"] & bored, "stalled, in a ring that was bored")
    if "advance_rate" in table.rows:
        table.rows["advance_rate"] = table.rows["advance_rate"].clip(lower=0)
    table.account.counts["under full load with no advance"] = table.rows["stalled"].sum()
    table.drop_empty_columns()
    if "time" in table.rows:
        table.account.counts["with no readable time"] = table.rows["time"].isna().sum()


def _drop_repeats(table: Table) -> None:
    """Equal values alone never make a repeat: a steady machine logs those all day."""
    rows = table.rows.drop(columns=["boring", "stalled", "wild"])
    keys = [name for name in rows if name != "sheet"]
    if has_clock(rows):
        table.drop(rows.duplicated(keys) & rows["time"].notna(), "repeated")
    elif "ring" in rows or "chainage" in rows:
        occurrence = rows.groupby(list(rows), dropna=False).cumcount()
        table.drop(rows[keys].assign(occurrence=occurrence).duplicated(), "repeated")
    else:  # only a whole sheet can be known for a copy
        sums = pd.util.hash_pandas_object(rows[keys], index=False).groupby(rows["sheet"]).sum()
        table.drop(rows["sheet"].map(sums.duplicated()), "repeated")


def _by_ring(table: Table) -> pd.DataFrame:
    rows = table.rows
    how = dict.fromkeys(table.measured, "mean") | {"chainage": "median", "time": "max"}
    how |= {"drive": "first", "ring": "first"}
    means = rows.groupby("place").agg({name: way for name, way in how.items() if name in rows})
    if "ground" in rows:  # the commonest label of a ring's readings
        votes = rows.groupby(["place", "ground"]).size()
        winners = votes.sort_values(kind="stable").reset_index("ground")["ground"]
        means["ground"] = winners[~winners.index.duplicated(keep="last")]
    table.account.counts["merged: readings of the same ring"] = len(rows) - len(means)
    means = means.reset_index(drop=True)
    return means.astype({"ring": int}) if (means["ring"] % 1 == 0).all() else means
