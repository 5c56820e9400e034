"""The sheets' cells as one table of rows, without the titles, totals and footers among them."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tbmlib.data.exports import names
from tbmlib.data.exports.account import Account, Options
from tbmlib.data.exports.cells import distinct, read_labels, read_numbers
from tbmlib.data.exports.header import BLANKS, Job, is_datum
from tbmlib.data.exports.historian import fill_unchanged, gather_channels
from tbmlib.data.exports.names import COLUMNS, kind_of
from tbmlib.data.exports.rows import Part, Table
from tbmlib.data.exports.times import read_times
from tbmlib.data.ring_numbers import direction

SUMMARY = (
    r"(?i)(sub|\b)(totals?|sum|mean|average|avg|median|max|min|std\w*|count)\b|[合总小]计|平均"
)
MOST_TOTALS = 8  # rows of them under a table
FEW = 3  # rows with no readable time, or one in 10,000


def convert(parts: list[Part], job: Job, options: Options, account: Account) -> Table:
    """Each column is converted once, for all the sheets. Rows with times come in their order.

    This empties `parts`. Fresh memory is what makes a large log slow, so cells go once read.
    """
    titles, plans, semicolons, above, blocks = zip(*parts, strict=True)
    kinds = list({plan.header: plan for plan in plans}.values())
    for plan in kinds:
        account.add(plan.account)
    lengths = np.array(list(map(len, blocks)))
    for name in dict.fromkeys(name for plan in kinds for name in plan.sizes):
        texts = (plan.heading(name).text for plan in kinds if name in plan.sizes)
        account.headers[name] = " or ".join(dict.fromkeys(texts))
        absent = lengths[[name not in plan.positions for plan in plans]]
        account.counts[f"in a file with no {name} column"] = absent.sum()
    for name in options.extras.keys() - account.headers.keys():
        there = [heading.text for heading in kinds[0].headings[:20]]
        raise ValueError(f"No column is {options.extras[name]!r}, of extra=. There are {there}.")
    cells = pa.concat_tables(blocks, promote_options="default")
    del parts[:], blocks
    rows = pd.DataFrame({"sheet": np.repeat(np.arange(len(plans), dtype=np.int32), lengths)})
    table = Table(rows, titles, plans, job, options, account)

    _heed_units(table, cells, {cell for rows in above for row in rows for cell in row})
    unreadable = read_numbers(cells, table, np.array(semicolons))
    numbers = table.rows.columns.drop("sheet")
    cells = cells.select([key for key in cells.column_names if key not in numbers + ".number"])
    pa.default_memory_pool().release_unused()
    read = table.rows[numbers].notna().any(axis=1).to_numpy() | numbers.empty
    junk = suspect = ~read
    if {"time", "date"} & set(account.headers):
        table.rows["time"] = read_times(cells, table, read)
        suspect = table.rows["time"].isna().to_numpy()
        junk = suspect & ~read
    _refuse_new_headers(table, cells, suspect)
    for name, wrong in unreadable.items():
        with table.doubting(name):
            _refuse_text(table, cells, name, wrong & (junk.all() | ~junk))
    # Before the labels, so that a footer or a repeated header cannot become a class of ground.
    table.drop(junk, "empty, or only text")
    table.drop(_totals(table, cells), "a total or a mean")
    if "time" in table.rows:
        _refuse_unread_times(table, cells)
    for name in [name for name in account.headers if kind_of(name) == "text"]:
        with table.doubting(name):
            table.rows[name] = read_labels(cells.take(table.rows.index.to_numpy()), name)
    if options.columns.get("drive") == "file" and "drive" not in account.headers:
        table.rows["drive"] = pd.Categorical.from_codes(table.rows["sheet"], table.sheets)
    for name, key in {"machine": "machine", "drive": "tunnel"}.items():
        if name in job.optional and name in table.rows:  # a log is never split by these
            table.rows[key] = table.rows.pop(name).cat.codes + 1.0
            account.set_aside(name, "only checked for a second machine")

    del cells
    pa.default_memory_pool().release_unused()
    if "torque" in job.values:  # and so these are readings, not labels
        if "time" in table.rows:
            _sort_by_time(table)
            gather_channels(table)
        fill_unchanged(table, unreadable)
    return table


def _sort_by_time(table: Table) -> None:
    """A row with no time stays behind the one before it. A column at a time needs less memory."""
    times = table.rows["time"].ffill().bfill().to_numpy().view(np.int64)
    way = direction(times)  # where the newest come first, they do so within one minute too
    order = np.argsort(times[::way], kind="stable")
    order = order if way > 0 else len(order) - 1 - order
    columns = {name: table.rows.pop(name).array.take(order) for name in list(table.rows)}
    table.rows = pd.DataFrame(columns, table.rows.index.to_numpy()[order], copy=False)


def _heed_units(table: Table, cells: pa.Table, titles: set[str]) -> None:
    """Units that stand apart from the headers: in a column of their own, or in a title."""
    notes = " ".join(t for t in titles if re.search(r"(?i)\bunits?\b|\bin\b|einheit|[单単]位", t))
    loose = {word.strip(".") for word in re.split(r"[\s,;:：，、=()\[\]]+", notes)}  # noqa: RUF001
    for key in cells.column_names:
        if kind_of(key) == "text" and key not in COLUMNS and "." not in key:
            units, codes = distinct(cells[key])
            units = units.str.strip()
            units = units.where(
                [u not in BLANKS and names.meaning(u).name != "unit" for u in units]
            )
            if (name := key.removesuffix(" unit")) == key:
                loose |= set(units.dropna())
            elif name not in table.options.units and units.dropna().map(names.is_unit).any():
                with table.doubting(name):
                    table.row_sizes[name] = _row_sizes(table, name, units, codes)
    for name in [name for name in table.measured if name in COLUMNS]:
        other = sorted(unit for unit in loose if names.unit_size(name, unit) not in (None, 1))
        if other and "" in table.stated_units(name):
            with table.doubting(name):
                offers = (other[0], next(iter(names.units_of(name))))
                raise ValueError(
                    f"The file states the unit {other[0]!r}, which may be that of {name}. Pass "
                    f"{' or '.join(table.options.advice('units', name, u) for u in offers)}."
                )


def _row_sizes(table: Table, name: str, units: pd.Series, codes: np.ndarray) -> np.ndarray:
    sizes = units.map(lambda unit: names.unit_size(name, unit), "ignore").astype(float)
    own, by_header = pd.Series(sizes.to_numpy()[codes]).groupby(table.sheet), table.sizes(name)
    unknown = units[sizes.isna() & units.notna()].tolist()
    # A blank takes the unit of its sheet, if that has only one.
    low, high = (own.transform(end).to_numpy() for end in ("min", "max"))
    result = np.where(low == high, low, np.where(np.isnan(low), by_header, sizes.to_numpy()[codes]))
    clash = "" not in table.stated_units(name) and (result != by_header).any()
    if unknown or clash or np.isnan(result).any():
        raise ValueError(
            f"The unit beside {table.account.headers[name]!r}, {units.dropna().tolist()[:5]}, is "
            f"unknown, missing or not the header's. Pass {table.options.advice('units', name)}."
        )
    return result


def _refuse_text(table: Table, cells: pa.Table, name: str, wrong: np.ndarray) -> None:
    if name not in table.rows:
        return
    if wrong.sum() > table.rows[name].count():
        advice = table.options.advice("columns", name)
        remedy = f"name another column, or None, with {advice}"
        raise ValueError(
            f"Most of {table.account.headers[name]!r} is not numbers, such as "
            f"{cells[name][np.argmax(wrong)]}. Correct it in the file, or "
            f"{remedy if name in COLUMNS else 'take it out of extra='}."
        )
    table.account.counts[f"not a number: {name}"] = wrong.sum()


def _totals(table: Table, cells: pa.Table) -> np.ndarray:
    """Rows whose time and place are empty or say "Total". If empty, they must end their table."""
    rows, keys = table.rows, table.rows.filter(["time", "ring", "chainage"])
    if "torque" not in table.job.values or (keys.size and keys.notna().all(axis=None)):
        return np.zeros(len(rows), bool)

    def matches(names: Iterable[str], pattern: str) -> np.ndarray:
        """Of the cells that were not read as a time or a place."""
        found = np.zeros(len(rows), bool)
        for name in set(names) & set(cells.column_names):
            key = "time" if name == "date" else name
            at = np.flatnonzero(rows[key].isna()) if key in keys else np.arange(len(rows))
            texts = cells[name].take(rows.index.to_numpy()[at])
            found[at] |= pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy()
        return found

    totals = matches(["drive", "ground"], SUMMARY)
    if keys.notna().any(axis=None):
        keyless = keys.isna().all(axis=1) & ~matches([*keys, "date"], r"\d")
        # A table ends with its sheet, or with a row of text, which has been dropped by now.
        ends = (np.diff(rows.index, append=-1) != 1) | (np.diff(table.sheet, append=-1) != 0)
        runs = pd.Series(ends, rows.index).groupby((keyless != keyless.shift()).cumsum())
        last = runs.transform("any") & (runs.transform("size") <= MOST_TOTALS)
        called = matches([*keys, "date"], SUMMARY)
        last &= rows[table.measured].notna().any(axis=1)
        totals &= not (totals & ~keyless).any()  # or else the word is a class of ground
        return (called | (keyless & (totals | last))).to_numpy()
    # With no keys, "Average" may be a class of ground. A total also sums up the rows above it.
    values = rows[table.measured].to_numpy()
    for end in range(max(len(rows) - 4, 2), len(rows)):
        summaries = rows[table.measured][:end].agg(["min", "max", "mean", "sum"]).to_numpy()
        agree = np.isclose(values[end:, None], summaries, 0.005) | np.isnan(values[end:, None])
        if totals[end:].all() and agree.all(2).any(1).all() and (summaries[0] < summaries[1]).any():
            return np.arange(len(rows)) >= end
    return np.zeros(len(rows), bool)


def _refuse_unread_times(table: Table, cells: pa.Table) -> None:
    """A log needs its times. Rings may have blanks, or a column of durations and no date."""
    rows, headers, advice = table.rows, table.account.headers, table.options.advice
    if not rows["time"].hasnans:
        return
    lost = rows[rows["time"].isna() & rows[table.measured].notna().any(axis=1)]
    names = [name for name in ("date", "time") if name in headers]
    keys = [key for key in cells.column_names if key.partition(".")[0] in names]
    own = cells.select(keys).take(lost.index.to_numpy()).to_pandas().astype(str).fillna("")
    own = own[~own.isin(headers.values()).any(axis=1)]  # a header of channel numbers, again
    own = own.mask(own.isin(BLANKS), "")
    texts = (own + " ").sum(axis=1).astype(str).str.strip()
    if not any("time" in needed for needed in table.job.needs):
        texts = texts[own.ne("").sum(axis=1) >= len(names)]
        texts = texts[rows["time"].notna().any() | ~texts.str.fullmatch(r"[\d:]*([.,]\d+)?")]
    if len(texts) > max(FEW, len(rows) / 10_000) or len(texts) > len(rows) / 2:
        raise ValueError(
            f"{table.sheets[lost['sheet'].iloc[texts.index[0]]]}: {len(texts):,} rows of "
            f"{headers[names[-1]]!r} are not a date and time that we understand, such as "
            f"{texts.iloc[0]!r}. Spell them as in 2024-03-25 14:00:00. Name another column, or "
            f"None for rings, with {advice('columns', 'time')}, and a date that stands apart with "
            f"{advice('columns', 'date')}."
        )


def _refuse_new_headers(table: Table, cells: pa.Table, suspect: np.ndarray) -> None:
    """A header may come again further down, but not with other columns or units."""
    if not suspect.any():
        return
    text = cells.select([name for name in table.account.headers if name in cells.column_names])
    rows = text.filter(suspect).to_pandas().fillna("")
    if rows.empty:
        return
    for row in (
        rows.assign(sheet=table.sheet[suspect]).drop_duplicates()[:10_000].to_dict("records")
    ):
        plan = table.plans[number := row.pop("sheet")]
        known, changed, new_unit = 0, [], False
        for name in plan.sizes:
            cell = row.get(name, "").strip()
            elsewhere = any(cell in heading.spellings for heading in plan.headings)
            if cell in BLANKS or (is_datum(cell) and not elsewhere):
                continue
            meant = names.meaning(cell)
            unit = meant.unit if meant.name == name else cell if names.is_unit(cell) else None
            size = names.unit_size(name, unit) if unit is not None and name in COLUMNS else None
            same = cell in plan.heading(name).spellings or size == plan.sizes[name]
            known += 2 if same else elsewhere or bool(meant.name)
            changed += [name] * (not same)
            new_unit |= not same and size is not None
        for name in changed if new_unit or known > 1 else ():
            with table.doubting(name):
                raise ValueError(
                    f"{table.sheets[number]}: a second header, {list(row.values())}, has other "
                    "columns or units than the first. Split the file there, and read both parts."
                )
