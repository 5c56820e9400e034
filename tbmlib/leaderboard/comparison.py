"""Every forecaster on the same minutes, from the last minute up to `TorqueForecaster`."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from tbmlib.cache.jobs import run_jobs
from tbmlib.torque.balancing import BALANCED, IMBALANCED, training_windows
from tbmlib.torque.experiment import PERSISTENCE, run_lstms, train_cases
from tbmlib.torque.forecaster.model import HORIZONS, OURS, TorqueForecaster
from tbmlib.torque.forecaster.signals import SOURCES
from tbmlib.torque.subseries import (
    Subseries,
    make_windows,
    minute_means,
    percentage_errors,
    pseudo_labels,
    split_subseries,
)
from tbmlib.torque.training import Settings

STEPS = {
    "Ratios, from torque alone": SOURCES[:1],
    "with thrust, rpm and advance": SOURCES[:2],
    "with the course of each minute": SOURCES[:3],
    "with the cutterhead's turn": SOURCES[:4],
    OURS: SOURCES,
}


def scored_minutes(subseries: Subseries, n_train: int) -> pd.DataFrame:
    """The target of each test window: its torque, the minute before, its subseries and label."""
    test = split_subseries(subseries, n_train)[1]
    windows = make_windows(test)
    columns = {
        "torque": windows.target * test.unit,
        "last": windows.inputs[:, -1] * test.unit,
        "subseries": test.number[windows.row],
        "label": pseudo_labels(test)[windows.row],
    }
    return pd.DataFrame(columns, pd.DatetimeIndex(windows.minute.astype("M8[s]"), name="time"))


def by_subseries(minutes: pd.DataFrame, forecasts: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Each model's MAPE in each subseries. One with a row for each seed gets their mean error."""
    actual = minutes["torque"].to_numpy()
    errors = {
        name: percentage_errors(actual, np.atleast_2d(forecast)).mean(axis=0)
        for name, forecast in forecasts.items()
    }
    return (
        pd.DataFrame(errors, minutes.index).groupby([minutes["subseries"], minutes["label"]]).mean()
    )


def paper_lstms(
    subseries: Subseries,
    n_train: int,
    settings: Settings,
    n_seeds: int,
    arms: Sequence[str] = (IMBALANCED, BALANCED),
) -> dict[str, np.ndarray]:
    """Forecasts in kN·m, with a row for each seed."""
    unit = split_subseries(subseries, n_train)[0].unit
    cases = [(arm, n_train, seed) for arm in arms for seed in range(n_seeds)]
    runs = np.array([run.forecast for run in train_cases(subseries, cases, settings)], dtype=float)
    parts = np.split(unit * runs, len(arms))
    return {f"LSTM, {arm.lower()}": part for arm, part in zip(arms, parts, strict=True)}


def log_ratios(values: np.ndarray, n_inputs: int = 6) -> np.ndarray:
    """Windows as log ratios to their last input."""
    return np.log(values / values[:, [n_inputs - 1]])


def ratio_lstm(subseries: Subseries, n_train: int, settings: Settings, n_seeds: int) -> np.ndarray:
    """The paper's network, unchanged, on log ratios."""
    train, test = split_subseries(subseries, n_train)
    inputs, count = make_windows(test, settings.n_inputs).inputs, settings.n_inputs
    jobs = []
    for seed in range(n_seeds):
        fit, validation = training_windows(train, IMBALANCED, count, seed)
        ratios = log_ratios(fit, count), log_ratios(validation, count), log_ratios(inputs, count)
        jobs.append((*ratios, seed))
    changes = np.array([run.forecast for run in run_lstms(jobs, settings)], dtype=float)
    return test.unit * inputs[:, -1] * np.exp(changes)


def forecast_after(
    log: pd.DataFrame, cut: np.datetime64, sources: tuple[str, ...], effort: int
) -> dict[int, pd.DataFrame]:
    """Fit before `cut`, and forecast the rest: at every horizon if it has all the sources."""
    forecaster = TorqueForecaster(sources, effort, threads=1).fit(log[log.index < cut])
    horizons = HORIZONS if sources == SOURCES else [1]
    return {h: table.loc[cut:] for h, table in forecaster.predict_each(log, horizons).items()}


def forecaster_steps(
    log: pd.DataFrame, subseries: Subseries, n_train: int, effort: int
) -> dict[str, dict[int, pd.DataFrame]]:
    """The forecaster with one more source of information at each step."""
    log = log[log.index < subseries.minutes[-1, -1] + 1]
    cut = subseries.minutes[n_train, 0].astype("M8[s]")
    # The longest job goes first.
    jobs = [partial(forecast_after, log, cut, s, effort) for s in reversed(STEPS.values())]
    return dict(zip(STEPS, reversed(run_jobs(jobs, "Forecasters")), strict=True))


def covered(minutes: pd.DataFrame) -> pd.Series:
    return minutes["torque"].between(minutes["lower"], minutes["upper"])


def score_horizons(
    log: pd.DataFrame, minutes: pd.DataFrame, forecasts: Mapping[int, pd.DataFrame]
) -> pd.DataFrame:
    """Against persistence, on the scored minutes whose origin was boring."""
    means, rows = minute_means(log), {}
    for horizon, forecast in forecasts.items():
        known = minutes.join(forecast, how="inner")
        earlier = means.shift(horizon, freq="min").reindex(known.index)
        scores = by_subseries(known, {PERSISTENCE: earlier, OURS: known["forecast"]}).mean()
        rows[horizon] = {**scores, "coverage": covered(known).mean()}
    return pd.DataFrame(rows).T.rename_axis("horizon")
