"""What a machine can do decides which numbers are readings."""

import numpy as np
import pandas as pd

from tbmlib.data.boring import PLAIN_SPEED, states
from tbmlib.data.exports.names import COLUMNS, kind_of, unit_size, units_of
from tbmlib.data.exports.rows import Table, drives_in, has_clock, sampled_median

# What loggers write for a lost signal: nines, and the ends of 16 and 32 bits, perhaps scaled.
_NINES = [999, 9999, 99999, 999999, 99.99, 999.9, 999.99, 999.25, 9999.9, 9999.99, 99999.9]
_BITS = [end / 10**scale for end in (32767, 32768, 65534, 65535, 65536) for scale in range(4)]
_CODES = np.array([*_NINES, *_BITS, 8888, 2**31, 2**32])
CODES = [-99, -99.9, *_CODES, *-_CODES]
SIGNED = ("torque", "rpm", "MT", "TPI")  # by the way that the cutterhead turns
MOVING = ("torque", "rpm", "advance_rate", "MT", "PR")  # above zero while boring
_APART = "so its unit changes. Put each part in a file of its own, with the unit in its header."


def check_readings(table: Table) -> dict[str, np.ndarray]:
    """Blank lost signals, take out directions, and refuse wrong units.

    The rows gain `boring` and `stalled`. Returns, for each column, which values are impossible.
    """
    rows = table.rows
    for name in [*table.measured, *rows.columns.intersection(["ring", "chainage"])]:
        table.blank(name, _lost_signals(table, name), f"lost signal in {name}")
    if {"torque", *PLAIN_SPEED} <= set(rows) and (rows["torque"] == -1).any():
        # At a standstill -1 kN·m is noise, but it drives no large head through the ground.
        moving = (rows[list(PLAIN_SPEED)].abs() >= list(PLAIN_SPEED.values())).all(axis=1)
        large = rows["torque"][moving & (rows["torque"] != -1)].abs().median() > 100
        table.blank("torque", (rows["torque"] == -1) & moving & large, "lost signal in torque")
    for name in rows.columns.intersection(SIGNED):
        if reverse := int((rows[name] < 0).sum()):
            table.account.counts[f"made positive: {name}"] = reverse
            rows[name] = rows[name].abs()
    wild = {}
    for name in (name for name in table.measured if name in COLUMNS):
        values, (low, high) = rows[name].to_numpy(), COLUMNS[name].possible
        wild[name] = (values < low) | (values > high) | np.isinf(values)
    positive = np.ones(len(rows), bool)
    for name in rows.columns.intersection(MOVING):
        positive &= ~(rows[name].to_numpy() <= 0)
    rows["boring"], rows["stalled"] = _states(rows, wild, positive)
    if "thrust" in rows:  # only at a standstill may an offset take it below zero
        table.blank("thrust", rows["boring"] & (rows["thrust"] < 0), "impossible thrust")

    # In a wrong unit, boring may look like the noise of a standstill.
    boring = rows["boring"].to_numpy() if rows["boring"].any() else positive
    for name in wild:
        with table.doubting(name):
            if name == "torque" and "rpm" in rows:  # no head turns on a thousandth of its torque
                turning = rows["rpm"].to_numpy() >= PLAIN_SPEED["rpm"]
                _refuse_step(table, name, boring | (positive & turning))
            else:
                _refuse_step(table, name, boring)
                if name == "torque":  # standstills come again and again, and a change of unit once
                    _refuse_step(table, name, positive, most_runs=2)
            _refuse_size(table, name, boring)
    if "chainage" in rows:
        with table.doubting("chainage"):
            refuse_unstated_feet((table, "chainage"))
            _refuse_leap(rows["chainage"].dropna().abs(), table.account.headers["chainage"])
    return {name: wild[name] for name in wild if name in table.rows}


def _states(rows: pd.DataFrame, wild: dict, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row with no torque is boring if nothing else in it says otherwise."""
    boring, stalled = positive.copy(), np.zeros(len(rows), bool)
    if "rpm" in rows:
        boring &= ~(rows["rpm"].to_numpy() < PLAIN_SPEED["rpm"] / 2)
    if "torque" in rows:
        sound = rows.assign(**{n: rows[n].mask(wild[n]) for n in wild if wild[n].any()})
        for own in drives_in(sound.reset_index(drop=True)):
            known = own["torque"].notna().to_numpy()
            at = own.index[known] if "drive" in own else known
            boring[at], stalled[at] = (state[known] for state in states(own))
    return boring & positive, stalled


def _lost_signals(table: Table, name: str) -> np.ndarray:
    """A code is no reading if the column has nothing like it, or holds it for rows on end."""
    values, place = table.rows[name].to_numpy(), kind_of(name) == "place"
    logged = values / sizes if ((sizes := table.sizes(name)) != 1).any() else values
    with np.errstate(over="ignore"):
        short = logged.astype(np.float32)
    codes = np.array(CODES + [0, -1] * place, np.float32)
    codes = codes if name in COLUMNS else codes[(codes <= -999) | (codes >= 9999)]  # of any size
    low, high = (end.reduce(short, initial=np.nan) for end in (np.fmin, np.fmax))
    lost = np.isin(short, codes[(low <= codes) & (codes <= high)])
    if not lost.any():
        return lost
    at, real = np.flatnonzero(lost), np.flatnonzero(~lost & np.isfinite(values))
    if not len(real):
        return lost & (np.abs(logged) > 1000) & (np.abs(logged) != 8888)
    code, others, after = values[at], values[real], np.searchsorted(real, at)
    ends = real[np.clip([after - 1, after], 0, len(real) - 1)]  # the readings on either side
    if place:
        others = np.unique(others)
        step, nearest = (
            np.nan_to_num(sampled_median(np.diff(others))),
            np.searchsorted(others, code),
        )
        alone = np.abs(others[np.clip([nearest - 1, nearest], 0, len(others) - 1)] - code) > step
        lost[at] = (alone & (np.abs(values[ends] - code) > max(3, 3 * step))).all(axis=0)
        # Where rings go below zero, -1 is one. In a log, it is for `follow_counter` to judge.
        counter = name == "ring" and len(values) > 3 * len(others) and has_clock(table.rows)
        lost[at] &= (np.abs(code) > 1) | (others[0] > -1 and not counter)
        return lost
    size, sizes = np.abs(code), np.abs(others[others != 0])
    unlike = size > 1.25 * sizes.max(initial=0)
    unlike |= (size < 0.7 * sizes.min(initial=np.inf)) & (np.abs(logged[at]) > 1000)
    held = (np.ptp(ends, axis=0) > 3) & (np.abs(logged[at]) >= 999)
    held &= (np.abs(np.abs(values[ends]) - size) > size / 4).all(axis=0)
    lost[at] = unlike | held | ((code < 0) & (others.min() > code / 3))
    return lost


def _refuse_step(table: Table, name: str, boring: np.ndarray, most_runs: float = np.inf) -> None:
    """Ground never changes a reading a thousandfold, and a change of unit does."""
    values = table.rows[name].to_numpy()
    usual = sampled_median(values := values[at := boring & (values > 0)])
    slack = 2 if name in ("advance_rate", "PR") else 3  # a machine may come down to a crawl
    for factor, odd in ((1000, values > 200 * usual), (1 / 1000, values < usual / 200)):
        if not odd.any():
            continue
        sheet = table.sheet[at]
        firsts = np.flatnonzero(np.diff(sheet, prepend=-1, append=-1))  # where sheets meet
        runs = np.flatnonzero(np.diff(odd, prepend=False, append=False)).reshape(-1, 2)
        whole = np.isin(runs, firsts).all(axis=1)
        for start, end in runs[whole | ((np.diff(runs)[:, 0] >= 5) & (len(runs) <= most_runs))]:
            low, middle, high = np.percentile(values[start:end] / factor, [20, 50, 80])
            stuck = end - start > 1 and low == high and np.ptp(values[~odd]) > 0
            noise = factor < 1 and high > 3 * low  # of a sensor that reads about nothing
            if not (stuck or noise) and 1 / slack < middle / usual < slack:
                raise ValueError(
                    f"{table.sheets[sheet[start]]}: {table.account.headers[name]!r} is about "
                    f"{middle * factor:.4g} for {end - start} rows of boring, and elsewhere "
                    f"{usual:.4g}, {_APART}"
                )


def _refuse_leap(chainage: pd.Series, header: str) -> None:
    ratio = np.maximum(chainage / chainage.shift(), chainage.shift() / chainage)
    leaps = ratio.between(900, 1100) & (chainage.diff().abs() > 100)
    if 0 < leaps.sum() < 5:  # shuffled rows leap anywhere
        raise ValueError(
            f"{header!r} leaps a thousandfold to {chainage[leaps].iloc[0]:g}, {_APART}"
        )


def refuse_unstated_feet(*chainages: tuple[Table, str]) -> None:
    """If one chainage is in feet, one with no unit may be too."""
    units = [table.stated_units(name) for table, name in chainages]
    if any(unit_size("chainage", unit) == 0.3048 for each in units for unit in each):
        for (table, name), own in zip(chainages, units, strict=True):
            if "" in own:
                offers = " or ".join(table.options.advice("units", name, u) for u in ("ft", "m"))
                raise ValueError(
                    f"One chainage is in feet, and {table.account.headers[name]!r} has no unit. "
                    f"Put it in the header, or pass {offers}."
                )


def _refuse_size(table: Table, name: str, boring: np.ndarray) -> None:
    """Refuse a column whose median shows that it is in another unit than assumed."""
    # Whoever names a unit may have an unusual machine.
    low, high = COLUMNS[name].possible if name in table.options.units else COLUMNS[name].usual
    values, sheet = table.rows[name].to_numpy()[boring], table.sheet[boring]
    if name == "advance_rate" and (
        "" not in table.stated_units(name) or (values > 10).sum() > len(values) / 10
    ):
        low = min(low, 0.1)  # a crawl is no sign of m/h then
    usual, units, advice = sampled_median(values), units_of(name), table.options.advice
    said = f"{table.account.headers[name]!r}, taken for {name}, has a median of"
    outside = f"{next(iter(units))} while boring, outside {low:g} to {high:g}."
    if usual < low or usual > high:
        logged = usual / table.plans[sheet[0]].sizes.get(name, 1)
        fit = [u for u, size in units.items() if logged * size in pd.Interval(*COLUMNS[name].usual)]
        offers = " or ".join(advice("units", name, unit) for unit in fit) or advice("units", name)
        raise ValueError(
            f"{said} {usual:.4g} {outside} Name its unit, which may be {offers}. "
            f"If it is something else, use {advice('columns', name)}, or None."
            + " For an unusual machine, confirm units=."
            * (name not in table.options.units)
        )
    # One file must not hide among the rest.
    for number in np.flatnonzero(np.bincount(sheet[(values < low) | (values > high)]) >= 100):
        own = sampled_median(values[sheet == number])
        if own > max(high, 50 * usual) or 0 < own < min(low, usual / 50):
            where = table.sheets[int(number)]
            raise ValueError(f"{where}: {said} {own:.4g} {outside} Put its unit in its header.")
