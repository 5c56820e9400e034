"""What boring is: the one rule for the readers, the models, the leaderboard and the reports.

Sensors read noise and offsets at a standstill, so "above zero" will not do. Nor will a fixed
floor, as hard rock is bored at a crawl. So the slower the machine moves, the more of its recent
load it must carry. A reading is judged by itself and the readings before it, never by later ones.
"""

import numpy as np
import pandas as pd

# At these speeds, in rpm and mm/min, the machine moves beyond doubt.
PLAIN_SPEED = {"rpm": 0.2, "advance_rate": 1.0}
FULL_LOAD = 0.7  # of the recent torque and thrust. A head that only stirs the chamber takes less
TORQUE_NOISE = 0.04  # of the working torque so far
LEAST_TORQUE = 10  # kN·m: the noise, until a log has shown its working torque
HALF_LIFE = 100  # readings of boring, over which "recent" fades


def is_boring(readings: pd.DataFrame) -> pd.Series:
    """Whether the cutterhead turns under load while the machine advances.

    Parameters
    ----------
    readings : DataFrame
        In drive order, with `torque` (kN·m) and any of `thrust`, `rpm` and `advance_rate` (mm/min).

    Returns
    -------
    Series of bool

    Examples
    --------
    Boring, offsets at a standstill, a crawl under full load, and a stall:

    >>> rows = [[900, 2, 30], [6, 0.01, 0.1], [800, 2, 0.1], [900, 2, 0]]
    >>> readings = pd.DataFrame(rows, columns=["torque", "rpm", "advance_rate"])
    >>> is_boring(readings).tolist(), is_stalled(readings).tolist()
    ([True, False, True, False], [False, False, False, True])
    """
    return pd.Series(states(readings)[0], readings.index)


def is_stalled(readings: pd.DataFrame) -> pd.Series:
    """Whether the cutterhead turns under full load and does not advance.

    That is neither boring nor a standstill. The parameters are those of `is_boring`.
    """
    return pd.Series(states(readings)[1], readings.index)


def states(readings: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """`is_boring` and `is_stalled` at once, as arrays."""
    torque, thrust, rpm, advance = (
        readings[name].to_numpy(float, na_value=np.nan)
        if name in readings
        else np.full(len(readings), np.nan)
        for name in ("torque", "thrust", *PLAIN_SPEED)
    )
    loaded = (torque > 0) & ~(rpm <= 0)
    plain = loaded & (rpm >= PLAIN_SPEED["rpm"]) & (advance >= PLAIN_SPEED["advance_rate"])
    if (plain == loaded).all():
        return plain, np.zeros(len(plain), bool)

    # Where a speed is not logged, the torque must stand out from its own noise.
    speed = np.fmin(rpm / PLAIN_SPEED["rpm"], advance / PLAIN_SPEED["advance_rate"])
    turning = loaded & ~(rpm < PLAIN_SPEED["rpm"])
    so_far = _working_level(torque, turning & (torque > LEAST_TORQUE))
    plain |= loaded & ~(speed < 1) & (torque > np.fmax(TORQUE_NOISE * so_far, LEAST_TORQUE))

    share = FULL_LOAD * (1 - speed.clip(0, 1))
    usual = _recent(torque, plain)
    usual = np.where(np.isnan(usual) & turning, so_far, usual)  # a log may start at a crawl
    least_thrust = np.fmax(share * _recent(thrust, plain), 0)
    working = loaded & (speed < 1) & (torque >= share * usual) & ~(thrust <= least_thrust)
    return plain | (working & (speed > 0)), working & (speed <= 0) & turning


def _without_spikes(values: np.ndarray) -> pd.Series:
    """Each value, or the median of the last three where it has two before it."""
    tamed = values.copy()
    low, high = np.minimum(values[:-2], values[1:-1]), np.maximum(values[:-2], values[1:-1])
    tamed[2:] = values[2:].clip(low, high)
    return pd.Series(tamed)


def _at_each_reading(levels: pd.Series, known: np.ndarray) -> np.ndarray:
    return np.append(np.nan, levels)[known.cumsum()]


def _working_level(torque: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The mean torque so far, weighted by itself so that hours at a standstill hardly count."""
    values = _without_spikes(torque[known := known & np.isfinite(torque)])
    return _at_each_reading((values**2).cumsum() / values.cumsum(), known)


def _recent(load: np.ndarray, boring: np.ndarray) -> np.ndarray:
    values = _without_spikes(load[known := boring & np.isfinite(load)])
    return _at_each_reading(values.ewm(halflife=HALF_LIFE).mean(), known)
