"""Forecasts of the ratio between a coming minute's torque and the last one's, with intervals."""

import tempfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from tbmlib.data.mechanics import CHANNELS
from tbmlib.storage import write_model
from tbmlib.torque.forecaster import network, online
from tbmlib.torque.forecaster.online import MISS_RATE
from tbmlib.torque.forecaster.signals import SOURCES, boring_minutes, signals

OURS = "TorqueForecaster"  # in tables and figures
TARGETS = ("torque", "thrust", "advance_rate")
HORIZONS = range(1, 11)
MIN_PAIRS = 120  # boring minutes that are followed by another
MAX_ROWS = 60_000  # more examples than this make fitting slower, and hardly better
RECENCY = 1.5  # the end of the log counts e**1.5 times as much as its start


class TorqueForecaster(BaseEstimator):
    """Forecasts a coming minute's mean torque, with a 90% interval that adapts along the drive.

    Small networks forecast every horizon. For the next minute they are averaged with a robust
    linear model that CatBoost corrects. `sources` limits what they may see (notebook 18),
    `effort` is the per cent of the usual training to do, and `threads` limits CatBoost's cores.
    """

    def __init__(
        self, sources: Sequence[str] = SOURCES, effort: int = 100, seed: int = 0, threads: int = -1
    ) -> None:
        self.sources, self.effort, self.seed, self.threads = sources, effort, seed, threads

    def fit(self, log: pd.DataFrame, target: str = "torque") -> Self:
        """Learn from a log of readings, with or without its standstills."""
        from catboost import CatBoostRegressor

        if unknown := set(self.sources) - set(SOURCES):
            raise ValueError(f"{unknown.pop()!r} is not a source. Choose from {SOURCES}.")
        if self.effort < 1:
            raise ValueError(f"effort is {self.effort}; give a whole per cent, 1 or more.")
        if target not in TARGETS:
            raise ValueError(f"target is {target!r}; choose from {TARGETS}.")
        _check(log, ["torque", target])
        self.target_ = target
        channels = ["torque", *(c for c in (*CHANNELS[1:], "ring") if c in log and log[c].any())]
        table, changes, place = self._examples(log[channels])
        # Members take turns by stretches, so that overlapping examples stay together.
        member = (place * 4 * network.MEMBERS).astype(int) % network.MEMBERS
        recency = np.exp(RECENCY * place)
        self.channels_, self.signals_ = channels, list(table)
        self.arrays_ = {"pairs": np.isfinite(changes).sum(axis=0)}
        spread = _relative(table).std().to_numpy(float)
        self.arrays_["centre"] = _relative(table).median().to_numpy(float)
        # A signal that never moved in training must not be heard later.
        self.arrays_["gain"] = np.divide(1, spread, where=spread > 1e-6, out=0 * spread)
        standard = self._standard(table)
        self.arrays_["seen"] = np.array([standard.min(axis=0), standard.max(axis=0)])
        inputs, scale = self._inputs(table), _roughness(table)[:, None]

        targets = np.hstack([changes, scale])
        point = network.train(
            inputs, targets, member, recency, _mape_loss, 10, 64, 12 * self.effort, self.seed
        )
        errors = (changes - scale * network.outputs(point, inputs, member)) / scale
        band = network.train(
            inputs, errors, member, recency, _interval_loss, 20, 16, 5 * self.effort, self.seed
        )
        below, above = np.hsplit(np.exp(network.outputs(band, inputs, member).clip(-5, 5)), 2)
        needed = pd.DataFrame(np.maximum(-errors / below, errors / above))
        self.arrays_["stretch"] = needed.quantile(1 - MISS_RATE).clip(0.01).to_numpy()
        for prefix, weights in (("point", point), ("band", band)):
            self.arrays_ |= {f"{prefix}/{name}": values for name, values in weights.items()}

        known = np.isfinite(changes[:, 0])
        table, change = table[known], changes[known, 0]
        # An error of a log ratio, weighted like this, is nearly an error in per cent.
        weight = recency[known] * np.exp(-change.clip(-0.5, 0.5))
        self.arrays_["low"], self.arrays_["high"] = np.quantile(table, [0.001, 0.999], axis=0)
        self.arrays_["line"] = _median_line(self._bounded(table), change, weight)
        line = self._bounded(table) @ self.arrays_["line"]
        self.trees_ = CatBoostRegressor(
            iterations=min(len(table) // 50, 4 * self.effort), depth=6, learning_rate=0.06,
            loss_function="MAE", border_count=32, rsm=0.3, random_seed=self.seed,
            thread_count=self.threads, verbose=False, allow_writing_files=False,
        ).fit(np.column_stack([table, line]), change - line, sample_weight=weight)  # fmt: skip
        return self

    def predict(self, log: pd.DataFrame, horizon: int = 1) -> pd.DataFrame:
        """`forecast`, `lower` and `upper` for the minute `horizon` after each minute of boring."""
        return self.predict_each(log, [horizon])[horizon]

    def predict_each(self, log: pd.DataFrame, horizons: Sequence[int]) -> dict[int, pd.DataFrame]:
        """The same for several horizons, for little more than the cost of one."""
        self._check_fitted()
        for horizon in horizons:
            if horizon not in HORIZONS:
                raise ValueError(f"horizon is {horizon!r}; give whole minutes, from 1 to 10.")
            if self.arrays_["pairs"][int(horizon) - 1] < MIN_PAIRS / 4:
                raise ValueError(
                    f"The training log had too few boring minutes {horizon} apart for this "
                    f"horizon; {MIN_PAIRS // 4} pairs are needed."
                )
        _check(log, self.channels_)
        minutes = boring_minutes(log[self.channels_], self.target_)
        changes, reach = np.empty((0, 10)), np.empty((0, 2, 10))
        if len(minutes.clock):
            changes, reach = self._outlook(signals(minutes, self.sources)[self.signals_])
        return {
            h: online.adapt(minutes, int(h), changes[:, int(h) - 1], reach[..., int(h) - 1])
            for h in horizons
        }

    def _outlook(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Log ratios (minute, horizon), and how far the band reaches (minute, side, horizon)."""
        inputs, scale = self._inputs(table), _roughness(table)[:, None]
        changes = scale * network.outputs(self._weights("point"), inputs)
        line = self._bounded(table) @ self.arrays_["line"]
        correction = self.trees_.predict(np.column_stack([table, line]), thread_count=self.threads)
        changes[:, 0] = (changes[:, 0] + line + correction) / 2
        band = scale * np.exp(network.outputs(self._weights("band"), inputs).clip(-5, 5))
        return changes, band.reshape(-1, 2, len(HORIZONS)) * self.arrays_["stretch"]

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file that `tbmlib.load` opens."""
        self._check_fitted()
        with tempfile.TemporaryDirectory() as folder:
            self.trees_.save_model(str(Path(folder) / "trees.cbm"))
            parts = {**self.arrays_, "trees.cbm": (Path(folder) / "trees.cbm").read_bytes()}
        settings = {"sources": self.sources, "effort": self.effort, "seed": self.seed}
        settings |= {"channels": self.channels_, "signals": self.signals_, "target": self.target_}
        write_model(path, "TorqueForecaster", settings, parts)

    @classmethod
    def _restore(cls, settings: dict[str, Any], parts: dict[str, Any]) -> Self:
        from catboost import CatBoostError, CatBoostRegressor

        self = cls(tuple(settings["sources"]), settings["effort"], settings["seed"])
        self.channels_, self.signals_ = settings["channels"], settings["signals"]
        self.target_ = settings.get("target", "torque")
        try:
            self.trees_ = CatBoostRegressor().load_model(blob=parts["trees.cbm"])
        except CatBoostError as error:
            raise ValueError("its trees cannot be read") from error
        self.arrays_ = {name: parts[name] for name in _ARRAYS}
        return self

    def _check_fitted(self) -> None:
        if not hasattr(self, "trees_"):
            raise ValueError("This forecaster is not fitted yet. Call fit(log) first.")

    def _examples(self, log: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """Signals, the changes that followed, and how far through the log each lies."""
        minutes = boring_minutes(log, self.target_)
        pairs = int(np.isfinite(minutes.change(1)).sum())
        if pairs < MIN_PAIRS:
            raise ValueError(
                f"The log has {pairs} boring minutes that are followed by another, and {MIN_PAIRS} "
                "are needed: about two hours of boring, with at least one reading a minute."
            )
        if np.nanmax(np.abs(minutes.change(1))) < 1e-6:
            raise ValueError("The torque never changes while boring. Is the sensor stuck?")
        # A minute can start at any second, so a fine log holds several sets of examples.
        rows = MAX_ROWS * self.effort // 100
        count = int(np.clip(min(minutes.filled.sum(axis=1).mean(), rows / pairs), 1, 6))
        views = [
            minutes,
            *(boring_minutes(log, self.target_, 60 * k // count) for k in range(1, count)),
        ]
        keep = slice(None, None, -(-pairs // MAX_ROWS))
        table = pd.concat([signals(v, self.sources)[keep] for v in views], ignore_index=True)
        changes = np.vstack([np.column_stack([v.change(h)[keep] for h in HORIZONS]) for v in views])
        place = np.concatenate([np.searchsorted(minutes.clock, v.clock[keep]) for v in views])
        return table, changes.round(7), place / len(minutes.clock)

    def _standard(self, table: pd.DataFrame) -> np.ndarray:
        return (_relative(table).to_numpy() - self.arrays_["centre"]) * self.arrays_["gain"]

    def _inputs(self, table: pd.DataFrame) -> np.ndarray:
        """Wild readings are tamed, and the networks are never asked to extrapolate."""
        standard = self._standard(table).clip(*self.arrays_["seen"])
        return (2 * np.arcsinh(standard / 2)).astype(np.float32)

    def _bounded(self, table: pd.DataFrame) -> np.ndarray:
        """Signals between -1 and 1 over their training range, and a constant."""
        low, high = self.arrays_["low"], self.arrays_["high"]
        share = (table.to_numpy(float).clip(low, high) - low) / (high - low).clip(1e-6)
        return np.column_stack([2 * share - 1, np.ones(len(table))])

    def _weights(self, prefix: str) -> network.Weights:
        return {layer: self.arrays_[f"{prefix}/{layer}"] for layer in network.LAYERS}


_ARRAYS = (
    *("pairs", "centre", "gain", "seen", "stretch", "low", "high", "line"),
    *(f"{prefix}/{layer}" for prefix in ("point", "band") for layer in network.LAYERS),
)


def _check(log: pd.DataFrame, needed: Sequence[str] = ("torque",)) -> None:
    if not isinstance(log, pd.DataFrame) or not isinstance(log.index, pd.DatetimeIndex):
        raise ValueError("A log is a DataFrame with a DatetimeIndex, as tbmlib.read_log returns.")
    if not log.index.is_monotonic_increasing:
        raise ValueError("The log's times are out of order or missing. Use log.sort_index().")
    if missing := [name for name in needed if name not in log]:
        raise ValueError(f"The log lacks {', '.join(missing)}, which this forecaster needs.")
    for name in log.columns.intersection([*CHANNELS, "ring"]):
        if not pd.api.types.is_numeric_dtype(log[name]):
            raise ValueError(f"The log's {name} holds text. tbmlib.read_log makes numbers of it.")


def _roughness(table: pd.DataFrame) -> np.ndarray:
    """How much torque has lately moved from minute to minute."""
    return table.filter(like="roughness").to_numpy(float).mean(axis=1) + 0.02


def _relative(table: pd.DataFrame) -> pd.DataFrame:
    """Torque's signals in units of its roughness, so that calm ground teaches about rough."""
    scale = _roughness(table).astype(np.float32)
    return table.assign(**table.filter(regex="^torque").div(scale, axis=0))


def _mape_loss(outputs: Any, targets: Any) -> Any:
    changes, scale = targets[..., :-1], targets[..., -1:]
    error = (outputs * scale - changes.nan_to_num()).clamp(max=1).expm1().abs()
    nearness = outputs.new_tensor(HORIZONS) ** -2  # the next minute matters most
    return (error * changes.isfinite()) @ nearness


def _interval_loss(outputs: Any, errors: Any) -> Any:
    """The pinball loss of both ends. Outputs are the logarithms of the reach down and up."""
    errors = errors.repeat(1, 1, 2) * outputs.new_tensor([-1] * 10 + [1] * 10)
    reach = outputs.clamp(-5, 5).exp()
    loss = MISS_RATE / 2 * reach + (errors.nan_to_num() - reach).relu()
    return (loss * errors.isfinite()) @ outputs.new_tensor([*HORIZONS] * 2) ** -1.0


def _median_line(inputs: np.ndarray, change: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Least absolute errors, by ridge regressions that discount the last one's outliers."""
    from sklearn.linear_model import ridge_regression

    error = change
    for _ in range(8):
        trust = weight / np.abs(error).clip(0.01)
        line = ridge_regression(inputs, change, 2.0, sample_weight=trust / trust.mean())
        error = change - inputs @ line
    return line
