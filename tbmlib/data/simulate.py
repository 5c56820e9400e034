"""A seeded stand-in for field data: geology, simple cutting mechanics, stops and sensor noise.

Its settings follow descriptions of the real data (sizes, label counts, ranges), and none of
the papers' results.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from tbmlib.data.mechanics import ring_features
from tbmlib.data.tunnels import DRIVE_LENGTHS, two_drives

DISC_DIAMETER = 432  # mm
RING_WIDTH = 1800  # mm
# How many of every 150 hours are bored in each tenth of the torque range. The torque paper
# gives 2 for the first and 39 for the ninth, and says which lie above 15.
HOURS_BY_TENTH = np.array([2, 5, 8, 11, 17, 11, 13, 23, 39, 21])


def cutting_forces(
    strength: np.ndarray, penetration: np.ndarray, diameter: float
) -> tuple[np.ndarray, np.ndarray]:
    """Thrust (kN) and torque (kN·m) to cut `penetration` mm a turn in ground of `strength` MPa.

    A disc's normal force grows with the root of its penetration. It rolls against that force
    times the root of penetration over disc diameter, at a mean radius of 0.3 diameters.
    """
    thrust = 4.5 * diameter * strength * np.sqrt(penetration)
    return thrust, 0.3 * diameter * thrust * np.sqrt(penetration / DISC_DIAMETER)


def _wander(rng: np.random.Generator, count: int, memory: float) -> np.ndarray:
    """Standard normal noise that forgets its past over `memory` steps."""
    keep = np.exp(-1 / memory)
    shocks = rng.normal(size=count)
    shocks[1:] *= np.sqrt(1 - keep**2)
    return lfilter([1], [1, -keep], shocks)


def _rank(values: np.ndarray) -> np.ndarray:
    """Each value's place among the rest, between 0 and 1."""
    return (values.argsort().argsort() + 0.5) / len(values)


def _rock_strength(rng: np.random.Generator, minutes: int) -> np.ndarray:
    """Strength at each minute of boring. Every 150 hours meet the same mix of rock."""
    stretch = 60 * HOURS_BY_TENTH.sum()
    geology = pd.Series(_wander(rng, minutes + stretch, 900)).ewm(halflife=45).mean().to_numpy()
    ranks = [_rank(geology[start : start + stretch]) for start in range(0, minutes, stretch)]
    shares = np.append(0, HOURS_BY_TENTH.cumsum()) / HOURS_BY_TENTH.sum()
    tenths = np.array([0.04, *np.arange(1, 10) / 10, 0.96])
    load = np.interp(np.concatenate(ranks)[:minutes], shares, tenths)
    return 160 * load ** (1 / 0.8)  # torque goes as strength**0.8: see the operator's penetration


def simulate_log(
    n_subseries: int = 2768, seed: int = 0, interval: int = 5, mean_stop: float = 25
) -> pd.DataFrame:
    """A hard-rock machine's readings, `interval` seconds apart, with standstills left in."""
    rng = np.random.default_rng(seed)
    diameter, per_minute = 7.9, 60 // interval
    # Runs are measured in steady minutes; each also has three of start-up and one of shut-down.
    wanted = 60 * n_subseries
    ends = np.cumsum(10 + rng.gamma(3, 20, wanted // 10 + 1).astype(int))
    steady = np.diff(ends[ends < wanted], prepend=0, append=wanted)
    run = np.repeat(np.arange(len(steady)), (steady + 4) * per_minute)
    elapsed = pd.Series(run).groupby(run).cumcount().to_numpy() / per_minute
    remaining = steady[run] + 4 - elapsed
    place = (steady.cumsum() - steady)[run] + np.clip(elapsed - 3, 0, steady[run])

    strength = np.interp(place, np.arange(wanted), _rock_strength(rng, wanted))
    strength *= np.exp(0.01 * _wander(rng, len(run), 4 * per_minute))  # joints and veins
    # The operator eases in and out, cuts less deeply in strong rock, and trims now and then.
    trim = rng.normal(1, 0.006, len(run))[np.cumsum(rng.random(len(run)) < 0.1 / per_minute) - 1]
    ramp = np.minimum((elapsed + 0.2) / 2.5, remaining).clip(max=1)
    penetration = 20 * strength**-0.2 * trim * ramp
    rpm = (4 + strength / 55).round(1)
    thrust, torque = cutting_forces(strength, penetration, diameter)
    readings = pd.DataFrame(
        {"torque": torque, "thrust": 2000 + thrust, "rpm": rpm, "advance_rate": penetration * rpm}
    )
    readings *= rng.normal(1, [0.025, 0.015, 0.003, 0.04], readings.shape)
    readings["ring"] = 1 + np.cumsum(penetration * rpm / per_minute) // RING_WIDTH

    stops = 2 + rng.exponential(mean_stop, len(steady)).astype(int)
    starts = np.cumsum(steady + 4 + stops) - (steady + 4)
    seconds = (60 * (starts[run] + elapsed)).round().astype(int)
    readings.index = pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, unit="s")
    # At a standstill the logger writes once a minute.
    idle = readings.resample("min").first().loc[lambda minutes: minutes["torque"].isna()]
    idle = idle.fillna(dict.fromkeys(["torque", "thrust", "rpm", "advance_rate"], 0.0))
    return pd.concat([readings, idle]).sort_index().ffill().rename_axis("time")


def simulate_sensors(seed: int = 0, diameter: float = 9.15) -> tuple[pd.DataFrame, np.ndarray]:
    """Each ring's sensors in two drives of an earth-pressure-balance shield, and its ground."""
    rng = np.random.default_rng(seed)
    count = sum(DRIVE_LENGTHS)

    def spread(size: float, memory: float) -> np.ndarray:
        drift = 0.8 * _wander(rng, count, memory) + 0.6 * rng.normal(size=count)
        return np.exp(size * drift)

    # The two drives run side by side, so they meet nearly the same bedrock.
    bedrock = _wander(rng, max(DRIVE_LENGTHS), 150)
    height = np.concatenate([bedrock[:n] + 0.2 * _wander(rng, n, 20) for n in DRIVE_LENGTHS])
    rank = _rank(height)
    ground = np.digitize(rank, [0.44, 0.88])
    rock = np.interp(rank, [0, 0.38, 0.5, 0.88, 1], [0, 0.02, 0.4, 0.9, 1])  # share of the face
    open_face = np.interp(rank, [0.86, 0.9], [0, 1])  # full rock stands without support

    strength = (4 + 62 * rock) * spread(0.35, 15)
    penetration = (62 * strength**-0.58 * spread(0.25, 8)).clip(2.3, 50)
    rpm = ((1.29 + 0.25 * rock + 0.22 * open_face) * spread(0.07, 25)).clip(0.9, 2).round(1)
    upper = (0.14 + 0.11 * rock) * (1 - 0.93 * open_face) * spread(0.22, 40)
    lower = upper + 0.04 * spread(0.4, 10)
    cutting, rolling = cutting_forces(strength, penetration, diameter)
    support = 1000 * (upper + lower) / 2 * np.pi * diameter**2 / 4
    sensors = {
        "thrust": (7500 + 1.45 * support + cutting) * spread(0.13, 10),
        "torque": (600 + 0.17 * support * (1 + rock) + rolling) * spread(0.2, 10),
        "rpm": rpm,
        "advance_rate": (penetration * rpm).clip(3, 65).round(),
        "upper_pressure": upper.round(2),
        "lower_pressure": lower.round(2),
    }
    return pd.DataFrame(sensors), ground


def simulate_rings(seed: int = 0) -> pd.DataFrame:
    """1197 labelled rings, laid out like the Guangzhou table."""
    sensors, ground = simulate_sensors(seed)
    return two_drives(ring_features(sensors, diameter=9.15), ground)
