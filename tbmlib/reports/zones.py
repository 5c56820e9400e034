"""Zones: stretches of rings in which the machine behaved alike, found without any labels."""

import numpy as np
import pandas as pd

from tbmlib.reports.drive import Drive, logarithms

SHORTEST = 8  # rings
LEAST_VARIANCE = 0.25  # so that a drive in even ground is not cut up along its noise
MOST_POINTS = 6000  # a longer drive is averaged down, since the search can take their square


def numbers(sensors: pd.DataFrame, shortest: int = SHORTEST, penalty: float = 1.0) -> np.ndarray:
    """Each ring's zone, from 1, by PELT (Killick, Fearnhead and Eckley, 2012).

    A new zone must take more off the squared error than the drive's variance times log(rings).

    >>> numbers(pd.DataFrame({"thrust": np.log([9000] * 10 + [30000] * 10)}))[8:12]
    array([1, 1, 2, 2])
    """
    from ruptures import KernelCPD

    smooth = sensors.rolling(3, center=True, min_periods=1).median().ffill().bfill().fillna(0)
    stride = -(-len(sensors) // MOST_POINTS)
    point = np.arange(len(sensors)) // stride
    points = np.ascontiguousarray(smooth.groupby(point).mean())
    if len(points) < 2 * shortest:
        return np.ones(len(sensors), int)
    price = penalty * max(points.var(axis=0).sum(), LEAST_VARIANCE) * np.log(len(points))
    search = KernelCPD("linear", min_size=max(shortest // stride, 2))
    return 1 + np.searchsorted(search.fit_predict(points, pen=price), point, side="right")


def find(drive: Drive) -> pd.DataFrame:
    """A row for each zone so far: its ends, its median sensors, and the ground logged in it."""
    rings = drive.rings
    sensors = logarithms(rings, drive.channels)
    if {"advance_rate", "rpm"} <= set(rings):
        sensors["advance_rate"] -= sensors["rpm"]  # the penetration says more of the ground
    zone = pd.Series(0, rings.index, name="zone")
    for _, own in sensors.groupby(rings["drive"], sort=False):
        zone[own.index] = zone.max() + numbers(own)
    groups = rings.groupby(zone)
    table = ends(rings, zone).join(groups[drive.described].median())
    if "FPI" in rings:
        usual = rings.groupby("drive")["FPI"].transform("median")
        table["resistance"] = (rings["FPI"] / usual).groupby(zone).median()
    if "ground" in rings and rings["ground"].notna().any():
        counts = pd.crosstab(zone, rings["ground"])
        table["ground"], table["logged"] = counts.idxmax(axis=1), counts.sum(axis=1)
        table["share"] = counts.max(axis=1) / table["logged"]
    return table.assign(in_period=groups["in_period"].any()).reset_index()


def ends(rows: pd.DataFrame, stretch: pd.Series) -> pd.DataFrame:
    """Where each stretch of rows begins and ends, in all the ways that the rows can tell."""
    groups = rows.assign(row=rows.index).groupby(stretch)
    table = groups[["drive"]].first()
    for place in rows.columns.intersection(["ring", "chainage"]).union(["row"], sort=False):
        table[f"first_{place}"] = groups[place].first()
        table[f"last_{place}"] = groups[place].last()
    if "time" in rows:
        table["start"], table["end"] = groups["time"].min(), groups["time"].max()
    return table.assign(length=groups.size())


def stretch_numbers(flagged: pd.Series, breaks: pd.Series, shortest: int = 3) -> pd.Series:
    """Count from 1 the runs of at least `shortest` flagged rows, and give other rows 0."""
    run = (flagged.ne(flagged.shift()) | breaks).cumsum()
    long = flagged & (run.groupby(run).transform("size") >= shortest)
    return (long & run.ne(run.shift())).cumsum().where(long, 0)


def of_rows(rows: pd.DataFrame, table: pd.DataFrame) -> pd.Series:
    """The zone of each ring or minute. A ring that is not finished is in the zone before it."""
    starts = table[["drive", "zone"]].assign(ring=table["first_ring"]).sort_values("ring")
    places = rows[["drive", "ring"]].sort_values("ring", kind="stable")
    found = pd.merge_asof(places, starts, on="ring", by="drive")
    return found["zone"].set_axis(places.index).sort_index()
