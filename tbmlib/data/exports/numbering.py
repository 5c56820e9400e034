"""Which rows make one ring, and the order in which the rings were bored."""

import numpy as np
import pandas as pd

from tbmlib.data.exports.account import Options
from tbmlib.data.exports.plausibility import MOST_STATISTICS, SEVERAL_DRIVES
from tbmlib.data.exports.rows import Table, drives_in, has_clock
from tbmlib.data.ring_numbers import QUICKEST_RING, RingCounter, direction, follow_counter

SHORTEST_RING = pd.Timedelta(seconds=QUICKEST_RING)


def are_fractions(ring: pd.Series) -> bool:
    """Whether so many of the numbers are not whole that they count no rings."""
    return bool(((known := ring.dropna()) != known.round()).mean() > 0.3)


def followed(log: pd.DataFrame, table: Table) -> RingCounter:
    """The log's ring counter, with its faults entered in the table's account."""
    counter = follow_counter(log)
    table.account.counts.update({f"ring counter {f}": n for f, n in counter.faults.items()})
    return counter


def is_log(rows: pd.DataFrame) -> bool:
    """Whether the rows are timed readings, several to a ring."""
    if "ring" not in rows or not has_clock(rows) or rows["time"].isna().mean() > 0.1:
        return False
    rings = rows.groupby([*rows.filter(["drive"]), "ring"], dropna=False)["time"]
    return rings.nunique().quantile(0.75, "lower") > 2


def number_rings(table: Table, readings: bool, counts_down: bool | None) -> None:
    """Give each row its ring's `place` along the drives, counted from 0."""
    if table.rows.empty:
        return
    _refuse_false_rings(table, readings)
    drives, start = drives_in(table.rows), 0
    for k, own in enumerate(drives):
        if readings:
            own = _by_counter(own, table)
        else:
            _refuse_twins(own[own["boring"]], table)
            way = _way(own, counts_down)
            own = own.assign(place=(own["ring"] * way).rank(method="dense") - 1)
        drives[k], start = own.assign(place=own["place"] + start), start + len(own)
    table.rows = pd.concat(drives)
    table.drop(table.rows["ring"].isna(), "no ring number")


def _by_counter(rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    counter = followed(rows.set_index(rows["time"].ffill().bfill()), table)
    if counter.ring.isna().all():
        raise _false_rings(table, f"stays at {rows['ring'].iloc[0]:g}, as if never set")
    ring = counter.ring.groupby(counter.place).transform("first").to_numpy()
    rows = rows.assign(place=counter.place, ring=np.where(counter.place < 0, np.nan, ring))
    rings = rows.dropna(subset="ring").groupby("place").agg({"ring": "first", "sheet": "first"})
    if "started again" in counter.faults and rings["ring"].duplicated().any():
        again = rings["ring"].diff() * direction(rings["ring"]) < 0
        begins = rows["place"][rows["sheet"].diff() != 0][rows["place"].diff() != 0]
        if again[again.index.isin(begins)].any():
            raise ValueError(f"The ring numbers start again with a file, {SEVERAL_DRIVES}")
    return rows


def _way(rows: pd.DataFrame, counts_down: bool | None) -> int:
    """1 if the numbers rise along the drive, and -1 if they fall."""
    if counts_down is not None:
        return -1 if counts_down else 1
    if "time" in rows and (times := rows.groupby("ring")["time"].min().dropna()).nunique() > 1:
        # Two rings that were stamped out of turn do not make a drive that counts down.
        return direction(times.to_numpy().view(np.int64)) if len(times) > 2 else 1
    steps = np.sign(rows.sort_index().groupby("sheet")["ring"].diff())
    if (steps < 0).sum() >= max(3, 4 * (steps > 0).sum()):
        raise ValueError(
            "The ring numbers fall, and no times show why. If the rings were numbered downwards, "
            "pass counts_down=True, and if the newest comes first, counts_down=False."
        )
    return 1


def _false_rings(table: Table, problem: str) -> ValueError:
    return ValueError(
        f"{table.account.headers['ring']!r}, taken for the ring, {problem}. Pass "
        f"{table.options.advice('columns', 'ring', None)} to take each row for a ring, or name "
        "another column."
    )


def _refuse_false_rings(table: Table, readings: bool) -> None:
    rows = table.rows
    if are_fractions(rows["ring"]):
        raise _false_rings(table, "is not whole numbers, and metres are not ring numbers")
    sizes = rows.groupby([*rows.filter(["drive"]), "ring"], dropna=False).size()
    slow = "time" not in rows or rows["time"].sort_values().diff().median() >= 3 * SHORTEST_RING
    alone = rows["ring"].nunique() == 1 and (slow or not readings)
    if sizes.max() >= 10 and (alone or (sizes == 1).mean() > 0.8):
        ring = np.ravel(sizes.idxmax())[-1]
        raise _false_rings(table, f"stays at {ring} for {sizes.max()} rows, as if never set")


def _refuse_twins(rows: pd.DataFrame, table: Table) -> None:
    """Rows that share a number, but are not one ring's readings, are not averaged."""
    groups, timed = rows.groupby("ring"), "time" in rows
    low, high = (groups[table.measured].agg(end) for end in ("min", "max"))
    differ = (high - low > 0.01 * high.abs()).any(axis=1)  # by more than rounding
    if not differ.any():
        return
    enough, sizes = np.clip(len(differ), 2, 3), groups.size()
    if timed:
        ring = rows.dropna(subset="time")["ring"]
        ring = rows.assign(along=ring * direction(ring)).dropna(subset="along")
        ring = ring.sort_values(["time", "along"])["ring"]
    else:  # files may be named in any order, so those that follow on are put in line
        firsts = rows.groupby("sheet")["ring"].transform("min") * direction(rows["ring"])
        ring = rows["ring"].iloc[np.argsort(firsts, kind="stable")]
    starts = np.flatnonzero(ring.diff() != 0)
    visits, lengths = ring.iloc[starts], np.diff(starts, append=len(ring))
    # A counter may flicker between two rings. Shuffled rows come back too, but turn at every step.
    again = visits[visits.duplicated() & (visits != visits.shift(2)) & visits.map(differ)]
    turns = min((visits.diff() < 0).sum(), (visits.diff() > 0).sum())
    if again.nunique() >= enough and (timed or turns < len(again) / 4 + 1):
        raise ValueError(f"The ring numbers start again at {again.iloc[0]:g}, {SEVERAL_DRIVES}")
    sheets = groups["sheet"].agg(["min", "max"])[differ]
    if sheets.query("min < max").value_counts().max() >= enough:
        raise ValueError(f"Two files have the same rings, with other values, {SEVERAL_DRIVES}")
    few = sizes[differ].max() <= MOST_STATISTICS and differ.sum() > max(2, 0.3 * len(differ))
    if few and "drive" not in table.options.columns:
        gap = groups["time"].diff().abs().median() if timed else pd.NaT
        cycle = groups["time"].min().diff().abs().median() if timed else pd.NaT
        # Two readings of a ring are minutes apart, or follow each other at one steady pace.
        if not (0.4 * cycle < gap < 0.6 * cycle or pd.Timedelta(0) < gap < SHORTEST_RING):
            raise ValueError(
                f"A ring has {sizes[differ].max()} rows with different values, {SEVERAL_DRIVES} If "
                "they are statistics, such as Min and Max, keep only the mean's rows. If they are "
                "readings, pass columns={'drive': None}."
            )
    whole = visits[lengths > sizes.median() / 2]  # long enough for a ring, and so no flicker
    reused = whole[whole.duplicated() & (whole.diff() != 0) & whole.map(differ)]
    if len(reused) and (timed or turns < len(visits) / 4):
        raise ValueError(
            f"Ring {reused.iloc[0]:g} comes again after other rings, with new values. Correct "
            "its number in the file, or if each row is a ring, pass columns={'ring': None}."
        )


def in_drive_order(table: Table) -> pd.DataFrame:
    """Without ring numbers each row is a ring, in the order of its time or its chainage."""
    drives = drives_in(table.rows)
    for k, own in enumerate(drives):
        _refuse_readings(own, table.options)
        _refuse_shared_places(own, table.options)
        if "chainage" in own and not has_clock(own):
            if own["chainage"].duplicated().mean() > 0.3 and own["sheet"].nunique() > 1:
                raise ValueError(f"Chainages come again, with other values, {SEVERAL_DRIVES}")
            steps = np.sign(own["chainage"].groupby(own["sheet"]).diff())
            way = steps.sum() or np.nansum(np.diff(own["chainage"]))
            if abs(way) < steps.abs().sum() / 2 and "time" not in own:
                table.account.counts["in no order, so sorted by rising chainage"] += len(own)
                way = 1
            # A row with no place stays behind the one before it.
            keys = own.filter(["time"]).assign(along=own["chainage"] * (np.sign(way) or 1)).ffill()
            drives[k] = own.loc[
                keys.sort_values(list(keys), kind="stable", na_position="first").index
            ]
    return pd.concat(drives, ignore_index=True)


def _refuse_shared_places(rows: pd.DataFrame, options: Options) -> None:
    if not (keys := [*rows.filter(["chainage"]), *["time"] * has_clock(rows)]):
        return
    sizes = rows.groupby(keys).size()
    usual = sizes.median()
    if options.check_order and len(sizes) > 2 and usual > 1 and (sizes == usual).mean() > 0.9:
        raise ValueError(
            f"Each ring's {keys[0]} has {usual:g} rows, {SEVERAL_DRIVES} If they are statistics, "
            "keep only the mean's rows. If the file is right, pass check_order=False."
        )


def _refuse_readings(rows: pd.DataFrame, options: Options) -> None:
    """Readings are centimetres or seconds apart, or a few minutes by the logger's even beat."""
    seconds, metres = (
        rows.get(name, pd.Series(dtype=kind)).dropna().drop_duplicates().sort_values().diff()[1:]
        for name, kind in {"time": "M8[s]", "chainage": "float"}.items()
    )
    seconds = seconds.dt.total_seconds()
    gap, length = seconds.median(), metres.median()
    beat = (seconds - gap).abs().median() < gap / 50 and not length >= 0.5
    if len(seconds) > 1 and gap < (SHORTEST_RING.seconds if beat else 120):
        name, apart = "time", f"{gap:g} s"
    elif len(metres) > 1 and length < 0.1:
        name, apart = "chainage", f"{length:.3g} m"
    else:
        return
    raise ValueError(
        f"The rows are {apart} apart, so they are readings and not rings. Name the ring numbers "
        f"with {options.advice('columns', 'ring')}, or use read_log. If each row is a ring after "
        f"all, name the unit or pass {options.advice('columns', name, None)}."
    )
