"""Numbers, dates and labels, however they were spelt."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

BLANKS = ("", "-", "--", "—", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "None")
SPREADSHEET_1970 = 25569  # spreadsheets count days from 1900
# A mark is a decimal one for certain unless it could be separating thousands, as in 1,234.
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_DECIMAL = {
    ".": r"^[-+]?((\d*|\d{1,3}(,\d{3})+)\.\d*(e[-+]?\d+)?|\d{1,3}(,\d{3}){2,})$",
    ",": r"^[-+]?((\d*|\d{1,3}(\.\d{3})+),\d+(e[-+]?\d+)?|\d{1,3}(\.\d{3}){2,})$",
}


class Numbers:
    """Reads one file's numbers. Its plain cases show how to take one like 1,234."""

    def __init__(self, decimal: str | None, suspicious: bool) -> None:
        self.decimal = decimal
        self.suspicious = suspicious or decimal == ","  # so 1.234 may not be what it seems
        self.marks: set[str] = set()

    def __call__(
        self, columns: Mapping[str, pa.Array], places: Sequence[str]
    ) -> dict[str, pa.Array]:
        if not self.suspicious and "," not in self.marks:
            try:
                return {
                    name: cells.cast(pa.float64(), safe=False) for name, cells in columns.items()
                }
            except pa.ArrowInvalid:
                pass
        texts = {
            name: _tidy(cells.to_pandas(), name in places)
            for name, cells in columns.items()
            if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
        }
        either = {name: text.str.contains(_EITHER) for name, text in texts.items()}
        shown = {
            name: {mark: _has(text, form) & ~either[name] for mark, form in _DECIMAL.items()}
            for name, text in texts.items()
        }
        marks = {
            name: {m for m, rows in cases.items() if rows.any()} for name, cases in shown.items()
        }
        self.marks.update(*marks.values())
        result = {
            name: columns[name].cast(pa.float64(), safe=False) for name in columns.keys() - texts
        }
        for name, text in texts.items():
            comma, point = shown[name][","], shown[name]["."]
            if either[name].any():
                mark = self._decide(marks[name] or self.marks, name, text[either[name]])
                comma, point = (
                    (comma | either[name], point) if mark == "," else (comma, point | either[name])
                )
            text = text.mask(point, text.str.replace(",", ""))
            text = text.mask(comma, text.str.replace(".", "").str.replace(",", "."))
            readable = _has(text, r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$")
            result[name] = pa.array(text.where(readable), pa.string()).cast(pa.float64())
        return result

    def _decide(self, marks: set[str], name: str, doubtful: pd.Series) -> str:
        if self.decimal or len(marks) == 1:
            return self.decimal or next(iter(marks))
        if not marks and not self.suspicious and not doubtful.str.contains(",").any():
            return "."
        raise ValueError(
            f"{name} has {doubtful.iloc[0]!r}, whose mark could be for decimals or for thousands. "
            'Pass decimal="." or decimal=",".'
        )


def _has(text: pd.Series, pattern: str) -> pd.Series:
    return pd.Series(pc.match_substring_regex(pa.array(text), pattern).fill_null(False), dtype=bool)


def _tidy(text: pd.Series, place: bool) -> pd.Series:
    text = pc.utf8_normalize(pa.array(text, pa.string()), "NFKC").to_pandas()  # full-width digits
    text = text.str.lower().str.replace("−", "-")
    text = text.str.replace("[\\s'’]", "", regex=True)
    if place:  # R12 for a ring, and K12+345.6 for a chainage
        text = text.str.replace(r"^(r|ring|第)?(\d+)环?$", r"\2", regex=True)
        text = text.str.replace(r"^[a-z]*(\d+)\+(\d{3})", r"\1\2", regex=True)
    return text


@dataclass
class Times:
    """Times whose dates may have to wait for all the files, to tell day from month."""

    known: np.ndarray  # whole times or, where `dates` has one, only the time of day
    dates: pd.Categorical | None
    offset: pd.Timedelta  # from UTC, of the first row

    def resolve(self, dayfirst: bool | None, offset: pd.Timedelta) -> np.ndarray:
        times = self.known + offset.to_timedelta64().astype("m8[us]")
        if self.dates is None:
            return times
        days = [_day(text, dayfirst) for text in self.dates.categories]
        return times + np.array([*days, 0], "m8[D]")[self.dates.codes]


def read_times(time: pd.Series | None, date: pd.Series | None) -> Times:
    """From one column, or from a date and a time of day in two."""
    if time is None or date is None:
        cells = date if time is None else time
    else:
        day = date.astype("str").str.replace(r"[ T]0?0:00(:00)?(\.0+)?$", "", regex=True)
        clock = time.astype("str").str.strip()
        cells = clock.mask(clock.str.contains(r"^(?:[上下]午\s*)?\d{1,2}:\d\d"), day + " " + clock)
    assert cells is not None
    if not pd.api.types.is_datetime64_any_dtype(cells):
        cells = cells.astype("str").str.strip()
    first = cells.dropna().head(1).astype("str").str.extract(r":.*([-+]\d\d):?(\d\d)$").dropna()
    offset = pd.Timestamp("2000-01-01T00:00" + "".join(first.to_numpy().ravel())).utcoffset()
    times = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True, cache=False)
    known = times.to_numpy("M8[us]", copy=True)
    rest = (np.isnat(known) | (known < np.datetime64("1950"))) & cells.notna().to_numpy()
    dates = None
    if rest.any():
        known[rest], days = _spelt_otherwise(cells[rest].astype("str"))
        codes = np.full(len(known), -1)
        codes[rest] = days.codes
        dates = pd.Categorical.from_codes(codes, days.categories)
    return Times(known, dates, pd.Timedelta(offset or 0))


def _spelt_otherwise(cells: pd.Series) -> tuple[np.ndarray, pd.Categorical]:
    number = pd.to_numeric(cells.where(cells.str.fullmatch(r"\d+(\.\d+)?(e\+\d+)?")))
    seconds = ((number - SPREADSHEET_1970) * 86400).where(number.between(2e4, 8e4))
    seconds = seconds.mask(number.between(5e8, 5e9), number)  # Unix time
    seconds = seconds.mask(number.between(5e11, 5e12), number / 1000)
    counted = pd.to_datetime((1000 * seconds).round(), unit="ms").to_numpy("M8[us]")
    is_count = seconds.notna().to_numpy()

    text = cells.str.replace("[时分]", ":", regex=True).str.replace("秒", "")
    text = text.str.replace(r"^(\d{4})" + 5 * r"(\d\d)" + "$", r"\1-\2-\3 \4:\5:\6", regex=True)
    pattern = r"^(?P<date>.*?)[\sT_,]*(?P<clock>(?:[上下]午\s*)?\d{1,2}:\d{1,2}.*|)$"
    date, clock = (part.to_pandas() for part in pc.extract_regex(pa.array(text), pattern).flatten())
    codes, clocks = pd.factorize(clock.fillna(""))
    of_day = np.array([_clock(text) for text in clocks], "M8[us]")[codes]
    return np.where(is_count, counted, of_day), pd.Categorical(date.mask(is_count))


@lru_cache(2**17)
def _clock(text: str) -> np.datetime64:
    text = re.sub(r"^上午(.*)", r"\1 AM", re.sub(r"^下午(.*)", r"\1 PM", text.rstrip(":")))
    try:
        return pd.Timestamp(f"1970-01-01 {text.replace(',', '.')}").to_datetime64()
    except ValueError:
        return np.datetime64("NaT")


_NUMERIC_DATE = re.compile(r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d{2})\.?")


def _day(text: str, dayfirst: bool | None) -> np.timedelta64:
    """Days since 1970."""
    text = re.sub("[年月]", "-", text).rstrip("日")
    if numeric := _NUMERIC_DATE.fullmatch(text):
        day, month = (numeric[1], numeric[2]) if dayfirst else (numeric[2], numeric[1])
        text = f"{int(numeric[3]) + 2000 * (len(numeric[3]) == 2)}-{month}-{day}"
    if re.fullmatch(r"[2-7]\d{4}", text):
        return np.timedelta64(int(text) - SPREADSHEET_1970, "D")
    whole = re.fullmatch(r"\d{4}\D\d\d?\D\d\d?", text)
    named = len(re.findall(r"\d+", text)) == 2 and re.search("[A-Za-z]{3}", text)
    day = pd.to_datetime(
        text if whole or named else "", format="ISO8601" if whole else None, errors="coerce"
    )
    return day.to_datetime64().astype("M8[D]") - np.datetime64(0, "D")


def day_comes_first(times: Sequence[Times]) -> bool | None:
    """What dates such as 25/03/2024 show. It is an error if none does, and the order matters."""
    texts = sorted(
        {text for part in times if part.dates is not None for text in part.dates.categories}
    )
    dates = [date for text in texts if (date := _NUMERIC_DATE.fullmatch(text))]
    day_first, month_first = (any(int(date[k]) > 12 for date in dates) for k in (1, 2))
    doubtful = [date[0] for date in dates if int(date[1]) != int(date[2])]
    if day_first == month_first and doubtful:
        raise ValueError(
            f"The date {doubtful[0]} could be day-first or month-first, and the others do not "
            "settle it. Pass dayfirst=True or dayfirst=False."
        )
    return day_first


def _tidy_label(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).replace("\0", "").split())


def read_labels(cells: pd.Series) -> pd.Series:
    """Labels as categories: numbers if all are, and otherwise each in its commonest spelling."""
    counts = Counter(cells.dropna().to_numpy())
    tidy = {cell: _tidy_label(cell) for cell in sorted(counts, key=lambda c: (counts[c], c))}
    unknown = {*BLANKS, "#N/A", "?"} - {"None"}  # which can be a class, as of collapses
    tidy = {cell: text for cell, text in tidy.items() if text not in unknown}
    numbers = pd.to_numeric(pd.Series(tidy, dtype=object), errors="coerce")
    if numbers.notna().all():
        return pd.Series(
            pd.Categorical(cells.map(numbers.convert_dtypes().astype(object))), cells.index
        )
    spelling = {text.casefold(): text for text in tidy.values()}
    return cells.map({cell: spelling[text.casefold()] for cell, text in tidy.items()}).astype(
        "category"
    )
