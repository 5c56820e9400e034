"""The paper's network on ratios to the last minute, from which the level of torque drops out."""

from collections.abc import Sequence

import numpy as np

from tbmlib.torque.balancing import IMBALANCED, training_windows
from tbmlib.torque.experiment import run_lstms
from tbmlib.torque.subseries import Subseries, make_windows, split_subseries
from tbmlib.torque.training import Settings


def log_ratios(values: np.ndarray, n_inputs: int = 6) -> np.ndarray:
    """Windows as log ratios to their last input."""
    return np.log(values / values[:, [n_inputs - 1]])


def ratio_lstm(
    subseries: Subseries, n_train: int, settings: Settings, seeds: Sequence[int]
) -> np.ndarray:
    """The paper's network, unchanged, on log ratios: a row of forecasts for each seed."""
    train, test = split_subseries(subseries, n_train)
    inputs, count = make_windows(test, settings.n_inputs).inputs, settings.n_inputs
    jobs = []
    for seed in seeds:
        fit, validation = training_windows(train, IMBALANCED, count, seed)
        ratios = log_ratios(fit, count), log_ratios(validation, count), log_ratios(inputs, count)
        jobs.append((*ratios, seed))
    changes = np.array([run.forecast for run in run_lstms(jobs, settings)], dtype=float)
    return test.unit * inputs[:, -1] * np.exp(changes)
