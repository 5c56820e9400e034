"""Numbers, dates and sensors as a site engineer would write them."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from tbmlib.data.mechanics import UNITS

NAMES = {
    "rpm": "cutterhead speed",
    "MF": "thrust over the face area",
    "MT": "torque over the diameter cubed",
    "PR": "penetration",
    "FPI": "thrust for each mm of penetration",
    "TPI": "torque for each mm of penetration",
    "SE": "specific energy",
    "upper_pressure": "upper face pressure",
    "lower_pressure": "lower face pressure",
    "advance_rate": "advance rate",
    "rings_built": "rings built",
    "boring_hours": "boring hours",
}


def name(column: str) -> str:
    """An extra channel keeps its own header."""
    return NAMES.get(column, column)


def heading(column: str) -> str:
    return f"{capital(name(column))} ({UNITS[column]})" if column in UNITS else column


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def number(value: float) -> str:
    """Three significant digits.

    >>> number(35127.4), number(13.26), number(-2.0), number(0.03124)
    ('35,100', '13.3', '-2', '0.0312')
    """
    return "" if pd.isna(value) else f"{float(f'{value:.3g}'):,.10g}"


def fixed(value: float, decimals: int = 1) -> str:
    return "" if pd.isna(value) else f"{value:,.{decimals}f}"


def label(value: float) -> str:
    """The number of a ring or a zone."""
    return "" if pd.isna(value) else f"{value:.10g}"


def amount(value: float, column: str) -> str:
    return f"{number(value)} {UNITS.get(column, '')}".strip()


def moved(column: str, before: float, after: float) -> str:
    """
    >>> moved("torque", 2000, 3456)
    'torque rose from 2,000 to 3,460 kN·m'
    """
    verb = "rose" if after > before else "fell"
    return f"{name(column)} {verb} from {number(before)} to {amount(after, column)}"


def count(how_many: float, noun: str) -> str:
    return f"{how_many:,.0f} {noun if round(how_many) == 1 else noun + 's'}"


def percent(value: float) -> str:
    """It is never rounded to all or nothing.

    >>> percent(41.7), percent(0.123), percent(99.96)
    ('42%', '0.1%', '99.96%')
    """
    decimals, value = 0, round(value, 4)
    while 0 < value < 100 and round(value, decimals) in (0, 100):
        decimals += 1
    return f"{value:.{decimals}f}%"


def joined(items: Iterable[Any], most: int = 12) -> str:
    """ "a, b and c", cut short after `most`."""
    texts = [str(item) for item in items] or [""]
    *first, last = texts if len(texts) <= most else [*texts[:most], "more"]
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


def period(start: pd.Timestamp, end: pd.Timestamp) -> str:
    """Whole days by their dates alone."""
    if start == start.normalize() and end == end.normalize():
        return dates(start, end)
    return between(start, end)


def dates(start: pd.Timestamp, end: pd.Timestamp) -> str:
    """The days from `start` up to, but without, the moment `end`."""
    return days(start, end - pd.Timedelta(1))


def extent(first: float, last: float, dash: str = "–") -> str:
    return label(first) if first == last or pd.isna(first) else f"{label(first)}{dash}{label(last)}"


def chainage(first: float, last: float, dash: str = "–") -> str:
    return dash.join(dict.fromkeys(filter(None, (fixed(first, 0), fixed(last, 0)))))


def resistance(ratio: float) -> str:
    """Thrust for each millimetre of penetration, beside the drive's median."""
    levels = {3: "much harder", 1.4: "harder", 1 / 1.4: "about average", 1 / 3: "easier"}
    return next((text for least, text in levels.items() if ratio >= least), "much easier")


def ground(label: Any) -> str:
    """A bare numeral is a class.

    >>> ground(4), ground("IV"), ground("clay")
    ('class 4', 'class IV', 'clay')
    """
    return f"class {label}" if set(str(label)) <= set("0123456789IV") else str(label)


def of_drive(drive: str) -> str:
    return f" of drive {drive}" if drive else ""
