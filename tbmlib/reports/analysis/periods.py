"""The period of a report, its weeks, and the stretch that it is compared with."""

import re
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

HOUR, DAY, WEEK = pd.Timedelta(hours=1), pd.Timedelta(days=1), pd.Timedelta(weeks=1)
LONG_GAP = 3 * DAY  # without boring. A weekend is shorter.


@dataclass(frozen=True)
class Period:
    """From `start` up to, but without, `end`. So periods that follow one another share nothing."""

    start: pd.Timestamp
    end: pd.Timestamp
    chosen: bool = False  # whether the user set its start, or it begins where the data does

    @property
    def length(self) -> pd.Timedelta:
        return self.end - self.start

    def holds(self, times: pd.Series) -> pd.Series:
        return (times >= self.start) & (times < self.end)

    def weeks(self) -> list["Period"]:
        """Seven days at a time from a chosen start, and otherwise from Monday to Sunday."""
        monday = self.start.normalize() - self.start.weekday() * DAY
        return self.cut(self.start if self.chosen else monday, WEEK)

    def days(self) -> list["Period"]:
        return self.cut(self.start.normalize(), DAY)

    def cut(self, origin: pd.Timestamp, length: pd.Timedelta) -> list["Period"]:
        """Parts of one `length`, counted from `origin`. The first and the last may be shorter."""
        cuts = pd.date_range(origin, self.end, freq=length)[1:]
        return [Period(*ends) for ends in pairwise([self.start, *cuts[cuts < self.end], self.end])]

    def compared(self) -> tuple["Period", "Period"]:
        """An earlier and a later stretch of the same length.

        The later is a chosen period itself. A whole drive has nothing before it, so there it is
        the last week, or the second half if that is shorter.
        """
        length = self.length if self.chosen else min(WEEK, self.length / 2)
        if not self.chosen and length >= DAY:
            length = length.floor("D")
        middle = self.end - length
        return Period(middle - length, middle), Period(middle, self.end)


def choose(since: str | None, until: str | None, data: Period) -> Period:
    """The period asked for, with an open end taken from the `data`.

    `until` takes in the whole of the day, the month or the year that it names.

    >>> data = Period(pd.Timestamp("2024-01-01"), pd.Timestamp("2024-06-01"))
    >>> choose("2024-03-25", "2024-03-31", data).length
    Timedelta('7 days 00:00:00')
    >>> choose("2024-03", "2024-03", data).length
    Timedelta('31 days 00:00:00')
    """
    start = _moment(since) if since else None
    end = _moment(until) + _length_named(str(until).strip()) if until else None
    if start is None:
        end = end or data.end
        return Period(data.start if data.start < end else end - WEEK, end)
    end = end or (data.end if start < data.end else start + WEEK)
    if end <= start:
        raise ValueError("until comes before since.")
    return Period(start, end, chosen=True)


def _moment(text: str) -> pd.Timestamp:
    try:
        return pd.to_datetime(str(text).strip(), format="ISO8601").tz_localize(None)
    except ValueError as error:
        raise ValueError("Write since and until year first, as in 2024-03-25.") from error


def _length_named(text: str) -> pd.DateOffset:
    if re.fullmatch(r"\d{4}", text):
        return pd.DateOffset(years=1)
    if re.fullmatch(r"\d{4}\D\d\d?", text):
        return pd.DateOffset(months=1)
    has_a_time = re.match(r"(\d{8}|\d{4}\D\d+\D\d+)[T ]", text)
    return pd.DateOffset(days=0 if has_a_time else 1)
