"""Dates, times of day and zones, however they were spelt, as times on one clock."""

import datetime as dt
import re
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tbmlib.data.exports.account import Options
from tbmlib.data.exports.cells import distinct, typed
from tbmlib.data.exports.rows import Table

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


def read_times(cells: pa.Table, table: Table) -> np.ndarray:
    """From a time, a date or both."""
    options, account = table.options, table.account
    (day, clock, offset), *dates = [
        _parts(cells, name, table) for name in ("time", "date") if name in account.headers
    ]
    if dates and np.isnan(day).all() and np.isnan(clock).all():  # as of a duration
        day, clock, offset = dates[0]
        account.leave_out(f"column {account.headers.pop('time')}", "has no time")
    elif dates:
        day = np.where(np.isnan(day) & ~np.isnan(clock), dates[0][0], day)
        _refuse_stale_dates(day, clock, table.sheet)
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


def _parts(cells: pa.Table, name: str, table: Table) -> tuple[np.ndarray, ...]:
    """Days since 1970, seconds since midnight and seconds from UTC, or NaN where not given."""
    number, stamp, given = (typed(cells, f"{name}.{k}") for k in ("number", "stamp", "offset"))
    if name in cells.column_names:
        text, counted = _respell(cells[name])
        day, clock, offset, worded = _from_text(text, table)
        number = np.fmax(number, counted)
    else:
        (day, clock, offset), worded = np.full((3, len(cells)), np.nan), np.zeros(len(cells), bool)
    if number.ndim:
        seconds = _from_numbers(number)
        clock = np.where((number >= 0) & (number <= 1), np.round(number * DAY, 3), clock)
        day = np.fmax(day, seconds // DAY)
        clock = np.fmax(clock, np.round(seconds % DAY, 3))
    if stamp.ndim:
        date = stamp.astype("M8[D]")
        days = (date - np.datetime64(0, "D")) / np.timedelta64(1, "D")
        day = np.fmax(day, _unswap(days, np.where(worded, day, np.nan), table))
        clock = np.fmax(clock, (stamp - date) / np.timedelta64(1, "s"))
        offset = np.fmax(offset, given)
    # A logger whose clock was never set starts in 1970, and a time of day is stored in 1900.
    day[day <= 365] = np.nan
    return day, clock, offset


def _respell(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray | float]:
    """Give every cell a colon after its hour, and take out the cells that are numbers."""
    usual = pc.match_substring(text, ":").fill_null(False)
    if pc.all(usual).as_py():
        return text, np.nan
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


def _from_text(text: pa.ChunkedArray, table: Table) -> tuple[np.ndarray, ...]:
    """The parts, and which dates had an order to settle. Each half of a cell has few spellings."""
    (befores, before), (afters, after) = _halves(text)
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
        day = days[date[before], _orders(dates, days, date[before], table)[table.sheet]]
    else:
        day = days[date, 0][before]
    late = clock > DAY
    day[late] = clock[late] = np.nan
    return day, clock, zone[after], ordered[date][before]


def _halves(text: pa.ChunkedArray) -> list[tuple[pd.Series, np.ndarray]]:
    def split(start: int) -> list[pa.Array]:
        both = pc.split_pattern(text.slice(start, 2**16).combine_chunks(), ":", max_splits=1)
        return [pc.list_element(both, k).dictionary_encode() for k in (0, 1)]

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        pieces = pool.map(split, range(0, len(text), 2**16))
    return [distinct(pa.chunked_array(half)) for half in zip(*pieces, strict=True)]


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


def _orders(dates: np.ndarray, days: np.ndarray, date: np.ndarray, table: Table) -> np.ndarray:
    """Each sheet's one order of day, month and year. `days` holds the dates in each order."""
    seen = pd.DataFrame({"sheet": table.sheet, "date": date})
    seen = seen[np.isfinite(days).any(axis=1)[date]].drop_duplicates()
    kin = pd.Series([hash(plan.header) for plan in table.plans])
    chosen = np.zeros(len(kin), int)

    def fits(own: np.ndarray) -> np.ndarray:
        return _possible(days[own]) & _allowed(dates[own], days[own], table.options)

    for _, family in seen.groupby(seen["sheet"].map(kin)):
        sheets = {number: own.to_numpy() for number, own in family.groupby("sheet")["date"]}
        # Other sheets with this header settle what one leaves open, if they agree.
        agreed = np.all([*map(fits, sheets.values()), fits(family["date"].unique())], axis=0)
        for number, own in sheets.items():
            fit = agreed if agreed.any() else fits(own)
            if not fit.any() or np.ptp(days[own][:, fit], axis=1).any():
                raise _ask_order(dates[own], days[own], fit)
            chosen[number] = fit.argmax()
    return chosen


def _possible(days: np.ndarray) -> np.ndarray:
    """The orders that give real dates. A day taken for a year would make every step a year long."""
    real = np.isfinite(days).all(axis=0)
    if real[2] and len(days) > 1:
        steady = real & (np.median(np.diff(np.sort(days, axis=0), axis=0), axis=0) < 365)
        return steady if steady.any() else real
    return real


def _allowed(dates: np.ndarray, days: np.ndarray, options: Options) -> list[bool]:
    if options.yearfirst and np.isfinite(days[:, 2]).any():
        return [False, False, True]
    named = all(re.search("[a-z]{3}", text) for text in dates)  # 25-Mar-24 is usual
    unsaid = options.yearfirst is None and options.dayfirst is None
    return [options.dayfirst is not False, not options.dayfirst, unsaid and not named]


def _ask_order(dates: np.ndarray, days: np.ndarray, fit: np.ndarray) -> ValueError:
    if not (ways := fit if fit.any() else _possible(days)).any():
        odd = ", ".join(dict.fromkeys(dates[np.isnan(days).argmax(axis=0)]))
        return ValueError(
            f"The dates {odd} do not fit one order of day, month and year. Spell them one way."
        )
    k = np.ptp(days[:, ways], axis=1).argmax()
    options = np.array(list(ORDERS.values()))[ways]
    offers = ", or ".join(map("{} for {}".format, options, days[k, ways].astype("M8[D]")))
    problem = "fits several orders of day, month and year"
    problem = problem if fit.any() else "does not fit the order given"
    return ValueError(f"The date {dates[k]} {problem}. Pass {offers}.")


def _unswap(stamps: np.ndarray, spelt: np.ndarray, table: Table) -> np.ndarray:
    """A spreadsheet of another country swaps day and month where it can, and leaves the rest text.

    That scatters a few days' work over the year, so swapping them back shortens the drive.
    """
    for rows in table.rows.groupby("sheet").indices.values():
        own, text = stamps[rows], spelt[rows][np.isfinite(spelt[rows])]
        days = pd.to_datetime(before := pd.unique(own[own > 365]), unit="D")
        if days.empty or (days.day > 12).any():
            continue
        after = np.array(days.strftime("%Y-%d-%m"), "M8[D]").astype(float)
        span, swapped = (np.ptp(np.append(way, text)) for way in (before, after))
        doubtful = not len(text) and len(days) > 2 and swapped < span / 10
        if doubtful and table.options.dayfirst is None:
            raise ValueError(
                f"The dates fall a month apart ({days[0]:%Y-%m-%d}, {days[1]:%Y-%m-%d}), as if a "
                "spreadsheet had swapped day and month. Pass dayfirst=True to swap them back, or "
                "dayfirst=False to keep them."
            )
        if table.options.dayfirst if doubtful else len(text) and swapped < span:
            stamps[rows] = pd.Series(own).map(pd.Series(after, before))
            moved = (stamps[rows] != own)[own > 365].sum()
            table.account.counts["mended: day and month swapped"] += moved
    return stamps
