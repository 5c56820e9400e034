"""The one question that every result must pass: can this be one machine moving forward?

The rows come in time order, and their index is their order in the files. Each test returns what
it found wrong, or nothing.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tbmlib.data.exports.names import plain
from tbmlib.data.exports.rows import Table, drives_in
from tbmlib.data.ring_numbers import direction

HOUR, DAY = np.timedelta64(1, "h"), np.timedelta64(1, "D")
CORRECTION = np.timedelta64(5, "m")  # the most that a clock may be set back without remark
MOST_STATISTICS = 6  # rows for one ring or minute, such as Min, Mean and Max
SEVERAL_DRIVES = (
    "as if there were several drives. If each file or sheet is one, pass columns={'drive': 'file'}."
    " Otherwise name the column that tells them apart in its place, or read each drive alone."
)
TWO_MACHINES = "as if there were two machines or drives. Read each one's rows, or sheet=, alone."


class Rows(NamedTuple):
    frame: pd.DataFrame  # of one drive
    time: np.ndarray
    as_filed: np.ndarray  # the positions that put them in the files' order, or its reverse
    table: Table
    readings: bool  # whether they are a log's, and not a row for each ring

    @property
    def remedy(self) -> str:
        return TWO_MACHINES if "drive" in self.table.job.optional else SEVERAL_DRIVES


def check_one_machine(table: Table, readings: bool) -> None:
    if not table.options.check_order or "time" not in table.rows:
        return
    for frame in drives_in(table.rows):
        frame = frame[frame["time"].notna()] if frame["time"].hasnans else frame
        time, as_filed = frame["time"].to_numpy(), np.argsort(frame.index.to_numpy(), kind="stable")
        as_filed = as_filed[:: direction(time.view(np.int64)[as_filed])]
        rows = Rows(frame, time, as_filed, table, readings)
        tests = _swapped_dates, _stray_years, _hours_back, _overlap, _two_places, _taking_turns
        for test in (*tests, _shared_times) if len(time) > 2 else ():
            if problem := test(rows):
                raise ValueError(f"{problem} If the file is right, pass check_order=False.")


def _swapped_dates(rows: Rows) -> str | None:
    """Another country's spreadsheet swaps day and month where it can, and leaves the rest text."""
    if rows.table.typed is None:
        return None
    sheet, typed = rows.frame["sheet"].to_numpy(), rows.table.typed[rows.frame.index]
    sheets = [own for _, own in pd.Series(rows.as_filed).groupby(sheet[rows.as_filed])]
    for own, fewest in [*((own, 1) for own in sheets), *[(rows.as_filed, 2)] * (len(sheets) > 1)]:
        time, is_typed = rows.time[own], typed[own]
        codes, dates = pd.factorize(pd.DatetimeIndex(time[is_typed].astype("M8[D]")))
        if len(dates) < fewest or (dates.day > 12).any():
            continue
        swapped = time.copy()
        swapped[is_typed] += (pd.to_datetime(dates.strftime("%Y-%d-%m")) - dates).to_numpy()[codes]
        in_order = (np.diff(swapped) < 0 * DAY).sum() <= (np.diff(time) < 0 * DAY).sum()
        shorter = np.ptp(swapped) / max(np.ptp(time), DAY)
        scattered = shorter < 0.1 and len(dates) > 2 if is_typed.all() else shorter < 1
        if in_order and scattered and (dates.day != dates.month).any():
            return (
                f"The dates, such as {dates[-1]:%Y-%m-%d}, are scattered as if a spreadsheet had "
                "swapped day and month. Read the logger's own file, which no spreadsheet has saved."
            )
    return None


def _stray_years(rows: Rows) -> str | None:
    """No machine waits for five years, nor leaves its work for months and comes back to it."""
    time, filed = rows.time, rows.as_filed
    if not len(gaps := np.flatnonzero(np.diff(time) > 180 * DAY)):
        return None
    leaps = np.flatnonzero(np.abs(np.diff(filed)) > 1)
    ends, sheet = np.sort([filed[leaps], filed[leaps + 1]], axis=0), rows.frame["sheet"].to_numpy()
    ends = ends[:, sheet[ends[0]] == sheet[ends[1]]]  # of each leap in time within one sheet
    for k in gaps[:20]:
        crossings = ((ends[0] <= k) & (k < ends[1])).sum()
        in_order = len(leaps) < len(time) / 2 and min(k + 1, len(time) - k) < len(time) / 4
        if time[k + 1] - time[k] > 5 * 365 * DAY or (in_order and crossings > 1):
            count, stray = min((k + 1, time[0]), (len(time) - k - 1, time[k + 1]))
            return (
                f"Some times ({count:,}), such as {pd.Timestamp(stray)}, are months or years "
                "from the rest, as if the clock had been reset. Correct or remove those rows."
            )
    return None


def _hours_back(rows: Rows) -> str | None:
    """The clock runs back by hours on one date: it lacks AM and PM, or the date is a shift's."""
    if not (twelve := _only_twelve_hours(rows.time)) and "date" not in rows.table.account.headers:
        return None
    time, sheet = rows.time[rows.as_filed], rows.frame["sheet"].to_numpy()[rows.as_filed]
    steps = np.diff(time)
    back = np.flatnonzero(steps < -3 * HOUR)
    back = back[time[back].astype("M8[D]") == time[back + 1].astype("M8[D]")]
    back = back[sheet[back] == sheet[back + 1]] if (steps < 0 * HOUR).mean() < 0.4 else back[:0]
    apart = any(plain(what).endswith("ampm") for what in rows.table.account.unused)
    if twelve and (len(back) or apart or _noon_lies_last(rows)):
        return (
            "The hours run only from 1 to 12, and the times seem to be on a twelve-hour clock with "
            "no AM or PM in them. Export them again on a 24-hour clock."
        )
    for k in back[steps[back] < -22 * HOUR] if "date" in rows.table.account.headers else ():
        today = time[: k + 1][time[: k + 1] >= time[k].astype("M8[D]")]
        if today.min() > time[k + 1]:  # or it is only a repeat
            return (
                f"The time passes midnight while the date stays {time[k].astype('M8[D]')}. "
                "Give the rows after midnight their own date in the file."
            )
    return None


def _only_twelve_hours(time: np.ndarray) -> bool:
    hours = (pd.DatetimeIndex(some).hour for some in (time[:: len(time) // 100 + 1], time))
    return all(((hour >= 1) & (hour <= 12)).all() for hour in hours)


def _noon_lies_last(rows: Rows) -> bool:
    """Once it is sorted, a day on such a clock starts at 1:00 sharp, and ends at 12:59."""
    days = pd.Series(rows.time - rows.time.astype("M8[D]")).groupby(rows.time.astype("M8[D]"))
    pace = np.median(np.diff(np.unique(rows.time), append=rows.time[-1]))
    return rows.readings and ((days.min() < HOUR + pace) & (days.max() >= 13 * HOUR - pace)).any()


def _not_repeats(time: np.ndarray, torque: np.ndarray) -> np.ndarray | slice:
    """Exports that overlap say the same again, perhaps rounded."""
    if not (tie := np.append(False, time[1:] == time[:-1])).any():
        return slice(None)
    seen = pd.DataFrame({"time": time, "torque": torque}).duplicated().to_numpy()
    return ~(seen | (tie & np.isclose(torque, pd.Series(torque).where(~tie).ffill(), 0.01)))


def _overlap(rows: Rows) -> str | None:
    """Two stretches of the files, each in order, cover one period with different readings."""
    if not rows.readings or "torque" not in rows.frame:
        return None
    time, torque = rows.time, rows.frame["torque"].to_numpy()
    steps = np.diff(time[rows.as_filed])
    run = np.zeros(len(time), np.int32)
    run[rows.as_filed[1:]] = np.cumsum(steps < -min(CORRECTION, np.ptp(time) / 2), dtype=np.int32)
    new = _not_repeats(time, torque)
    time, run = time[new], run[new]
    tie = np.append(False, time[1:] == time[:-1])

    # A late row fills a gap in its neighbours' rhythm. Another log's row comes where there is none.
    at = np.flatnonzero(run[1:-1] != run[:-2]) + 1
    rhythm = np.median(np.abs(steps[:: len(steps) // 1000 + 1]))
    between = (run[at - 1] == run[at + 1]) & (time[at + 1] - time[at - 1] <= 1.5 * rhythm)
    clash = time[at[between | tie[at]]] if (steps < 0 * HOUR).mean() < 0.2 else time[:0]
    # Two logs clash again and again. A long one has its strays, but they lie far apart.
    close = np.flatnonzero(clash[2:] - clash[:-2] <= max(HOUR, 10 * rhythm))
    clash = clash[close[0] : close[-1] + 3] if len(close) else clash[:0]
    if (
        len(clash) < 3 <= tie.sum()
        and 0.7 < np.ptp(time[tie]) / HOUR < 1 < np.ptp(time) / HOUR - 0.5
    ):
        clash = time[tie]  # an hour that came twice, once somebody has sorted it
    if len(clash) < 3:
        return None
    start, end = (pd.Timestamp(clash[k]) for k in (0, -1))
    zone = " If the clocks went back, name the zone, as in timezone='Europe/Berlin'."
    zone *= bool(clash[-1] - clash[0] <= HOUR) and not rows.table.options.timezone
    return f"Two sets of readings overlap from {start} to {end}, {rows.remedy}{zone}"


def _two_places(rows: Rows) -> str | None:
    """The machine leaps back and forth between two rings, chainages or names.

    A counter that flickers does so too, but seldom, and the sensors do not leap with it.
    """
    frame = rows.frame
    smallest = {"machine": 0, "tunnel": 0, "ring": 1 if rows.readings else 5, "chainage": 10}
    for name, least in smallest.items():
        place = frame[name].to_numpy() if name in frame else np.zeros(0)
        if len(place) and not rows.readings:  # the rings of one date may come in any order
            place = place[np.lexsort([place, rows.time])]
        steps = np.diff(place[known := place > 0])
        leaps = min(np.flatnonzero(steps < -least), np.flatnonzero(steps > least), key=len)
        if len(leaps) < 5:
            continue
        many = np.clip(len(steps) // 8, 4, 30)
        found = not rows.readings or (leaps[many:] - leaps[:-many] <= 4 * many).any()
        often = rows.readings and (leaps[9:] - leaps[:-9] <= 1000).any()
        for load in frame.columns.intersection(["torque", "thrust"]) if often else ():
            jumps = frame[load].where(frame["boring"])[known].diff().abs()[1:]
            own = jumps.iloc[leaps].dropna()
            found |= len(own) >= 10 and own.median() > 4 * jumps.median() > 0
        if found:
            hint = " The clock may lack AM and PM." * _only_twelve_hours(rows.time)
            when = pd.Timestamp(rows.time[known][leaps[0]])
            return f"From {when} on, the {name} leaps back and forth, {rows.remedy}{hint}"
    return None


def _taking_turns(rows: Rows) -> str | None:
    """Each row is far more like the one a few rows on than like the next.

    So it is with two machines, and with rows of Min, Mean and Max. Loads swing with the head too,
    but not by half, and not in step with the times or the rings.
    """
    at = np.flatnonzero(rows.frame["boring"])
    if (length := min(len(at), 120)) < 24:
        return None
    starts = np.linspace(0, len(at) - length, min(2 * len(at) // length, 100)).astype(int)
    at = at[starts[:, None] + np.arange(length)]  # a row for each stretch that is looked at
    lags, span = range(1, MOST_STATISTICS + 1), length - MOST_STATISTICS

    def roughness(values: np.ndarray) -> np.ndarray:
        """The usual difference between rows that are 1, 2 and so on apart."""
        differences = np.abs([values[:, k : k + span] - values[:, :span] for k in lags])
        return np.sort(differences)[..., span // 2]

    # Where the times or the rings go on unevenly, their steps repeat with some lag.
    waits = np.diff(rows.time[at]) / DAY
    steps = [np.minimum(waits, np.quantile(waits, 0.9, axis=1, keepdims=True))]  # less any stop
    steps += [np.diff(rows.frame["ring"].to_numpy()[at]) != 0] if "ring" in rows.frame else []
    in_step = np.zeros((MOST_STATISTICS, len(at)), bool)
    for step in steps:
        long = step > step.mean(axis=1, keepdims=True) * 1.1
        alike = np.array([(long[:, k:] == long[:, :-k]).mean(axis=1) for k in lags])
        in_step |= (alike > 0.85) & (alike > alike[0] + 0.25)
    for name in rows.table.measured[:2]:
        rough = roughness(values := rows.frame[name].to_numpy()[at])
        large = (rough[0] > 0.4 * values.mean(axis=1)) & (np.arange(MOST_STATISTICS) == 1)[:, None]
        for lag, stretch in np.argwhere((3 * rough < rough[0]) & (in_step | large))[:1]:
            return (
                f"From {pd.Timestamp(rows.time[at[stretch, 0]])} on, {lag + 1} sets of {name} take "
                f"turns, {rows.remedy} If they are the Min, Mean and Max of a ring or a minute, "
                "keep only the mean's rows."
            )
    return None


def _shared_times(rows: Rows) -> str | None:
    """Readings share a time where it is cut to the second or the minute, and at no other beat."""
    if not rows.readings or "torque" not in rows.frame:
        return None
    time = rows.time[_not_repeats(rows.time, rows.frame["torque"].to_numpy())]
    at = np.flatnonzero(time[1:] == time[:-1])
    if len(at) < 20 or np.ptp(time[at]) <= CORRECTION or np.median(np.diff(at)) > 2:
        return None
    beat = np.median(np.diff(np.unique(time[at]))) / np.timedelta64(1, "s")
    when = pd.Timestamp(time[at[0]])
    return None if beat in (1, 60) else f"From {when} on, each time comes twice, {rows.remedy}"
