"""A historian's ways: a row for each tag, channels on rows of their own, and only the changes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tbmlib.data.classes import class_key
from tbmlib.data.exports.account import Account
from tbmlib.data.exports.cells import distinct
from tbmlib.data.exports.header import BLANKS, TAGGED, Headers, Row
from tbmlib.data.exports.rows import Part, Table, drives_in, sampled_median
from tbmlib.data.mechanics import CHANNELS


def tags_to_columns(parts: list[Part], headers: Headers, account: Account) -> None:
    """Read the tags in `Time, Tag, Value` rows as headers. Each row still holds one value."""
    wide = {k: _widen(p, headers, account) for k, p in enumerate(parts) if "tag" in p.plan.sizes}
    # Each file may hold one tag, so only all together can show that something is missing.
    columns: dict[str, Row] = {}
    for plan in (part.plan for part in wide.values()):
        ours = {i: name for name, i in plan.positions.items()}
        for i, column in enumerate(zip(*plan.header, strict=True)):
            columns[ours.get(i, column[0])] = column
    if columns:
        account.add(headers.plan(tuple(zip(*columns.values(), strict=True))).account)
    parts[:] = [wide.get(k, part) for k, part in enumerate(parts)]


def _widen(part: Part, headers: Headers, account: Account) -> Part:
    plan, cells = part.plan, part.cells

    def text(name: str) -> pd.Series:
        spelt = [cells[key] for key in (name, f"{name}.number") if key in cells.column_names]
        spelt = spelt or [pa.chunked_array([pa.nulls(len(cells))])]
        texts, codes = distinct(pc.coalesce(*(column.cast("string") for column in spelt)))
        return pd.Series(pd.Categorical(texts.str.strip()).take(codes))

    tag, unit = text("tag"), text("unit")
    keys = pd.factorize(tag.cat.categories.map(class_key))[0]
    position = pd.factorize(keys[tag.cat.codes])[0]
    own = [name for name in plan.sizes if name not in TAGGED]
    beside = plan.heading("value").meaning.unit
    pairs = pd.DataFrame({"tag": tag, "unit": unit, "position": position}).drop_duplicates()
    pairs = pairs.astype(object).mask(pairs.isin({"unit": BLANKS})).groupby("position")
    tags, units = pairs["tag"].first(), pairs["unit"].agg(["first", "nunique"])
    columns: list[Row] = [(plan.heading(name).text, "") for name in own]
    columns += zip(tags, units["first"].fillna(beside), strict=True)
    wide, position = headers.plan(tuple(zip(*columns, strict=True)), False), position + len(own)
    bad = text("quality").str.contains(r"(?i)^(?:bad|invalid|error|fault)").to_numpy(bool)
    result = {key: cells[key] for key in cells.column_names if key.partition(".")[0] in own}
    for name in (name for name in wide.sizes if name not in own):
        if units["nunique"][number := wide.positions[name] - len(own)] > 1:
            raise ValueError(f"{part.name}: the unit of {tags[number]!r} changes. Split the file.")
        mine = position == wide.positions[name]
        for key in {"value", "value.number"} & set(cells.column_names):
            result[key.replace("value", name)] = pc.if_else(mine & ~bad, cells[key], None)
        if (mine & bad).any():  # no number, and no blank either, which might mean "unchanged"
            result[name] = pc.if_else(mine & bad, "bad", result.get(name, pa.scalar(None, "str")))
    wanted = np.isin(position, list(wide.positions.values()))
    account.counts["dropped: another tag"] += int((~wanted).sum())
    account.add(plan.account)
    return part._replace(plan=wide, cells=pa.table(result).filter(wanted))


def gather_channels(table: Table) -> None:
    """Bring channels that have rows of their own to the torque's row that is nearest in time."""
    rows = table.rows
    if "torque" not in rows or not rows["torque"].hasnans or not rows["torque"].count():
        return
    names = [n for n in (*table.measured, "ring", "chainage") if n in rows and n != "torque"]
    beside = rows.loc[rows["torque"].notna(), names].count()
    if not (apart := [name for name in names if beside[name] < rows[name].count() / 10]):
        return
    drives, used = [], []
    for own in drives_in(rows):
        time, loaded = own["time"].to_numpy().view(np.int64), own["torque"].notna().to_numpy()
        reach = np.nan_to_num(sampled_median(np.diff(np.unique(time[loaded]))) / 2)
        if table.options.changes_only:  # every time is a reading, and a value holds from its own
            reach, loaded = (
                0,
                loaded | np.diff(time, prepend=0).astype(bool) & ~np.isin(time, time[loaded]),
            )
        homes, moved, gathered = np.flatnonzero(loaded), np.zeros(len(own), bool), {}
        for name in apart if len(homes) else ():
            at = np.flatnonzero(own[name].notna().to_numpy() & ~loaded & own["time"].notna())
            home = homes[_nearest(time[homes], time[at])]
            distance = pd.Series(np.abs(time[home] - time[at]), at)
            near = (distance <= reach).to_numpy()
            # A faster channel gives its nearest value: a mean could hide a lost signal's code.
            nearest = distance[near].groupby(home[near], sort=False).idxmin()
            gathered[name] = column = own[name].to_numpy(copy=True)
            column[nearest.index], moved[at[near]] = column[nearest], True
        drives.append(own.assign(**gathered))
        used.append(moved)
    table.rows = pd.concat(drives)
    table.drop(np.concatenate(used), "a channel on a row of its own", "merged")
    if "ring" in apart:  # a counter is written when it moves
        table.rows["ring"] = pd.concat(own["ring"].ffill() for own in drives_in(table.rows))


def _nearest(homes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Each time's place among `homes`. Rows that share a time take their homes in turn."""
    first = np.searchsorted(homes[:-1] + np.diff(homes) // 2, times)
    start, end = (np.searchsorted(homes, homes[first], side) for side in ("left", "right"))
    return np.minimum(start + np.arange(len(times)) - np.searchsorted(times, times), end - 1)


def fill_unchanged(table: Table, unreadable: Mapping[str, np.ndarray]) -> None:
    """Fill the blanks if the user says that they mean "unchanged", and ask if they seem to."""
    rows, headers = table.rows, table.account.headers
    if table.options.changes_only is None:
        for name in rows.columns.intersection([*CHANNELS, "ring"]):
            if rows[name].hasnans and any(_only_changes(own[name]) for own in drives_in(rows)):
                raise ValueError(
                    f"{headers[name]!r} seems to be written only when it changes. If a blank means "
                    "unchanged, pass changes_only=True, and if missing, changes_only=False."
                )
    elif table.options.changes_only:
        for name in sorted(headers.keys() & set(rows) - {"time"}, key=lambda n: (n != "drive", n)):
            has = np.array(
                [name in plan.sizes or "torque" not in plan.sizes for plan in table.plans]
            )
            blank = rows[name].isna() & has[table.sheet]
            blank &= ~unreadable[name][rows.index] if name in unreadable else True
            # Each blank takes the last cell that was written, even if that was no number.
            last = pd.Series(np.arange(len(rows)), rows.index).mask(blank)
            last = (
                last.groupby(rows["drive"]) if "drive" in rows and name != "drive" else last
            ).ffill()
            filled = rows[name].array.take(last.fillna(-1).astype(int), allow_fill=True)
            table.account.counts[f"filled: unchanged {name}"] = (blank & ~filled.isna()).sum()
            rows[name] = filled


def _only_changes(column: pd.Series) -> bool:
    """Whether no value is written twice running, and the blanks are no dropouts or slower beat."""
    at = np.flatnonzero(column.notna())
    if len(column) < 12 or not 0 < len(at) < 0.95 * len(column):
        return False
    values, lasts = column.to_numpy()[at], np.diff(at, append=len(column))
    repeats = values[1:] == values[:-1]
    if (repeats & (lasts[:-1] == 1)).sum() > len(at) / 100:
        return False
    rests = lasts[values == 0]
    if len(rests) and np.median(rests) > 2 * np.median(lasts):  # blanks follow each stop
        return True
    if repeats.mean() > 0.1 if len(at) > 1 else at[0] > 0:
        return False
    expected = len(at) * (pd.Series(values).value_counts(normalize=True) ** 2).sum()
    uneven = np.median(np.abs(lasts - np.median(lasts))) > np.median(lasts) / 5
    sparse = np.median(lasts) > 2 and (uneven or len(at) < 10 or column.name == "ring")
    return bool(sparse or (expected > 5 and repeats.sum() < expected / 10 and np.ptp(lasts) > 1))
