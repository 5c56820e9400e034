"""The reader under `read_log` and `read_rings`: any files to one frame, in our names and units."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, groupby, takewhile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tbmlib.data.exports import names
from tbmlib.data.exports.cells import (
    BLANKS,
    Numbers,
    Times,
    day_comes_first,
    read_labels,
    read_times,
)
from tbmlib.data.exports.files import Sheet, Source, find_files, open_sheet
from tbmlib.data.exports.names import COLUMNS

MAX_ROWS = 60_000_000
CHUNK_ROWS = 200_000


@dataclass(frozen=True)
class Options:
    """What a user can say about the files. See docs/your-data.md."""

    columns: Mapping[str, str | None] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    sheet: str | int = 0
    encoding: str | None = None
    dayfirst: bool | None = None
    decimal: str | None = None


@dataclass
class Table:
    rows: pd.DataFrame  # with `file`, the number of the file that each came from
    headers: dict[str, str]  # ours to the files'
    all_headers: Sequence[str]
    counts: Counter[str]

    def drop(self, unwanted: pd.Series | np.ndarray, reason: str) -> None:
        if unwanted.any():
            self.counts[f"dropped: {reason}"] += int(unwanted.sum())
            self.rows = self.rows[~unwanted]

    def report(self, result: pd.DataFrame) -> pd.DataFrame:
        """Attach the counts to a result, and show them if anything was left out."""
        counts = {what: int(count) for what, count in self.counts.items() if count}
        result.attrs = {"counts": {**counts, "rows kept": len(result)}, "headers": self.headers}
        if len(counts) > 1:
            summary = "; ".join(f"{what} ({n:,})" for what, n in result.attrs["counts"].items())
            logging.getLogger("tbmlib").warning(summary)
        return result


@dataclass
class _Plan:
    file: Path | pd.DataFrame
    number: int
    sheet: Sheet
    positions: dict[str, int]
    sizes: dict[str, float]  # of the file's units, in ours
    skip: int


def read_table(
    source: Source,
    wanted: Sequence[str],
    options: Options,
    select: Callable[[Collection[str], Sequence[str]], Collection[str]],
) -> Table:
    """Read those wanted columns that `select` picks, given the names found and the header."""
    for name in {*options.columns, *options.units} - set(wanted):
        raise ValueError(f"{name!r} is not one of our names, which are {', '.join(wanted)}.")
    if options.decimal not in (None, ".", ","):
        raise ValueError('decimal must be "." or ",".')
    columns = {name: None if text is None else str(text) for name, text in options.columns.items()}

    @cache
    def match(header: tuple[str, ...]) -> dict[str, list[int]]:
        return names.match_columns(header, wanted, columns)

    def score(row: tuple[str, ...]) -> int:
        return sum(map(bool, match(row).values()))

    # A rare label can be the only text that shows the encoding.
    sample = 2**22 if "ground" in wanted else 2**15
    plans, rows = [], 0.0
    for number, file in enumerate(
        [source] if isinstance(source, pd.DataFrame) else find_files(source)
    ):
        with _blaming(file):
            sheet = open_sheet(file, score, options.sheet, options.encoding, sample)
            if any(sheet.header):
                plans.append(_plan(file, number, sheet, match(sheet.header), options, select))
        if (rows := rows + sheet.rows) > MAX_ROWS:
            raise ValueError(f"There are more than {MAX_ROWS:,} rows, the limit. Read a part.")

    # Small files are converted together, and large ones in pieces.
    ends = accumulate(plan.sheet.rows for plan in plans)
    grouped = groupby(zip(plans, ends, strict=True), lambda item: item[1] // (CHUNK_ROWS / 4))
    groups = [[plan for plan, _ in group] for _, group in grouped]
    with ThreadPoolExecutor(min(pa.cpu_count(), 8)) as pool:
        chunks = [c for part in pool.map(lambda g: list(_chunks(g, options)), groups) for c in part]
    if not chunks:
        raise ValueError("There are no rows under a header.")
    headers = {name: p.sheet.header[i] for p in plans for name, i in p.positions.items()}
    return _join(chunks, headers, plans[0].sheet.header, options)


@contextmanager
def _blaming(file: Path | pd.DataFrame) -> Iterator[None]:
    name = file.name if isinstance(file, Path) else "The table"
    try:
        yield
    except UnicodeError as error:
        raise ValueError(f"{name}: {error}. Name its encoding with encoding=.") from error
    except (ValueError, csv.Error, pa.ArrowException) as error:
        raise ValueError(f"{name}: {error}") from error


def _plan(
    file: Path | pd.DataFrame,
    number: int,
    sheet: Sheet,
    found: dict[str, list[int]],
    options: Options,
    select: Callable[[Collection[str], Sequence[str]], Collection[str]],
) -> _Plan:
    for name in (name for name in found if not found[name]):
        raise names.which_column(name, f"No column is {options.columns[name]!r}.", sheet.header)
    positions = {name: found[name][0] for name in select(found, sheet.header)}
    for name in (name for name in positions if len(found[name]) > 1):
        twins = [sheet.header[i] for i in found[name]]
        raise names.which_column(name, f"More than one column could be {name}.", twins)

    empty = len(list(takewhile(lambda row: not "".join(row).strip(), sheet.below)))
    below = dict(enumerate(cell.strip() for cell in [*sheet.below, []][empty]))
    cells = [below.get(i, "") for name, i in positions.items() if COLUMNS[name].kind != "text"]
    numeric = any(re.fullmatch(r"[-+\d\s.,:/Te]*\d[-+\d\s.,:/Te]*", cell) for cell in cells)
    units_row = not numeric and any(cell not in BLANKS and cell[0] != "#" for cell in cells)
    sizes = {}
    for name, i in positions.items():
        stated = names.parse_header(sheet.header[i])[1] or (below.get(i, "") if units_row else "")
        sizes[name] = names.unit_size(name, options.units.get(name, stated))
    return _Plan(file, number, sheet, positions, sizes, empty + 1 if units_row else 0)


_Chunk = tuple[pd.DataFrame, Times | None, Counter[str]]


def _chunks(plans: Sequence[_Plan], options: Options) -> Iterator[_Chunk]:
    waiting: list[pa.Table] = []
    counts: Counter[str] = Counter()
    for plan in plans:
        numbers = Numbers(options.decimal, plan.sheet.semicolons)
        places = [name for name in plan.positions if COLUMNS[name].kind == "place"]
        with _blaming(plan.file):
            for batch in plan.sheet.batches(list(plan.positions.values()), plan.skip):
                cells = dict(zip(plan.positions, batch, strict=True))
                raw = {n: c for n, c in cells.items() if COLUMNS[n].kind in {"number", "place"}}
                for name, values in numbers(raw, places).items():
                    if values.null_count > raw[name].null_count:
                        failed = raw[name].filter(values.is_null()).drop_null().to_pandas()
                        counts[f"not a number: {name}"] += (~failed.str.strip().isin(BLANKS)).sum()
                    size = plan.sizes[name]
                    cells[name] = values if size == 1 else pc.multiply(values, float(size))
                table = pa.table({**cells, "file": np.full(len(batch[0]), plan.number, np.int32)})
                if waiting and (
                    table.schema != waiting[0].schema or sum(map(len, waiting)) > CHUNK_ROWS
                ):
                    yield _convert(waiting, counts)
                    waiting, counts = [], Counter()
                waiting += [table] if len(table) else []
    if waiting:
        yield _convert(waiting, counts)


def _convert(tables: list[pa.Table], counts: Counter[str]) -> _Chunk:
    rows = pa.concat_tables(tables).to_pandas(ignore_metadata=True)
    counts["rows read"] = len(rows)
    time, date = (rows.pop(name) if name in rows else None for name in ("time", "date"))
    for name in rows.columns.intersection(["ground", "drive"]):
        rows[name] = rows[name].astype("str")
    return rows, None if time is None and date is None else read_times(time, date), counts


def _join(
    chunks: list[_Chunk], headers: dict[str, str], all_headers: Sequence[str], options: Options
) -> Table:
    times = [part for _, part, _ in chunks if part]
    dayfirst = day_comes_first(times) if options.dayfirst is None else options.dayfirst
    counts: Counter[str] = Counter({"rows read": 0})
    for rows, part, seen in chunks:
        counts.update(seen)
        if part:
            # One offset for all, so that a change of the clocks neither loses nor repeats an hour.
            rows["time"] = part.resolve(dayfirst, times[0].offset)
    rows = pd.concat([chunk[0] for chunk in chunks], ignore_index=True)
    chunks.clear()
    for name in headers:
        if counts[f"not a number: {name}"] > rows.get(name, rows["file"]).count():
            raise ValueError(f"Most of {headers[name]!r}, taken for {name}, is not numbers.")
    table = Table(rows, headers, all_headers, counts)
    texts = list(rows.columns.intersection(["ground", "drive"]))
    # First, so that a footer or a repeated header cannot become a class of ground.
    table.drop(rows.drop(columns=["file", *texts]).isna().all(axis=1), "empty, or only text")
    table.rows = table.rows.assign(**{name: read_labels(table.rows[name]) for name in texts})
    return table


def check_sizes(table: Table, boring: pd.Series, options: Options) -> pd.DataFrame:
    """Refuse a column that is in another unit than assumed, and mark the single wild values."""
    wild = {}
    for name in table.rows.columns.intersection(list(COLUMNS)):
        if COLUMNS[name].kind != "number":
            continue
        values = table.rows[name]
        # Whoever names a unit may have an unusual machine.
        low, high = COLUMNS[name].possible if name in options.units else COLUMNS[name].usual
        sample = values[boring].groupby(table.rows["file"][boring]).agg(["median", "count"])
        overall = values[boring].median()
        # One file in another unit must not hide among the rest.
        long_files = sample["median"][sample["count"] >= 100]
        odd = long_files[(long_files > 50 * overall) | long_files.between(1e-12, overall / 50)]
        for median in (m for m in (overall, *odd) if m < low or m > high):
            where = "" if median == overall else " in one of the files"
            raise ValueError(
                f"{table.headers[name]!r}, taken for {name}, has a median of {median:.4g} "
                f"{names.our_unit(name)} while boring{where}, outside {low:g} to {high:g}. "
                f"Name its unit with units={{{name!r}: ...}}."
            )
        wild[name] = values.notna() & ~(
            values.between(*COLUMNS[name].possible) & np.isfinite(values)
        )
    return pd.DataFrame(wild, table.rows.index)


def blank(table: Table, wild: pd.DataFrame) -> None:
    for name, count in wild.sum().loc[lambda counts: counts > 0].items():
        table.counts[f"blanked: impossible {name}"] += count
        table.rows = table.rows.assign(**{name: table.rows[name].mask(wild[name])})
