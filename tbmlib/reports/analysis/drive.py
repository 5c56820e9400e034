"""A log or a table of rings, in the one form that the rest of the analysis works on."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from tbmlib.data.boring import states as boring_and_stalled
from tbmlib.data.mechanics import (
    CHANNELS,
    NOT_FEATURES,
    SENSORS,
    UNITS,
    clock_minutes,
    minute_means,
    ring_features,
)
from tbmlib.data.ring_numbers import follow_counter
from tbmlib.reports.analysis import metres, periods, time
from tbmlib.reports.analysis.periods import DAY, HOUR, LONG_GAP, Period

PRESSURES = ["upper_pressure", "lower_pressure"]
# Where a file lacks one of the sensors, the first of these that it has stands in for it.
STAND_INS = {"torque": ["MT", "TPI", "SE"], "thrust": ["MF", "FPI"], "advance_rate": ["PR"]}
LEAP = {"ring": 20, "reached": 50}  # the rings, or the metres, that make a gap long
MINUTE = pd.Timedelta(minutes=1)
# An extra channel that has one of these for its header is renamed.
TAKEN = (
    "place", "reached", "boring", "stalled", "in_period", "start", "end", "length", "zone",
    "metres", "alarm", "broken", "logged", "model", "share", "index", "boring_hours",
)  # fmt: skip


@dataclass(frozen=True)
class Drive:
    """Everything up to the end of the period. A step is a minute of a log's boring, or a ring.

    Steps have `drive`, `stalled`, `in_period` and the sensors. As the file allows they also have
    `time`, `ring`, its `place` along the drive, `chainage`, and the metres `reached` so far.
    """

    steps: pd.DataFrame
    rings: pd.DataFrame  # the finished rings, in order; none if a log has no ring numbers
    channels: dict[str, str]  # for each sensor and extra channel, the column that holds it
    period: Period | None  # None if the file has no dates
    extent: Period | None  # what the whole file covers
    numbered: bool  # whether the file gives the ring numbers
    advance: pd.DataFrame | None  # `metres.gains` for each reading or ring, given a chainage
    readings: pd.DataFrame | None = None  # a log's, with a `time` column
    spans: pd.DataFrame | None = None  # a log's boring and standstills
    ring_width: float | None = None  # where boring hours are estimated from it
    counter_faults: dict[str, int] = field(default_factory=dict)

    @property
    def is_log(self) -> bool:
        return self.spans is not None

    @property
    def extras(self) -> list[str]:
        return [name for name in self.channels if name not in SENSORS]

    @property
    def described(self) -> list[str]:
        """The columns to give values of. The three that say most come first."""
        order = dict.fromkeys(["advance_rate", "thrust", "torque", *self.channels])
        return [self.channels[name] for name in order if name in self.channels]

    @cached_property
    def pace(self) -> int:
        """A log's minutes from one step to the next: 1, unless its logger is slower than that."""
        minutes = self.steps["time"].diff().median() / MINUTE
        return round(minutes) if 1 < minutes <= 60 else 1

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """For each step, whether it follows a `leap` along the tunnel, and any `long` gap."""
        places = self.steps.reindex(columns=list(LEAP)).groupby(self.steps["drive"]).ffill()
        leap = (places.groupby(self.steps["drive"]).diff().abs() > pd.Series(LEAP)).any(axis=1)
        waited = "time" in self.steps and self.steps.groupby("drive")["time"].diff() > LONG_GAP
        return pd.DataFrame({"leap": leap, "long": leap | waited})

    @cached_property
    def _knees(self) -> pd.Series:
        """Below this an extra channel counts by differences: it is noise, or near to zero."""
        extras = self.steps[self.extras]
        knee = np.fmax(10 * extras.diff().abs().median(), 0.05 * extras.abs().median())
        return knee.where(knee > 0, extras.abs().where(extras != 0).median()).fillna(1)

    def levels(self, table: pd.DataFrame) -> pd.DataFrame:
        """The channels on one scale, where equal steps are equal ratios.

        A face pressure can be zero, so there a step of 1 is 0.15 MPa.
        """
        levels = {}
        for name, column in self.channels.items():
            values = table[column].to_numpy(float)
            if name in CHANNELS:
                levels[name] = np.log(np.where(values > 0, values, np.nan))
            else:
                is_pressure = name in PRESSURES
                levels[name] = (
                    values / 0.15 if is_pressure else np.arcsinh(values / self._knees[name])
                )
        return pd.DataFrame(levels, table.index)

    def moved(self, before: pd.Series, after: pd.Series) -> list[str]:
        """The columns that differ by enough to mention, the largest change first."""
        size = self.levels(pd.DataFrame([before, after])).diff().iloc[1].abs()
        least = np.where(size.index.isin(CHANNELS), 0.1, 0.2)
        return [self.channels[n] for n in size[size >= least].sort_values(ascending=False).index]


def of_log(
    log: pd.DataFrame,
    since: str | None = None,
    until: str | None = None,
    diameter: float | None = None,
) -> Drive:
    """From what `read_log` returns. Later readings only tell whether a ring was finished."""
    counter = follow_counter(log) if "ring" in log else None
    log, extras = _with_extras(log.rename_axis("time"))
    boring, stalled = (pd.Series(state, log.index) for state in boring_and_stalled(log))
    dead = _sensor_is_dead(log, boring) & ~stalled
    states = pd.DataFrame({"boring": boring | stalled | dead, "stalled": stalled, "place": np.nan})
    numbers = pd.Series(dtype=float)
    numbered = bool(counter and (counter.place >= 0).any())
    if counter and numbered:
        place = pd.Series(counter.place, log.index).where(counter.place >= 0)
        numbers = pd.Series(np.asarray(counter.ring)).groupby(place.to_numpy()).first()
        states["place"] = place.ffill().where(place.ffill() == place.bfill())
    spans = time.spans(states)
    extent = Period(spans["start"].iloc[0], spans["end"].iloc[-1])
    period = periods.choose(since, until, extent)

    # The place goes in the counter's column, of which a minute keeps the last value.
    log, known = log.assign(ring=states["place"]), slice(log.index.searchsorted(period.end))
    if "chainage" in log:
        log["chainage"] = metres.without_strays(log["chainage"])
    log, states = log.iloc[known], states.iloc[known]
    channels = [*(name for name in SENSORS if name in log), *extras]
    steps = _minutes(log, states, dead.iloc[known], channels)
    steps = steps.join(ring_features(steps[~steps["stalled"]], diameter).filter(["FPI", "SE"]))
    steps["in_period"] = steps["time"] >= period.start.floor("min")
    if numbered:
        steps["ring"] = steps["place"].map(numbers)
    readings, advance = log.assign(boring=states["boring"]).reset_index(), None
    if "chainage" in log:
        advance = metres.gains(readings[["time", "chainage"]]).assign(time=log.index, drive="")
        reached = (advance["metres"] + advance["unlogged_metres"]).cumsum().to_numpy()
        steps["reached"] = reached[log.index.searchsorted(steps["end"]) - 1]
    rings = time.bored_rings(spans).assign(ring=numbers, drive="")
    rings = rings.join(steps.filter(["chainage"]).groupby(steps["place"]).last())
    rings = _up_to_the_end(rings.reset_index(), period)
    return Drive(
        steps, rings, {name: name for name in channels}, period, extent, numbered, advance,
        readings, spans, counter_faults=dict(counter.faults) if counter else {},
    )  # fmt: skip


def _with_extras(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """A copy without the reader's account, and its numeric columns that are not ours."""
    table = table.rename(columns={name: f"{name} (extra)" for name in TAKEN})
    table.attrs = {}  # pandas would copy them at every step
    if "chainage" in table and not table["chainage"].min() < table["chainage"].max():
        del table["chainage"]  # one that never moves would claim that the machine did not
    return table, [n for n in table.select_dtypes("number") if n not in (*UNITS, *NOT_FEATURES)]


def _sensor_is_dead(log: pd.DataFrame, boring: pd.Series) -> pd.Series:
    """Where torque or rpm reads zero, though the other two show that the machine bores."""
    trio = log.reindex(columns=["torque", "rpm", "advance_rate"])
    usual = trio[boring].median().fillna(trio.where(trio > 0).median())
    working, zero = trio > usual / 4, trio[["torque", "rpm"]] <= 0
    return ~boring & (working.sum(axis=1) == 2) & zero.any(axis=1)


def _minutes(
    log: pd.DataFrame, states: pd.DataFrame, dead: pd.Series, channels: list[str]
) -> pd.DataFrame:
    """Each minute's means while boring. One with none has those of a stall or a dead sensor."""
    others = log.assign(stalled=states["stalled"])[states["stalled"] | dead].astype(float)
    for name in log.columns.intersection(["torque", "rpm"]):
        others[name] = others[name].where(others[name] > 0)
    by_minute = others.groupby(clock_minutes(others.index))
    others = by_minute.mean().assign(ring=by_minute["ring"].last())
    steps = minute_means(log).assign(stalled=0.0)
    steps = pd.concat([steps, others.drop(steps.index, errors="ignore")]).sort_index()
    # A mean hides one wild reading, so each minute keeps its highest too.
    loads = log.loc[states["boring"], [n for n in channels if n not in ("rpm", "advance_rate")]]
    steps = steps.join(loads.groupby(clock_minutes(loads.index)).max().add_prefix("peak "))
    steps = steps.rename(columns={"ring": "place"}).reset_index()
    return steps.assign(drive="", stalled=steps["stalled"] > 0.5, end=steps["time"] + MINUTE)


def of_rings(
    rings: pd.DataFrame, since: str | None = None, until: str | None = None, ring_width: float = 1.5
) -> Drive:
    """From what `read_rings` returns. Rows without ring numbers are counted from 1."""
    rings, extras = _with_extras(rings.reset_index(drop=True))
    numbered = "ring" in rings
    rings["drive"] = rings["drive"].astype(str).fillna("") if "drive" in rings else ""
    rings["place"] = rings.index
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
    rings["stalled"] = (given[["AR", "PR"]] == 0).any(axis=1)
    choices = {name: rings.filter([name, *STAND_INS.get(name, [])]).columns for name in sensors}
    channels = {name: columns[0] for name, columns in choices.items() if len(columns)}
    channels |= {name: name for name in extras}
    if estimated := "AR" in rings and numbered:
        rings["boring_hours"] = 1000 * ring_width / rings["AR"].mask(rings["stalled"]) / 60

    period = extent = advance = None
    if "time" in rings:
        times = rings["time"]
        rings["time"] = times.groupby(rings["drive"]).ffill().bfill().ffill()
        extent = Period(times.min().normalize(), times.max().normalize() + DAY)
        period = periods.choose(since, until, extent)
    elif since or until:
        raise ValueError("since and until need a column of dates, and the file has none.")
    if "chainage" in rings:
        rings["chainage"] = rings.groupby("drive")["chainage"].transform(metres.without_strays)
        advance = pd.concat(metres.gains(own) for _, own in rings.groupby("drive"))
        rings["reached"] = (
            advance.filter(like="metres").sum(axis=1).groupby(rings["drive"]).cumsum()
        )
        advance = advance.join(rings.filter(["time", "drive"]))
    rings = _up_to_the_end(rings, period) if period else rings.assign(in_period=True)
    width = ring_width if estimated else None
    return Drive(rings, rings, channels, period, extent, numbered, advance, ring_width=width)


def _up_to_the_end(rings: pd.DataFrame, period: Period) -> pd.DataFrame:
    """With `cycle_hours`: from the end of the ring before, where the file has that ring."""
    kept = rings[rings["time"] < period.end].reset_index(drop=True)
    step = kept.groupby("drive")[["ring", "time"]].diff()
    cycle = step["time"] / HOUR
    timed = (kept["time"] != kept["time"].dt.normalize()).any()  # dates alone cannot tell
    cycle = cycle.where((step["ring"].abs() == 1) & (cycle > 0) & timed)
    return kept.assign(in_period=period.holds(kept["time"]), cycle_hours=cycle)
