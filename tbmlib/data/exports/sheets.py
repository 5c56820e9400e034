"""Any file or frame as sheets: a header, and under it cells, as text or as they were typed."""

import datetime as dt
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Number
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tbmlib.data.exports.files import File
from tbmlib.data.exports.header import HEAD_ROWS, Head, Headers
from tbmlib.data.exports.names import kind_of
from tbmlib.data.exports.text import BLOCK_BYTES, Positions, open_text

MAX_WORKBOOK_BYTES = 200e6


@dataclass
class Sheet:
    name: str
    head: Head
    # Blocks of the columns at some positions. Text goes under the column's name, and typed cells
    # under "name.number", "name.stamp" and "name.offset". Rows that are lost are counted.
    read: Callable[[Positions, Counter[str]], Iterator[pa.Table]]
    semicolons: bool = False
    title: str = ""  # in a workbook
    hidden: bool = False
    rows: int = 0  # where that is known before reading


def open_sheets(file: File, stream: IO[bytes], headers: Headers) -> list[Sheet]:
    """The content decides the format, since loggers save text as .xls."""
    start = stream.read(min(file.size + 1, BLOCK_BYTES))
    if start.startswith(b"PAR1"):
        stream.seek(0)
        return [_parquet(file, stream, headers)]
    if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        if file.size > MAX_WORKBOOK_BYTES:
            raise ValueError("A workbook can be up to 200 MB. Save it as CSV or Parquet.")
        return list(_workbook(file.name, start + stream.read(), headers))
    if re.match(rb"(?i)\W*<(\?xml|!doctype|html|table)", start[:40]):
        raise ValueError("It is a web page or XML. Open it in a spreadsheet, and save it as CSV.")
    head, mark, read = open_text(start, stream, headers)
    return [Sheet(file.name, head, read, semicolons=mark == ";")]


def frame_sheet(name: str, frame: pd.DataFrame, headers: Headers) -> Sheet:
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        found = headers.match((tuple(map(str, frame.columns)),))[1]
        frame = frame if {"time", "date"} & set(found) else frame.rename_axis("time")
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index()
    levels = [frame.columns.get_level_values(k).tolist() for k in range(frame.columns.nlevels)]
    top = [*levels, *frame.head(HEAD_ROWS + 2).to_numpy(object).tolist()]
    head = headers.find(map(_spell, row) for row in top)  # type: ignore[misc]
    body = frame.iloc[max(head.end - len(levels), 0) :]
    return Sheet(name, head, partial(_typed, lambda i: body.iloc[:, i]), rows=len(body))


def _parquet(file: File, stream: IO[bytes], headers: Headers) -> Sheet:
    """Its columns, and those that it keeps elsewhere: a counting index, and its partitions."""
    from pyarrow import parquet

    content = parquet.ParquetFile(stream)
    schema, rows = content.schema_arrow, content.metadata.num_rows
    apart = {name: pd.Series(value, range(rows)) for name, value in file.partitions.items()}
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"]:
            apart[index["name"]] = pd.Series(range(index["start"], index["stop"], index["step"]))
    apart = {name: apart[name] for name in apart if name not in schema.names}
    timed = [
        "time" if pa.types.is_timestamp(f.type) and "__index_" in f.name else "" for f in schema
    ]
    titles = [time or name for time, name in zip(timed, schema.names, strict=True)]
    stored = [*schema.names, *apart]

    def column(i: int) -> pd.Series:
        return apart[stored[i]] if stored[i] in apart else content.read([stored[i]])[0].to_pandas()

    return Sheet(file.name, headers.find([[*titles, *apart]]), partial(_typed, column), rows=rows)


def _workbook(name: str, content: bytes, headers: Headers) -> Iterator[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    merges = b"opendocument" not in content[:200]  # calamine cannot give those of an .ods

    def read(cells: Any, end: int, positions: Positions, counts: Counter[str]) -> Iterator[Any]:
        rows = cells.to_python(skip_empty_area=False)
        for (top, left), (bottom, _) in cells.merged_cell_ranges if merges else ():
            for row in rows[top + 1 : bottom + 1]:  # one label for several rings
                row[left : left + 1] = rows[top][left : left + 1]
        return _typed(lambda i: pd.Series([r[i] for r in rows[end:]], dtype="O"), positions, counts)

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for sheet in book.sheets_metadata:
            cells = book.get_sheet_by_name(sheet.name, load_merged_cells=merges)
            top = cells.to_python(skip_empty_area=False, nrows=HEAD_ROWS + 2)
            head = headers.find(map(_spell, row) for row in top)  # type: ignore[misc]
            hidden = sheet.visible != SheetVisibleEnum.Visible
            body = partial(read, cells, head.end)
            yield Sheet(f"{name}[{sheet.name}]", head, body, title=sheet.name, hidden=hidden)
    except CalamineError as error:
        raise ValueError(f"It is damaged or locked ({error}). Save it again.") from error


def _spell(cell: Any) -> str:
    """A cell as it might serve in a header."""
    if pd.isna(cell) is True or str(cell).startswith("Unnamed: "):
        return ""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _typed(
    column: Callable[[int], pd.Series], positions: Positions, _: Counter[str]
) -> Iterator[pa.Table]:
    parts = {}
    for name, i in positions.items():
        cells, is_time = column(i).reset_index(drop=True), kind_of(name) == "time"
        if cells.dtype.kind in "iuf":
            parts[f"{name}.number"] = cells.astype(float)
        elif cells.dtype.kind == "M" and is_time:
            local = cells.dt.tz_localize(None)
            parts[f"{name}.stamp"] = local.astype("M8[us]")
            if cells.dt.tz:
                parts[f"{name}.offset"] = (local - cells.dt.tz_convert(None)).dt.total_seconds()
        elif isinstance(cells.dtype, pd.StringDtype):
            parts[name] = cells
        else:
            apart = pd.DataFrame([_sort_cell(cell, is_time) for cell in cells], cells.index)
            parts |= {name + part: apart[part] for part in apart}
    types = {"": pa.string(), "stamp": pa.timestamp("us")}
    arrays = {key: pa.array(values, from_pandas=True) for key, values in parts.items()}
    yield pa.table(
        {k: v.cast(types.get(k.partition(".")[2], pa.float64()), False) for k, v in arrays.items()}
    )


def _sort_cell(cell: Any, is_time: bool) -> dict[str, Any]:
    """Put a cell with its own type. A time of day is a part of a day, as in a spreadsheet."""
    if isinstance(cell, str) or pd.isna(cell) is True:
        return {"": cell if isinstance(cell, str) else ""}
    if isinstance(cell, Number) and not isinstance(cell, bool):
        return {".number": float(cell)}  # type: ignore[arg-type]
    if is_time and isinstance(cell, dt.date | np.datetime64):
        stamp = pd.Timestamp(cell)
        if stamp.year == 1900 and stamp == pd.Timestamp("1900-01-01"):  # a spreadsheet's 24:00
            return {".number": 1.0}
        offset = np.nan if stamp.tz is None else stamp.utcoffset().total_seconds()
        return {".stamp": stamp.tz_localize(None), ".offset": offset}
    if is_time and isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell, None) - dt.datetime.min
    if is_time and isinstance(cell, dt.timedelta):
        return {".number": cell / dt.timedelta(1)}
    return {"": str(cell)}
