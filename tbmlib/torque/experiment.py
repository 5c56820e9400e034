"""The torque paper's experiments: one LSTM for each arm, training size and seed."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tbmlib.cache.jobs import run_jobs
from tbmlib.torque.balancing import IMBALANCED, training_windows
from tbmlib.torque.scoring import by_subseries, scored_minutes
from tbmlib.torque.subseries import Subseries, make_windows, split_subseries
from tbmlib.torque.training import Settings, forecast, train_lstm

PERSISTENCE = "Last minute"
Case = tuple[Any, int, int]  # arm, training size, seed


class Run(NamedTuple):
    """What one network gives: its forecasts, and its validation loss after each epoch."""

    forecast: np.ndarray
    validation_loss: np.ndarray


def run_lstms(
    problems: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray, int]], settings: Settings
) -> list[Run]:
    """For each (fit, validation, inputs, seed), train a network and forecast from the inputs.

    These are two jobs, so that a network is never trained again to forecast other minutes.
    """
    fits = [partial(train_lstm, fit, held_out, settings, s) for fit, held_out, _, s in problems]
    trainings = run_jobs(fits, "LSTM runs")
    asked = zip(trainings, (inputs for _, _, inputs, _ in problems), strict=True)
    forecasts = run_jobs([partial(forecast, *pair, settings) for pair in asked])
    return [Run(f, t.validation_loss) for f, t in zip(forecasts, trainings, strict=True)]


def train_cases(subseries: Subseries, cases: Sequence[Case], settings: Settings) -> list[Run]:
    """Train on each (arm, training size, seed), and forecast all later subseries."""
    splits = {size: split_subseries(subseries, size) for _, size, _ in cases}
    inputs = {n: make_windows(test, settings.n_inputs).inputs for n, (_, test) in splits.items()}
    resampling = [
        partial(training_windows, splits[size][0], arm, settings.n_inputs, seed)
        for arm, size, seed in cases
    ]
    if all(isinstance(arm, str) for arm, _, _ in cases):
        windows = run_jobs(resampling)
    else:
        # A user's resampler always runs, and here, since a worker may hold an older copy of it.
        # What it returns is the key of the fit, which is the slow part.
        windows = [job() for job in resampling]
    pairs = zip(windows, cases, strict=True)
    return run_lstms([(*parts, inputs[size], seed) for parts, (_, size, seed) in pairs], settings)


def forecast_arms(
    subseries: Subseries, n_train: int, arms: Sequence[str], settings: Settings, n_seeds: int
) -> dict[str, np.ndarray]:
    """Each arm's forecasts of the scored minutes, in kN·m, with a row for each seed."""
    unit = split_subseries(subseries, n_train)[0].unit
    runs = train_cases(subseries, list(product(arms, [n_train], range(n_seeds))), settings)
    forecasts = unit * np.array([run.forecast for run in runs], dtype=float)
    return dict(zip(arms, np.split(forecasts, len(arms)), strict=True))


def _score(subseries: Subseries, cases: Sequence[Case], settings: Settings) -> pd.DataFrame:
    scores = []
    for (arm, size, seed), run in zip(cases, train_cases(subseries, cases, settings), strict=True):
        torque = split_subseries(subseries, size)[0].unit * run.forecast.astype(float)
        minutes = scored_minutes(subseries, size, settings.n_inputs)
        errors = by_subseries(minutes, {"mape": torque}).reset_index()
        name = arm if isinstance(arm, str) else getattr(arm, "__name__", type(arm).__name__)
        scores.append(errors.assign(arm=name, n_train=size, seed=seed))
    return pd.concat(scores, ignore_index=True)


def score_arms(
    subseries: Subseries, n_train: int, arms: Sequence[Any], settings: Settings, n_seeds: int
) -> pd.DataFrame:
    """The MAPE of each test subseries, for each arm and seed."""
    return _score(subseries, list(product(arms, [n_train], range(n_seeds))), settings)


def score_sizes(
    subseries: Subseries, sizes: Sequence[int], settings: Settings, n_seeds: int
) -> pd.DataFrame:
    """The MAPE for each training size and seed, on the subseries that no size trains on."""
    scores = _score(subseries, list(product([IMBALANCED], sizes, range(n_seeds))), settings)
    return scores[scores["subseries"] >= max(sizes)]


def score_persistence(subseries: Subseries, n_train: int, n_inputs: int = 6) -> pd.Series:
    """The MAPE of repeating the last minute, on the same windows."""
    minutes = scored_minutes(subseries, n_train, n_inputs)
    return by_subseries(minutes, {PERSISTENCE: minutes["last"]})[PERSISTENCE]


def mean_over_seeds(scores: pd.DataFrame, by: str = "arm") -> pd.DataFrame:
    """One row for each test subseries, and one column for each arm or training size."""
    # A label depends on the training size, through the largest training minute.
    index = ["subseries", "label"] if by == "arm" else ["subseries"]
    return scores.pivot_table("mape", index, by)[scores[by].unique()]
