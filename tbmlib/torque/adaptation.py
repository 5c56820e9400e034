"""How a forecast heeds its own recent errors, of which it knows only those already past."""

import math

import numpy as np
import pandas as pd

from tbmlib.torque.signals import Minutes

MISS_RATE = 0.1
ADAPTATION = 0.04  # a miss widens the interval by 3.6%, and a hit narrows it by 0.4%


def _settled(minutes: Minutes, horizon: int) -> np.ndarray:
    """At each minute, how many of the earlier forecasts have met their outcome."""
    return np.searchsorted(minutes.clock, minutes.clock - horizon, side="right")


def trust(change: np.ndarray, minutes: Minutes, horizon: int) -> np.ndarray:
    """1, unless the last 30 forecasts were clearly worse than repeating the last minute.

    That happens when a sensor or the logger changes its ways. It then falls towards 0.
    """
    actual = minutes.change(horizon)
    errors = pd.DataFrame(np.abs([actual, actual - change]).T).fillna(0)
    naive, ours = errors.rolling(30, min_periods=1).sum().to_numpy().T
    ratio = np.append(1, (1.1 * naive + 0.1) / (ours + 0.1))
    return ratio[_settled(minutes, horizon)].clip(max=1) ** 3


def stretch(needed: np.ndarray, minutes: Minutes, horizon: int) -> np.ndarray:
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
