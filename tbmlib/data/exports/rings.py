"""One row for each ring, from a ring report or from a log."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from tbmlib.data.exports.files import Source
from tbmlib.data.exports.labels import label_rings
from tbmlib.data.exports.names import COLUMNS, which_column
from tbmlib.data.exports.table import Options, Table, blank, check_sizes, read_table
from tbmlib.data.mechanics import FEATURE_UNITS, SENSORS, ring_features

PLACES = ("drive", "ring", "chainage", "time")
READY_MADE = ("PR", "MF", "MT", "FPI", "TPI", "SE")


def read_rings(
    path: Source,
    columns: Mapping[str, str | None] | None = None,
    units: Mapping[str, str] | None = None,
    diameter: float | None = None,
    *,
    labels: Source | None = None,
    radius: float | None = None,
    sheet: str | int = 0,
    encoding: str | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Rings in drive order, with those of the ten features that the files allow.

    `diameter`, in metres, is needed for MF, MT and SE. `labels` is a table of intervals or of
    boreholes, which reach `radius` either way. The other arguments are as for `read_log`.
    """
    if diameter is not None and not 0.3 <= diameter <= 25:
        raise ValueError(f"diameter is {diameter}. Give it in metres, from 0.3 to 25.")
    options = Options(columns or {}, units or {}, sheet, encoding, dayfirst, decimal)
    wanted = (*PLACES, "date", "ground", *SENSORS, *READY_MADE)
    table = read_table(path, wanted, options, partial(_select, diameter))
    measured = [name for name in (*SENSORS, *READY_MADE) if name in table.rows]
    for name in table.rows.columns.intersection([*PLACES, "ground"]):
        if table.rows[name].isna().all():
            table.rows = table.rows.drop(columns=name)
    if "ring" in table.rows:
        table.drop(table.rows["ring"].isna(), "no ring number")
    table.drop(table.rows[measured].isna().all(axis=1), "no readings")
    _drop_repeats(table)

    moving = table.rows.filter(["torque", "rpm", "advance_rate", "MT", "PR"])
    boring = ~(moving <= 0).any(axis=1)
    wild = check_sizes(table, boring, options)
    table.drop(~boring, "standstill")
    pressures = wild.filter(like="pressure")
    blank(table, pressures.loc[table.rows.index])
    table.drop(wild.drop(columns=list(pressures)).any(axis=1)[table.rows.index], "impossible value")
    if {"advance_rate", "rpm"} <= set(measured):
        depth = table.rows["advance_rate"] / table.rows["rpm"]
        table.drop(depth > COLUMNS["PR"].possible[1], "impossible penetration")
    if table.rows.empty:
        raise ValueError(f"No row of boring is left: {dict(table.counts)}.")

    means = _one_row_each(table, measured)
    features = _features(means, diameter).dropna(axis=1, how="all")
    rings = pd.concat([means.filter(PLACES), features, means.filter(["ground"])], axis=1)
    if labels is not None:
        rings["ground"] = label_rings(rings, labels, radius, Options(decimal=decimal))
    for name in rings.select_dtypes("category"):
        rings[name] = rings[name].cat.remove_unused_categories()
    return table.report(rings)


def _features(means: pd.DataFrame, diameter: float | None) -> pd.DataFrame:
    features = ring_features(means, diameter)
    if "PR" in means:  # the indices need only the penetration, and not what makes it up
        indices = ring_features(means.assign(rpm=1, advance_rate=means["PR"]), diameter)
        features = features.combine_first(indices.drop(columns=["CRS", "AR"], errors="ignore"))
    return features.combine_first(means.filter(READY_MADE)).filter(list(FEATURE_UNITS))


def _select(diameter: float | None, found: Collection[str], header: Sequence[str]) -> list[str]:
    """Features are worked out afresh where possible, since a file seldom gives their units."""
    sensors = pd.DataFrame(1.0, [0], [name for name in SENSORS if name in found])
    derived = set(ring_features(sensors, diameter))
    if not derived and not set(found) & set(READY_MADE):
        if len(sensors.columns):
            raise ValueError("Thrust and torque alone give no feature without diameter=.")
        raise which_column("torque", "No column is a sensor or a feature that we know.", header)
    return [name for name in found if name not in derived]


def _drop_repeats(table: Table) -> None:
    """Equal values alone never make a repeat: a steady machine logs those all day."""
    rows = table.rows
    keys = [name for name in rows if name != "file"]
    if "time" in rows and (rows["time"] != rows["time"].dt.normalize()).any():
        table.drop(rows.duplicated(keys) & rows["time"].notna(), "repeated")
    elif "ring" in rows or "chainage" in rows:
        occurrence = rows.groupby(list(rows), dropna=False).cumcount()
        table.drop(rows[keys].assign(occurrence=occurrence).duplicated(), "repeated")


def _one_row_each(table: Table, measured: list[str]) -> pd.DataFrame:
    rows = table.rows
    drive = [name for name in ("drive",) if name in rows]
    if "ring" not in rows:
        order = [*drive, "time"] if "time" in rows and rows["time"].notna().all() else drive
        return rows.sort_values(order, kind="stable").reset_index(drop=True)
    keys = [*drive, "ring"]
    _refuse_restarts(
        rows.sort_values([*drive, "time", "ring"] if "time" in rows else drive, kind="stable"), keys
    )
    how = dict.fromkeys(measured, "mean") | {"chainage": "median", "time": "max"}
    groups = rows.groupby(keys, dropna=False)
    means = groups.agg({name: way for name, way in how.items() if name in rows})
    if "ground" in rows:  # the commonest label of a ring's readings
        votes = rows.dropna(subset="ground").groupby([*keys, "ground"], dropna=False).size()
        winners = votes.sort_values(kind="stable").reset_index("ground")["ground"]
        means["ground"] = winners[~winners.index.duplicated(keep="last")]
    table.counts["merged: readings of the same ring"] = len(rows) - len(means)
    means = means.reset_index()
    return means.astype({"ring": int}) if (means["ring"] % 1 == 0).all() else means


def _refuse_restarts(rows: pd.DataFrame, keys: list[str]) -> None:
    """Two drives that are both numbered from 1 must not be averaged into one."""
    visits = rows.loc[rows["ring"].diff() != 0, keys]
    again, falls = visits.duplicated(), np.diff(visits["ring"]) < 0
    # Shuffled readings come back to a ring too, but fall back at every other step.
    if again.sum() >= 5 and falls.sum() < again.sum() / 4:
        raise ValueError(
            f"The ring numbers start again at {visits['ring'][again].iloc[0]:g}, with new values. "
            "If there are several drives, read each alone, or give columns={'drive': ...}."
        )
