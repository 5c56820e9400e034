"""The tables of a site's report on its log (notebook 31)."""

from functools import partial

import numpy as np
import pandas as pd

from tbmlib.cache.jobs import cached
from tbmlib.data.mechanics import is_boring, ring_features
from tbmlib.leaderboard import comparison
from tbmlib.torque.balancing import BALANCED
from tbmlib.torque.experiment import PERSISTENCE
from tbmlib.torque.forecaster.model import TorqueForecaster
from tbmlib.torque.subseries import make_windows, run_numbers, subseries_of
from tbmlib.torque.training import Settings

PAPER_TRAINING = range(10, 151)  # subseries


def fitted_forecaster(log: pd.DataFrame, effort: int) -> TorqueForecaster:
    """From the cache, if the same log has been reported on before."""
    return cached(partial(_fit, log, effort))


def _fit(log: pd.DataFrame, effort: int) -> TorqueForecaster:
    return TorqueForecaster(effort=effort).fit(log)


def minute_table(log: pd.DataFrame, diameter: float | None = None) -> pd.DataFrame:
    """Each boring minute's means and run, the hours bored in it, and the rings that end in it."""
    boring = is_boring(log).to_numpy()
    # A reading stands for the time until the next, but not for a gap in the logging.
    gaps = pd.Series(np.diff(log.index, append=log.index[-1:]) / np.timedelta64(1, "h"))
    pace = gaps.rolling(9, center=True, min_periods=1).median()
    readings = log.assign(hours=gaps.where(gaps.between(1e-9, 3 * pace), pace).to_numpy())[boring]
    how = dict.fromkeys(log, "mean") | {"ring": "last", "hours": "sum"}
    groups = readings.groupby(readings.index.floor("min").rename("time"))
    minutes = groups.agg({name: way for name, way in how.items() if name in readings})
    ring = minutes.get("ring", pd.Series(np.nan, minutes.index))
    ends = (~ring.duplicated(keep="last")).astype(float).where(ring.notna())
    energy = ring_features(minutes, diameter).filter(["SE"])
    return minutes.join(energy).assign(run=run_numbers(minutes.index), rings=ends)


def flagged_stretches(minutes: pd.DataFrame) -> pd.DataFrame:
    """A row for each, longest first."""
    flagged = minutes[minutes["stretch"] > 0].reset_index()
    groups = flagged.assign(off=100 * (flagged["torque"] / flagged["forecast"] - 1)).groupby(
        "stretch"
    )
    table = groups.first().filter(["time", "ring"]).assign(minutes=groups.size())
    table["torque (kN·m)"], table["off the forecast (%)"] = (
        groups["torque"].mean(),
        groups["off"].mean(),
    )
    return table.sort_values("minutes", ascending=False, kind="stable")


def beside_the_paper(
    log: pd.DataFrame, cut: pd.Timestamp, forecast: pd.DataFrame, settings: Settings, n_seeds: int
) -> pd.Series:
    """MAPEs by the torque paper's protocol after `cut`, or none if the log is too short for it."""
    subseries = subseries_of(log)
    before = int((subseries.minutes[:, 0] < cut.to_datetime64()).sum())
    n_train = min(before, PAPER_TRAINING[-1])
    subseries = subseries[before - n_train :]
    windows = [len(make_windows(part)) for part in (subseries[:n_train], subseries[n_train:])]
    if n_train not in PAPER_TRAINING or windows[0] < 100 or not windows[1]:
        return pd.Series(dtype=float)
    minutes = comparison.scored_minutes(subseries, n_train)
    forecasts = {PERSISTENCE: minutes["last"], comparison.OURS: forecast["forecast"][minutes.index]}
    forecasts |= comparison.paper_lstms(subseries, n_train, settings, n_seeds, [BALANCED])
    return comparison.by_subseries(minutes, forecasts).mean()
