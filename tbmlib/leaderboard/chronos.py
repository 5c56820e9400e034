"""Chronos-2 (Ansari and colleagues, 2025), a pretrained forecaster, with no further training.

It needs the `chronos` extra, and downloads its weights from Hugging Face.
"""

import hashlib
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd

from tbmlib.data.mechanics import is_boring

CONTEXT = 192  # boring steps
# One pass forecasts all three targets, so each task finds the others' work under its input.
_QUANTILES: dict[tuple[int, bytes], np.ndarray] = {}


@cache
def _pipeline() -> Any:
    from chronos import Chronos2Pipeline  # type: ignore[import-not-found]

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


class Chronos2:
    """Reads torque, thrust and advance together, and averages the medians of the minute's steps.

    A step is ten seconds if the log is that fine, and otherwise a minute. Only then is there an
    interval, since the quantiles of steps are not those of their mean.
    """

    def fit(self, log: pd.DataFrame, target: str = "torque") -> Self:
        self.channels_ = [name for name in ("torque", "thrust", "advance_rate") if name in log]
        fine = log.index.to_series().diff().median() <= pd.Timedelta(seconds=10)
        self.target_, self.steps_ = target, 6 if fine else 1
        return self

    def predict(self, log: pd.DataFrame, scored_minutes: pd.DatetimeIndex) -> pd.DataFrame:
        boring = log.loc[is_boring(log), self.channels_]
        steps = boring.groupby(boring.index.floor(f"{60 // self.steps_}s")).mean()
        values = steps.to_numpy(np.float32).T
        ends = steps.index.searchsorted(scored_minutes)
        contexts = [values[:, max(end - CONTEXT, 0) : end] for end in ends]
        keys = [(self.steps_, hashlib.sha256(c.tobytes()).digest()) for c in contexts]
        if new := {k: c.copy() for k, c in zip(keys, contexts, strict=True) if k not in _QUANTILES}:
            quantiles, _ = _pipeline().predict_quantiles(
                list(new.values()), self.steps_, [0.5, 0.05, 0.95], batch_size=96
            )
            _QUANTILES.update(zip(new, (q.numpy().mean(axis=1) for q in quantiles), strict=True))
        rows = [_QUANTILES[key][self.channels_.index(self.target_)] for key in keys]
        table = pd.DataFrame(rows, scored_minutes, ["forecast", "lower", "upper"])
        return table if self.steps_ == 1 else table[["forecast"]]
