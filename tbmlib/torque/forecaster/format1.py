"""What differs in a forecaster saved in format 1.

Its networks read the signals themselves and give log ratios. A fixed line, which CatBoost corrects,
stands in place of the recursive ridge, and the conformal steps do not decay.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tbmlib.torque.forecaster import network, online
from tbmlib.torque.forecaster.signals import Minutes

ARRAYS = ("low", "high", "line", "trees.cbm")


def trees(arrays: dict[str, Any]) -> Any:
    from catboost import CatBoostError, CatBoostRegressor

    try:
        return CatBoostRegressor().load_model(blob=arrays["trees.cbm"])
    except CatBoostError as error:
        raise ValueError("its trees cannot be read") from error


def forecasts(
    arrays: dict[str, Any], minutes: Minutes, table: pd.DataFrame, horizons: Sequence[int]
) -> Iterator[np.ndarray]:
    scale = table.filter(like="volatility").to_numpy(float).mean(axis=1, keepdims=True) + 0.02
    relative = table.assign(**table.filter(regex="^target") / scale.astype(np.float32))
    inputs = network.standardised(relative.to_numpy(), arrays)
    point, band = (network.outputs(network.part(arrays, p), inputs) for p in ("point", "band"))
    changes, widths = scale * point, scale * network.widths(band) * arrays["quantile"]
    low, high = arrays["low"], arrays["high"]
    share = (table.to_numpy(float).clip(low, high) - low) / (high - low).clip(1e-6)
    line = (2 * share - 1) @ arrays["line"][:-1] + arrays["line"][-1]
    changes[:, 0] = (changes[:, 0] + line + trees(arrays).predict(np.c_[table, line])) / 2
    for h in horizons:
        known = changes[:, h - 1], minutes.change(h), widths[..., h - 1], minutes.settled(h)
        ratios = online.with_interval(*known, first_step=0.04)
        yield minutes.means["target"] * np.exp(ratios.clip(-7, 7))
