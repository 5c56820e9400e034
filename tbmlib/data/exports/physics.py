"""What a machine can do decides which numbers are readings."""

import numpy as np
import pandas as pd

from tbmlib.data.exports.names import COLUMNS, units_of
from tbmlib.data.exports.rows import Table

# What loggers write for a lost signal: nines, and the ends of 8, 16 and 32 bits, perhaps scaled.
_NINES = [999, 9999, 99999, 999999, 99.99, 999.9, 999.99, 999.25, 9999.9, 9999.99, 99999.9]
_BITS = [end / 10**scale for end in (32767, 32768, 65534, 65535, 65536) for scale in range(4)]
_CODES = np.array([*_NINES, *_BITS, 255, 8888, 2**31, 2**32])
CODES = [-1, -99, -99.9, *_CODES, *-_CODES]
SIGNED = ("torque", "rpm", "MT", "TPI")  # by the way that the cutterhead turns
MOVING = ("torque", "rpm", "advance_rate", "MT", "PR")  # above zero while boring
_APART = "so its unit changes. Put each part in a file of its own, with the unit in its header."


def check_readings(table: Table) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Blank lost signals, take out directions, and refuse wrong units.

    Returns which rows are boring, and for each column which values are impossible.
    """
    rows = table.rows
    measured = [name for name in rows if name in COLUMNS and COLUMNS[name].kind == "number"]
    for name in [*measured, *rows.columns.intersection(["ring", "chainage"])]:
        table.blank(name, _lost_signals(table, name), f"lost signal in {name}")
    for name in rows.columns.intersection(SIGNED):
        if reverse := int((rows[name] < 0).sum()):
            table.account.counts[f"made positive: {name}"] = reverse
            rows[name] = rows[name].abs()
    boring = np.ones(len(rows), bool)
    for name in rows.columns.intersection(MOVING):
        boring &= ~(rows[name].to_numpy() <= 0)
    if "chainage" in rows:
        _refuse_leap(rows["chainage"].dropna().abs(), table.account.headers["chainage"])
    wild = {}
    for name in measured:
        values, (low, high) = rows[name].to_numpy(), COLUMNS[name].possible
        _refuse_step(table, name, boring)
        _refuse_size(table, name, boring)
        wild[name] = (values < low) | (values > high) | np.isinf(values)
    return boring, wild


def _lost_signals(table: Table, name: str) -> np.ndarray:
    """A code is no reading if it lies far from the five readings on either side."""
    values, place = table.rows[name].to_numpy(), COLUMNS[name].kind == "place"
    logged = values / table.sizes(name)
    with np.errstate(over="ignore"):
        short = logged.astype(np.float32)
    codes = np.array(CODES + [0] * place, np.float32)
    low, high = (end.reduce(short, initial=np.nan) for end in (np.fmin, np.fmax))
    lost = np.isin(short, codes[(low <= codes) & (codes <= high)])
    top = np.fmax.reduce(values, initial=0)
    if COLUMNS[name].usual[1] < top <= COLUMNS[name].possible[1]:  # a code of the logger's own
        rest = values[values < top]
        lost |= (values == top) & (0 < 3 * rest.max(initial=0) < top < 200 * _median(rest))
    if not lost.any():
        return lost
    at, real = np.flatnonzero(lost), np.flatnonzero(~lost & np.isfinite(values))
    if not len(real):
        return lost & (np.abs(logged) > 1000)
    code, size = values[at], np.abs(values[at])
    low, high = np.full(len(at), np.inf), np.zeros(len(at))
    after = np.searchsorted(real, at)
    for k in range(-5, 5):
        neighbour = np.abs(values[real[np.clip(after + k, 0, len(real) - 1)]])
        low, high = np.minimum(low, neighbour), np.maximum(high, neighbour)
    margin = np.maximum(high - low, 6 if place else size / 10) / 2
    far = (size < low - margin) | (size > high + margin)
    # A sensor does not hold a code for rows on end, even one within the range of its neighbours.
    ends = real[np.clip([after - 1, after], 0, len(real) - 1)]
    held = (np.ptp(ends, axis=0) > 3) & (np.abs(logged[at]) > 999) & (not place)
    far |= held & (np.abs(np.abs(values[ends]) - size) > size / 4).all(axis=0)
    one_way = values[real].min() > code / 3  # nothing else is anything like as negative
    lost[at] = np.where(logged[at] == -1, far & one_way, far | (one_way & (code < 0)))
    return lost


def _median(values: np.ndarray) -> float:
    """One of the values, so never a point between two units. A large log is only sampled."""
    sample = values[:: len(values) // 20_000 + 1]
    sample = np.sort(sample[np.isfinite(sample)])
    return sample[len(sample) // 2] if len(sample) else np.nan


def _refuse_step(table: Table, name: str, boring: np.ndarray) -> None:
    """Ground never changes a reading a thousandfold, and a change of unit does."""
    values = table.rows[name].to_numpy()
    at = np.flatnonzero(boring & (values > 0))
    usual = _median(values := values[at])
    for factor, odd in ((1000, values > 200 * usual), (1 / 1000, values < usual / 200)):
        if not odd.any():
            continue
        sheet = table.sheet[at]
        firsts = np.flatnonzero(np.diff(sheet, prepend=-1, append=-1))  # where sheets meet
        runs = np.flatnonzero(np.diff(odd, prepend=False, append=False)).reshape(-1, 2)
        for start, end in runs[(np.diff(runs)[:, 0] >= 5) | np.isin(runs, firsts).all(axis=1)]:
            run = values[start:end] / factor
            stuck = len(run) > 1 and np.ptp(run) == 0 and np.ptp(values[~odd]) > 0
            if stuck or not 1 / 3 < _median(run) / usual < 3:
                continue
            lasting = len(runs) < 3 and (start in firsts or end in firsts or len(run) >= 15)
            if factor > 1 or _at_work(table.rows, name, at, at[start:end], lasting):
                raise ValueError(
                    f"{table.sheets[sheet[start]]}: {table.account.headers[name]!r} is about "
                    f"{_median(run) * factor:.4g} for {end - start} rows of boring, and elsewhere "
                    f"{usual:.4g}, {_APART}"
                )


def _at_work(rows: pd.DataFrame, name: str, at: np.ndarray, run: np.ndarray, lasting: bool) -> bool:
    """Sensors idle near zero, so a fall counts only while the others show the machine at work."""
    witnesses = ["rpm", "advance_rate"] + ["torque"] * (name in ("rpm", "advance_rate"))
    others = [rows[other].to_numpy() for other in witnesses if other in rows and other != name]
    work = [_median(other[run]) > _median(other[at]) / 3 for other in others]
    if name == "torque" and any(work):
        return True
    return all(work) and (lasting or (name == "thrust" and any(work)))


def _refuse_leap(chainage: pd.Series, header: str) -> None:
    ratio = np.maximum(chainage / chainage.shift(), chainage.shift() / chainage)
    if 0 < (leaps := ratio.between(900, 1100)).sum() < 5:  # shuffled rows leap anywhere
        raise ValueError(
            f"{header!r} leaps a thousandfold to {chainage[leaps].iloc[0]:g}, {_APART}"
        )


def _refuse_size(table: Table, name: str, boring: np.ndarray) -> None:
    """Refuse a column whose median shows that it is in another unit than assumed."""
    # Whoever names a unit may have an unusual machine.
    low, high = COLUMNS[name].possible if name in table.options.units else COLUMNS[name].usual
    values, sheet = table.rows[name].to_numpy()[boring], table.sheet[boring]
    usual, units, advice = _median(values), units_of(name), table.options.advice
    said = f"{table.account.headers[name]!r}, taken for {name}, has a median of"
    outside = f"{next(iter(units))} while boring, outside {low:g} to {high:g}."
    if usual < low or usual > high:
        logged = usual / table.plans[sheet[0]].sizes.get(name, 1)
        fit = [u for u, size in units.items() if logged * size in pd.Interval(*COLUMNS[name].usual)]
        offers = " or ".join(advice("units", name, unit) for unit in fit)
        raise ValueError(
            f"{said} {usual:.4g} {outside} "
            + f"Name its unit, which may be {offers}. " * bool(fit)
            + f"If it is something else, use {advice('columns', name)}, or None."
            + " For an unusual machine, confirm units=." * (name not in table.options.units)
        )
    # One file must not hide among the rest.
    for number in np.flatnonzero(np.bincount(sheet[(values < low) | (values > high)]) >= 100):
        own = _median(values[slice(*np.searchsorted(sheet, [number, number + 1]))])
        if own > max(high, 50 * usual) or 0 < own < min(low, usual / 50):
            where = table.sheets[int(number)]
            raise ValueError(f"{where}: {said} {own:.4g} {outside} Put its unit in its header.")
