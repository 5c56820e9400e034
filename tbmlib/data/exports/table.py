"""The reader under the others: any files to one frame, in our names and units."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa

from tbmlib.data.exports import names
from tbmlib.data.exports.account import Account, Options
from tbmlib.data.exports.conversion import convert
from tbmlib.data.exports.files import File, Paths, unpack
from tbmlib.data.exports.header import Head, Headers, Job, is_datum, mostly_data
from tbmlib.data.exports.historian import tags_to_columns
from tbmlib.data.exports.rows import Part, Table
from tbmlib.data.exports.sheets import Sheet, frame_sheet, open_sheets

MAX_ROWS = 60_000_000
Source: TypeAlias = Paths | pd.DataFrame


def read_table(source: Source, job: Job, options: Options) -> Table:
    if options.decimal not in (None, ".", ","):
        raise ValueError('decimal must be "." or ",".')
    try:
        "a".encode(options.encoding or "ascii")
    except LookupError as error:
        raise ValueError(f"{options.encoding!r} is no encoding. Write one like 'gbk'.") from error
    headers, account, parts = Headers(job, options), Account(), []
    if isinstance(source, pd.DataFrame):
        with _blaming("The table"):
            parts = [_read_sheet(frame_sheet("the table", source, headers), headers, account)]
    else:
        files, rows = unpack(source, account.unused), 0
        _check_rows(_rough_rows(files))
        with ThreadPoolExecutor(min(pa.cpu_count(), 8)) as pool:
            for own, told in pool.map(partial(_read_file, headers, len(files) == 1), files):
                parts += own
                account.add(told)
                _check_rows(rows := rows + sum(len(part.cells) for part in own))
                own.clear()  # so that `convert` can let go of the cells
        if not parts and files:  # the largest file says what is wrong
            _read_file(headers, True, max(files, key=lambda file: file.size))
    for part in (part for part in parts if not len(part.cells)):
        account.leave_out(f"file {part.name}", "has no rows under its header")
    if not (parts := [part for part in parts if len(part.cells)]):
        raise ValueError("There are no rows under a header. Export the data again.")
    tags_to_columns(parts, headers, account)
    found = {name for part in parts for name in part.plan.sizes}
    if not all(found & set(any_of) for any_of in (*job.needs, *([name] for name in headers.given))):
        headers.plan(parts[0].plan.header)  # files of one channel each were not held to this
    return convert(parts, job, options, account)


def _rough_rows(files: Sequence[File]) -> float:
    """From the files' sizes, and the length of the largest one's lines."""
    size = sum(file.size for file in files)
    if size < MAX_ROWS:
        return 0
    largest = max(files, key=lambda file: file.size)
    with _blaming(largest.name), largest.open() as stream:
        sample = stream.read(2**18)
    return size * sample.count(b"\n") / len(sample)


def _check_rows(rows: float) -> None:
    if rows > MAX_ROWS:
        raise ValueError(f"There are more than {MAX_ROWS:,} rows, the limit. Read a part.")


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, EOFError, BadZipFile, zlib.error) as error:
        raise ValueError(f"{name} cannot be read ({error}). Copy or save it again.") from error
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error


def _read_file(headers: Headers, alone: bool, file: File) -> tuple[list[Part], Account]:
    account, parts = Account(), []
    with _blaming(file.name), file.open() as stream:
        for sheet in _choose(open_sheets(file, stream, headers), headers, account):
            if not sheet.head.rows:
                account.leave_out(f"file {file.name}", "empty")
            elif alone or file.named or _is_for_the_job(sheet.head, headers):
                whole = alone or not _is_one_channel(sheet.head, headers)
                parts.append(_read_sheet(sheet, headers, account, whole))
            else:
                account.leave_out(f"file {file.name}", "has no header of the columns wanted")
    return parts, account


def _is_for_the_job(head: Head, headers: Headers) -> bool:
    """A readme may name a sensor too, but not beside another column or above numbers."""
    found = headers.match(head.rows)[1]
    tabular = len(found) > 1 or any(is_datum(cell) for row in head.under[:1] for cell in row)
    return tabular and any(name in found for name in (*headers.job.values, "tag"))


def _is_one_channel(head: Head, headers: Headers) -> bool:
    """A historian may save each channel to a file of its own, with nothing but its times."""
    headings, found = headers.match(head.rows)
    return "time" in found and len(found.keys() - {"date"}) == 2 and len(headings) == len(found)


def _choose(sheets: list[Sheet], headers: Headers, account: Account) -> list[Sheet]:
    """Of a workbook, the first sheet that suits the job, and all others with its header."""
    if not sheets[0].title:
        return sheets
    asked, argument = headers.options.sheet, f"{headers.options.prefix}sheet="
    titles = [sheet.title for sheet in sheets]
    if asked is not None and asked not in [*titles, *range(len(titles))]:
        raise ValueError(f"There is no sheet {asked!r}. Choose from {titles} with {argument}.")

    def merit(sheet: Sheet) -> tuple[bool, bool, float]:
        suits = headers.suit(sheet.head.rows)
        score = sheet.head.merit[0] + 0.5 * bool(sheet.head.under)
        return not sheet.hidden, suits and bool(sheet.head.under), 0 if suits else score

    def header(sheet: Sheet) -> list[tuple[str, ...]]:
        own = headers.match(sheet.head.rows)[0]
        return sorted((names.plain(h.text), names.plain(h.meaning.unit)) for h in own if h.text)

    best, chosen = max(sheets, key=merit), []
    for number, sheet in enumerate(sheets):
        what = f"sheet {sheet.name}"
        if asked in (number, sheet.title) or (asked is None and sheet is best):
            chosen.append(sheet)
        elif asked is not None or not sheet.head.rows:
            account.unused[what] = f"left out by {argument}" if sheet.head.rows else "empty"
        elif sheet.hidden or header(sheet) != header(best):
            reason = "hidden" if sheet.hidden else f"its header is not that of {best.title!r}"
            account.leave_out(what, f"{reason}: see {argument}")
        else:
            chosen.append(sheet)
    return chosen


def _read_sheet(sheet: Sheet, headers: Headers, account: Account, whole: bool = True) -> Part:
    _check_rows(sheet.rows)
    plan, lost = headers.plan(sheet.head.rows, whole), Counter[str]()
    blocks, rows = [], 0
    for block in sheet.read(plan.positions, lost):
        blocks.append(block)
        _check_rows(rows := rows + len(block))
    dropped = sum(count for what, count in lost.items() if what.startswith("dropped"))
    account.counts.update({"rows read": rows + dropped, **lost})
    if sheet.head.above:
        account.unused["rows above the header"] = "read only for units and names of groups"
        numbers = sum(map(mostly_data, sheet.head.above))
        account.counts["not read: numbers above the header"] += numbers
    cells = pa.concat_tables(blocks or [pa.table({})], promote_options="default")
    return Part(sheet.name, plan, sheet.semicolons, sheet.head.above, cells)
