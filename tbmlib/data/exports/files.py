"""One file as a header and batches of cells, whatever its format, and whatever is above it."""

import csv
import glob
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from charset_normalizer import from_bytes
from pyarrow import csv as arrow_csv

TEXT, EXCEL = {".csv", ".tsv", ".txt"}, {".xlsx", ".xlsm", ".xls", ".ods"}
ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
MAX_WORKBOOK_BYTES = 200e6
HEAD_ROWS = 60  # the header must be among these
Source = str | PathLike[str] | Sequence[str | PathLike[str]] | pd.DataFrame
Score = Callable[[tuple[str, ...]], int]  # how many wanted columns a row names


@dataclass
class Sheet:
    header: tuple[str, ...]
    below: Sequence[Sequence[str]]  # the first rows, of which one may hold the units
    rows: float  # roughly
    # Takes the positions to read, and how many rows to skip.
    batches: Callable[[list[int], int], Iterator[list[pa.Array]]]
    semicolons: bool = False


def find_files(source: str | PathLike[str] | Sequence[str | PathLike[str]]) -> list[Path]:
    """The files of a path, a folder, a glob or a list of those."""
    if not isinstance(source, str | PathLike):
        return [path for each in source for path in find_files(each)]
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    matches = path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    files = [
        file
        for file in matches
        if file.is_file()
        and not file.name.startswith((".", "~$"))  # a spreadsheet's lock file
        and (not path.is_dir() or file.suffix.lower() in {*TEXT, *EXCEL, ".parquet"})
    ]
    if not files:
        raise FileNotFoundError(f"There is no CSV, TSV, Excel or Parquet file at {source}.")
    # Day 2 comes before day 10.
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def open_sheet(
    file: Path | pd.DataFrame, score: Score, sheet: str | int, encoding: str | None, sample: int
) -> Sheet:
    if isinstance(file, pd.DataFrame):
        frame = file.reset_index(drop=not any(file.index.names))
        return _grid([list(frame), *frame.to_numpy(object).tolist()], score)
    if file.suffix.lower() == ".parquet":
        return _parquet(file)
    if file.suffix.lower() in EXCEL:
        return _workbook(file, score, sheet)
    return _text(file, score, encoding, sample)


def _find_header(rows: Iterable[Sequence[str]], score: Score) -> tuple[tuple[int, int], int]:
    """The best row above the readings: its score and width, and its number."""
    best, number = (0, 0), 0
    for i, row in enumerate(islice(rows, HEAD_ROWS)):
        filled = [cell for cell in row if cell]
        readings = sum(cell[-1].isdigit() for cell in filled) > max(len(filled) / 2, 1)
        if readings and best[0] and len(row) >= best[1] > 1 and len(filled) >= best[1] / 2:
            break
        merit = score(tuple(row)), len(filled)
        if merit > best:
            best, number = merit, i
    return best, number


def _parquet(file: Path) -> Sheet:
    from pyarrow import parquet

    header, rows = tuple(parquet.read_schema(file).names), parquet.read_metadata(file).num_rows

    def batches(positions: list[int], _skip: int) -> Iterator[list[pa.Array]]:
        with parquet.ParquetFile(file) as table:
            for batch in table.iter_batches(2**18, columns=[header[i] for i in positions]):
                yield [batch[header[i]] for i in positions]

    return Sheet(header, (), rows, batches)


def _workbook(file: Path, score: Score, sheet: str | int) -> Sheet:
    from python_calamine import CalamineError

    if file.stat().st_size > MAX_WORKBOOK_BYTES:
        raise ValueError("A workbook can be up to 200 MB. Save it as CSV or Parquet.")
    try:
        with pd.ExcelFile(file, engine="calamine") as book:
            if sheet not in [*book.sheet_names, *range(len(book.sheet_names))]:
                raise ValueError(f"There is no sheet {sheet!r}. There are: {book.sheet_names}.")
            cells = pd.read_excel(book, sheet, header=None, dtype=object, keep_default_na=False)
            first = _grid(cells.to_numpy().tolist(), score)
            if not score(first.header) and len(book.sheet_names) > 1:
                raise ValueError(
                    f"This sheet has no column that we know, only {first.header[:12]}. Name them "
                    f"with columns=, or choose from {book.sheet_names} with sheet=."
                )
    except CalamineError as error:
        raise ValueError(f"It is damaged, or is not a workbook ({error}).") from error
    return first


def _spell(cell: Any) -> str:
    """A typed cell as text that cannot be misread: the exponent rules out thousands."""
    if pd.isna(cell):
        return ""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.17e}"
    return str(cell)


def _grid(cells: list[list[Any]], score: Score) -> Sheet:
    head = [[_spell(cell) for cell in row] for row in cells[: HEAD_ROWS + 1]] or [[]]
    number = _find_header(head, score)[1]

    def batches(positions: list[int], skip: int) -> Iterator[list[pa.Array]]:
        rows = ([_spell(row[i]) for i in positions] for row in cells[number + 1 + skip :])
        return _in_batches(rows)

    return Sheet(tuple(head[number]), head[number + 1 :], len(cells), batches)


def _in_batches(rows: Iterator[list[str]]) -> Iterator[list[pa.Array]]:
    while batch := list(islice(rows, 2**16)):
        yield [pa.array(column, pa.string()) for column in zip(*batch, strict=True)]


def _text(file: Path, score: Score, encoding: str | None, sample: int) -> Sheet:
    with file.open("rb") as stream:
        start = stream.read(sample)
    if len(start) == sample:  # whole lines, so that no character is cut in two
        start = start[: start.rfind(b"\n")].removesuffix(b"\0" if start[:2] == b"\xfe\xff" else b"")
    match = from_bytes(
        start, cp_isolation=[encoding] if encoding else ENCODINGS, threshold=1
    ).best()
    if match is None:
        raise ValueError("It is not text in an encoding that we know. Name one with encoding=.")
    head, codec = str(match)[: 2**18].lstrip("\ufeff"), match.encoding

    def lines(mark: str) -> Any:
        return csv.reader(io.StringIO(head, newline=""), delimiter=mark)

    found = {
        mark: _find_header(lines(mark), score) for mark in ",;\t|" if mark in head or mark == ","
    }
    mark = max(found, key=lambda mark: found[mark][0])
    reader = lines(mark)
    header = tuple(next(islice(reader, found[mark][1], None), []))
    above = reader.line_num
    # Thousands of sheets may be open at once, so each keeps as little of its file as it can.
    below: list[list[str]] = []
    for row in filter(None, reader):
        below.append(row)
        if "".join(row).strip():
            break
    first_row, quoted = next(iter(below), []), '"' in head

    def batches(positions: list[int], skip: int) -> Iterator[list[pa.Array]]:
        names = [str(i) for i in range(max(len(header), len(first_row)))]
        chosen = [names[i] for i in positions]
        try:
            if any(first_row[len(header) :]):
                raise pa.ArrowInvalid("more cells than headers")
            with arrow_csv.open_csv(
                file,
                arrow_csv.ReadOptions(
                    use_threads=False, column_names=names, skip_rows=above, encoding=codec
                ),
                arrow_csv.ParseOptions(delimiter=mark, newlines_in_values=quoted),
                arrow_csv.ConvertOptions(
                    include_columns=chosen,
                    column_types=dict.fromkeys(chosen, pa.string()),
                    strings_can_be_null=True,
                    null_values=[""],
                ),
            ) as stream:
                seen = 0
                for batch in stream:
                    yield batch.slice(max(skip - seen, 0)).columns
                    seen += len(batch)
                    skip = max(skip, seen)
        except pa.ArrowInvalid:
            # Arrow is fast, but wants rows of one length, which a footer or a cut-off line spoils.
            with file.open(encoding=codec, newline="") as text:
                reader = csv.reader(islice(text, above, None), delimiter=mark)
                rows = islice(filter(None, reader), skip, None)
                yield from _in_batches(_pick(row, positions, len(header)) for row in rows)

    rows = file.stat().st_size / max(len(start), 1) * max(start.count(b"\n"), 1)
    return Sheet(header, below, rows, batches, semicolons=mark == ";")


def _pick(row: list[str], positions: list[int], width: int) -> list[str]:
    if any(cell.strip() for cell in row[width:]) and any(cell[-1:].isdigit() for cell in row[1:]):
        raise ValueError(
            f"The row that starts {row[:3]} has {len(row)} cells under {width} headers. "
            "A number or a text may hold the separator without being in quotes."
        )
    return [row[i] if i < len(row) else "" for i in positions]
