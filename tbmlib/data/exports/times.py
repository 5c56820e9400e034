"""Dates, times of day and zones, however they were spelt, as times on one clock."""

import calendar
import datetime as dt
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tbmlib.data.exports.account import Account, Options
from tbmlib.data.exports.cells import distinct

DAY = 86400
SPREADSHEET_1970 = 25569  # spreadsheets count days from 1900
ORDERS = {"dmy": "dayfirst=True", "mdy": "dayfirst=False", "ymd": "yearfirst=True"}
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Hours from UTC. A name such as CST or IST means several, and so can only stand alone.
ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1}
ZONES |= {"mesz": 2, "eet": 2, "eest": 3, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9, "aest": 10}
ZONES |= {"aedt": 11, "nzst": 12, "nzdt": 13, "est": -5, "edt": -4, "cdt": -5, "mst": -7}
ZONES |= {"mdt": -6, "pst": -8, "pdt": -7}
_BEFORE = re.compile(r"(.*?)[\st_,-]*([上下]午)?\s*(?<!\d)(\d\d?)")  # the first colon
_AFTER = (
    r"(?s)^(?P<minute>[0-5]?\d)?(?::(?P<second>[0-5]?\d(?:[.,]\d+)?)?)?秒?"
    r"\s*(?P<half>[ap]\.?m\.?)?\s*(?P<zone>.*?)[\s\"]*$"
)


class Parts(NamedTuple):
    """Of each row. What a cell does not give is NaN."""

    day: np.ndarray  # since 1970
    clock: np.ndarray  # seconds since midnight
    offset: np.ndarray  # seconds from UTC


def read_times(
    cells: pa.Table, sheet: np.ndarray, kin: Sequence[int], options: Options, account: Account
) -> np.ndarray:
    """From a time, a date or both. Sheets of one `kin` have one header."""
    given = {name.partition(".")[0] for name in cells.column_names}
    names = [name for name in ("time", "date") if name in given]
    parts = [_parts(cells, name, sheet, kin, options, account.counts) for name in names]
    day, clock, offset = parts[0]
    if len(parts) > 1 and np.isnan(day).all() and np.isnan(clock).all():  # as of a duration
        day, clock, offset = parts[1]
        account.leave_out(f"column {account.headers.pop('time')}", "has no time")
    elif len(parts) > 1:
        day = np.where(np.isnan(day) & ~np.isnan(clock), parts[1].day, day)
        _refuse_stale_dates(day, clock, sheet)
    known = ~np.isnan(day)
    micro = np.fmax(clock, 0) * 1e6
    micro += day * (DAY * 1e6)  # a float holds microseconds exactly until 2255
    times = np.rint(micro, micro).astype("M8[us]")

    if options.timezone:
        offset = np.where(np.isnan(offset), _local_offsets(times, options.timezone), offset)
    elif np.isnan(offset).all():
        return times
    elif np.isnan(offset[known]).any():
        raise ValueError(
            "Some times have an offset from UTC, and others have none. Name the zone of the "
            "others, as in timezone='Asia/Shanghai'."
        )
    # One offset for all, so that a change of the clocks neither loses nor repeats an hour.
    first = offset[(known & ~np.isnan(offset)).argmax()]
    return times + (first - offset).astype("m8[s]")


def _refuse_stale_dates(day: np.ndarray, clock: np.ndarray, sheet: np.ndarray) -> None:
    """The date of a night shift would put its last hours before its first."""
    steps = np.where((np.diff(day) == 0) & (np.diff(sheet) == 0), np.diff(clock), 0)
    in_order = (steps < 0).sum() < (steps > 0).sum() / 10
    for i in np.flatnonzero(steps < -22 * 3600) + 1 if in_order else ():
        if not ((day[:i] == day[i]) & (clock[:i] <= clock[i])).any():  # or it is only a repeat
            raise ValueError(
                f"The time passes midnight while the date stays {np.datetime64(int(day[i]), 'D')}. "
                "Give the rows after midnight their own date in the file."
            )


def _local_offsets(times: np.ndarray, zone: str) -> np.ndarray:
    local = pd.Series(times)
    try:
        twice = local[local.dt.tz_localize(zone, "NaT", "shift_forward").isna() & local.notna()]
    except (KeyError, ValueError) as error:
        raise ValueError(f"{zone!r} is no time zone. Write one like 'Europe/Berlin'.") from error
    summer = np.ones(len(local), bool)
    for _, hour in twice.groupby(twice.dt.date):  # winter starts where the hour starts again
        back = (hour < hour.cummax()).cummax()
        summer[hour.index] = ~(back if back.any() else hour.duplicated())
    utc = local.dt.tz_localize(zone, summer, "NaT").dt.tz_convert(None)
    return (local - utc).dt.total_seconds().to_numpy()


def _parts(
    cells: pa.Table,
    name: str,
    sheet: np.ndarray,
    kin: Sequence[int],
    options: Options,
    counts: Counter[str],
) -> Parts:
    def typed(part: str) -> np.ndarray | None:
        return cells[name + part].to_numpy() if name + part in cells.column_names else None

    number, stamp = typed(".number"), typed(".stamp")
    if name in cells.column_names:
        text, counted = _respell(cells[name])
        day, clock, offset, worded = _from_text(text, sheet, kin, options)
        if counted is not None:
            number = counted if number is None else np.fmax(number, counted)
    else:
        (day, clock, offset), worded = np.full((3, len(cells)), np.nan), np.zeros(len(cells), bool)
    if number is not None:
        seconds = _from_numbers(number)
        clock = np.where((number >= 0) & (number <= 1), np.round(number * DAY, 3), clock)
        day = np.fmax(day, seconds // DAY)
        clock = np.fmax(clock, np.round(seconds % DAY, 3))
    if stamp is not None:
        date = stamp.astype("M8[D]")
        days = (date - np.datetime64(0, "D")) / np.timedelta64(1, "D")
        day = np.fmax(day, _unswap(days, day, worded, sheet, options, counts))
        clock = np.fmax(clock, (stamp - date) / np.timedelta64(1, "s"))
        offset = offset if (given := typed(".offset")) is None else np.fmax(offset, given)
    # A logger whose clock was never set starts in 1970, and a time of day is stored in 1900.
    day[day <= 365] = np.nan
    return Parts(day, clock, offset)


def _respell(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray | None]:
    """Give every cell a colon after its hour, and take out the cells that are numbers."""
    usual = pc.match_substring(text, ":").fill_null(False)
    if pc.all(usual).as_py():
        return text, None
    usual = usual.to_numpy()
    rest = pc.utf8_normalize(text.filter(~usual).fill_null(""), "NFKC").to_pandas().str.strip()
    number = np.full(len(text), np.nan)
    digits = rest.where(rest.str.fullmatch(r"\d+([.,]\d+)?([eE]\+\d+)?"))
    number[~usual] = digits.str.replace(",", ".").astype(float)
    rest = rest.str.replace("[时時点分]", ":", regex=True)
    clock = r"^(.{8,}[ T_])(\d\d)[-._h]?(\d\d)[-._]?(\d\d)(Z?)$"
    rest = rest.str.replace(clock, r"\1\2:\3:\4\5", regex=True)
    rest = rest.where(rest.str.contains(":"), rest + " 0:").mask(digits.notna(), ":")
    whole = pc.replace_with_mask(text.combine_chunks(), ~usual, pa.array(rest.tolist(), "string"))
    return pa.chunked_array([whole]), number


def _from_numbers(number: np.ndarray) -> np.ndarray:
    """Seconds since 1970, from a spreadsheet's days, from Unix time, or from 20240325080000."""
    seconds = np.where((number > 29e3) & (number < 73e3), (number - SPREADSHEET_1970) * DAY, np.nan)
    for per_second in (1, 1e3, 1e6, 1e9):
        unix = number / per_second
        seconds = np.where((unix > 5e8) & (unix < 4e9), unix, seconds)
    for padding in (1, 1e2, 1e6):
        if (rows := (number * padding > 1.97e13) & (number * padding < 2.1e13)).any():
            digits = (number[rows] * padding).astype(np.int64).astype(str)
            times = pd.to_datetime(digits, format="%Y%m%d%H%M%S", errors="coerce")
            seconds[rows] = (times - pd.Timestamp(0)).total_seconds()
    # A counter only passes through one of these ranges.
    counter = np.isfinite(seconds).sum() < 0.9 * (number > 1).sum()
    return seconds * np.nan if counter else seconds


def _from_text(
    text: pa.ChunkedArray, sheet: np.ndarray, kin: Sequence[int], options: Options
) -> tuple[np.ndarray, ...]:
    """The parts, and which dates had an order to settle. Each half of a cell has few spellings."""
    halves = pc.split_pattern(text, ":", max_splits=1)
    (befores, before), (afters, after) = (distinct(pc.list_element(halves, k)) for k in (0, 1))
    matches = [_BEFORE.fullmatch(unicodedata.normalize("NFKC", t).lower()) for t in befores]
    date, dates = pd.factorize(np.array([match[1] if match else "" for match in matches], object))
    hour = np.array([int(match[3]) if match else np.nan for match in matches])
    noon = np.array([{"上午": 0, "下午": 12}.get(m[2] if m else "", np.nan) for m in matches])

    fields = pc.extract_regex(pa.array(afters.str.lower()), _AFTER)
    rest = pa.Table.from_struct_array(fields).to_pandas()
    minute, second = (pd.to_numeric(rest[n].str.replace(",", ".")) for n in ("minute", "second"))
    half = rest["half"].str[:1].map({"a": 0, "p": 12}).to_numpy(float)
    zone = rest["zone"].map(_offsets(set(rest["zone"]))).to_numpy(float)
    clock = (3600 * hour)[before]
    if not (np.isnan(noon).all() and np.isnan(half).all()):
        hours, added = hour[before], np.fmax(noon[before], half[after])
        clock = 3600 * np.where(np.isnan(added) | (hours > 12), hours, hours % 12 + added)
    seconds = (60 * minute + second.fillna(0)).mask(np.isinf(zone), np.inf)
    clock += seconds.to_numpy(float)[after]

    days = np.array([[_day(text, order) for order in ORDERS] for text in dates])
    ordered = (np.nan_to_num(days) != np.nan_to_num(days[:, :1])).any(axis=1)
    if ordered.any():
        day = days[date[before], _orders(dates, days, date[before], sheet, kin, options)[sheet]]
    else:
        day = days[date, 0][before]
    day[clock > DAY] = clock[clock > DAY] = np.nan
    return day, clock, zone[after], ordered[date][before]


def _offsets(zones: set[str]) -> dict[str, float]:
    """Seconds from UTC. They are NaN for no zone, and infinite for what is not one."""
    known = ZONES | ({"cst": -6} if "cdt" in zones else {})
    offsets: dict[str, float] = {}
    for zone in zones:
        if match := re.fullmatch(r"(?:utc|gmt)? ?([-+])(\d\d?):?(\d\d)?(?: \(?[a-z ]+\)?)?", zone):
            offsets[zone] = int(match[1] + "60") * (60 * int(match[2]) + int(match[3] or 0))
        elif zone in known:
            offsets[zone] = 3600 * known[zone]
        elif not re.fullmatch(r"([a-z]{2,4}t|uhr)?", zone):
            offsets[zone] = np.inf
        elif zone.endswith("t") and len(zones - {""}) > 1:
            raise ValueError(
                f"The zone {zone.upper()} is mixed with others, and could mean several. "
                "Replace it in the file with its offset, such as +08:00."
            )
    return offsets


def _day(text: str, order: str) -> float:
    """Days since 1970, or NaN. `order` counts only where the date itself leaves it open."""
    fields = re.findall(r"\d+", text)
    month = [MONTHS.index(w[:3]) + 1 for w in re.findall("[a-z]+", text) if w[:3] in MONTHS]
    if len(fields) == 1 and len(fields[0]) == 8:
        fields = [fields[0][:4], fields[0][4:6], fields[0][6:]]
    elif len(fields) == 2 and len(month) == 1:
        fields.insert(1, str(month[0]))
        order = "ymd" if order == "ymd" and len(fields[2]) < 4 else "dmy"
    if len(fields) != 3:
        return np.nan
    order = "ymd" if len(fields[0]) == 4 or "年" in text else order
    year, number, day = (fields[order.index(part)] for part in "ymd")
    century = {4: 0, 2: 2000 if year < "70" else 1900}.get(len(year), -9999)
    try:
        return (dt.date(century + int(year), int(number), int(day)) - dt.date(1970, 1, 1)).days
    except (ValueError, OverflowError):
        return np.nan


def _orders(
    dates: np.ndarray,
    days: np.ndarray,
    date: np.ndarray,
    sheet: np.ndarray,
    kin: Sequence[int],
    options: Options,
) -> np.ndarray:
    """Each sheet's one order of day, month and year. It is an error if two fit, and differ."""
    real = ~np.isnan(days)
    allowed = np.array([options.dayfirst is not False, not options.dayfirst, True])
    pairs = pd.DataFrame({"sheet": sheet, "date": date})[real.any(axis=1)[date]].drop_duplicates()
    seen = {number: own.to_numpy() for number, own in pairs.groupby("sheet")["date"]}
    fits = np.ones((len(kin), len(ORDERS)), bool)
    for number, own in seen.items():
        fits[number] = real[own].all(axis=0)
        named = all(re.search("[a-z]{3}", text) for text in dates[own])  # 25-Mar-24 is usual
        if options.yearfirst and real[own, 2].any():
            fits[number, :2] = False
        else:
            open_year = options.yearfirst is None and options.dayfirst is None and not named
            fits[number] &= allowed & [True, True, open_year]
    chosen = np.zeros(len(kin), int)
    for number, own in seen.items():
        # Other sheets with this header settle what this one leaves open, if they agree.
        agreed = fits[np.equal(kin, kin[number])].all(axis=0)
        fit = agreed if agreed.any() else fits[number]
        chosen[number] = fit.argmax()
        if fit.any() and not np.ptp(days[own][:, fit], axis=1).any():
            continue
        if not (ways := fit if fit.any() else real[own].all(axis=0)).any():
            odd = dict.fromkeys(dates[own[(~real[own]).argmax(axis=0)]])
            raise ValueError(
                f"The dates {', '.join(odd)} do not fit one order of day, month and year. "
                "Spell them one way in the file."
            )
        first = own[np.ptp(days[own][:, ways], axis=1).argmax()]
        problem = (
            "fits several orders of day, month and year"
            if fit.any()
            else "does not fit the order given"
        )
        offers = [
            f"{way} for {np.datetime64(int(days[first, k]), 'D')}"
            for k, way in enumerate(ORDERS.values())
            if ways[k]
        ]
        raise ValueError(f"The date {dates[first]} {problem}. Pass {', or '.join(offers)}.")
    return chosen


def _unswap(
    typed: np.ndarray,
    spelt: np.ndarray,
    worded: np.ndarray,
    sheet: np.ndarray,
    options: Options,
    counts: Counter[str],
) -> np.ndarray:
    """A spreadsheet of another country swaps day and month where it can, and leaves the rest text.

    That scatters a few days' work over the year, so swapping them back shortens the drive.
    """
    for rows in pd.Series(sheet).groupby(sheet).indices.values():
        own, text = typed[rows], spelt[rows][worded[rows]]
        days = pd.to_datetime(pd.unique(own[own > 365]), unit="D")
        if days.empty or (days.day > 12).any():
            continue
        before, after = (
            np.array([calendar.timegm((d.year, *pair, 0, 0, 0)) / DAY for d, *pair in triples])
            for triples in (zip(days, days.month, days.day), zip(days, days.day, days.month))  # noqa: B905
        )
        spans = [np.ptp(np.append(way, text[np.isfinite(text)])) for way in (before, after)]
        doubtful = not len(text) and len(days) > 2 and spans[1] < spans[0] / 10
        if doubtful and options.dayfirst is None:
            raise ValueError(
                f"The dates fall a month apart ({days[0]:%Y-%m-%d}, {days[1]:%Y-%m-%d}), as if a "
                "spreadsheet had swapped day and month. Pass dayfirst=True to swap them back, or "
                "dayfirst=False to keep them."
            )
        if options.dayfirst if doubtful else len(text) and spans[1] < spans[0]:
            typed[rows] = pd.Series(own).map(dict(zip(before, after, strict=True)))
            counts["mended: day and month swapped"] += int((typed[rows] != own)[own > 365].sum())
    return typed
