"""The tables that rest on the torque forecaster."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from tbmlib.cache.jobs import cached
from tbmlib.data.mechanics import CHANNELS
from tbmlib.leaderboard.tasks import FEWEST
from tbmlib.reports.analysis import stretches
from tbmlib.reports.analysis.drive import MINUTE, Drive
from tbmlib.stats import paired_test
from tbmlib.torque.forecaster.model import COLUMNS, TorqueForecaster

TRAINING_SHARE = 0.6  # of the boring, unless enough came before the period
ENOUGH_BEFORE = 240  # minutes of boring
PLENTY = 3000  # minutes of boring. A longer log is better spent on the score
BLOCK = 50  # minutes that the bootstrap draws together


def training_end(drive: Drive) -> pd.Timestamp:
    """An honest score needs minutes that the model has not seen: those from this one on."""
    steps, before = drive.steps, (~drive.steps["in_period"]).sum()
    if drive.period and (before >= ENOUGH_BEFORE or steps.empty):
        return drive.period.start
    return steps["time"][min(int(TRAINING_SHARE * len(steps)), PLENTY)]


def fitted(
    log: pd.DataFrame, cut: pd.Timestamp, horizon: int, effort: int, source: str
) -> tuple[pd.DataFrame | None, TorqueForecaster | None]:
    """The forecasts of a fit on the readings before `cut`, and a forecaster fitted on them all.

    Either is None where there is too little to learn from. Both are cached.
    """
    return cached(partial(_fit_both, log.filter([*CHANNELS, "ring"]), cut, horizon, effort, source))


def _fit_both(log: pd.DataFrame, cut: pd.Timestamp, horizon: int, effort: int, source: str) -> Any:
    import torch

    def fit(readings: pd.DataFrame) -> TorqueForecaster | None:
        readings.attrs = {"source": source}
        try:
            return TorqueForecaster(effort=effort).fit(readings)
        except ValueError:
            return None

    # Side by side, each on one core. The limits are set here, so that neither fit lifts them.
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1), ThreadPoolExecutor(1) as thread:
            whole = thread.submit(fit, log[:])
            scored = fit(log[log.index < cut])
            return scored.predict(log, horizon) if scored else None, whole.result()
    finally:
        torch.set_num_threads(cores)


def tables(
    drive: Drive, predicted: pd.DataFrame | None, learned: pd.Series, horizon: int, coverage: float
) -> dict[str, pd.DataFrame]:
    """`forecasts` for each minute, their `forecast_score`, and the spells that were `misses`.

    `predicted` is as `predict` gives it, with intervals that should hold the share `coverage`.
    Steps that the model has `learned` from are never scored.
    """
    assert drive.period
    score: dict[str, Any] = {"horizon": horizon, "has_a_model": predicted is not None}
    if predicted is None:
        predicted = pd.DataFrame([], pd.DatetimeIndex([]), COLUMNS, float)
    minutes = drive.steps.assign(unseen=~learned)[~drive.steps["stalled"]].join(
        predicted, on="time"
    )
    last = minutes.set_index("time")["torque"].shift(horizon, freq="min")
    outside = (minutes["torque"] < minutes["lower"]) | (minutes["torque"] > minutes["upper"])
    stretch = stretches.numbers(outside, minutes["time"].diff() != MINUTE)
    minutes = minutes.join(last.rename("last"), on="time").assign(stretch=stretch)

    each = minutes.set_index("time")[["torque", "stretch", "unseen"]].join(predicted, how="outer")
    each = each.assign(unseen=each["unseen"].ffill().eq(True))[drive.period.start.floor("min") :]
    scored = minutes.query("in_period and unseen").dropna(subset=["torque", "forecast", "last"])
    errors = 100 * scored[["forecast", "last"]].div(scored["torque"], axis=0).sub(1).abs()
    score["minutes"] = len(scored)
    score["minutes_learned"] = (learned & drive.steps["in_period"]).sum()
    if len(scored) >= FEWEST and errors["last"].any():
        size = min(len(scored) // 2000 + 1, BLOCK)  # means of neighbours keep the bootstrap small
        means = errors.groupby(np.arange(len(errors)) // size).mean()
        test = paired_test(means["last"], means["forecast"], block=BLOCK // size)
        score |= {
            "start": scored["time"].iloc[0],
            "error_percent": errors["forecast"].mean(),
            "last_minute_error_percent": errors["last"].mean(),
            "difference_low": test["low"],
            "difference_high": test["high"],
            "promised_percent": 100 * coverage,
            "covered_percent": 100 * (~outside[scored.index]).mean(),
        }
    spells = scored["stretch"].where(scored["stretch"] > 0)
    misses = stretches.ends(scored, spells).assign(
        error_percent=errors["forecast"].groupby(spells).mean()
    )
    return {
        "forecasts": each.rename_axis("time").reset_index(),
        "forecast_score": pd.DataFrame([score]),
        "misses": misses.reset_index(drop=True),
    }
