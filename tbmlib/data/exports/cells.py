"""Numbers and labels, however they were spelt."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tbmlib.data.classes import class_key
from tbmlib.data.exports.header import BLANKS
from tbmlib.data.exports.names import kind_of
from tbmlib.data.exports.rows import Table

# A mark is a decimal one for certain unless it could be separating thousands, as in 1,234.
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_POINT = r"[-+]?((\d*|\d{1,3}(,\d{3})+)\.\d*(e[-+]?\d+)?|\d{1,3}(,\d{3}){2,})"
_COMMA = r"[-+]?((\d*|\d{1,3}(\.\d{3})+),\d+(e[-+]?\d+)?|\d{1,3}(\.\d{3}){2,})"
_NO_LABEL = r"#[A-Z/0]+[!?]|-9{3,}|9{4,}|65535|-?3276[78]"  # an error, or a lost signal
# What a label comes out as, where it was too short to show its encoding.
_GARBLED = "[\ufffd¢¡¤˘\u0250-\u02af]|[\xa1-\xff]{4}|^[\uff41-\uff5a][a-c]?$"
Columns = dict[str, np.ndarray]


def distinct(text: pa.ChunkedArray) -> tuple[pd.Series, np.ndarray]:
    """A column's different cells, and each row's place among them. The last one is blank."""
    coded = text.dictionary_encode().combine_chunks()
    cells = pa.concat_arrays([coded.dictionary, pa.array([""])])
    return cells.to_pandas(), coded.indices.fill_null(len(cells) - 1).to_numpy()


def typed(cells: pa.Table, name: str) -> np.ndarray:
    """A column of typed cells, or a lone NaN if no sheet has any."""
    return cells[name].to_numpy() if name in cells.column_names else np.array(np.nan)


def read_numbers(cells: pa.Table, table: Table, wary: np.ndarray) -> Columns:
    """Put the numbers in the table, in our units. Returns which cells are no numbers, nor blank.

    `wary` sheets may write 1234 as 1.234. Their plain cases show how to take such a one.
    """
    names = [name for name in table.account.headers if kind_of(name) in ("number", "place")]
    texts = {name: _Spelt(cells[name], name, table) for name in names if name in cells.column_names}
    shown = sum(text.shown for text in texts.values()) > 0
    numbers, unreadable = {}, {}
    for name in names:
        with table.doubting(name):
            values, sizes = typed(cells, f"{name}.number"), table.sizes(name)
            if text := texts.get(name):
                spelt = text.numbers(np.where(text.shown.any(0), text.shown, shown), wary, table)
                blank = text.raw.str.strip().isin(BLANKS).to_numpy()
                unreadable[name] = np.isnan(spelt) & ~blank[text.codes]
                values = np.fmax(values, spelt)
            if kind_of(name) == "place" and np.isinf(values).any():
                values = np.where(np.isinf(values), np.nan, values)
            if (sizes != 1).any():  # a station is never in kilometres
                stations = text.stations[text.codes] & (sizes == 1000) if text else False
                values = values * np.where(stations, 1, sizes)
            numbers[name] = values
    table.rows = pd.DataFrame({**numbers, "sheet": table.sheet}, copy=False)
    return unreadable


class _Spelt:
    """A column of text, and whether each sheet of it plainly shows decimal points, and commas."""

    def __init__(self, column: pa.ChunkedArray, name: str, table: Table) -> None:
        self.name, (self.raw, self.codes) = name, distinct(column)
        self.text, self.stations = _tidy(self.raw, kind_of(name) == "place")
        self.either = self.text.str.fullmatch(_EITHER).to_numpy() & ~self.stations
        self.marks = [self.text.str.fullmatch(mark).to_numpy() for mark in (_POINT, _COMMA)]
        plain = [(mark & ~self.either & ~self.stations)[self.codes] for mark in self.marks]
        self.shown = np.array([np.bincount(table.sheet, m, len(table.sheets)) > 0 for m in plain])

    def numbers(self, shown: np.ndarray, wary: np.ndarray, table: Table) -> np.ndarray:
        text, codes, either, decimal = self.text, self.codes, self.either, table.options.decimal
        (point, comma), (points, commas) = self.marks, shown
        has_comma = text.str.contains(",").to_numpy()
        unsure = (points == commas)[table.sheet] & (has_comma[codes] | (wary | commas)[table.sheet])
        if not decimal and (unsure := unsure & either[codes]).any():
            raise ValueError(
                f"{table.account.headers[self.name]!r} has {self.raw[codes[unsure.argmax()]]!r}, "
                'whose mark could be for decimals or thousands. Pass decimal="." or decimal=",".'
            )
        by_point = _floats(text.where(point | either | ~has_comma))
        by_comma = _floats(text.where(comma | either).str.translate(str.maketrans(".,", ",.")))
        commas = decimal == "," if decimal else commas[table.sheet]
        is_comma = np.where(either[codes], commas, comma[codes])
        return np.where(is_comma, by_comma[codes], by_point[codes])


def _floats(text: pd.Series) -> np.ndarray:
    text = text.str.replace(",", "")
    text = text.where(text.str.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?"))
    return pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _tidy(raw: pd.Series, place: bool) -> tuple[pd.Series, np.ndarray]:
    text = pc.utf8_normalize(pa.array(raw), "NFKC").to_pandas()  # full-width digits
    text = text.str.lower().str.replace("−", "-").str.strip(" \t\"'\0")
    text = text.str.replace(r"[ '’](\d{3})", r"\1", regex=True)
    if not place:
        return text, np.zeros(len(text), bool)
    text = text.str.replace(r"^(?:r|ring|no\.|#|第)? ?(\d+)环?$", r"\1", regex=True)
    # K12+345.6 counts in kilometres, and 118+00.00 in stations of a hundred.
    parts = text.str.extract(r"^([a-z. ]*)(-?\d+) ?\+ ?(\d{1,3})([.,]\d+)?$")
    stations = parts[1].notna().to_numpy()
    if stations.any():
        metric = parts[0].str.contains("k").any() or (parts[2].str.len() == 3).any()
        whole = parts[1] + parts[2].str.zfill(3 if metric else 2)
        text = text.mask(stations, whole + parts[3].fillna("").str.replace(",", "."))
    return text, stations


def read_labels(table: pa.Table, name: str) -> pd.Categorical:
    """Labels as categories: numbers if all plainly are, or else each in its commonest spelling."""
    keys = [key for key in (name, f"{name}.number") if key in table.column_names]
    cells = table[keys[-1]].to_pandas()
    cells = cells.astype(object).fillna(table[name].to_pandas()) if len(keys) > 1 else cells
    counts = cells.value_counts(sort=False)
    tidy = {}
    for cell in sorted(counts.index, key=lambda cell: (counts[cell], str(cell))):
        text = class_key(cell) if isinstance(cell, float) else unicodedata.normalize("NFC", cell)
        text = " ".join(text.replace("\0", "").split()).strip('"')
        if re.search(_GARBLED, text):
            raise ValueError(
                f"The label {text!r} is garbled. Name the file's encoding, as in encoding='gbk'."
            )
        if text == "None" or not (text in BLANKS or re.fullmatch(_NO_LABEL, text)):
            tidy[cell] = text  # "None" can be a class, as of collapses
    spelling: dict[str, object] = {class_key(text): text for text in tidy.values()}
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d{0,5}[1-9])?", key) for key in spelling):
        spelling = {key: float(key) if "." in key else int(key) for key in spelling}
    labels = pd.Index(sorted(spelling.values()))  # type: ignore[type-var]
    codes = cells.map({cell: labels.get_loc(spelling[class_key(t)]) for cell, t in tidy.items()})
    return pd.Categorical.from_codes(codes.fillna(-1).astype(int), labels)
