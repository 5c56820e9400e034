"""Zones: stretches in which the machine behaved alike, found without any labels."""

import numpy as np
import pandas as pd

from tbmlib.reports.analysis import stretches
from tbmlib.reports.analysis.drive import Drive

SHORTEST = 8  # rings, or metres of a log that has no rings
LEAST_GAIN = 1.5  # in squared error: about that of a 40% step between two zones of 25 rings
# In rough ground a border must gain more: so many times the variance from ring to ring in its two
# zones or, if that is less, so many times the variance of the 200 rings around it.
NOISE, SPREAD = 45, 20
AT_ONCE = 3000  # rings, since the search can take the square of their number


def numbers(sensors: pd.DataFrame) -> np.ndarray:
    """Each ring's zone, from 1, by PELT (Killick, Fearnhead and Eckley, 2012).

    A border is judged by the rings around it, so the length of the file does not matter.

    >>> numbers(pd.DataFrame({"thrust": np.log([9000] * 10 + [30000] * 10)}))[8:12]
    array([1, 1, 2, 2])
    """
    from ruptures import KernelCPD

    smooth = sensors.rolling(3, center=True, min_periods=1).median().ffill().bfill().fillna(0)
    points, borders, start = np.ascontiguousarray(smooth - smooth.mean()), [0], 0
    while len(part := points[start : start + AT_ONCE]) >= 2 * SHORTEST:
        found = KernelCPD("linear", min_size=SHORTEST).fit_predict(part, pen=LEAST_GAIN)[:-1]
        last = start + len(part) == len(points)
        # Near the end of a part the search lacks what follows, so the next part goes over that.
        found = [start + border for border in found if last or border < 0.9 * AT_ONCE]
        borders += found
        start = len(points) if last else max([*found, start + AT_ONCE // 2])
    kept = _clear_of_the_noise(points, np.array([*borders, len(points)]))
    return np.searchsorted(kept, np.arange(len(points)), side="right")


def _clear_of_the_noise(points: np.ndarray, borders: np.ndarray) -> np.ndarray:
    """Drop the weakest border, until each that is left gains enough for the ground around it."""
    table = pd.DataFrame(points)
    sums = np.vstack([0 * points[:1], points]).cumsum(axis=0)
    # Rings four apart share none of their smoothing, so their difference shows the noise.
    noise = np.append(0, np.square(table.diff(4)).sum(axis=1).cumsum() / 2)
    spread = table.rolling(201, center=True, min_periods=1).var().sum(axis=1).to_numpy()
    while len(borders) > 2:
        left, middle, right = borders[:-2], borders[1:-1], borders[2:]
        before, after = (middle - left)[:, None], (right - middle)[:, None]
        step = (sums[right] - sums[middle]) / after - (sums[middle] - sums[left]) / before
        gain = (np.square(step) * before * after / (before + after)).sum(axis=1)
        rough = (noise[right] - noise[left]) / (right - left)
        worth = gain / np.minimum(NOISE * rough, SPREAD * spread[middle]).clip(LEAST_GAIN)
        if worth.min() >= 1:
            break
        borders = np.delete(borders, worth.argmin() + 1)
    return borders


def _units(drive: Drive) -> pd.Series:
    """What a zone is made of: each step's ring or, in a log without rings, its metre."""
    if drive.is_log and not drive.numbered:
        return drive.steps.reindex(columns=["reached"])["reached"] // 1
    return drive.steps["place"]


def of_steps(drive: Drive) -> pd.Series:
    """Each step's zone, counted on from one drive to the next. Blank where it has no place."""
    unit, steps = _units(drive), drive.steps
    sensors = drive.levels(steps).drop(columns=drive.extras).mask(steps["stalled"])
    if {"advance_rate", "rpm"} <= set(sensors):
        # The penetration says more of the ground.
        sensors["advance_rate"] -= sensors["rpm"].ffill().bfill().fillna(0)
    sensors, drives = sensors.groupby(unit).median(), steps["drive"].groupby(unit).first()
    zone = pd.Series(0, sensors.index)
    for _, own in sensors.groupby(drives, sort=False):
        zone[own.index] = zone.max() + numbers(own)
    return unit.map(zone).rename("zone")


def table(drive: Drive, zone: pd.Series) -> pd.DataFrame:
    """A row for each zone so far: its ends, its median sensors, and the ground logged in it."""
    steps = drive.steps
    groups = steps.groupby(zone)
    zones = stretches.ends(steps, zone).assign(length=_units(drive).groupby(zone).nunique())
    columns = list(dict.fromkeys([*drive.described, *steps.filter(["SE"])]))
    zones = zones.join(steps[columns].mask(steps["stalled"]).groupby(zone).median())
    if "FPI" in steps:
        usual = steps.groupby("drive")["FPI"].transform("median")
        zones["resistance"] = (steps["FPI"] / usual).groupby(zone).median()
    if "ground" in steps and steps["ground"].notna().any():
        counts = pd.crosstab(zone, steps["ground"])
        zones["ground"], zones["logged"] = counts.idxmax(axis=1), counts.sum(axis=1)
        zones["share"] = counts.max(axis=1) / zones["logged"]
    return zones.assign(in_period=groups["in_period"].any()).reset_index().astype({"zone": int})
