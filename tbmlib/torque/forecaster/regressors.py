"""The regression that the ridge and the networks both solve, in the target's own units.

Saved forecasters rely on these definitions: changing one means a new format in storage.py.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from tbmlib.torque.forecaster.signals import Minutes, tidy

# The signals that are log ratios, and so can add up to a change. The rest are context.
RATIOS = (
    r"^target (after|from|autocorrelation|slot|turn|part turn|since restart|to recover|last drop)"
    r"|^(torque|thrust|advance_rate) (slot|turn|part turn|lag [12]|mean 10|median)"
    r"|^rpm (slot|lag 1)"
)
OWN_PENALTY, OTHER_PENALTY = 30, 120  # the target's own course is believed sooner
WILD = 1000  # usual steps: only a faulty sensor moves further


class Regression(NamedTuple):
    """A forecast is `prior + scale * f(inputs)`, so a model that knows nothing gives the prior."""

    prior: np.ndarray
    scale: np.ndarray  # the usual step from one minute to the next
    level: np.ndarray  # the median of the last 30 boring minutes
    spread: np.ndarray  # `scale` as a share of `level`
    weight: np.ndarray  # of each minute, in the ridge
    inputs: np.ndarray  # (minute, regressor), in units of `scale`
    context: np.ndarray  # (minute, signal): what only the networks read
    penalties: np.ndarray  # of each regressor, in the ridge

    @property
    def features(self) -> np.ndarray:
        return np.hstack([self.inputs, self.context])

    def output(self, outcome: np.ndarray) -> np.ndarray:
        """What f should have given."""
        return ((outcome - self.prior) / self.scale).clip(-WILD, WILD).round(5)

    def forecast(self, output: np.ndarray) -> np.ndarray:
        limits = np.minimum(self.prior, self.level) / 4, 2 * np.maximum(self.prior, self.level)
        return (self.prior + self.scale * output).clip(*limits)


def regression(minutes: Minutes, signals: pd.DataFrame, sources: Collection[str]) -> Regression:
    """Differences and not ratios, because a start-up from near zero is a huge ratio."""
    mean = minutes.means["target"]
    latest, level, scale, own = differences(minutes, "target", signals, sources)
    prior = 0.6 * latest + 0.2 * mean + 0.1 * _median(mean, 5) + 0.1 * _median(mean, 12)
    own += [mean[minutes.back(lag)] - mean for lag in (1, 2, 3)]
    own += [_median(mean, 5) - mean, level - mean, _smooth(mean, 2) - mean]
    own += [(level - latest - 2 * scale).clip(0), (level - latest + 2 * scale).clip(max=0), scale]
    if "within the minute" in sources:
        slots = minutes.slots["target"]
        fall = slots[:, -2:].mean(axis=1) - slots[:, -6:-2].mean(axis=1)
        own += [slots[:, 3:6].mean(axis=1) - latest, (fall + 2 * scale).clip(max=0)]
        own += [np.median(slots[:, -5:], axis=1) - latest]  # which a spike does not move
    if "target turn" in signals:
        own += [mean * np.exp(signals["target turn"].to_numpy()) - latest]
        own += [mean * signals["target part turn"].to_numpy()]
        own += [scale * wave for wave in harmonics(minutes, (mean - _smooth(mean, 4)) / scale)]
    if "stops" in sources:
        own += [(signals["silence"].to_numpy() > 1) * (level - latest)]
        own += [fresh * level / 5 for fresh in _freshness(signals)]

    ratios = signals.filter(regex=RATIOS)
    others = list(mean * ratios.to_numpy().clip(-0.5, 0.5).T)
    for name in minutes.means if "other channels" in sources else []:
        if name not in ("target", "rpm"):
            _, its_level, its_scale, its = differences(minutes, name, signals, sources)
            # Halfway between the same share of the level and the same number of usual steps.
            rate = np.sqrt(scale / its_scale * level / its_level)
            others += list(np.nan_to_num(rate * np.clip(its, -its_level, its_level)))

    limit, spread = np.maximum(level, prior), scale / level
    inputs = (np.clip([*own, *others], -limit, limit) / scale).clip(-WILD, WILD).T
    context = np.column_stack([signals.drop(columns=ratios.columns), np.log(spread)])
    # Rough minutes hold most of the error, but calm ones say more about the slopes.
    usual = pd.Series(spread.clip(max=1)).expanding().mean().to_numpy()
    weight = np.sqrt(spread / usual).clip(max=5)
    penalties = np.repeat([OWN_PENALTY, OTHER_PENALTY], [len(own), len(others)])
    return Regression(prior, scale, level, spread, weight, tidy(inputs), tidy(context), penalties)


def differences(
    minutes: Minutes, name: str, signals: pd.DataFrame, sources: Collection[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[np.ndarray]]:
    """A channel's last 15 seconds, its level and its usual step, and how it is moving."""
    mean = latest = minutes.means[name]
    level, steps = _median(mean, 30), np.abs(np.diff(mean, prepend=mean[:1]))
    floor = level * (0.002 + 0.05 / np.arange(1, len(mean) + 1))  # until some steps are known
    scale = (_median(steps, 10) + _median(steps, 30)) / 2 + floor
    moves = [_median(mean, 12) - mean]
    if "within the minute" in sources:
        slots = minutes.slots[name]
        latest = slots[:, -3:].mean(axis=1)
        parts = slots[:, -1], slots[:, -2], slots[:, 6:9].mean(axis=1), mean
        moves += [part - latest for part in parts]
    # After a restart, a load climbs back towards its level, and its trend means more.
    for fresh in _freshness(signals) if "stops" in sources else []:
        moves += [fresh * (level - latest), fresh * (latest - mean)]
    return latest, level, scale, moves


def _freshness(signals: pd.DataFrame) -> list[np.ndarray]:
    """1 at a restart, and fading over one minute and over three."""
    fading = signals["just restarted"].to_numpy(float)
    return [fading, np.cbrt(fading)]


def harmonics(minutes: Minutes, swings: np.ndarray, half_life: float = 3) -> list[np.ndarray]:
    """Complex demodulation (Bloomfield, 2000) at once and twice the cutterhead's speed.

    A logger that samples once a minute meets the cutterhead at a new angle each time. That turns
    the swing of each turn into a slow wave, whose next value the speed foretells.
    """
    turn = 2 * np.pi * np.nan_to_num(minutes.means["rpm"])
    angle, lags = turn.cumsum(), np.arange(16)
    rows = np.arange(len(turn))[:, None] - lags
    weights = 0.5 ** (lags / half_life) * (rows >= minutes.run_start[:, None])
    weights *= 2 / (1 + weights.sum(axis=1, keepdims=True))
    waves = []
    for order in (1, 2):
        phase = np.exp(1j * order * angle)
        now = phase * (weights * (swings.clip(-3, 3) / phase)[rows.clip(0)]).sum(axis=1)
        coming = now * np.exp(1j * order * turn)
        waves += [now.real, coming.real, coming.imag]
    return waves


def _median(values: np.ndarray, span: int) -> np.ndarray:
    """Over minutes of boring, so that the last stroke is remembered through a long stop."""
    return pd.Series(values).rolling(span, min_periods=1).median().to_numpy()


def _smooth(values: np.ndarray, half_life: float) -> np.ndarray:
    return pd.Series(values).ewm(halflife=half_life).mean().to_numpy()
