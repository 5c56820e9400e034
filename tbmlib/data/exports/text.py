"""Delimited text as rows of cells. Arrow reads every row under the header."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice, repeat
from typing import IO

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from tbmlib.data.exports.header import Head, Headers, is_datum
from tbmlib.data.exports.names import kind_of

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252"]
ENCODINGS += ["cp932", "cp949", "big5hkscs", "cp1250", "cp1254"]
BYTE_ORDER_MARKS = codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
BLOCK_BYTES = 2**23
_FLOAT = pc.CastOptions(pa.float64())
Positions = Mapping[str, int]


def _blocks(chunk: bytes, stream: IO[bytes], encoding: str | None) -> Iterator[bytes]:
    """Whole lines in UTF-8. The encoding is judged at the first text that is not ASCII."""
    decoder, rest = None, b""
    while chunk:
        following = stream.read(1)
        wide = b"\0" in chunk[:200].rstrip(b"\0")
        if not decoder and (wide or not chunk.isascii()):
            if not encoding or chunk.startswith(BYTE_ORDER_MARKS):
                # Among thousands of numbers, a few Chinese words would be taken for accents.
                lines = islice((line for line in chunk.splitlines() if not line.isascii()), 2000)
                cells = dict.fromkeys(re.split(rb'[,;\t"\0]', b",".join(lines)))
                sample = chunk if wide else b"".join(c + b"\n" for c in cells if not c.isascii())
                encoding = chardet.detect(sample, include_encodings=ENCODINGS)["encoding"]
            decoder = codecs.getincrementaldecoder(encoding or "utf-8")("replace")
        block = rest + (decoder.decode(chunk).replace("\ufeff", "").encode() if decoder else chunk)
        end = len(block)
        if following:
            end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
            if not end and len(block) > BLOCK_BYTES:
                raise ValueError("It has no lines of text. Save it as CSV.")
            if b'"' in block and block.count(b'"', 0, end) % 2:  # keep a quoted cell in one piece
                opening = block.rfind(b"\n", 0, block.rfind(b'"', 0, end)) + 1
                end = opening if end - opening < 10_000 else end
        if end:
            yield block[:end]
        rest, chunk = block[end:], following and following + stream.read(BLOCK_BYTES)


def open_text(start: bytes, stream: IO[bytes], headers: Headers) -> tuple[Head, str, Callable]:
    """The header, the separator that shows it best, and a reader of what lies under it."""
    blocks = _blocks(start, stream, headers.options.encoding)
    first, tried = next(blocks, b""), []
    for mark in sorted(",;\t|", key=lambda mark: -first.count(mark.encode(), 0, 4096)):
        ends = [0]
        head = headers.find(_top_rows(first, mark, ends))
        tried.append((head, mark, ends[head.end]))
        if head.merit[0] > 1:
            break
    head, mark, end = max(tried, key=lambda each: each[0].merit)
    blocks_and_starts = chain([(first, end)], zip(blocks, repeat(0)))
    return head, mark, partial(_read, blocks_and_starts, head, mark, headers)


def _top_rows(block: bytes, mark: str, ends: list[int]) -> Iterator[list[str]]:
    """The rows in which to look for a header. Where each one ends is added to `ends`."""
    # A cell in quotes may run over a few lines, but a stray quote swallows nothing.
    quoted = f'(?<![^{mark}\r\n])"(?:(?:[^"\n]|"")*+\n?){{1,4}}+" *(?![^{mark}\r\n])'
    for line in re.finditer(f'(?:[^"\r\n]++|{quoted}|")*+(?:\r\n?|\n|$)'.encode(), block):
        ends.append(line.end())
        text = line[0][:100_000].decode(errors="replace")
        if '"' in text:
            text = re.sub(f'({quoted})|(?<![^{mark}])"', r"\1", text)
            yield next(csv.reader([text], delimiter=mark, skipinitialspace=True), [])
        else:
            yield text.split(mark)


def _read(
    blocks: Iterator, head: Head, mark: str, headers: Headers, at: Positions, counts: Counter
) -> Iterator[pa.Table]:
    named = max(map(len, head.rows))
    lengths = {len(row) for row in head.under}
    width = lengths.pop() if len(lengths) == 1 and len(head.under) > 1 else named
    chosen = [*at.values(), *range(named, width)]
    points = mark != ";" and headers.options.decimal != ","
    floats = {*at.values()} - {at[name] for name in at if kind_of(name) in ("time", "text")}
    keys = {name: f"{name}.number" if i in floats else name for name, i in at.items()}
    for block, start in blocks:
        if quotes := block.find(b'"', start) >= 0:
            block, start = _without_stray_quotes(block[start:], mark, width, counts), 0
        if start == len(block):
            continue
        text = memoryview(block)[start:]
        if points and width == named and headers.plain_so_far:
            with suppress(pa.ArrowInvalid):  # quickest, if nothing in it is out of the ordinary
                table, odd = _parse(text, mark, width, chosen, quotes, floats)
                if not odd:
                    yield pa.table({keys[name]: table[str(i)] for name, i in at.items()})
                    continue
            headers.plain_so_far = False
        table, odd = _parse(text, mark, width, chosen, quotes)
        if width > named:
            _refuse_surplus(table, named)
        # A last line with too few cells and no line end is where the logger stopped.
        if block[-1:] not in b"\r\n" and odd and odd[-1].number == (rows := len(table) + len(odd)):
            length = odd[-1].actual_columns
            rare = sum(row.actual_columns == length for row in odd) < max(3, rows / 10)
            if length < width and rare and is_datum(odd[-1].text):
                counts["dropped: last line cut short"] += 1
                odd.pop()
        if odd:
            table = _put_back(table, odd, head, mark, counts)
        cells = {name: table[str(i)] for name, i in at.items()}
        yield pa.table(_plain_numbers(cells) if points else cells)


def _plain_numbers(cells: dict[str, pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    """If all the numbers are plain, they need not wait to be judged with the rest of the sheet."""
    names = [name for name in cells if kind_of(name) in ("number", "place")]
    try:
        numbers = {f"{n}.number": pc.call_function("cast", [cells[n]], _FLOAT) for n in names}
    except pa.ArrowInvalid:
        return cells
    return numbers | {name: text for name, text in cells.items() if name not in names}


def _put_back(table: pa.Table, odd: list, head: Head, mark: str, counts: Counter[str]) -> pa.Table:
    """Arrow takes rows of one length, so each other length is read by itself.

    Such a row is sound if it only lacks or adds empty cells, and was not cut or shifted: when
    many are like it, or when it has numbers where the first rows have.
    """
    named, total = max(map(len, head.rows)), len(table) + len(odd)
    usual = next(iter(Counter(map(_shape, head.under)).most_common(1)), [()])[0]
    tables, places = [table], [np.setdiff1d(np.arange(total) + 1, [row.number for row in odd])]
    for length in {row.actual_columns for row in odd}:
        rows = [row for row in odd if row.actual_columns == length]
        text = "".join(row.text + "\n" for row in rows).encode()
        part = _parse(text, mark, length, range(max(length, named)))[0]
        _refuse_surplus(part, named)
        if length == named or len(rows) > max(2, total / 20):
            shifted = pc.match_substring_regex(part[length - 1], r"^\PN*\pL\PN*$").fill_null(False)
            sound = ~(shifted.to_numpy() & (length - 1 in usual) & (length != named))
        else:  # a row of text alone goes on, to be told from a second header
            sound = np.array([_shape(row.values()) in ((), usual) for row in part.to_pylist()])
        counts["dropped: too few or too many cells"] += int((~sound).sum())
        tables.append(part.filter(sound))
        places.append(np.array([row.number for row in rows])[sound])
    whole = pa.concat_tables(tables, promote_options="default").select(table.column_names)
    return whole.take(np.argsort(np.concatenate(places)))


def _shape(row: Iterable[str | None]) -> tuple[int, ...]:
    return tuple(i for i, cell in enumerate(row) if is_datum((cell or "").strip()))


def _parse(
    block: bytes | memoryview,
    mark: str,
    width: int,
    chosen: Sequence[int],
    quotes: bool = True,
    floats: Collection[int] = (),
) -> tuple[pa.Table, list]:
    """The chosen columns of the rows that have `width` cells, and the other rows."""
    odd: list[arrow_csv.InvalidRow] = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd.append(row)
        return "skip"

    every, names = list(map(str, range(width))), list(dict.fromkeys(map(str, chosen)))
    table = arrow_csv.read_csv(
        pa.BufferReader(block),
        arrow_csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=every),
        arrow_csv.ParseOptions(
            delimiter=mark,
            quote_char=quotes and '"',
            newlines_in_values=quotes,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(
            include_columns=names,
            include_missing_columns=True,
            column_types={n: pa.float64() if int(n) in floats else pa.string() for n in names},
            strings_can_be_null=True,
            null_values=[""],
            check_utf8=False,  # it was decoded above
        ),
    )
    return table, odd


def _without_stray_quotes(block: bytes, mark: str, width: int, counts: Counter[str]) -> bytes:
    """A quote that opens a cell is stray if nothing closes it, or if it would swallow a row."""
    inside = '(?:[^"\r\n]|"")*'
    cell = f'(?:"{inside}"(?:[^"{mark}\r\n][^{mark}\r\n]*)?|[^"{mark}\r\n][^{mark}\r\n]*|)'
    left_open = f'(?:^|[\r\n])(?:{cell}[{mark}])*"{inside}(?:[\r\n]|$)'
    if not pc.match_substring_regex(pa.scalar(block), left_open).as_py():
        return block

    def mend(match: re.Match[bytes]) -> bytes:
        if match[1] is not None:
            return match[0]
        counts["mended: stray quote"] += 1
        return b""

    # Lines of a remark hold fewer separators than a row does.
    remark = f'(?:(?:[^"{mark}]|"")*+[{mark}]){{0,{max(width - 2, 0)}}}+(?:[^"{mark}]|"")*+'
    closed = f'({inside}+"|{remark}" *(?![^{mark}\r\n]))?'
    return re.sub(f'(?<![^{mark}\r\n])"{closed}'.encode(), mend, block)


def _refuse_surplus(table: pa.Table, named: int) -> None:
    for name in (name for name in table.column_names if int(name) >= named):
        filled = pc.match_substring_regex(table[name], r"[^\s\x00]").fill_null(False)
        for row in table.filter(filled).to_pylist():
            cells = [(cell or "").strip() for cell in row.values()]
            if sum(map(is_datum, cells)) > 1:  # and so is no footer
                raise ValueError(
                    f"The row with {cells[:3]} has {int(name) + 1} cells under {named} headers. "
                    "Put quotes round any cell that holds the separator, or add the header."
                )
