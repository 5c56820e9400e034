"""The tables behind the first screen and its picture, and those that describe the data."""

from typing import Any

import numpy as np
import pandas as pd

from tbmlib.reports.analysis import events, progress, time, zones
from tbmlib.reports.analysis.drive import MINUTE, Drive
from tbmlib.reports.analysis.periods import DAY, HOUR, Period

LATEST = 50  # rings to compare with as many before them, where there are no dates
TOTALS = ["rings_built", "metres", "boring_hours"]
POINTS = {"log": 600, "rings": 1200}  # the most in a picture


def sensors(drive: Drive) -> pd.DataFrame:
    """Each channel's lowest, median and highest reading while boring, or ring, in the period.

    A log's highest is of all its readings, since gas or a pressure may peak at a standstill.
    """
    rows = everything = drive.steps.query("in_period")
    columns = list(dict.fromkeys([*drive.described, *rows.filter(["SE"] * (not drive.is_log))]))
    if drive.readings is not None and drive.period:
        everything = drive.readings[drive.period.holds(drive.readings["time"])]
        rows = everything[everything["boring"]]
    table = rows[columns].agg(["min", "median"]).T.set_axis(["lowest", "typical"], axis=1)
    table["highest"] = everything[columns].max()
    return table.dropna().rename_axis("channel").reset_index()


def account(attrs: dict[str, Any], drive: Drive) -> pd.DataFrame:
    """What befell the whole file: the reader's `attrs`, and any faults of the ring counter."""
    parts = {
        "rows": pd.Series(attrs.get("counts", {}), name="count"),
        "counter": pd.Series(drive.counter_faults, name="count"),
        "read": pd.Series(attrs.get("headers", {}), name="detail"),
        "unused": pd.Series(attrs.get("unused", {}), name="detail"),
    }
    frames = {part: values.astype(object).to_frame() for part, values in parts.items()}
    return pd.concat(frames, names=["part", "what"]).reset_index()


def alarms(drive: Drive, found: pd.DataFrame) -> pd.DataFrame:
    """One row: how many alarms there are, and how much of the period's boring they cover."""
    in_period, count = drive.steps["in_period"], len(events.alarms(found))
    flagged = pd.Series(events.flagged(events.alarms(found), drive.steps))
    row = {
        "alarms": count,
        "flagged_percent": 100 * flagged[in_period].mean(),
        "steps_watched": (events.watched(drive) & in_period).sum(),
        "zones_begun": len(found) - count,
    }
    return pd.DataFrame([row])


def now(drive: Drive, zone_table: pd.DataFrame) -> pd.DataFrame:
    """For each drive: its last zone, and its latest boring too, since a zone takes time to show.

    `resistance` is the thrust for each millimetre of penetration, over the drive's median.
    """
    last, rows = 60 // drive.pace if drive.is_log else 3, []
    for name, steps in drive.steps.groupby("drive", sort=False):
        own, effort = zone_table[zone_table["drive"] == name], steps.get("FPI", pd.Series())
        row = {"drive": name, "zones": len(own), "zoned": own["length"].sum() >= 2 * zones.SHORTEST}
        if len(own):
            row |= own.iloc[-1].filter(["zone", "first_ring", "first_chainage", "ground", "share"])
        if effort.count() >= 2 * last:  # a stall has none, and then nothing is said
            row["resistance"] = effort.tail(last).median(skipna=False) / effort.median()
        rows.append(row)
    return pd.DataFrame(rows, columns=None if rows else ["drive"])


def comparison(drive: Drive) -> pd.DataFrame:
    """A later stretch against an earlier: the totals, and each drive's median sensors.

    The totals are left out unless the data covers both stretches. No rows mean no comparison.
    """
    period, extent, steps = drive.period, drive.extent, drive.steps[~drive.steps["stalled"]]
    rows: list[tuple[Any, ...]] = []
    # Dates alone cannot halve a day.
    brief = period and not drive.is_log and not period.chosen and period.length < 2 * DAY
    if period is None or extent is None or brief:
        size = min(LATEST, steps["drive"].value_counts().min() // 2) if len(steps) else 0
        back = steps.groupby("drive").cumcount(ascending=False) // max(size, 1)
        parts, length = [steps[(back == k) & (size > 1)] for k in (1, 0)], {"rings": size}
    else:
        last = drive.steps["time"].max()
        if not (drive.is_log or period.chosen or pd.isna(last) or last == last.normalize()):
            # A file of rings covers whole days, but its last day may have only just begun.
            period = Period(period.start, last + MINUTE if period.end == extent.end else period.end)
        earlier, later = period.compared()
        usable = later.length >= HOUR / 2 and earlier.end > extent.start
        parts = [steps[part.holds(steps["time"]) & usable] for part in (earlier, later)]
        length = {"hours": later.length / HOUR, "days": later.length / DAY, "whole": period.chosen}
        if (
            usable
            and extent.start.normalize() <= earlier.start
            and later.end <= extent.end.ceil("D")
        ):
            totals = progress.totals(drive, [earlier, later]).filter(TOTALS).dropna(axis=1)
            if {"was not set", "was stuck"} & set(drive.counter_faults):
                totals = totals.drop(columns="rings_built", errors="ignore")
            rows += [("", name, *values, True) for name, values in totals.items()]
    before, after = (part.groupby("drive")[drive.described].median() for part in parts)
    for name in after.index.intersection(before.index):
        old, new = before.loc[name], after.loc[name]
        moved = drive.moved(old, new)
        rows += [(name, c, old[c], new[c], c in moved) for c in dict.fromkeys([*moved, *old.index])]
    table = pd.DataFrame(rows, columns=["drive", "quantity", "before", "after", "moved"])
    return table.assign(total=table["quantity"].isin(TOTALS), **length)


def profile(
    drive: Drive, zone: pd.Series, found: pd.DataFrame, calls: pd.DataFrame | None = None
) -> pd.DataFrame:
    """The points of the picture: medians over equal times of a log, or over neighbouring rings.

    A point is `broken` from the last if a stop or a gap lies between. An idle period is shown by
    the drive up to it. `calls` has each ring's `logged` ground and the `model`'s.
    """
    steps = drive.steps.assign(zone=zone, alarm=events.flagged(events.alarms(found), drive.steps))
    steps = steps if calls is None else steps.join(calls)
    if busy := steps["in_period"].any():
        steps = steps[steps["in_period"]]
    how = dict.fromkeys(steps.filter(["drive", "ring", "chainage", "time", "zone"]), "first")
    how |= dict.fromkeys([] if calls is None else calls, "first")
    how |= dict.fromkeys(drive.described, "median") | {"alarm": "any", "broken": "any"}
    if drive.spans is None or steps.empty:
        steps = steps.iloc[np.argsort(pd.factorize(steps["drive"])[0], kind="stable")]
        count, by_drive = steps.groupby("drive").cumcount(), steps.groupby("drive")
        skipped = "ring" in steps and by_drive["ring"].diff().abs() > 1
        steps = steps.assign(broken=drive.gaps["long"].loc[steps.index] | skipped)
        stride = len(steps) // (POINTS["rings"] + 1) + 1
        return steps.groupby((count % stride == 0).cumsum()).agg(how).reset_index(drop=True)

    assert drive.period and drive.extent
    start = max(drive.period.start, drive.extent.start) if busy else drive.extent.start
    start, end = start.floor("min"), min(drive.period.end, drive.extent.end)
    width = max(((end - start) / POINTS["log"]).ceil("min"), drive.pace * MINUTE)
    starts = pd.Series(pd.date_range(start, end, freq=width, inclusive="left"))
    steps["broken"] = steps["time"].diff() > max(1.5 * drive.pace * MINUTE, width / 2)
    table = steps.groupby((steps["time"] - start) // width).agg(how).reindex(starts.index)
    table["zone"] = table["zone"].ffill().where(table["zone"].ffill() == table["zone"].bfill())
    marks = table[["alarm", "broken"]].eq(True)
    hours = time.hours(drive.spans, starts, starts + width)[time.STATES]
    return table.assign(time=starts, drive="", **marks, **hours)
