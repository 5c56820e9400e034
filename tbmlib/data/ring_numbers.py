"""What a ring is, and the order of rings: their numbers may fall, and a counter may be wrong."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tbmlib.data.boring import states

LONGEST_RING = 5  # metres
LONGEST_BORING = 24 * 3600  # seconds in one ring, where the advance is not logged
FLICKER = 0.25  # of a usual ring's boring. A number that is out of turn for longer is a ring
LONGEST_FLICKER = 1800  # seconds of boring
QUICKEST_RING = 600  # seconds


class RingCounter(NamedTuple):
    """A log's rings.

    Attributes
    ----------
    ring : Series
        The numbers as logged, and NaN where the counter was not set or flickered.
    place : ndarray of int
        Each reading's ring, counted along the drive from 0, or -1 for none. A counter that starts
        again or is set back gives one number to two rings, so group by this and not by `ring`.
    faults : dict
        What was wrong with the counter, and how often.
    """

    ring: pd.Series
    place: np.ndarray
    faults: dict[str, int]


def direction(numbers: pd.Series | np.ndarray) -> int:
    """1 if the numbers mostly rise along the drive, and -1 if they mostly fall.

    >>> direction(pd.Series([900, 899, 898, 950, 949]))
    -1
    """
    steps = np.diff(numbers.dropna() if isinstance(numbers, pd.Series) else numbers)
    return -1 if (steps < 0).sum() > (steps > 0).sum() else 1


def check_drive_order(rings: pd.DataFrame) -> None:
    """Refuse one drive's rings unless their numbers run one way, or their times run forward."""
    ring = pd.to_numeric(rings.get("ring", pd.Series()), errors="coerce").dropna()
    times = rings.select_dtypes(["datetime", "datetimetz"]).get("time", pd.Series()).dropna()
    along = ring * direction(ring)
    behind = ring[(along < along.cummax()).to_numpy()]
    if len(times) > 1 and ring.nunique() > 1:
        if times.is_monotonic_increasing and times.is_unique and len(times) == len(rings):
            return
        if direction((times - times.min()).dt.total_seconds()) < 0:
            behind = ring[1:]
    if len(behind):
        raise ValueError(
            f"Ring {behind.iloc[0]:g} comes after a later one. Sort the rings into drive "
            "order, or add a `drive` column if there is more than one drive."
        )


def follow_counter(log: pd.DataFrame) -> RingCounter:
    """Tell a log's rings from the faults of its ring counter.

    Parameters
    ----------
    log : DataFrame
        Readings in time order, with a DatetimeIndex and a `ring` column.

    Returns
    -------
    RingCounter

    Examples
    --------
    >>> numbers = [7] * 5 + [88] + [7] * 4 + [8] * 9 + [1] * 9
    >>> times = pd.date_range("2024-01-01", periods=28, freq="min")
    >>> counter = follow_counter(pd.DataFrame({"torque": 900, "ring": numbers}, times))
    >>> np.bincount(counter.place).tolist(), counter.faults
    ([10, 9, 9], {'flickered': 1, 'started again': 1})
    """
    logged = log["ring"].to_numpy(float, na_value=np.nan)
    if np.isnan(logged).all():
        return RingCounter(log["ring"], np.full(len(log), -1), {})
    visits = _visits(log, logged)
    unset = _unset(visits)
    numbered = visits[visits["ring"].notna() & ~unset]
    rings = _joined(numbered)
    brief = min(FLICKER * _usual_seconds(numbered), LONGEST_FLICKER)
    dropped = pd.Series(False, visits.index)
    while (flickers := _flickers(rings, brief)).any():
        spans = pd.IntervalIndex.from_arrays(*rings[flickers][["first", "last"]].T.values, "both")
        dropped |= (spans.get_indexer(visits.index) >= 0) & visits["ring"].notna()
        rings = _joined(numbered[~dropped[numbered.index]])

    # Readings with no number are the last ring's if it goes on, or if they are few and soon.
    place = pd.Series(rings["first"].searchsorted(visits.index, "right") - 1)
    after = visits.index > np.append(rings["last"], -1)[place]
    unknown = visits["seconds"].where(after, 0).groupby(place).transform("sum")
    later = (after & (visits["wait"] > QUICKEST_RING)).groupby(place).cummax()
    place = place.clip(lower=0).mask(after & (later | ~(unknown < brief)), -1)

    steps = rings["ring"].diff() * (way := direction(rings["ring"]))
    again = (steps < 0) & (rings["ring"] * way <= (rings["ring"] * way).cummin().shift() + 1)
    again &= (steps < -3) | rings["ring"].isin([0, 1])
    longest = max(LONGEST_RING, 3 * rings["metres"].quantile(0.5, "lower"))
    faults = {
        "was not set": (unset & (place < 0)).sum(),
        "flickered": (dropped | (unset & (place >= 0))).sum(),
        "started again": again.sum(),
        "was set back": ((steps < 0) & ~again).sum(),
        "was stuck": (rings["metres"] > longest).sum(),
    }
    return RingCounter(
        log["ring"].mask(np.repeat((unset | dropped).to_numpy(), visits["readings"])),
        np.repeat(place.to_numpy(), visits["readings"]),
        {fault: int(count) for fault, count in faults.items() if count},
    )


def _visits(log: pd.DataFrame, logged: np.ndarray) -> pd.DataFrame:
    """Each unbroken spell of one number, or of none, with the work that was done in it."""
    times = log.index.to_numpy("M8[us]")
    wait = np.diff(times, prepend=times[:1]) / np.timedelta64(1, "s")
    # A reading stands for the time since the last one, unless that was a gap in the log.
    seconds = np.append(wait[1:2], wait[1:]).clip(max=60) if len(log) > 1 else np.ones(1)
    if "torque" in log:
        seconds *= np.logical_or(*states(log))
    advance = log["advance_rate"].fillna(0).to_numpy(float) if "advance_rate" in log else 0
    blank = np.isnan(logged)
    starts = np.flatnonzero(
        np.append(True, (logged[1:] != logged[:-1]) & ~(blank[1:] & blank[:-1]))
    )
    return pd.DataFrame(
        {
            "ring": logged[starts],
            "readings": np.diff(starts, append=len(log)),
            "wait": wait[starts],
            "seconds": np.add.reduceat(seconds, starts),
            "metres": np.add.reduceat(seconds * advance, starts) / 60_000,
        }
    )


def _unset(visits: pd.DataFrame) -> pd.Series:
    """A counter that never moves over many rings, or that shows 0 or -1 out of its turn."""
    ring = visits["ring"]
    if ring.nunique() == 1:
        work = visits[ring.notna()].sum()
        endless = work["metres"] > LONGEST_RING or work["seconds"] > LONGEST_BORING
        return ring.notna() & (endless or ring.max() <= 0)
    shown = ring.dropna()
    shown = shown[shown.diff() != 0]
    turn = shown * direction(shown)
    in_turn = (turn.diff() == 1) | (turn.diff(-1) == -1)
    in_turn &= shown.shift() != shown.shift(-1)
    out_of_turn = ~in_turn & (shown.min() >= -1)
    out_of_turn = out_of_turn.reindex(ring.index, method="ffill").eq(True)
    return ring.isin([0, -1]) & (out_of_turn | (visits["metres"] > LONGEST_RING))


def _joined(visits: pd.DataFrame) -> pd.DataFrame:
    """Neighbouring visits of one number as one, with the `first` and the `last` of them."""
    starts = np.flatnonzero(visits["ring"].diff() != 0)
    sums = {
        n: np.add.reduceat(visits[n].to_numpy(), starts) for n in ("readings", "seconds", "metres")
    }
    ends = {"first": visits.index[starts], "last": visits.index[np.roll(starts, -1) - 1]}
    return visits.iloc[starts].assign(**sums, **ends).reset_index(drop=True)


def _usual_seconds(visits: pd.DataFrame) -> float:
    """Of the ring in which a typical second of boring lies, so that flickers have little say."""
    # A number that returns only after much other work is another ring's.
    seconds, ring = visits["seconds"], visits["ring"]
    away = seconds.cumsum().groupby(ring).diff() - seconds
    anew = away > np.fmax(np.fmax(seconds, seconds.groupby(ring).shift()) / 2, 300)
    totals = seconds.groupby([ring, anew.groupby(ring).cumsum()]).sum()
    if not totals.any():
        return 0
    return float(np.quantile(totals, 0.25, weights=totals, method="inverted_cdf"))


def _flickers(rings: pd.DataFrame, longest: float) -> pd.Series:
    """Brief numbers that are out of turn. Of two neighbours the briefer goes first."""
    brief = rings["seconds"] < longest
    turn = rings["ring"] * direction(rings["ring"][~brief])
    into, out = turn.diff(), -turn.diff(-1)
    # A short ring just before the counter is set back is in its turn, but not among flickers.
    unsteady = brief.shift(fill_value=False) | brief.shift(-1, fill_value=False)
    astray = (into == -out) | ((into * out < 0) & (unsteady | ((into != 1) & (out != 1))))
    # At an end of the log, a leap is false if there was no time to build the rings between.
    astray |= into.isna() & (out != 1) & (rings["wait"].shift(-1) < QUICKEST_RING) & ~unsteady
    astray |= out.isna() & into.notna() & (into != 1) & (rings["wait"] < QUICKEST_RING) & ~unsteady
    length = rings["readings"].where(astray & brief)
    first = length.notna() & ~(length.shift() < length) & ~(length.shift(-1) < length)
    return first & (first.groupby((~first).cumsum()).cumsum() % 2 == 1)
