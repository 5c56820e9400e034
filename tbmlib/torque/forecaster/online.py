"""How a forecast heeds its own recent errors, of which it knows only those already past."""

import math

import numpy as np
import pandas as pd

from tbmlib.torque.forecaster.signals import Minutes

MISS_RATE = 0.1
ADAPTATION = 0.04  # a miss widens the interval by 3.6%, and a hit narrows it by 0.4%


def adapt(minutes: Minutes, horizon: int, change: np.ndarray, reach: np.ndarray) -> pd.DataFrame:
    """Forecasts of torque, from log ratios and the reach of their band below and above."""
    change = change * _trust(change, minutes, horizon)
    error, (below, above) = minutes.change(horizon) - change, reach.T
    stretch = _stretch(np.maximum(-error / below, error / above), minutes, horizon)
    ratios = np.column_stack([change, change - stretch * below, change + stretch * above])
    index = (minutes.index + pd.Timedelta(minutes=horizon)).rename("time")
    torque = minutes.means["torque"][:, None] * np.exp(ratios.clip(-7, 7))
    return pd.DataFrame(torque, index, ["forecast", "lower", "upper"])


def _settled(minutes: Minutes, horizon: int) -> np.ndarray:
    """At each minute, how many of the earlier forecasts have met their outcome."""
    return np.searchsorted(minutes.clock, minutes.clock - horizon, side="right")


def _trust(change: np.ndarray, minutes: Minutes, horizon: int) -> np.ndarray:
    """1, unless the last 30 forecasts were clearly worse than repeating the last minute.

    That happens when a sensor or the logger changes its ways. It then falls towards 0.
    """
    actual = minutes.change(horizon)
    errors = pd.DataFrame(np.abs([actual, actual - change]).T).fillna(0)
    naive, ours = errors.rolling(30, min_periods=1).sum().to_numpy().T
    ratio = np.append(1, (1.1 * naive + 0.1) / (ours + 0.1))
    return ratio[_settled(minutes, horizon)].clip(max=1) ** 3


def _stretch(needed: np.ndarray, minutes: Minutes, horizon: int) -> np.ndarray:
    """Adaptive conformal intervals: each forecast's stretch, from the misses known by then."""
    settled = _settled(minutes, horizon).tolist()
    factors, outcomes, level, seen = [1.0] * len(needed), needed.tolist(), 0.0, 0
    for row, known in enumerate(settled):
        for earlier in range(seen, known):
            if not math.isnan(outcomes[earlier]):
                level += ADAPTATION * ((outcomes[earlier] > factors[earlier]) - MISS_RATE)
        # Bounded, so that it recovers soon from a stuck or a wild sensor.
        level, seen = min(max(level, -2.5), 4), known
        factors[row] = math.exp(level)
    return np.array(factors)


def covered(minutes: pd.DataFrame) -> pd.Series:
    return minutes["torque"].between(minutes["lower"], minutes["upper"])
