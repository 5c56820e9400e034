"""Events, each with the figures that show it. They are prompts to look, and no safety system.

The detectors say only where to look. Every figure is then taken from the event's own steps.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tbmlib.reports.analysis import faults, shifts, stretches, zones
from tbmlib.reports.analysis.drive import PRESSURES, Drive
from tbmlib.reports.analysis.periods import DAY
from tbmlib.reports.analysis.rules import Rules, rules_for

STUCK, WILD, STALL, OTHER_GROUND = "stuck sensor", "wild sensor", "no advance", "other ground"
SHIFTS = ("shift", "resumed shift")  # patterns, beside those of `faults`, "stall" and "zone"
FIGURES = ["event", "channel", "before", "during", "latest", "lowest", "highest"]
MOST_CHANNELS = 4  # in one event's figures
NEAR = 3  # rings from an event's start, within which a change in the logged ground is told


class Found(NamedTuple):
    kind: str
    pattern: str
    rows: pd.Index  # of the drive's steps
    baseline: pd.Index
    columns: list[str] | None = None  # by default, those that moved


def find(drive: Drive, zone: pd.Series | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The period's `events` in order, and their `changes`: a row for each event and channel.

    An event is cut to the period. With each step's `zone`, the starts of zones are events too.
    """
    steps, rules = drive.steps, rules_for(drive)
    found = [each for _, own in steps.groupby("drive") for each in _detected(drive, own, rules)]
    if zone is not None:
        found += _zone_starts(drive, zone, found)
    found.sort(key=lambda each: each.rows[0])
    final = steps.reset_index().groupby("drive")["index"].last()
    events: list[dict[str, Any]] = []
    changes, members, baselines = [], {}, {}
    for each in found:
        is_zone, inside = each.kind == OTHER_GROUND, steps["in_period"].to_numpy()[each.rows]
        rows = each.rows[:1][inside[:1]] if is_zone else each.rows[inside]
        if rows.empty:
            continue
        figures = _figures(drive, each if is_zone else each._replace(rows=rows), rules)
        if figures.empty and each.pattern in SHIFTS:
            continue
        number, across = (
            len(events) + 1,
            (each.kind, each.pattern) == (shifts.ACROSS_A_GAP, "shift"),
        )
        members[number], baselines[number] = rows.to_series(), each.baseline.to_series()
        changes.append(figures.assign(event=number))
        ongoing = rows[-1] >= final[steps["drive"][rows[0]]] - rules.sustained // 4
        events.append(
            {"event": number, "kind": each.kind, "pattern": each.pattern}
            | {"began_earlier": not inside[0], "under_way": ongoing and not is_zone}
            | {
                "size": _size(drive, each, rows, figures),
                "first_row": rows[0],
                "last_row": rows[-1],
            }
            | ({"zone": zone[rows[0]]} if is_zone and zone is not None else {})
            | (_gap(steps, each) if across else {})
            | (_logged_change(steps, rows) if each.pattern == "shift" else {})
        )
    names = ["event", "kind", "pattern", "began_earlier", "under_way", "size", "first_row"]
    table = pd.DataFrame(events, columns=None if events else [*names, "last_row"])
    table = table.join(_ends(steps, members), on="event")
    table = table.join(
        _ends(steps, baselines).drop(columns="drive").add_prefix("baseline_"), "event"
    )
    return table, (pd.concat(changes) if changes else pd.DataFrame()).reindex(columns=FIGURES)


def alarms(events: pd.DataFrame) -> pd.DataFrame:
    """All the events but the starts of zones."""
    return events[events["kind"] != OTHER_GROUND]


def flagged(events: pd.DataFrame, steps: pd.DataFrame) -> np.ndarray:
    """True for each step that lies in one of the events."""
    inside = np.zeros(len(steps), bool)
    for event in events.itertuples():
        inside[event.first_row : event.last_row + 1] = True
    return inside


def watched(drive: Drive) -> pd.Series:
    """The steps with enough boring before them to be compared with it."""
    rules = rules_for(drive)
    return drive.steps.groupby("drive").cumcount() >= 2 * rules.window + rules.sustained + 9


def _detected(drive: Drive, steps: pd.DataFrame, rules: Rules) -> Iterator[Found]:
    """Those of one drive. Steps that stalled are left out of all but the stalls."""
    since_gap = drive.gaps.loc[steps.index].cumsum()
    moving = steps.index[~steps["stalled"]]

    def told(kind: str, pattern: str, rows: pd.Index, columns: list[str]) -> Iterator[Found]:
        for _, part in rows.groupby(since_gap["long"][rows]).items():
            first = moving.searchsorted(part[0])
            before = moving[max(first - max(rules.window, 9), 0) : first]
            before = before[since_gap["long"][before] == since_gap["long"][part[0]]]
            yield Found(kind, pattern, part, before, columns)

    since_gap["stall"] = 0
    loads = [drive.channels[name] for name in ("torque", "thrust") if name in drive.channels]
    for run in stretches.runs(steps["stalled"]):
        if run.stop - run.start >= rules.stalled:
            since_gap.loc[steps.index[run.start], "stall"] = 1
            yield from told(STALL, "stall", steps.index[run], loads)
    since_gap["stall"] = since_gap["stall"].cumsum()

    if moving.empty:
        return
    steps = steps.loc[moving].reset_index(drop=True)
    highest = {column: steps.get(f"peak {column}", steps[column]) for column in drive.described}
    levels, peaks, suspect = drive.levels(steps), drive.levels(pd.DataFrame(highest)), []
    for sensor, column in drive.channels.items():
        wild = list(faults.wild(sensor, levels[sensor], peaks[sensor], rules))
        suspect += [(pattern, run, column) for pattern, run in wild]
        for pattern, run in faults.stuck(sensor, steps[column], rules):
            levels.loc[run.start : run.stop - 1, sensor] = np.nan  # its level means nothing
            yield from told(STUCK, pattern, moving[run], [column])
    shifted = np.zeros(len(steps), bool)
    breaks = since_gap.loc[moving].diff().reset_index(drop=True) > 0
    for shift in shifts.find(levels, breaks, rules):
        shifted[shift.steps] = True
        pattern = "resumed shift" if shift.resumed else "shift"
        yield Found(shift.kind, pattern, moving[shift.steps], moving[shift.baseline])
    for pattern, run, column in suspect:
        # New ground is often rougher too, and that is no second alarm.
        if not shifted[run].any() or (pattern == "spike" and drive.is_log):
            yield from told(WILD, pattern, moving[run], [column])


def _zone_starts(drive: Drive, zone: pd.Series, alarms: list[Found]) -> Iterator[Found]:
    """Each zone but a drive's first. Beside an alarm, which tells the change, it has no figures."""
    steps, alarmed = drive.steps, np.zeros(len(drive.steps), bool)
    for alarm in alarms:
        alarmed[alarm.rows] = True
    members = steps[~steps["stalled"]].groupby(zone).groups
    reach = zones.SHORTEST if not drive.is_log else rules_for(drive).recent
    for number, rows in steps.groupby(zone).groups.items():
        before = members.get(number - 1)
        if before is not None and steps["drive"][before[0]] == steps["drive"][rows[0]]:
            beside = alarmed[max(rows[0] - reach, 0) : rows[0] + reach].any()
            yield Found(OTHER_GROUND, "zone", rows, before, [] if beside else None)


def _figures(drive: Drive, event: Found, rules: Rules) -> pd.DataFrame:
    """Medians over the baseline, the event and its last steps, and its extremes."""
    steps = drive.steps.loc[event.rows]
    steps = steps if event.kind == STALL else steps[~steps["stalled"]]
    values = steps[drive.described]
    before = drive.steps.loc[event.baseline, drive.described]
    medians = {"before": before, "during": values, "latest": values.tail(rules.window)}
    table = pd.DataFrame({name: part.median() for name, part in medians.items()})
    table["lowest"], table["highest"] = values.min(), values.max()
    columns = event.columns
    if columns is None:
        columns = drive.moved(table["before"], table["during"])
        if event.kind in (shifts.CLOGGING, shifts.WEAK):  # its evidence is never crowded out
            columns.sort(key=lambda column: column in (*PRESSURES, *drive.extras))
        columns = columns[:MOST_CHANNELS]
    if event.pattern == "spike":
        table["highest"] = steps.get(f"peak {columns[0]}", steps[columns[0]]).max()
    return table.loc[columns].rename_axis("channel").reset_index()


def _size(drive: Drive, event: Found, rows: pd.Index, figures: pd.DataFrame) -> float:
    """To rank by: its length, weighed by how far it moved. A stall outweighs any shift."""
    if event.pattern not in SHIFTS:
        return len(rows) * {"stall": 10, "zone": 0}.get(event.pattern, 0.5)
    both = figures.set_index("channel")[["before", "during"]].reindex(drive.described).T
    return len(rows) * drive.levels(both).diff().abs().sum(axis=None)


def _gap(steps: pd.DataFrame, event: Found) -> dict[str, float]:
    before, after = steps.loc[event.baseline[-1]], steps.loc[event.rows[0]]
    gap = {"gap_rings": abs(after.get("ring", np.nan) - before.get("ring", np.nan)) - 1}
    gap["gap_metres"] = after.get("reached", np.nan) - before.get("reached", np.nan)
    gap["gap_days"] = (after["time"] - before["time"]) / DAY if "time" in steps else np.nan
    return gap


def _logged_change(steps: pd.DataFrame, rows: pd.Index) -> dict[str, Any]:
    """The one change in the logged ground, from a ring to the next, at an event's start."""
    if "ground" not in steps:
        return {}
    own = steps[steps["drive"] == steps["drive"][rows[0]]]
    first = own.index.get_loc(rows[0])
    near = own[max(first - NEAR - 1, 0) : first + NEAR + 1]
    old, new = near["ground"].astype(object).shift(), near["ground"].astype(object)
    changed = near.index[old.notna() & new.notna() & (old != new)]
    if len(changed) != 1 or new[changed[0]] not in set(own["ground"][rows].mode()):
        return {}
    [at] = changed
    return {"ground_from": old[at], "ground_to": new[at], "ground_ring": near["ring"][at]}


def _ends(steps: pd.DataFrame, members: dict[int, pd.Series]) -> pd.DataFrame:
    rows = pd.concat(members).droplevel(1) if members else pd.Series(dtype=int)
    return stretches.ends(steps.loc[rows], rows.index.to_numpy(int))
