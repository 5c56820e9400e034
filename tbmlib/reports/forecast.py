"""The part of a log's report that rests on the torque forecaster."""

from dataclasses import dataclass
from functools import cached_property, partial

import pandas as pd

from tbmlib.cache.jobs import cached
from tbmlib.leaderboard.scores import scores
from tbmlib.leaderboard.tasks import FEWEST
from tbmlib.reports import figures, sections, words, zones
from tbmlib.reports.drive import Drive
from tbmlib.reports.page import Block
from tbmlib.torque.forecaster.model import TorqueForecaster

TRAINING_SHARE = 0.6  # of the boring, unless enough came before the period
ENOUGH_BEFORE = 240  # minutes of boring
NOTHING = pd.DataFrame([], pd.DatetimeIndex([]), ["forecast", "lower", "upper"], float)
MOST_SCORED = 5000  # minutes, evenly spaced


def training_end(drive: Drive) -> pd.Timestamp:
    """An honest score needs minutes that the model has not seen: those from this one on."""
    steps, before = drive.steps, (~drive.steps["in_period"]).sum()
    if drive.period and (before >= ENOUGH_BEFORE or steps.empty):
        return drive.period.start
    return steps["time"][int(TRAINING_SHARE * len(steps))]


def fitted(log: pd.DataFrame, effort: int, source: str) -> TorqueForecaster | None:
    """From the cache, if this log has been reported on before. None if it cannot be learned."""
    return cached(partial(_fit, log, effort, source))


def _fit(log: pd.DataFrame, effort: int, source: str) -> TorqueForecaster | None:
    log = log.copy()
    log.attrs = {"source": source}
    try:
        return TorqueForecaster(effort=effort).fit(log)
    except ValueError:
        return None


@dataclass(frozen=True)
class Forecasts:
    drive: Drive
    predicted: pd.DataFrame  # as `predict` gives it, or NOTHING
    horizon: int
    unseen_from: pd.Timestamp

    @cached_property
    def minutes(self) -> pd.DataFrame:
        """Each boring minute, with its forecast, the `last` minute known, and its `stretch`."""
        minutes = self.drive.steps.join(self.predicted, on="time")
        last = minutes.set_index("time")["torque"].shift(self.horizon, freq="min")
        outside = (minutes["torque"] < minutes["lower"]) | (minutes["torque"] > minutes["upper"])
        stops = minutes["time"].diff() != pd.Timedelta(minutes=1)
        return minutes.join(last.rename("last"), on="time").assign(
            stretch=zones.stretch_numbers(outside, stops), covered=~outside
        )

    @cached_property
    def unseen(self) -> pd.DataFrame:
        """The period's minutes that can be scored."""
        minutes = self.minutes.query("in_period and time >= @self.unseen_from")
        return minutes.dropna(subset=["torque", "forecast", "last"])

    def table(self) -> pd.DataFrame:
        """A row for each minute of the period, and for those that are forecast beyond it."""
        measured = self.minutes.set_index("time")[["torque", "stretch"]]
        table = measured.join(self.predicted, how="outer")
        table = table.loc[self.drive.period.start.floor("min") :] if self.drive.period else table
        return table.assign(unseen=table.index >= self.unseen_from).rename_axis("time")

    @cached_property
    def verdict(self) -> str:
        """How it did beside repeating the last minute, or nothing if too few were scored."""
        rows = self.unseen[:: -(-len(self.unseen) // MOST_SCORED) or 1]
        if len(rows) < FEWEST or (rows["torque"] == rows["last"]).all():
            return ""
        rows = rows.assign(actual=rows["torque"], error=(rows["forecast"] - rows["torque"]).abs())
        rows = rows.assign(task="", kind="forecast", model="", row=range(len(rows)), block=50)
        low, high = scores(rows).set_index("metric").loc["relative_mae", ["low", "high"]]
        return "beats" if high < 1 else "loses to" if low > 1 else "is not clearly better than"

    @property
    def trust(self) -> str:
        return self.verdict and f"The torque forecast {self.verdict} repeating the last minute."

    def section(self, provenance: str = "") -> list[Block]:
        if self.predicted is NOTHING:
            return [
                "About four hours of boring, with a changing torque read at least once a minute, "
                "would add a forecast of the torque."
            ]
        unseen = self.unseen
        if not self.verdict:
            return [provenance, "More boring in the period would show how good the forecast is."]
        misses = unseen[["forecast", "last"]].div(unseen["torque"], axis=0).sub(1).abs()
        ours, simple = misses.mean()
        text = (
            f"The torque was forecast {words.count(self.horizon, 'minute')} ahead for "
            f"{words.count(len(unseen), 'minute')} of boring, from "
            f"{words.day(unseen['time'].iloc[0])}. "
            f"It missed by {ours:.1%} on average, so it {self.verdict} repeating the last "
            f"minute ({simple:.1%}). The expected range should hold 90% of the minutes, and held "
            f"{words.share(unseen['covered'].mean())}. These are the last two hours of boring:"
        )
        blocks: list[Block] = [provenance, text, figures.plot_forecast(unseen.tail(120))]
        flagged = unseen.assign(miss=misses["forecast"]).query("stretch > 0")
        if len(flagged):
            spells = zones.ends(flagged, flagged["stretch"]).nlargest(5, "length")
            columns = {
                "From": spells["start"].map(words.moment),
                "Minutes": spells["length"],
                "Average miss": flagged.groupby("stretch")["miss"].mean().map(words.share),
            }
            table = sections.listing(self.drive, spells, columns)
            blocks += ["The longest spells outside that range:", table]
        return blocks
