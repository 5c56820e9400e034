"""The tasks and models of notebook 18, which sets our forecaster beside the torque paper's."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from tbmlib.cache.jobs import cached, run_jobs
from tbmlib.data.mechanics import minute_means
from tbmlib.leaderboard.tasks import ForecastTask
from tbmlib.torque.experiment import PERSISTENCE
from tbmlib.torque.forecaster.model import OURS, TorqueForecaster
from tbmlib.torque.forecaster.network import HORIZONS
from tbmlib.torque.forecaster.signals import SOURCES
from tbmlib.torque.scoring import by_subseries, scored_minutes
from tbmlib.torque.subseries import Subseries, make_windows

STEPS = (
    "Ours, from torque minutes alone",
    "with thrust, rpm and advance",
    "with the course of each minute",
    "with the cutterhead's turn",
)


def paper_task(log: pd.DataFrame, subseries: Subseries, n_train: int) -> ForecastTask:
    """The paper's test minutes, for any forecaster."""
    log, cut = log[log.index < subseries.minutes[-1, -1] + 1], subseries.minutes[n_train, 0]
    minutes = scored_minutes(subseries, n_train).index
    return ForecastTask("paper", log, cut=pd.Timestamp(cut), minutes=minutes)


def window_readings(log: pd.DataFrame, train: Subseries) -> pd.DataFrame:
    """The readings of each training window's target and of the minute before it."""
    targets = make_windows(train).minute
    return log[np.isin(log.index.to_numpy("M8[m]"), [targets - 1, targets])]


def short_tasks(task: ForecastTask, hours: int = 9, most: int = 4) -> list[ForecastTask]:
    """Evenly spread excerpts of a task's training part, each with `hours` of boring."""
    minutes = minute_means(task.log[task.log.index < task.start]).index
    length = min(60 * hours, len(minutes) - 1)
    starts = np.linspace(0, len(minutes) - length - 1, min(most, len(minutes) // length), dtype=int)
    bounds = (task.log.index.searchsorted(minutes[[start, start + length]]) for start in starts)
    return [ForecastTask(f"Excerpt {n}", task.log[a:b]) for n, (a, b) in enumerate(bounds, 1)]


def ablation(task: ForecastTask, effort: int, seed: int = 0) -> dict[str, pd.DataFrame]:
    """The next minute's forecasts with one source of information, then two, up to all but one."""
    sources = (SOURCES[:count] for count in range(1, len(SOURCES)))
    jobs = [partial(_forecasts, task.log, task.start, some, effort, seed, [1]) for some in sources]
    tables = (each[1].loc[task.scored.index] for each in run_jobs(jobs, "Forecasters"))
    return dict(zip(STEPS, tables, strict=True))


def score_horizons(
    task: ForecastTask, steady: pd.DataFrame, effort: int, seed: int = 0
) -> pd.DataFrame:
    """MAPE and coverage by horizon, on the `steady` minutes and on all boring minutes between."""
    forecasts = cached(
        partial(_forecasts, task.log, task.start, SOURCES, effort, seed, list(HORIZONS))
    )
    means, rows = minute_means(task.log)["torque"], {}
    boring = means[steady.index[0] : steady.index[-1]].to_frame().assign(subseries=0, label=0)
    for name, minutes in {"Steady minutes": steady, "All boring minutes": boring}.items():
        for horizon, forecast in forecasts.items():
            known = minutes.join(forecast, how="inner")
            earlier = means.shift(horizon, freq="min").reindex(known.index)
            mape = by_subseries(known, {PERSISTENCE: earlier, OURS: known["forecast"]}).mean()
            held = known["torque"].between(known["lower"], known["upper"])
            rows[name, horizon] = {**mape, "coverage": held.mean()}
    return pd.DataFrame(rows).T.rename_axis(["minutes", "horizon"])


def _forecasts(
    log: pd.DataFrame,
    cut: pd.Timestamp,
    sources: Sequence[str],
    effort: int,
    seed: int,
    horizons: list[int],
) -> dict[int, pd.DataFrame]:
    forecaster = TorqueForecaster(sources, effort, seed, threads=1).fit(log[log.index < cut])
    return {h: table.loc[cut:] for h, table in forecaster.predict_each(log, horizons).items()}
