"""How far the drive got, and where its time went: by period, week, day and ring."""

import numpy as np
import pandas as pd

from tbmlib.data.ring_numbers import direction
from tbmlib.reports.analysis import time
from tbmlib.reports.analysis.drive import Drive
from tbmlib.reports.analysis.metres import FEW_METRES
from tbmlib.reports.analysis.periods import HOUR, Period

OF_A_RING = ["drive", "ring", "chainage", "time", "boring_hours", "cycle_hours"]
METRES = ["metres", "unlogged_metres"]
SHORTEST_STOP = 5 / 60  # hours


def tables(drive: Drive) -> dict[str, pd.DataFrame]:
    """`period`, `drives` and `weeks`; and as the data allows `days`, `stops` and those of rings."""
    whole = totals(drive, [drive.period]) if drive.period else _undated(drive)
    found = {"weeks": whole, "drives": by_drive(drive)}
    if drive.period:
        found["weeks"] = totals(drive, drive.period.weeks())
        found["days"] = totals(drive, drive.period.days())
    if drive.is_log:
        found["stops"] = stops(drive)
    if drive.numbered:
        found["ring_times"] = drive.rings.query("in_period").filter(OF_A_RING)
        found["missing"] = missing_rings(drive)
    return found | {"period": _overall(drive, whole, found.get("missing"))}


def totals(drive: Drive, parts: list[Period]) -> pd.DataFrame:
    """For each part: the rings finished in it, its metres and, from a log, its hours."""
    table = pd.DataFrame({"start": [p.start for p in parts], "end": [p.end for p in parts]})

    def summed(rows: pd.DataFrame, column: str) -> np.ndarray:
        rows = rows[["time", column]].sort_values("time", kind="stable")
        so_far = np.append(0, rows[column].cumsum())
        first, last = (
            rows["time"].dt.as_unit("ns").searchsorted(table[e]) for e in ("start", "end")
        )
        return (so_far[last] - so_far[first]).round(6)

    counted = drive.numbered or not drive.is_log
    table["rings_built"] = summed(drive.rings.assign(one=1), "one") if counted else np.nan
    if drive.advance is not None:
        table = table.assign(**{name: summed(drive.advance, name) for name in METRES})
    if drive.is_log:
        table = table.join(time.hours(drive.spans, table["start"], table["end"]))
    return table


def _undated(drive: Drive) -> pd.DataFrame:
    table = pd.DataFrame({"start": [None], "end": [None], "rings_built": [len(drive.rings)]})
    return table if drive.advance is None else table.assign(**drive.advance[METRES].sum())


def _overall(drive: Drive, whole: pd.DataFrame, missing: pd.DataFrame | None) -> pd.DataFrame:
    """One row: the period's totals, and what the page needs to know of the data."""
    step = "ring" if drive.numbered else "row"
    if drive.is_log:
        step = "minute" if drive.pace == 1 else "reading"
    row = {"step": step, "steps": drive.steps["in_period"].sum(), "numbered": drive.numbered}
    row["main_channels"] = " | ".join(drive.described[:3])
    if drive.period and drive.extent:
        row["hours"], row["last_boring"] = drive.period.length / HOUR, drive.steps["time"].max()
        row["data_start"], row["data_end"] = drive.extent.start, drive.extent.end
    if drive.spans is not None:
        boring, standstill, unlogged = whole[time.STATES].iloc[0]
        row["utilisation_percent"] = 100 * boring / row["hours"]
        row["unlogged_percent"] = 100 * unlogged / row["hours"]
        row["logged_utilisation_percent"] = 100 * boring / ((boring + standstill) or np.nan)
        row["logs_standstills"] = not drive.spans["boring"].all()
    if missing is not None:
        typical = drive.rings.query("in_period").filter(["boring_hours", "cycle_hours"]).median()
        row |= {f"typical_{n.removesuffix('_hours')}_minutes": 60 * h for n, h in typical.items()}
        row |= {"rings_missing": missing["length"].sum(), "ring_width": drive.ring_width}
    if drive.advance is not None:
        row["chainage_jumps"] = _advance_in_period(drive)["jump"].sum()
    return whole.assign(**row)


def _advance_in_period(drive: Drive) -> pd.DataFrame:
    rows: pd.DataFrame = drive.advance
    return rows[drive.period.holds(rows["time"])] if drive.period else rows


def by_drive(drive: Drive) -> pd.DataFrame:
    """For each drive that bored in the period: its rings and metres, and where it got to."""
    steps = drive.steps.query("in_period").groupby("drive", sort=False)
    rings = drive.rings.query("in_period").groupby("drive", sort=False)["ring"]
    table = rings.agg(rings_built="size", first_ring="first", last_ring="last")
    table = table.reindex(steps.size().index).fillna({"rings_built": 0})
    if drive.advance is not None:
        table = table.join(_advance_in_period(drive).groupby("drive")[METRES].sum())
        table["last_chainage"] = steps["chainage"].last()
    return table.reset_index()


def stops(drive: Drive) -> pd.DataFrame:
    """The spells with no boring logged, longest first, in the part of the period that has data.

    Each has the ring bored before it, and says whether the machine `moved` on unseen.
    """
    assert drive.period and drive.extent and drive.spans is not None
    boring = drive.spans[drive.spans["boring"]]
    start, end = (
        max(drive.period.start, drive.extent.start),
        min(drive.period.end, drive.extent.end),
    )
    table = pd.DataFrame({"start": [start, *boring["end"]], "end": [*boring["start"], end]})
    table = table.clip(start, max(start, end))
    table = table.assign(hours=(table["end"] - table["start"]) / HOUR)
    table = table[table["hours"] >= SHORTEST_STOP]
    table = table.join(time.hours(drive.spans, table["start"], table["end"])[time.STATES[1:]])
    places = drive.steps.reindex(columns=["ring", "reached"]).reset_index(drop=True)
    following = drive.steps["time"].dt.as_unit("ns").searchsorted(table["end"].dt.floor("min"))
    before, after = (places.reindex(following + k).set_axis(table.index) for k in (-1, 0))
    table["moved"] = ((after - before).abs() > [1, FEW_METRES]).any(axis=1)
    if drive.numbered:
        table["ring"] = before["ring"]
    return table.sort_values("hours", ascending=False, kind="stable", ignore_index=True)


def missing_rings(drive: Drive) -> pd.DataFrame:
    """Each run of ring numbers that the period skipped, in the direction of its drive."""
    rings = drive.rings
    way = rings.groupby("drive")["ring"].transform(direction)
    along = way * rings["ring"]
    before = along.groupby(rings["drive"]).shift()
    # A counter that was set back skips nothing when it is put right again.
    furthest = before.groupby(rings["drive"]).cummax()
    first = before.where(along <= furthest, furthest) + 1
    table = rings[["drive"]].assign(
        first_ring=way * first, last_ring=way * (along - 1), length=along - first
    )
    return table[(table["length"] >= 1) & rings["in_period"]]
