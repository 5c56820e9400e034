"""Dates, times of day and zones, however they were spelt, as times on one clock."""

import datetime as dt
import re
import unicodedata
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tbmlib.data.exports.account import Options
from tbmlib.data.exports.cells import distinct, typed
from tbmlib.data.exports.header import Plan
from tbmlib.data.exports.rows import Table

DAY = 86400
SPREADSHEET_1970 = 25569  # spreadsheets count days from 1900
ORDERS = {"dmy": "dayfirst=True", "mdy": "dayfirst=False", "ymd": "yearfirst=True"}
_MONTHS = (
    "jan january januar, feb february februar, mar march mär märz mrz, apr april, may mai, "
    "jun june juni, jul july juli, aug august, sep sept september, oct october okt oktober, "
    "nov november, dec december dez dezember"
)
_WEEKDAYS = (
    "mon monday mo 一 月 월, tue tues tuesday di 二 火 화, wed wednesday mi 三 水 수, "
    "thu thur thurs thursday do 四 木 목, fri friday fr 五 金 금, sat saturday sa 六 土 토, "
    "sun sunday so 天 日 일"
)
MONTHS, WEEKDAYS = (
    {word: number for number, words in enumerate(text.split(","), 1) for word in words.split()}
    for text in (_MONTHS, _WEEKDAYS)
)
HALVES = dict.fromkeys(["am", "上午", "午前", "오전"], 0)
HALVES |= dict.fromkeys(["pm", "下午", "午後", "오후"], 12)
# Hours from UTC. A name such as CST or IST means several, and so can only stand alone.
ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1}
ZONES |= {"mesz": 2, "eet": 2, "eest": 3, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9, "aest": 10}
ZONES |= {"aedt": 11, "nzst": 12, "nzdt": 13, "est": -5, "edt": -4, "cdt": -5, "mst": -7}
ZONES |= {"mdt": -6, "pst": -8, "pdt": -7}
ZONES |= {"msk": 3, "ict": 7, "wib": 7, "myt": 8, "pht": 8, "awst": 8, "brt": -3}
_HALF = r"[ap]\.?m\.?|[上下]午|午[前後]|오[전후]"
_BEFORE = re.compile(rf"(.*?)(?:(?<=\d)t| at)?[\s_,-]*({_HALF})?\s*(?<!\d)(\d\d?)")  # the colon
_AFTER = (
    r"(?s)^(?P<minute>[0-5]?\d)?(?::(?P<second>[0-5]?\d(?:[.,]\d+)?)?)?秒?"
    rf"\s*(?P<half>{_HALF})?\s*(?P<zone>.*?)[\s\"]*$"
)


def read_times(cells: pa.Table, table: Table, read: np.ndarray) -> np.ndarray:
    """From a time, a date or both, and NaT where any part is not understood.

    Only rows with something `read` in them have a say in how the others are taken.
    """
    options, account = table.options, table.account
    names = [name for name in ("time", "date") if name in account.headers]
    (day, clock, offset), *dates = [_parts(cells, name, table, read) for name in names]
    if dates and np.isnan(day).all() and np.isnan(clock).all() and _only_numbers(cells, "time"):
        day, clock, offset = dates[0]
        account.set_aside("time", "has no time", alarming=True)
    elif dates and (undated := np.isnan(day) & ~np.isnan(clock)).any():
        date, own_clock, own_offset = dates[0]
        date[(own_clock > 0) & (np.abs(own_clock - clock) > 60)] = np.nan  # two times of day
        day, offset = np.where(undated, date, day), np.where(np.isnan(offset), own_offset, offset)
    elif dates:
        account.set_aside("date", "the time has its own date")
    clock *= 1e6
    clock += np.multiply(day, DAY * 1e6, day)  # a float holds microseconds exactly until 2255
    del day
    times = np.rint(clock, clock).astype("M8[us]")

    kinds = {id(plan): plan for plan in table.plans}
    zones = {kind: _zone_in_header(plan, names) for kind, plan in kinds.items()}
    stated = np.array([zones[id(plan)] for plan in table.plans])
    if not np.isnan(stated).all():
        offset = np.where(np.isnan(offset), stated[table.sheet], offset)
    if options.timezone:
        offset = np.where(np.isnan(offset), _local_offsets(times, options.timezone), offset)
    elif np.isnan(offset).all() or (unsaid := np.isnan(offset[read & ~np.isnat(times)])).all():
        return times
    elif unsaid.any():
        raise ValueError(
            "Some times have an offset from UTC, and others have none. Name the zone of the "
            "others, as in timezone='Asia/Shanghai'."
        )
    # One offset for all, so that a change of the clocks neither loses nor repeats an hour.
    utc = pd.Series(times - offset.astype("m8[s]"))
    if utc[read].isna().all():
        return utc.to_numpy()
    first = utc[read].idxmin()
    if options.timezone:
        shift = utc[first].tz_localize("UTC").tz_convert(options.timezone).utcoffset()
    else:
        shift = dt.timedelta(seconds=offset[first])
    return utc.to_numpy() + np.timedelta64(shift)


def _only_numbers(cells: pa.Table, name: str) -> bool:
    return name not in cells.column_names or not distinct(cells[name])[0].str.contains(":").any()


def _zone_in_header(plan: Plan, names: Sequence[str]) -> float:
    """Seconds from UTC, as in "Time (UTC+8)", or NaN."""
    for heading in (plan.heading(name) for name in names if name in plan.positions):
        zone = heading.meaning.unit.lower().strip() or "utc" * ("utc" in heading.text.lower())
        if np.isfinite(offset := _offsets({zone}).get(zone, np.nan)):
            return offset
    return np.nan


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


def _parts(cells: pa.Table, name: str, table: Table, read: np.ndarray) -> tuple[np.ndarray, ...]:
    """Days since 1970, seconds since midnight and seconds from UTC, or NaN where not given."""
    number, stamp, given = (typed(cells, f"{name}.{k}") for k in ("number", "stamp", "offset"))
    if name in cells.column_names:
        try:
            halves = _halves(cells[name])
        except pa.ArrowInvalid:  # some cell has no colon
            text, counted = _respell(cells[name])
            halves, number = _halves(text), np.fmax(number, counted)
        day, clock, offset = _from_text(halves, table, read)
    else:
        day, clock, offset = np.full((3, len(cells)), np.nan)
    if number.ndim:
        seconds = _from_numbers(number)
        unix = (number > 5e8) & np.isfinite(seconds) & ~_is_compact(number)
        offset = np.where(unix, 0, offset)
        day = np.fmax(day, np.floor(seconds / DAY))
        within = np.where((number >= 0) & (number <= 1), number * DAY, seconds % DAY).round(3)
        clock = np.fmax(clock, np.where(number < 1e5, _unrounded(within), within))
    if stamp.ndim:
        date, table.typed = stamp.astype("M8[D]"), ~np.isnat(stamp)
        day = np.fmax(day, (date - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
        clock = np.fmax(clock, _unrounded((stamp - date) / np.timedelta64(1, "s")))
        offset = np.fmax(offset, given)
    # A logger whose clock was never set starts in 1970, and a time of day is stored in 1900.
    day[day <= 365] = np.nan
    return day, clock, offset


def _unrounded(clock: np.ndarray) -> np.ndarray:
    """Seconds of the day that were kept as a day's few decimals, put back on the logger's beat."""
    known = clock[np.isfinite(clock)]

    def on(grid: float, slack: float) -> bool:
        parts = known[:100], known
        return all((np.abs(x - np.rint(x / grid) * grid) <= slack + 6e-4).all() for x in parts)

    last_place = next((DAY / 10**n for n in range(3, 8) if on(DAY / 10**n, 0)), 0)
    if not last_place or on(1, 0):
        return clock
    beat = next((s for s in (600, 60, 30, 10, 5, 1, 0.1) if on(s, last_place / 2)), 0.001)
    return np.rint(clock / beat) * beat


def _respell(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray]:
    """Give every cell a colon after its hour, and take out the cells that are numbers."""
    usual = pc.match_substring(text, ":").fill_null(False).to_numpy()
    rest = pc.utf8_normalize(text.filter(~usual).fill_null(""), "NFKC").to_pandas().str.strip()
    number = np.full(len(text), np.nan)
    digits = rest.where(rest.str.fullmatch(r"\d+([.,]\d+)?([eE]\+\d+)?"))
    number[~usual] = digits.str.replace(",", ".").astype(float)
    rest = rest.str.replace("[时時点]$", ":00", regex=True)
    rest = rest.str.replace("[时時点分]", ":", regex=True)
    clock = r"^(.{8,}[ T_])(\d\d)[-._h]?(\d\d)[-._]?(\d\d)(Z?)$"
    rest = rest.str.replace(clock, r"\1\2:\3:\4\5", regex=True)
    rest = rest.where(rest.str.contains(":"), rest + " 0:00").mask(
        digits.notna() | (rest == ""), ":"
    )
    whole = pc.replace_with_mask(text.combine_chunks(), ~usual, pa.array(rest.tolist(), "string"))
    return pa.chunked_array([whole]), number


def _is_compact(number: np.ndarray) -> np.ndarray:
    """Whether it is spelt as 20240325080000 is, perhaps with no seconds or no time of day."""
    return np.any([(number * k > 1.97e13) & (number * k < 2.1e13) for k in (1, 1e2, 1e6)], axis=0)


def _from_numbers(number: np.ndarray) -> np.ndarray:
    """Seconds since 1970, from a spreadsheet's days, from Unix time, or from 20240325080000."""
    seconds = np.where((number > 29e3) & (number < 73e3), (number - SPREADSHEET_1970) * DAY, np.nan)
    for per_second in (1, 1e3, 1e6, 1e9):
        unix = number / per_second
        seconds = np.where((unix > 5e8) & (unix < 4e9), unix, seconds)
    if (rows := _is_compact(number)).any():
        digits = np.strings.ljust(number[rows].astype(np.int64).astype(str), 14, "0")
        times = pd.to_datetime(digits, format="%Y%m%d%H%M%S", errors="coerce")
        seconds[rows] = (times - pd.Timestamp(0)).total_seconds()
    # A counter only passes through one of these ranges.
    counter = np.isfinite(seconds).sum() < 0.9 * (number > 1).sum()
    return seconds * np.nan if counter else seconds


def _from_text(halves: list, table: Table, read: np.ndarray) -> tuple[np.ndarray, ...]:
    """The parts. On either side of its first colon, a column has few different spellings."""
    (befores, before), (afters, after) = halves
    matches = [_BEFORE.fullmatch(unicodedata.normalize("NFKC", t).lower()) for t in befores]
    spelt = [match[1].strip(" \"'\0") if match else "" for match in matches]
    date, dates = pd.factorize(np.array(spelt, object))
    hour = np.array([int(match[3]) if match else np.nan for match in matches])
    noon = np.array([HALVES.get(((m and m[2]) or "").replace(".", ""), np.nan) for m in matches])

    fields = pc.extract_regex(pc.utf8_normalize(pa.array(afters.str.lower()), "NFKC"), _AFTER)
    rest = pa.Table.from_struct_array(fields).to_pandas()
    minute, second = (pd.to_numeric(rest[n].str.replace(",", ".")) for n in ("minute", "second"))
    half = rest["half"].str.replace(".", "").map(HALVES).to_numpy(float)
    zone = rest["zone"].map(_offsets(set(rest["zone"]))).to_numpy(float)
    clock = (3600 * hour)[before]
    if not (np.isnan(noon).all() and np.isnan(half).all()):
        hours, added = hour[before], np.fmax(noon[before], half[after])
        clock = 3600 * np.where(np.isnan(added) | (hours > 12), hours, hours % 12 + added)
        clock[(hours > 12) & (added == 0)] = np.nan
    clock += (60 * minute + second.fillna(0)).mask(np.isinf(zone)).to_numpy(float)[after]

    days = np.array([[_day(text, order) for order in ORDERS] for text in dates])
    if (np.nan_to_num(days) != np.nan_to_num(days[:, :1])).any():
        day = days[date[before], _orders(dates, days, date[before], table, read)[table.sheet]]
    else:
        day = days[date, 0][before]
    unread = ~(clock <= DAY) | (np.isnan(day) & (dates != "")[date][before])
    day[unread] = clock[unread] = np.nan
    zone = np.where(np.isinf(zone), np.nan, zone)
    return day, clock, zone[after] if np.isfinite(zone).any() else np.broadcast_to(np.nan, len(day))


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
        elif zone not in ("", "uhr", "cst", "ist", "ast", "gst"):
            offsets[zone] = np.inf
        elif zone.endswith("t") and len(zones - {""}) > 1:
            raise ValueError(
                f"The zone {zone.upper()} is mixed with others, and could mean several. "
                "Replace it in the file with its offset, such as +08:00."
            )
    return offsets


def _day(text: str, order: str) -> float:
    """Days since 1970, or NaN. `order` counts only where the date itself leaves it open."""
    year_first = bool(re.search("[年년]", text))
    text = re.sub(r"(?<=\d)(st|nd|rd|th|[年月日년월일])|星期|周", " ", text)
    fields, words = re.findall(r"\d+", text), re.findall(r"[^\d\s.,/_()-]+", text)
    month, weekday = ([known[w] for w in words if w in known] for known in (MONTHS, WEEKDAYS))
    if len(month) + len(weekday) < len(words) or (month and (len(fields), len(month)) != (2, 1)):
        return np.nan
    if len(fields) == 1 and len(fields[0]) == 8:
        fields = [fields[0][:4], fields[0][4:6], fields[0][6:]]
    elif month:
        fields.insert(1, str(month[0]))
        order = "ymd" if order == "ymd" and len(fields[2]) < 4 else "dmy"
    if len(fields) != 3:
        return np.nan
    order = "ymd" if len(fields[0]) == 4 or year_first else order
    year, number, day = (fields[order.index(part)] for part in "ymd")
    century = {4: 0, 2: 2000 if year < "70" else 1900}.get(len(year), -9999)
    try:
        date = dt.date(century + int(year), int(number), int(day))
    except (ValueError, OverflowError):
        return np.nan
    return (date - dt.date(1970, 1, 1)).days if set(weekday) <= {date.isoweekday()} else np.nan


def _orders(
    dates: np.ndarray, days: np.ndarray, date: np.ndarray, table: Table, read: np.ndarray
) -> np.ndarray:
    """Each sheet's one order of day, month and year. `days` holds the dates in each order."""
    seen = pd.DataFrame({"sheet": table.sheet, "date": date})
    seen = seen[np.isfinite(days).any(axis=1)[date] & read].drop_duplicates()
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
    named = all(
        MONTHS.keys() & re.findall(r"[^\W\d]+", text) for text in dates
    )  # 25-Mar-24 is usual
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
