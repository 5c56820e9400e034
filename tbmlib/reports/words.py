"""Numbers, dates and sensors as a site engineer would write them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tbmlib.data.mechanics import UNITS
from tbmlib.reports.periods import DAY, HOUR, Period

NAMES = {
    "rpm": "cutterhead speed",
    "MF": "thrust over the face area",
    "MT": "torque over the diameter cubed",
    "PR": "penetration",
    "FPI": "thrust for each mm of penetration",
    "TPI": "torque for each mm of penetration",
    "SE": "specific energy",
}
NOTABLE = 0.1  # the smallest change worth a mention, as a log ratio
NOTABLE_PRESSURE = 0.03  # MPa


def name(column: str) -> str:
    return NAMES.get(column, column.replace("_", " "))


def heading(column: str) -> str:
    return f"{capital(name(column))} ({UNITS[column]})"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def number(value: float) -> str:
    """Three significant digits, or two below 100.

    >>> number(35127.4), number(13.26), number(2.149), number(0.0312)
    ('35,100', '13', '2.1', '0.031')
    """
    rounded = float(f"{value:.{3 if abs(value) >= 100 else 2}g}")
    return "" if np.isnan(value) else f"{rounded:,.10g}"


def amount(value: float, column: str) -> str:
    return f"{number(value)} {UNITS[column]}"


def count(how_many: float, noun: str) -> str:
    return f"{how_many:,.0f} {noun if how_many == 1 else noun + 's'}"


def share(part: float) -> str:
    """A percentage that is never rounded to all or nothing."""
    part = round(part, 6)
    return "under 1%" if 0 < part < 0.005 else "over 99%" if 0.995 <= part < 1 else f"{part:.0%}"


def duration(hours: float) -> str:
    if hours < 1.5:
        return count(round(60 * hours), "minute")
    value, unit = (hours, "hours") if hours < 48 else (hours / 24, "days")
    return f"{round(value, 1):,g} {unit}"


def joined(items: Iterable[Any], most: int = 12) -> str:
    """ "a, b and c", cut short after `most`."""
    texts = [str(item) for item in items]
    *first, last = texts if len(texts) <= most else [*texts[:most], f"{len(texts) - most} more"]
    return f"{', '.join(first)} and {last}" if first else last


def day(time: pd.Timestamp) -> str:
    return f"{time.day} {time:%b %Y}"


def moment(time: pd.Timestamp) -> str:
    return f"{day(time)} {time:%H:%M}"


def between(start: pd.Timestamp, end: pd.Timestamp) -> str:
    if moment(start) == moment(end):
        return moment(start)
    if day(start) == day(end):
        return f"{moment(start)} to {end:%H:%M}"
    return f"{day(start).removesuffix(f' {end.year}')} {start:%H:%M} to {moment(end)}"


def days(first: pd.Timestamp, last: pd.Timestamp) -> str:
    if day(first) == day(last):
        return day(first)
    return f"{day(first).removesuffix(f' {last.year}').removesuffix(f' {last:%b}')} to {day(last)}"


def period(span: Period) -> str:
    """Whole days by their dates alone."""
    if span.start == span.start.normalize() and span.end == span.end.normalize():
        return days(span.start, span.end - DAY)
    return between(span.start, span.end)


def length(span: Period) -> str:
    return "24 hours" if span.length == DAY else duration(span.length / HOUR)


def extent(first: float, last: float, dash: str = "–") -> str:
    return f"{first:.10g}" if first == last else f"{first:.10g}{dash}{last:.10g}"


def rings(first: float, last: float) -> str:
    return f"{'ring' if first == last else 'rings'} {extent(first, last, ' to ')}"


def ground(label: Any) -> str:
    """A bare numeral is a class.

    >>> ground(4), ground("IV"), ground("clay")
    ('class 4', 'class IV', 'clay')
    """
    return f"class {label}" if set(str(label)) <= set("0123456789IV") else str(label)


def of_drive(drive: str) -> str:
    return f" of drive {drive}" if drive else ""


def changes(before: pd.Series, after: pd.Series, most: int = 3) -> list[str]:
    """A clause for each sensor that moved notably, the largest first."""
    clauses = []
    for column in before.dropna().index.intersection(after.dropna().index):
        old, new = before[column], after[column]
        if "pressure" in column:
            size = NOTABLE * abs(new - old) / NOTABLE_PRESSURE
            old, new = round(old, 2), round(new, 2)
        else:
            size = abs(np.log(new / old)) if old > 0 and new > 0 else 0
        if size >= NOTABLE and number(old) != number(new):
            verb = "rose" if new > old else "fell"
            text = f"{name(column)} {verb} from {number(old)} to {amount(new, column)}"
            clauses.append((size, text))
    return [text for _, text in sorted(clauses, reverse=True)[:most]]
