"""Numbers and labels, however they were spelt."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tbmlib.data.classes import class_key
from tbmlib.data.exports.header import BLANKS
from tbmlib.data.exports.names import COLUMNS

# A mark is a decimal one for certain unless it could be separating thousands, as in 1,234.
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_POINT = r"[-+]?((\d*|\d{1,3}(,\d{3})+)\.\d*(e[-+]?\d+)?|\d{1,3}(,\d{3}){2,})"
_COMMA = r"[-+]?((\d*|\d{1,3}(\.\d{3})+),\d+(e[-+]?\d+)?|\d{1,3}(\.\d{3}){2,})"
_NO_LABEL = r"#[A-Z/0]+[!?]|-9{3,}|9{4,}|65535|-?3276[78]"  # an error, or a lost signal


class Numbers(NamedTuple):
    values: np.ndarray
    unreadable: np.ndarray | bool = False  # and not just blank
    stations: np.ndarray | bool = False  # written like K12+345.6, and so not in kilometres


def distinct(text: pa.ChunkedArray) -> tuple[pd.Series, np.ndarray]:
    """A column's different cells, and each row's place among them. The last one is blank."""
    coded = text.dictionary_encode().combine_chunks()
    cells = pa.concat_arrays([coded.dictionary, pa.array([""])])
    return cells.to_pandas(), coded.indices.fill_null(len(cells) - 1).to_numpy().astype(np.intp)


def read_numbers(
    cells: pa.Table, names: Sequence[str], sheet: np.ndarray, wary: list[bool], decimal: str | None
) -> dict[str, Numbers]:
    """Columns of text, of typed numbers or of both. `wary` sheets may write 1234 as 1.234."""
    texts = {name: cells[name] for name in names if name in cells.column_names}
    spelt, result = _from_text(texts, sheet, np.array(wary), decimal), {}
    for name in names:
        values, *rest = spelt.get(name, Numbers(np.array(np.nan)))
        if f"{name}.number" in cells.column_names:
            values = np.fmax(values, cells[f"{name}.number"].to_numpy())
        if COLUMNS[name].kind == "place" and np.isinf(values).any():
            values = np.where(np.isinf(values), np.nan, values)
        result[name] = Numbers(values, *rest)
    return result


def _from_text(
    texts: Mapping[str, pa.ChunkedArray], sheet: np.ndarray, wary: np.ndarray, decimal: str | None
) -> dict[str, Numbers]:
    """A sheet's plain cases show how to take one like 1,234."""
    if decimal != "," and not wary.any():
        try:
            return {name: Numbers(_floats(text)) for name, text in texts.items()}
        except pa.ArrowInvalid:
            pass  # not all are plain
    spelt, shown = {}, {}
    for name, column in texts.items():
        raw, codes = distinct(column)
        text, stations = _tidy(raw, COLUMNS[name].kind == "place")
        either = text.str.fullmatch(_EITHER).to_numpy() & ~stations
        point, comma = (text.str.fullmatch(form).to_numpy() & ~either for form in (_POINT, _COMMA))
        shown[name] = np.array(
            [np.bincount(sheet, m[codes], len(wary)) > 0 for m in (point, comma)]
        )
        spelt[name] = raw, codes, text, stations, either, point | either, comma | either

    result = {}
    for name, (raw, codes, text, stations, either, point, comma) in spelt.items():
        by_point = _floats(text.where(point | ~text.str.contains(",")), ",")
        by_comma = _floats(text.where(comma).str.translate(str.maketrans(".,", ",.")), ",")
        # The column's own cases decide, or else those of its sheet.
        point_shown, comma_shown = np.where(
            shown[name].any(0), shown[name], sum(shown.values()) > 0
        )
        has_comma = text.str.contains(",").to_numpy()[codes]
        unsure = (point_shown == comma_shown)[sheet] & (has_comma | (wary | comma_shown)[sheet])
        if not decimal and (unsure := unsure & either[codes]).any():
            raise ValueError(
                f"{name} has {raw[codes[unsure.argmax()]]!r}, whose mark could be for decimals or "
                'for thousands. Pass decimal="." or decimal=",".'
            )
        commas = decimal == "," if decimal else comma_shown[sheet]
        values = np.where(
            comma[codes] & (commas | ~either[codes]), by_comma[codes], by_point[codes]
        )
        blank = raw.str.strip().isin(BLANKS).to_numpy()[codes]
        result[name] = Numbers(values, np.isnan(values) & ~blank, stations[codes])
    return result


def _floats(text: pa.ChunkedArray | pd.Series, thousands: str = "") -> np.ndarray:
    if thousands:
        text = text.str.replace(thousands, "")
        text = pa.array(text.where(text.str.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")))
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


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
        if re.search("[\ufffd¢¡¤]|[\xa1-\xff]{4}", text):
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
