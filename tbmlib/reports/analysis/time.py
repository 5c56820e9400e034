"""Where a log's time went: boring, standstill, and gaps in the logging."""

import numpy as np
import pandas as pd

from tbmlib.reports.analysis.periods import HOUR

STATES = ["boring_hours", "standstill_hours", "unlogged_hours"]
# Seconds between readings that are never a gap. Many loggers slow down at a standstill.
SURELY_LOGGED = {"boring": 15, "standstill": 120}
SLOWEST_PACE = 900  # seconds, unless the whole log is slower


def spans(states: pd.DataFrame) -> pd.DataFrame:
    """Unbroken stretches of boring or of standstill. What lies between two of them is unlogged.

    `states` says whether each reading is `boring` and `stalled`, and gives its ring's `place`.
    A reading stands for the time until the next. Before a gap, it stands for the logger's pace.
    """
    boring, times = states["boring"].to_numpy(), states.index
    wait = pd.Series(times).diff().shift(-1).dt.total_seconds()
    usual = wait.median() if len(times) > 1 else 60
    # Each state has its own pace, judged locally, since a logger's can change along a drive.
    pace = wait.groupby(boring).transform(_nearby)
    regular = ((wait / pace - 1).abs() < 0.2).groupby(boring).transform(_nearby) > 0.5
    pace = pace.where(regular & (pace <= max(usual, SLOWEST_PACE)), usual)
    surely = np.where(boring, SURELY_LOGGED["boring"], SURELY_LOGGED["standstill"])
    gap = ~(wait <= np.maximum(1.5 * pace, surely))
    lasts = wait.mask(gap, np.fmin(pace, wait.shift()))
    changed = states.fillna(-1).ne(states.fillna(-1).shift()).any(axis=1).to_numpy()
    first = np.flatnonzero(changed | gap.shift(fill_value=True))
    last = np.append(first[1:], len(times)) - 1
    end = times[last] + pd.to_timedelta(lasts.to_numpy()[last], unit="s")
    return states.iloc[first].rename_axis("start").reset_index().assign(end=end)


def _nearby(values: pd.Series) -> pd.Series:
    return values.rolling(9, center=True, min_periods=3).median()


def hours(spans: pd.DataFrame, starts: pd.Series, ends: pd.Series) -> pd.DataFrame:
    """How the time from each start to its end divides. The three `STATES` add up to it.

    `stalled_hours` are a part of the boring hours.
    """
    origin = spans["start"].iloc[0]
    edges = np.column_stack([(spans[edge] - origin) / HOUR for edge in ("start", "end")])
    first, last = (starts - origin) / HOUR, (ends - origin) / HOUR

    def spent(state: pd.Series) -> pd.Series:
        so_far = np.column_stack([0 * edges[:, 0], np.diff(edges)[:, 0] * state]).cumsum()
        before, after = (np.interp(moment, edges.ravel(), so_far) for moment in (first, last))
        return pd.Series(after - before, starts.index)

    boring, standstill = spent(spans["boring"]), spent(~spans["boring"])
    parts = [boring, standstill, (last - first - boring - standstill).clip(lower=0)]
    table = pd.concat(parts, axis=1, keys=STATES)
    return table.assign(stalled_hours=spent(spans["stalled"])).round(9)


def bored_rings(spans: pd.DataFrame) -> pd.DataFrame:
    """For each ring's place: its hours of boring, and the `time` at which they ended."""
    boring = spans[spans["boring"]]
    groups = boring.assign(boring_hours=(boring["end"] - boring["start"]) / HOUR).groupby("place")
    # A ring that ends on the stroke of midnight belongs to the day before.
    ends = groups["end"].max() - pd.Timedelta(milliseconds=1)
    return groups[["boring_hours"]].sum().assign(time=ends)
