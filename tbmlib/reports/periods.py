"""What a site asks first: rings built, boring hours and flagged stretches, week by week."""

import numpy as np
import pandas as pd

WEEK = pd.Timedelta(weeks=1)


def period(since: str | None, until: str | None) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The first and the last moment to report on. A bare date means the whole of that day."""
    try:
        start = pd.to_datetime(str(since or "1900"), format="ISO8601")
        end = pd.to_datetime(str(until or "2200"), format="ISO8601")
    except ValueError as error:
        raise ValueError("Write since and until year first, as in 2024-03-25.") from error
    if ":" not in str(until):
        end += pd.Timedelta(days=1, microseconds=-1)
    if end < start:
        raise ValueError("until comes before since.")
    return start, end


def stretch_numbers(flagged: pd.Series, breaks: pd.Series, shortest: int = 3) -> pd.Series:
    """Count from 1 the runs of at least `shortest` flagged rows, and give other rows 0."""
    run = (flagged.ne(flagged.shift()) | breaks).cumsum()
    long = flagged & (run.groupby(run).transform("size") >= shortest)
    return (long & run.ne(run.shift())).cumsum().where(long, 0)


def by_week(work: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
    """Totals for the period, in the last row, and for each week before it.

    `work` has `time`, `rings`, `hours` and `stretch`. With no start, the period is the last week.
    """
    last = min(end, work["time"].max().normalize() + pd.Timedelta(days=1, microseconds=-1))
    if start.year == 1900:
        start = last.normalize() - pd.Timedelta(days=6)
    before = np.ceil((start - work["time"]) / WEEK).clip(lower=0)
    table = (
        work.groupby(before).apply(totals).reindex(np.arange(before.max(), -1, -1), fill_value=0)
    )
    return table.set_axis(
        pd.Index([f"{start - k * WEEK:%Y-%m-%d}" for k in table.index], name="from")
    )


def totals(work: pd.DataFrame) -> pd.Series:
    rings, hours = work[["rings", "hours"]].sum(min_count=1)
    flagged = work["stretch"][work["stretch"] > 0].nunique()
    return pd.Series({"rings built": rings, "boring hours": hours, "flagged stretches": flagged})


def beside_earlier_weeks(weeks: pd.DataFrame) -> pd.DataFrame:
    earlier = weeks.iloc[:-1]
    columns = {f"from {weeks.index[-1]}": weeks.iloc[-1], "week before": earlier.tail(1).mean()}
    return pd.DataFrame({**columns, "median of earlier weeks": earlier.median()}).round(1)
