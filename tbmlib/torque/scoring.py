"""The torque paper's score, for any forecast: the MAPE within each test subseries."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tbmlib.stats import over_seeds
from tbmlib.torque.subseries import Subseries, make_windows, pseudo_labels, split_subseries


def percentage_errors(actual: ArrayLike, forecast: ArrayLike) -> np.ndarray:
    """The terms of Eq. 2."""
    return 100 * np.abs(1 - np.divide(forecast, actual))


def mape(actual: ArrayLike, forecast: ArrayLike) -> float:
    """Eq. 2: the mean absolute percentage error.

    >>> round(mape([100, 200], [110, 150]), 1)
    17.5
    """
    return float(percentage_errors(actual, forecast).mean())


def scored_minutes(subseries: Subseries, n_train: int, n_inputs: int = 6) -> pd.DataFrame:
    """The target of each test window: its torque, the minute before, its subseries and label."""
    test = split_subseries(subseries, n_train)[1]
    windows = make_windows(test, n_inputs)
    columns = {
        "torque": windows.target * test.unit,
        "last": windows.inputs[:, -1] * test.unit,
        "subseries": test.number[windows.row],
        "label": pseudo_labels(test)[windows.row],
    }
    return pd.DataFrame(columns, pd.DatetimeIndex(windows.minute.astype("M8[s]"), name="time"))


def by_seed(minutes: pd.DataFrame, forecasts: Mapping[str, ArrayLike]) -> pd.DataFrame:
    """The MAPE in each subseries, with a column for each model and each row of its forecasts.

    Those rows are its seeds, which are counted here from 0.
    """
    actual = minutes["torque"].to_numpy()
    errors = {
        (name, seed): percentage_errors(actual, forecast)
        for name, rows in forecasts.items()
        for seed, forecast in enumerate(np.atleast_2d(rows))
    }
    table = pd.DataFrame(errors, minutes.index).rename_axis(columns=["arm", "seed"])
    return table.groupby([minutes["subseries"], minutes["label"]]).mean()


def by_subseries(minutes: pd.DataFrame, forecasts: Mapping[str, ArrayLike]) -> pd.DataFrame:
    """Each model's MAPE in each subseries. One with a row for each seed gets their mean error."""
    return over_seeds(by_seed(minutes, forecasts)).rename_axis(columns=None)
