"""Where the time went: boring, standstill and gaps in the log, the stops, and each ring's time."""

import numpy as np
import pandas as pd

from tbmlib.data.mechanics import is_boring
from tbmlib.reports.periods import HOUR, Period

STATES = ["boring_hours", "standstill_hours", "unlogged_hours"]
# Seconds between readings that are never a gap. Many loggers slow down at a standstill.
SURELY_LOGGED = {"boring": 15, "standstill": 120}
SLOWEST_PACE = 900  # seconds, unless the whole log is slower


def spans(log: pd.DataFrame) -> pd.DataFrame:
    """Unbroken stretches of boring or of standstill. What lies between two of them is unlogged.

    A reading stands for the time until the next. Before a gap, it stands for the logger's pace.
    """
    boring = is_boring(log).to_numpy()
    wait = pd.Series(log.index).diff().shift(-1).dt.total_seconds()
    usual = wait.median() if len(log) > 1 else 60
    # Each state has its own pace, judged locally, since a logger's can change along a drive.
    pace = wait.groupby(boring).transform(_nearby)
    regular = ((wait / pace - 1).abs() < 0.2).groupby(boring).transform(_nearby) > 0.5
    pace = pace.where(regular & (pace <= max(usual, SLOWEST_PACE)), usual)
    surely = np.where(boring, SURELY_LOGGED["boring"], SURELY_LOGGED["standstill"])
    gap = ~(wait <= np.maximum(1.5 * pace, surely))
    lasts = wait.mask(gap, np.fmin(pace, wait.shift()))
    end = log.index + pd.to_timedelta(lasts.to_numpy(), unit="s")
    readings = pd.DataFrame({"start": log.index, "end": end, "boring": boring})
    if "ring" in log:
        readings["ring"] = log["ring"].ffill().bfill().to_numpy()
    state = readings.filter(["boring", "ring"])
    number = (state.ne(state.shift()).any(axis=1) | gap.shift(fill_value=True)).cumsum()
    return readings.groupby(number).agg(dict.fromkeys(readings, "first") | {"end": "last"})


def _nearby(values: pd.Series) -> pd.Series:
    return values.rolling(9, center=True, min_periods=3).median()


def hours(spans: pd.DataFrame, starts: pd.Series, ends: pd.Series) -> pd.DataFrame:
    """How the time from each start to its end divides. The three columns add up to it."""
    origin = spans["start"].iloc[0]
    edges = np.column_stack([(spans[edge] - origin) / HOUR for edge in ("start", "end")])
    first, last = (starts - origin) / HOUR, (ends - origin) / HOUR
    table = pd.DataFrame(index=starts.index)
    for name, state in zip(STATES, (spans["boring"], ~spans["boring"]), strict=False):
        so_far = np.column_stack([0 * edges[:, 0], np.diff(edges)[:, 0] * state]).cumsum()
        before, after = (np.interp(moment, edges.ravel(), so_far) for moment in (first, last))
        table[name] = after - before
    return table.assign(unlogged_hours=(last - first - table.sum(axis=1)).clip(lower=0)).round(9)


def stops(spans: pd.DataFrame, period: Period) -> pd.DataFrame:
    """The period's stretches without boring, longest first, each with the ring bored before it."""
    boring = spans[spans["boring"]]
    table = pd.DataFrame(
        {"start": [period.start, *boring["end"]], "end": [*boring["start"], period.end]}
    ).clip(period.start, period.end)
    if "ring" in spans:
        table["ring"] = [np.nan, *boring["ring"]]
    table = table.assign(hours=(table["end"] - table["start"]) / HOUR).query("hours > 0")
    table = table.join(hours(spans, table["start"], table["end"])[STATES[1:]])
    return table.sort_values("hours", ascending=False, kind="stable")


def bored_rings(spans: pd.DataFrame) -> pd.DataFrame:
    """Each ring's hours of boring, and the `time` at which they ended."""
    boring = spans[spans["boring"]]
    groups = boring.assign(boring_hours=(boring["end"] - boring["start"]) / HOUR).groupby("ring")
    # A ring that ends on the stroke of midnight belongs to the day before.
    ends = groups["end"].max() - pd.Timedelta(milliseconds=1)
    return groups[["boring_hours"]].sum().assign(time=ends)


def cycle_hours(rings: pd.DataFrame) -> pd.Series:
    """From the end of the ring before to the end of this one, where the file has both."""
    step = rings.groupby("drive")[["ring", "time"]].diff()
    cycle = step["time"] / HOUR
    timed = (rings["time"] != rings["time"].dt.normalize()).any()  # dates alone cannot tell
    return cycle.where((step["ring"] == 1) & (cycle > 0) & timed)


def missing_rings(rings: pd.DataFrame) -> pd.DataFrame:
    """Each run of skipped ring numbers, in the row of the ring that follows it."""
    before = rings.groupby("drive")["ring"].shift()
    table = rings[["drive"]].assign(first_ring=before + 1, last_ring=rings["ring"] - 1)
    return table[table["first_ring"] <= table["last_ring"]]
