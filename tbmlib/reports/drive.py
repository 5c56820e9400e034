"""A log or a table of rings, in the one form that the parts of a report work on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tbmlib.data.mechanics import CHANNELS, clock_minutes, minute_means, ring_features
from tbmlib.reports import periods, time
from tbmlib.reports.periods import DAY, Period

PRESSURES = ["upper_pressure", "lower_pressure"]
# Where a file lacks one of the sensors, the first of these that it has stands in for it.
STAND_INS = {"torque": ["MT", "TPI", "SE"], "thrust": ["MF", "FPI"], "advance_rate": ["PR"]}


@dataclass(frozen=True)
class Drive:
    """Everything up to the end of the period. Both tables have `drive` and `in_period`."""

    steps: pd.DataFrame  # the sensors for each minute of boring or, without a log, for each ring
    rings: pd.DataFrame  # the finished rings, in order; none if a log has no ring numbers
    channels: dict[str, str]  # for each sensor that there is, the column that holds it
    period: Period | None  # None if the file has no dates
    extent: Period | None  # what the whole file covers
    spans: pd.DataFrame | None = None  # a log's boring and standstills
    numbered: bool = True  # whether the file gives the ring numbers

    @property
    def described(self) -> list[str]:
        """The columns to give typical values of: the sensors, and the specific energy if known."""
        return list(dict.fromkeys([*self.channels.values(), *self.steps.filter(["SE"])]))

    @property
    def pictured(self) -> list[str]:
        """The columns of the three sensors that say most."""
        order = ("advance_rate", "thrust", "torque", "rpm", *PRESSURES)
        return [self.channels[name] for name in order if name in self.channels][:3]

    @property
    def pace(self) -> int:
        """A log's minutes from one step to the next: 1, unless its logger is slower than that."""
        minutes = self.steps["time"].diff().median() / pd.Timedelta(minutes=1)
        return round(minutes) if 1 < minutes <= 60 else 1

    def totals(self, parts: list[Period]) -> pd.DataFrame:
        """For each part, the rings that were finished in it and, from a log, its hours."""
        table = pd.DataFrame({"start": [p.start for p in parts], "end": [p.end for p in parts]})
        ends = self.rings["time"].sort_values()
        table["rings_built"] = ends.searchsorted(table["end"]) - ends.searchsorted(table["start"])
        if self.spans is None:
            return table
        if not self.numbered:
            table["rings_built"] = np.nan
        return table.join(time.hours(self.spans, table["start"], table["end"]))

    def weeks(self) -> pd.DataFrame:
        """The period, week by week. Without dates it is one row."""
        if self.period is None:
            return pd.DataFrame({"start": [None], "end": [None], "rings_built": [len(self.rings)]})
        return self.totals(self.period.weeks())


def of_log(
    log: pd.DataFrame,
    since: str | None = None,
    until: str | None = None,
    diameter: float | None = None,
) -> Drive:
    """From what `read_log` returns. Later readings only tell whether a ring was finished."""
    spans = time.spans(log)
    if {"rpm", "advance_rate"} <= set(log):
        # Turning and advancing with no torque is a dead sensor. Made infinite, it keeps its
        # minutes among the steps, as blanks for the events to find.
        dead = (log["torque"] == 0) & (log["rpm"] > 0) & (log["advance_rate"] > 0)
        log = log.assign(torque=log["torque"].mask(dead, np.inf))

    extent = Period(spans["start"].iloc[0], spans["end"].iloc[-1])
    period = periods.choose(since, until, extent)
    log = log[log.index < period.end]
    channels = [name for name in CHANNELS if name in log]
    steps = minute_means(log).reset_index().assign(drive="")
    # A mean hides one wild reading, so each minute keeps its highest loads too.
    loads = log.filter(["torque", "thrust"]).replace(np.inf, np.nan)
    steps = steps.join(loads.groupby(clock_minutes(log.index)).max().add_prefix("peak "), on="time")
    steps = steps.join(ring_features(steps, diameter).filter(["FPI", "SE"]))
    steps["in_period"] = steps["time"] >= period.start.floor("min")
    rings = steps[:0].assign(ring=0.0)
    if "ring" in log:
        steps["ring"] = steps["ring"].ffill().bfill()
        medians = steps.filter([*channels, "FPI", "SE"]).groupby(steps["ring"]).median()
        rings = time.bored_rings(spans).join(medians).reset_index().assign(drive="")
        rings = _up_to_the_end(rings, period)
    return Drive(steps, rings, {n: n for n in channels}, period, extent, spans, "ring" in log)


def of_rings(
    rings: pd.DataFrame, since: str | None = None, until: str | None = None, ring_width: float = 1.5
) -> Drive:
    """From what `read_rings` returns. Rows without ring numbers are counted from 1."""
    if not 0.1 <= ring_width <= 5:
        raise ValueError(f"ring_width is {ring_width}. Give it in metres, from 0.1 to 5.")
    numbered = "ring" in rings
    rings = rings.assign(drive=rings["drive"].astype(str).fillna("") if "drive" in rings else "")
    if not numbered:
        rings["ring"] = rings.groupby("drive").cumcount() + 1
    given = rings.reindex(columns=["TPI", "FPI", "PR", "CRS", "AR", "UEP", "LEP"])
    sensors = {
        "torque": given["TPI"] * given["PR"],
        "thrust": given["FPI"] * given["PR"],
        "rpm": given["CRS"],
        "advance_rate": given["AR"],
        "upper_pressure": given["UEP"],
        "lower_pressure": given["LEP"],
    }
    rings = rings.assign(**pd.DataFrame(sensors).round(6).dropna(axis=1, how="all"))
    choices = {name: rings.filter([name, *STAND_INS.get(name, [])]).columns for name in sensors}
    channels = {name: columns[0] for name, columns in choices.items() if len(columns)}
    if "AR" in rings and numbered:
        rings["boring_hours"] = 1000 * ring_width / rings["AR"] / 60
    if "time" not in rings:
        if since or until:
            raise ValueError("since and until need a column of dates, and the file has none.")
        rings["in_period"] = True
        return Drive(rings, rings, channels, None, None, numbered=numbered)
    times = rings["time"]
    rings["time"] = times.groupby(rings["drive"]).ffill().bfill().ffill()
    extent = Period(times.min().normalize(), times.max().normalize() + DAY)
    period = periods.choose(since, until, extent)
    rings = _up_to_the_end(rings, period)
    return Drive(rings, rings, channels, period, extent, numbered=numbered)


def _up_to_the_end(rings: pd.DataFrame, period: Period) -> pd.DataFrame:
    kept = rings[rings["time"] < period.end].reset_index(drop=True)
    return kept.assign(in_period=period.holds(kept["time"]), cycle_hours=time.cycle_hours(kept))


def logarithms(table: pd.DataFrame, channels: dict[str, str]) -> pd.DataFrame:
    """The sensors on one scale, where equal steps are equal ratios.

    A pressure can be zero, so there a step of 1 is 0.15 MPa.
    """
    sensors = pd.DataFrame({name: table[column] for name, column in channels.items()}, dtype=float)
    pressures = sensors.filter(PRESSURES)
    return np.log(sensors.where(sensors > 0)).assign(**pressures / 0.15)
