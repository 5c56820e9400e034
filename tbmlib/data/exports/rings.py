"""One row for each ring, from a ring report or from a log."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from tbmlib.data.exports.account import Options
from tbmlib.data.exports.header import Job
from tbmlib.data.exports.labels import label_rings
from tbmlib.data.exports.names import COLUMNS
from tbmlib.data.exports.physics import MOVING, check_readings
from tbmlib.data.exports.rows import Table
from tbmlib.data.exports.table import Source, read_table
from tbmlib.data.mechanics import FEATURE_UNITS, SENSORS, ring_features

PLACES = ("drive", "ring", "chainage", "time")
READY_MADE = ("PR", "MF", "MT", "FPI", "TPI", "SE")
SHORTEST_RING = pd.Timedelta("10min")


def read_rings(
    path: Source,
    columns: Mapping[str, str | None] | None = None,
    units: Mapping[str, str] | None = None,
    diameter: float | None = None,
    *,
    labels: Source | None = None,
    radius: float | None = None,
    label_columns: Mapping[str, str | None] | None = None,
    label_units: Mapping[str, str] | None = None,
    label_sheet: str | int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    dayfirst: bool | None = None,
    yearfirst: bool | None = None,
    decimal: str | None = None,
    timezone: str | None = None,
) -> pd.DataFrame:
    """Rings in drive order, with those of the ten features that the files allow.

    `diameter`, in metres, is needed for MF, MT and SE. `labels` is a table of intervals or of
    boreholes, which reach `radius` either way. The other arguments, and the account in `attrs`,
    are as for `read_log`. Those that start with `label_` are for the table of labels.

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
    if diameter is not None and not 0.3 <= diameter <= 25:
        raise ValueError(f"diameter is {diameter}. Give it in metres, from 0.3 to 25.")
    options = Options(
        columns or {}, units or {}, sheet, encoding, dayfirst, yearfirst, decimal, timezone
    )
    values, watched = (*SENSORS, *READY_MADE), (*SENSORS[:4], "ring")
    needs = [["torque", *values]]
    job = Job(values, (*PLACES, "date", "ground"), needs, watched, partial(_derived, diameter))
    table = read_table(path, job, options)
    _keep_boring(table)

    measured = [name for name in values if name in table.rows]
    means = _by_ring(table, measured) if "ring" in table.rows else _in_drive_order(table)
    features = _features(means, diameter).dropna(axis=1, how="all")
    if features.empty:
        raise ValueError("Thrust and torque alone give no feature. Pass diameter=, in metres.")
    rings = pd.concat([means.filter(PLACES), features, means.filter(["ground"])], axis=1)
    if labels is not None:
        own = {"columns": label_columns or {}, "units": label_units or {}, "sheet": label_sheet}
        theirs = replace(options, **own, prefix="label_")  # type: ignore[arg-type]
        rings["ground"] = label_rings(rings, labels, radius, theirs, table.account)
    for name in rings.select_dtypes("category"):
        rings[name] = rings[name].cat.remove_unused_categories()
    return table.account.attach(rings)


def _derived(diameter: float | None, found: Collection[str]) -> list[str]:
    """Features are worked out afresh where possible, since a file seldom gives their units."""
    sensors = pd.DataFrame(1.0, [0], [name for name in SENSORS if name in found])
    return list(ring_features(sensors, diameter))


def _features(means: pd.DataFrame, diameter: float | None) -> pd.DataFrame:
    features = ring_features(means, diameter)
    if "PR" in means:  # the indices need only the penetration, and not what makes it up
        indices = ring_features(means.assign(rpm=1, advance_rate=means["PR"]), diameter)
        features = features.combine_first(indices.drop(columns=["CRS", "AR"], errors="ignore"))
    return features.combine_first(means.filter(READY_MADE)).filter(list(FEATURE_UNITS))


def _keep_boring(table: Table) -> None:
    boring, wild = check_readings(table)
    dead = [name for name in MOVING if name in table.rows and not (table.rows[name] > 0).any()]
    for name in [name for name in wild if name.endswith("pressure")]:
        table.blank(name, wild.pop(name) & boring, f"impossible {name}")
    table.rows = table.rows.assign(still=~boring, wild=np.any([~boring, *wild.values()], axis=0))
    table.drop_empty_columns()
    # Totals and means under a table have no place in the drive.
    for name in [name for name in ("ring", "chainage", "time") if name in table.rows][:1]:
        if (placeless := table.rows[name].isna()).mean() < 0.5 or name == "ring":
            table.drop(placeless, "no ring number" if name == "ring" else f"no {name}")
    table.drop(table.rows.filter([*SENSORS, *READY_MADE]).isna().all(axis=1), "no readings")
    if not table.rows.empty:
        _drop_repeats(table)
        table.drop(table.rows["still"], "standstill")
        table.drop(table.rows["wild"], "impossible value")
    if {"advance_rate", "rpm"} <= set(table.rows):
        depth = table.rows["advance_rate"] / table.rows["rpm"]
        table.drop(depth > COLUMNS["PR"].possible[1], "impossible penetration")
    if table.rows.empty:
        raise ValueError(
            f"No row of boring is left: {dict(+table.account.counts)}."
            + "".join(f" If {n} was not logged, pass columns={{{n!r}: None}}." for n in dead)
        )
    if "time" in table.rows:
        table.account.counts["with no readable time"] = table.rows["time"].isna().sum()


def _has_clock(rows: pd.DataFrame) -> bool:
    times = rows["time"].dropna() if "time" in rows else None
    return times is not None and (times != times.dt.normalize()).any()


def _drop_repeats(table: Table) -> None:
    """Equal values alone never make a repeat: a steady machine logs those all day."""
    rows = table.rows
    keys = [name for name in rows if name != "sheet"]
    if _has_clock(rows):
        table.drop(rows.duplicated(keys) & rows["time"].notna(), "repeated")
    elif "ring" in rows or "chainage" in rows:
        occurrence = rows.groupby(list(rows), dropna=False).cumcount()
        table.drop(rows[keys].assign(occurrence=occurrence).duplicated(), "repeated")
    else:  # only a whole sheet can be known for a copy
        sums = pd.util.hash_pandas_object(rows[keys], index=False).groupby(rows["sheet"]).sum()
        table.drop(rows["sheet"].map(sums.duplicated()), "repeated")


def _drives(rows: pd.DataFrame) -> list[pd.DataFrame]:
    return [own for _, own in rows.groupby("drive", dropna=False)] if "drive" in rows else [rows]


def _two_drives(problem: str) -> ValueError:
    return ValueError(
        f"{problem}, as if there were several drives. If each file or sheet is one, pass "
        "columns={'drive': 'file'}. Otherwise name the column that tells them apart in its "
        "place, or read each drive alone."
    )


def _in_drive_order(table: Table) -> pd.DataFrame:
    """Without ring numbers each row is a ring, in the order of its time or its chainage."""
    drives = _drives(table.rows)
    for k, own in enumerate(drives):
        _refuse_readings(own, table.options)
        keys = ["time"] if "time" in own and own["time"].notna().all() else []
        if "chainage" in own and not (keys and _has_clock(own)):
            if own["chainage"].duplicated().mean() > 0.3 and own["sheet"].nunique() > 1:
                raise _two_drives("Chainages come again, with other values")
            dated = own.sort_values(keys, kind="stable")
            steps = np.sign(dated["chainage"].groupby(dated["sheet"]).diff())
            way = steps.sum() or np.nansum(np.diff(dated["chainage"]))
            if abs(way) < steps.abs().sum() / 2 and not keys:
                table.account.counts["in no order, so sorted by rising chainage"] += len(own)
                way = 1
            own, keys = own.assign(along=own["chainage"] * (np.sign(way) or 1)), [*keys, "along"]
        drives[k] = own.sort_values(keys, kind="stable")
    return pd.concat(drives, ignore_index=True)


def _refuse_readings(rows: pd.DataFrame, options: Options) -> None:
    """Readings are centimetres or seconds apart, or a few minutes by the logger's even beat."""
    seconds, metres = (
        rows.get(name, pd.Series(dtype=kind)).dropna().drop_duplicates().sort_values().diff()[1:]
        for name, kind in {"time": "M8[s]", "chainage": "float"}.items()
    )
    seconds = seconds.dt.total_seconds()
    gap, length = seconds.median(), metres.median()
    beat = (seconds - gap).abs().median() < gap / 50 and not length >= 0.5
    if len(seconds) > 1 and gap < (SHORTEST_RING.seconds if beat else 120):
        name, apart = "time", f"{gap:g} s"
    elif len(metres) > 1 and length < 0.1:
        name, apart = "chainage", f"{length:.3g} m"
    else:
        return
    raise ValueError(
        f"The rows are {apart} apart, so they are readings and not rings. Name the ring numbers "
        f"with {options.advice('columns', 'ring')}, or use read_log. If each row is a ring after "
        f"all, name the unit or pass {options.advice('columns', name, None)}."
    )


def _by_ring(table: Table, measured: list[str]) -> pd.DataFrame:
    rows = table.rows
    drive = [name for name in ("drive",) if name in rows]
    keys = [*drive, "ring"]
    _refuse_false_rings(table, keys)
    for own in _drives(rows):
        _refuse_twins(own, measured, table)
    how = dict.fromkeys(measured, "mean") | {"chainage": "median", "time": "max"}
    groups = rows.groupby(keys, dropna=False)
    means = groups.agg({name: way for name, way in how.items() if name in rows})
    if "ground" in rows:  # the commonest label of a ring's readings
        votes = rows.dropna(subset="ground").groupby([*keys, "ground"], dropna=False).size()
        winners = votes.sort_values(kind="stable").reset_index("ground")["ground"]
        means["ground"] = winners[~winners.index.duplicated(keep="last")]
    table.account.counts["merged: readings of the same ring"] = len(rows) - len(means)
    drives = _drives(means.reset_index())
    for k, own in enumerate(drives):
        if "time" in own and len(own) > 4 and (own["time"].diff()[1:] < pd.Timedelta(0)).all():
            drives[k] = own[::-1]  # it counts its rings down
    means = pd.concat(drives, ignore_index=True)
    return means.astype({"ring": int}) if (means["ring"] % 1 == 0).all() else means


def _refuse_false_rings(table: Table, keys: list[str]) -> None:
    rows, advice = table.rows, table.options.advice
    sizes = rows.groupby(keys, dropna=False).size()
    times = rows["time"].sort_values() if "time" in rows else None
    slow = times is not None and times.diff().median() >= 3 * SHORTEST_RING
    slow |= times is not None and times.max() - times.min() > pd.Timedelta("7D")
    unset = rows["ring"].nunique() == 1 and (rows["ring"].iloc[0] <= 0 or slow or times is None)
    if (rows["ring"] % 1 != 0).mean() > 0.3:
        problem = "is not whole numbers, and metres are not ring numbers"
    elif sizes.max() >= 10 and (unset or (sizes == 1).mean() > 0.8):
        problem = f"stays at {np.ravel(sizes.idxmax())[-1]} for {sizes.max()} rows, as if never set"
    else:
        return
    raise ValueError(
        f"{table.account.headers['ring']!r}, taken for the ring, {problem}. Pass "
        f"{advice('columns', 'ring', None)} to take each row for a ring, or name another column."
    )


def _refuse_twins(rows: pd.DataFrame, measured: list[str], table: Table) -> None:
    """Two drives that are both numbered from 1, or two rings with one number, are not averaged."""
    groups, timed = rows.groupby("ring"), "time" in rows
    low, high = (groups[measured].agg(end) for end in ("min", "max"))
    differ = (high - low > 0.01 * high.abs()).any(axis=1)  # by more than rounding
    if not differ.any():
        return
    enough, sizes = np.clip(len(differ), 2, 3), groups.size()
    ring = (rows.dropna(subset="time").sort_values(["time", "ring"]) if timed else rows)["ring"]
    if not timed:  # files may be named in any order, so those that follow on are put in line
        ring = ring.iloc[np.argsort(ring.groupby(rows["sheet"]).transform("min"), kind="stable")]
    starts = np.flatnonzero(ring.diff() != 0)
    visits, lengths = ring.iloc[starts], np.diff(starts, append=len(ring))
    # A counter may flicker between two rings. Shuffled rows come back too, but turn at every step.
    again = visits[visits.duplicated() & (visits != visits.shift(2)) & visits.map(differ)]
    turns = min((visits.diff() < 0).sum(), (visits.diff() > 0).sum())
    if again.nunique() >= enough and (timed or turns < len(again) / 4 + 1):
        raise _two_drives(f"The ring numbers start again at {again.iloc[0]:g}, with new values")
    sheets = groups["sheet"].agg(["min", "max"])[differ]
    if sheets.query("min < max").value_counts().max() >= enough:
        raise _two_drives("Two files or sheets have the same rings, with other values")
    pairs = sizes[differ].max() == 2 and differ.sum() > max(4, 0.3 * len(differ))
    if pairs and "drive" not in table.options.columns:
        gap = groups["time"].diff().abs().median() if timed else pd.NaT
        cycle = groups["time"].min().diff().abs().median() if timed else pd.NaT
        # Two readings of a ring are minutes apart, or follow each other at one steady pace.
        steady = 0.4 * cycle < gap < 0.6 * cycle and (rows["ring"].diff() != 0).sum() == len(sizes)
        if not (steady or pd.Timedelta(0) < gap < SHORTEST_RING):
            error = _two_drives("The rings come in pairs, with other values")
            raise ValueError(f"{error} If a pair is two readings, pass columns={{'drive': None}}.")
    whole = visits[lengths > sizes.median() / 2]  # long enough for a ring, and so no flicker
    reused = whole[whole.duplicated() & (whole.diff() != 0) & whole.map(differ)]
    if len(reused) and (timed or turns < len(visits) / 4):
        table.account.counts["ring numbers used again"] += reused.nunique()
        if sizes.median() == 1:  # in a log, counters do get set back
            raise ValueError(
                f"Ring {reused.iloc[0]:g} comes again after other rings, with new values. Correct "
                "its number in the file, or if each row is a ring, pass columns={'ring': None}."
            )
