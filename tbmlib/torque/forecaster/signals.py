"""What the forecaster knows at the end of each minute of boring.

The channel that is forecast is called "target". It enters only through ratios, so no signal depends
on its level or its unit. Saved forecasters rely on these definitions and on their order: changing
either means a new format in storage.py.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from tbmlib.data.boring import is_boring
from tbmlib.data.mechanics import CHANNELS, minute_means

SLOTS = 12  # of five seconds each, in a minute
HOUR = 60 * SLOTS
SOURCES = ("torque minutes", "other channels", "within the minute", "cutterhead turn", "stops")
LOCAL_CAUSES = (
    "target turn", "target part turn", "target mean 10", "thrust turn since slot 2",
    "advance_rate turn", "advance_rate slot 0", "advance_rate turn since slot 2",
    "torque turn", "torque slot 0", "torque turn since slot 2",
)  # fmt: skip
Signals = Iterator[tuple[str, np.ndarray]]


@dataclass(frozen=True)
class Minutes:
    """The boring minutes of a log, with each channel's mean and its course within the minute."""

    index: pd.DatetimeIndex
    clock: np.ndarray  # whole minutes since 1970
    means: dict[str, np.ndarray]
    slots: dict[str, np.ndarray]  # (minute, slot); a slot with no reading repeats its neighbour
    filled: np.ndarray  # (minute, slot): whether it had a boring reading
    ring: np.ndarray | None

    @cached_property
    def run_start(self) -> np.ndarray:
        return _latest(np.diff(self.clock, prepend=self.clock[:1] - 2) > 1)

    def back(self, lag: int) -> np.ndarray:
        """The row `lag` minutes earlier, or the first of the run if it is younger than that."""
        return np.maximum(np.arange(len(self.clock)) - lag, self.run_start)

    def recent(self, values: np.ndarray, span: int) -> Any:
        return pd.Series(values, self.index).rolling(f"{span}min")

    def ahead(self, horizon: int) -> np.ndarray:
        """The target `horizon` minutes later, or NaN if that is a standstill."""
        return pd.Series(self.means["target"], self.clock).reindex(self.clock + horizon).to_numpy()

    def change(self, horizon: int) -> np.ndarray:
        return np.log(self.ahead(horizon) / self.means["target"])

    def settled(self, horizon: int) -> np.ndarray:
        """At each minute, how many of the earlier forecasts have met their outcome."""
        return np.searchsorted(self.clock, self.clock - horizon, side="right")


def _latest(events: np.ndarray) -> np.ndarray:
    """For each position, that of the latest event up to it."""
    return np.maximum.accumulate(np.where(events, np.arange(len(events)), 0))


def boring_minutes(log: pd.DataFrame, target: str = "torque", shift: int = 0) -> Minutes:
    """Gather the readings by clock minute, after moving the clock on by `shift` seconds."""
    known = log[target].astype(float).between(0, np.inf, "neither")
    log, used = log.shift(shift, freq="s"), is_boring(log) & known
    table, log = minute_means(log, used), log[used.to_numpy()]
    seconds = log.index.as_unit("s").asi8
    clock = table.index.as_unit("s").asi8 // 60
    slot = np.searchsorted(clock, seconds // 60) * SLOTS + seconds % 60 * SLOTS // 60
    names = {target: "target"} | {c: c for c in CHANNELS if c in log and c != target}
    means, slots = {}, {}
    for channel, name in names.items():
        values = log[channel].to_numpy(float, na_value=np.nan)
        read = np.isfinite(values) & (values > 0)
        sums, counts = (
            np.bincount(slot[read], weights, len(clock) * SLOTS).reshape(-1, SLOTS)
            for weights in (values[read], None)
        )
        with np.errstate(invalid="ignore"):
            slots[name] = pd.DataFrame(sums / counts).ffill(axis=1).bfill(axis=1).to_numpy()
        means[name] = table[channel].to_numpy()
    filled = np.bincount(slot, minlength=len(clock) * SLOTS).reshape(-1, SLOTS) > 0
    ring = table["ring"].to_numpy() if "ring" in log else None
    return Minutes(table.index, clock, means, slots, filled, ring)


@np.errstate(divide="ignore", invalid="ignore")
def signals(minutes: Minutes, sources: Collection[str] = SOURCES) -> pd.DataFrame:
    """One row for each minute. What is not known counts as "no change"."""
    parts = [_volatility(minutes), _autocorrelations(minutes)]
    for name in minutes.means if "other channels" in sources else ["target"]:
        parts.append(_history(minutes, name))
        if "within the minute" in sources:
            parts.append(_slot_means(minutes, name))
        if "cutterhead turn" in sources and name != "rpm" and "rpm" in minutes.means:
            parts.append(_turns(minutes, name))
    if "stops" in sources:
        parts.append(_stops(minutes))
    table = {name: tidy(values) for part in parts for name, values in part}
    table |= {name: tidy(values) for name, values in local_slopes(minutes, table)}
    return pd.DataFrame(np.array(list(table.values())).T, columns=list(table))


def tidy(values: np.ndarray) -> np.ndarray:
    # Rounding keeps the last bit, which moves with the target's unit, from changing a fit.
    return np.nan_to_num(1.0 * values, posinf=0, neginf=0).round(5).astype(np.float32)


def _volatility(minutes: Minutes) -> Signals:
    level = np.log(minutes.means["target"])
    for span in (5, 20, 50):
        steps = minutes.recent(np.abs(level - level[minutes.back(1)]), span)
        yield f"volatility {span}", steps.mean().to_numpy()


def _autocorrelations(minutes: Minutes) -> Signals:
    """The next step, if steps go on following earlier ones as they have in the last hour."""
    level = np.log(minutes.means["target"])
    step = level - level[minutes.back(1)]
    tame = np.tanh(step / 0.15)
    power = minutes.recent(tame**2, 50).sum().to_numpy() + 0.05
    for lag in range(1, 6):
        correlation = minutes.recent(tame * tame[minutes.back(lag)], 50).sum().to_numpy() / power
        yield f"target autocorrelation {lag}", correlation * step[minutes.back(lag - 1)]


def local_slopes(minutes: Minutes, known: dict[str, np.ndarray]) -> Signals:
    """Rolling regressions of the step on single signals, whose effects differ with the ground."""

    def slope(effect: np.ndarray, cause: np.ndarray, penalty: float) -> np.ndarray:
        together, alone = (minutes.recent(x * cause, 50).sum().to_numpy() for x in (effect, cause))
        return together / (alone + penalty)

    def step(name: str) -> np.ndarray:
        return -0.15 * np.tanh(known[f"{name} lag 1"] / 0.15)

    for cause in (cause for cause in LOCAL_CAUSES if cause in known):
        size = np.sqrt(minutes.recent(known[cause] ** 2, 50).mean().to_numpy()) + 1e-4
        surprise = np.tanh(known[cause] / size / 2)
        yield (
            f"target after {cause}",
            surprise * slope(step("target"), surprise[minutes.back(1)], 2),
        )
    if "advance_rate lag 1" in known:
        elasticity = slope(step("target"), step("advance_rate"), 0.01)
        yield "elasticity", elasticity
        for cause in ("turn", "slot 0", "median", "turn since slot 1"):
            if f"advance_rate {cause}" in known:
                yield f"target from advance {cause}", elasticity * known[f"advance_rate {cause}"]


def _history(minutes: Minutes, name: str) -> Signals:
    level = np.log(minutes.means[name])
    if name in ("rpm", "advance_rate"):  # the operator's settings
        yield f"{name} level", pd.Series(level).ffill().to_numpy()
    for lag in (1, 3) if name == "rpm" else (1, 2, 3, 4, 5):
        yield f"{name} lag {lag}", level[minutes.back(lag)] - level
    for span in (10, 30, 60):
        yield f"{name} mean {span}", minutes.recent(level, span).mean().to_numpy() - level
    for statistic in () if name == "rpm" else ("min", "median", "max"):
        yield f"{name} {statistic}", minutes.recent(level, 30).agg(statistic).to_numpy() - level


def _backwards(minutes: Minutes, name: str) -> np.ndarray:
    """The slots of the last three minutes, latest first, as ratios to the last minute's mean."""
    slots = np.hstack([minutes.slots[name][minutes.back(lag), ::-1] for lag in range(3)])
    return slots / minutes.means[name][:, None]


def _slot_means(minutes: Minutes, name: str) -> Signals:
    slots = _backwards(minutes, name)
    for start, end in pairwise((0, 1) if name == "rpm" else (0, 1, 2, 3, 4, 6, 9, 12, 18)):
        yield f"{name} slot {start}", np.log(slots[:, start:end].mean(axis=1))
    yield f"{name} spread", np.log(slots[:, :SLOTS]).std(axis=1)


def _turns(minutes: Minutes, name: str) -> Signals:
    """Loads swing once a turn as the cutters pass the same ground. A whole turn cancels that."""
    slots = _backwards(minutes, name)
    turn = np.nan_to_num(SLOTS / minutes.means["rpm"], nan=SLOTS).clip(1, 1.5 * SLOTS)
    totals, rows = slots.cumsum(axis=1) - slots, np.arange(len(slots))

    def total(age: np.ndarray) -> np.ndarray:
        whole = age.astype(int).clip(max=slots.shape[1] - 1)
        return totals[rows, whole] + (age - whole) * slots[rows, whole]

    def turn_mean(age: np.ndarray | int) -> np.ndarray:
        return (total(age + turn) - total(age + 0 * turn)) / turn

    last = np.log(turn_mean(0))
    yield f"{name} turn", last
    for age in (1, 2, 3):
        yield f"{name} turn since slot {age}", last - np.log(turn_mean(age))
    yield f"{name} turn since turn", last - np.log(turn_mean(turn))
    # The coming minute holds whole turns and a part of one. How did that part look before?
    part = SLOTS % turn
    excess = (
        total((k + 1) * turn) - total((k + 1) * turn - part) - part * turn_mean(k * turn)
        for k in range(2)
    )
    yield f"{name} part turn", sum(excess, np.zeros(len(rows))) / (2 * SLOTS)


def _stops(minutes: Minutes) -> Signals:
    """Loads drop after a stop and climb back, even after one of a few seconds."""
    rows, now = np.arange(len(minutes.clock)), (minutes.clock + 1) * SLOTS - 1
    yield "run age", np.log1p((rows - minutes.run_start).clip(max=59))
    if minutes.ring is not None:
        ring_start = _latest(np.diff(minutes.ring, prepend=-1) != 0)
        in_the_hour = np.searchsorted(minutes.clock, minutes.clock - 59)
        yield "ring age", np.log1p(rows - np.maximum(ring_start, in_the_hour))

    minute, slot = np.nonzero(minutes.filled)
    time = minutes.clock[minute] * SLOTS + slot
    gap = np.diff(time, prepend=time[:1] - HOUR).clip(max=HOUR)
    # The logger's own pace is judged from the readings so far, since it can change in a drive.
    pace = pd.Series(gap.clip(max=SLOTS)).rolling(9, min_periods=1).median().to_numpy()
    restarts = gap > np.maximum(3, 1.5 * pace)
    last = np.searchsorted(minute, rows, side="right") - 1
    restart = _latest(restarts)[last]
    since, silence = now - time[restart], (now - time[last] - pace[last] + 1).clip(0)
    yield "silence", silence
    yield "pausing", silence > 0
    yield "stopped", silence > 2
    yield "share of minute", (minutes.filled.mean(axis=1) * pace[last]).clip(max=1)
    yield "since restart", np.log1p(since.clip(max=HOUR - SLOTS))
    yield "just restarted", np.exp(-since / SLOTS)
    yield "stop length", np.log(gap[restart]) * np.exp(-since / (10 * SLOTS))
    yield "recent stops", minutes.recent(np.bincount(minute, restarts), 20).sum().to_numpy()
    for name in (name for name in minutes.slots if name != "rpm"):
        level = pd.Series(np.log(minutes.slots[name][minute, slot]))
        before = level.rolling(SLOTS, min_periods=1).mean().shift().to_numpy()[restart]
        steps = np.maximum(last[:, None] - np.arange(6), restart[:, None])
        current = level.to_numpy()[steps].mean(axis=1)
        yield f"{name} since restart", current - np.log(minutes.means[name])
        yield f"{name} to recover", (before - current) * np.exp(-since / (3 * SLOTS))
        yield f"{name} last drop", (level.to_numpy()[restart] - before) * (silence > 1)
