"""The torque paper's experiments: one LSTM for each arm, training size and seed."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tbmlib.cache.jobs import run_jobs
from tbmlib.torque.balancing import BALANCED, IMBALANCED, training_windows
from tbmlib.torque.scoring import by_seed, scored_minutes
from tbmlib.torque.subseries import Subseries, make_windows, split_subseries
from tbmlib.torque.training import Settings, forecast, train_lstm

PERSISTENCE = "Last minute"
MAIN_ARMS = (IMBALANCED, BALANCED)
Arms = Sequence[str] | Mapping[str, Any]  # the paper's, or any by name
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


def half_of(seeds: Sequence[int]) -> Sequence[int]:
    """The seeds of every network but the paper's main two, to keep a whole run short."""
    return seeds[: (len(seeds) + 1) // 2]


def forecast_arms(
    subseries: Subseries, n_train: int, arms: Arms, settings: Settings, seeds: Sequence[int]
) -> dict[str, np.ndarray]:
    """Each arm's forecasts of the scored minutes, in kN·m, with a row for each of its seeds."""
    named = arms if isinstance(arms, Mapping) else {arm: arm for arm in arms}
    own = {name: seeds if name in MAIN_ARMS else half_of(seeds) for name in named}
    cases = [(arm, n_train, seed) for name, arm in named.items() for seed in own[name]]
    runs = iter(train_cases(subseries, cases, settings))
    unit = split_subseries(subseries, n_train)[0].unit
    return {name: unit * np.array([next(runs).forecast for _ in own[name]], float) for name in own}


def score_arms(
    subseries: Subseries, n_train: int, arms: Arms, settings: Settings, seeds: Sequence[int]
) -> pd.DataFrame:
    """The MAPE of each test subseries, for each arm and seed, and for repeating the last minute."""
    minutes = scored_minutes(subseries, n_train, settings.n_inputs)
    forecasts = forecast_arms(subseries, n_train, arms, settings, seeds)
    return by_seed(minutes, {**forecasts, PERSISTENCE: minutes["last"]})


def score_sizes(
    subseries: Subseries, sizes: Sequence[int], settings: Settings, seeds: Sequence[int]
) -> pd.DataFrame:
    """The MAPE for each training size and seed, on the subseries that no size trains on."""
    cases = list(product([IMBALANCED], sizes, seeds))
    train_cases(subseries, cases, settings)  # all at once, so that no core waits between sizes
    scores = {size: score_arms(subseries, size, [IMBALANCED], settings, seeds) for size in sizes}
    # A label depends on the training size, through the largest training minute.
    scores = {size: table[IMBALANCED].droplevel("label") for size, table in scores.items()}
    return pd.concat(scores, axis=1, names=["n_train"]).loc[max(sizes) :]
