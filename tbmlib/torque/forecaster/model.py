"""Forecasts of a coming minute's torque, thrust or advance rate, with intervals."""

from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

from tbmlib.data.mechanics import CHANNELS
from tbmlib.storage import write_model
from tbmlib.torque.forecaster import fitting, format1, network, online
from tbmlib.torque.forecaster.network import HORIZONS
from tbmlib.torque.forecaster.regressors import regression
from tbmlib.torque.forecaster.signals import SOURCES, Minutes, boring_minutes, signals

OURS = "TorqueForecaster"  # in tables and figures
TARGETS = ("torque", "thrust", "advance_rate")
COLUMNS = ["forecast", "lower", "upper"]
MIN_PAIRS = 120  # boring minutes that are followed by another


class TorqueForecaster(BaseEstimator):
    """Forecasts a coming minute's mean torque, thrust or advance rate, and learns along the drive.

    A recursive ridge regression and an ensemble of small networks are combined by their recent
    errors. The interval holds a share `coverage` of the minutes. `sources` limits what the models
    see (notebook 18), `effort` is the per cent of the usual training, `half_life` is the minutes
    of boring after which the ridge has half forgotten, and `threads` limits the cores of a fit.

    >>> from tbmlib.data.simulate import simulate_log
    >>> log = simulate_log(n_subseries=6)
    >>> forecaster = TorqueForecaster(effort=5).fit(log[:2500], target="thrust")
    >>> list(forecaster.predict(log[2500:], horizon=2))
    ['forecast', 'lower', 'upper']
    """

    def __init__(
        self,
        sources: Sequence[str] = SOURCES,
        effort: int = 100,
        seed: int = 0,
        threads: int = -1,
        coverage: float = 0.9,
        half_life: float = 2000,
    ) -> None:
        self.sources, self.effort, self.seed, self.threads = sources, effort, seed, threads
        self.coverage, self.half_life = coverage, half_life

    def fit(self, log: pd.DataFrame, target: str = "torque") -> Self:
        """Learn from a log of readings, with or without its standstills."""
        self._check_settings(target)
        _check(log, ["torque", target])
        read = [name for name in (*CHANNELS, "ring") if name in log and log[name].any()]
        channels = [name for name in (*CHANNELS, "ring") if name in ("torque", target, *read)]
        minutes = boring_minutes(log[channels], target)
        if (pairs := np.isfinite(minutes.change(1)).sum()) < MIN_PAIRS:
            raise ValueError(
                f"The log has {pairs} boring minutes that are followed by another, and {MIN_PAIRS} "
                f"are needed: about two hours of boring, with a reading of {target} each minute."
            )
        if np.nanmax(np.abs(minutes.change(1))) < 1e-6:
            raise ValueError(f"The {target} never changes while boring. Is the sensor stuck?")
        views = fitting.shifted_views(log[channels], target, minutes, self.effort)
        settings = self.sources, self.effort, self.seed, self.coverage, self.half_life
        with threadpool_limits(self.threads if self.threads > 0 else None):
            self.arrays_ = fitting.fit_arrays(views, *settings) | {"trained_on": _marks(minutes)}
        self.target_, self.channels_ = target, channels
        self.training_ = {
            "source": str(log.attrs.get("source", "")),
            "minutes": len(minutes.index),
            "first_time": log.index[0].isoformat(),
            "last_time": log.index[-1].isoformat(),
        }
        return self

    def predict(self, log: pd.DataFrame, horizon: int = 1) -> pd.DataFrame:
        """`forecast`, `lower` and `upper` for the minute `horizon` after each minute of boring.

        It learns from `log` as it goes, and the forecaster itself is left as it was fitted.
        """
        return self.predict_each(log, [horizon])[horizon]

    def predict_each(self, log: pd.DataFrame, horizons: Sequence[int]) -> dict[int, pd.DataFrame]:
        """The same for several horizons, for less than the cost of asking for each."""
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
        minutes, steps = boring_minutes(log[self.channels_], self.target_), list(map(int, horizons))
        if not len(minutes.clock):
            return {h: pd.DataFrame([], minutes.index, COLUMNS, float) for h in horizons}
        given = minutes, signals(minutes, self.sources), steps
        each = (
            format1.forecasts(self.arrays_, *given)
            if "trees.cbm" in self.arrays_
            else self._forecasts(*given)
        )
        return {
            h: pd.DataFrame(values.T, minutes.index + pd.Timedelta(minutes=h), COLUMNS)
            for h, values in zip(steps, each, strict=True)
        }

    def _forecasts(
        self, minutes: Minutes, table: pd.DataFrame, horizons: Sequence[int]
    ) -> Iterator[np.ndarray]:
        """For each horizon, the forecast and the two ends of its interval."""
        arrays, problem = self.arrays_, regression(minutes, table, self.sources)
        inputs = network.standardised(problem.features, arrays)
        point, band = (network.outputs(network.part(arrays, p), inputs) for p in ("point", "band"))
        widths = problem.spread[:, None] * network.widths(band) * arrays["quantile"]
        # Errors on the training minutes flatter the models, so they teach nothing a second time.
        new, last = ~_among(minutes, arrays["trained_on"]), minutes.means["target"]
        # The more the ridge knows, the less a few minutes can change, so the less often it refits.
        every = int(np.clip(self.training_["minutes"] / 100, 3, 30))
        for h in horizons:
            outcome, settled = np.where(new, minutes.ahead(h), np.nan), minutes.settled(h)
            y, sums = problem.output(outcome), (arrays["gram"][h - 1], arrays["moment"][h - 1])
            ridge = online.RecursiveRidge(*sums, problem.penalties, self.half_life)
            linear = ridge.follow(problem.inputs, y, problem.weight, settled, every)
            both = np.column_stack([linear, point[:, h - 1]])
            forecast = problem.forecast(online.combine(both, y, settled))
            change, actual = (np.array([forecast, outcome]) - last) / problem.level
            ends = online.with_interval(change, actual, widths[..., h - 1], settled, self.coverage)
            yield (last + problem.level * ends).clip(0)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file that `tbmlib.load` opens."""
        self._check_fitted()
        fitted = {"target": self.target_, "channels": self.channels_, "training": self.training_}
        settings = self.get_params() | fitted | {"sources": list(self.sources)}
        write_model(path, "TorqueForecaster", settings, self.arrays_)

    @classmethod
    def _restore(cls, settings: dict[str, Any], parts: dict[str, Any]) -> Self:
        if settings["format"] == 1:
            settings = cls().get_params() | {"target": "torque", "training": {}} | settings
            parts = parts | {"quantile": parts["stretch"]}
        self = cls(**{name: settings[name] for name in cls().get_params()})
        self.sources, self.target_ = tuple(self.sources), settings["target"]
        self.channels_, self.training_ = settings["channels"], settings["training"]
        names = ["pairs", "centre", "gain", "seen", "quantile"]
        names += [f"{prefix}/{layer}" for prefix in ("point", "band") for layer in network.LAYERS]
        names += ("gram", "moment", "trained_on") if self.training_ else format1.ARRAYS
        self.arrays_ = {name: parts[name] for name in names}
        if not self.training_:
            format1.trees(parts)  # so that damage is found on opening
        return self

    def _check_settings(self, target: str) -> None:
        if target not in TARGETS:
            raise ValueError(f"target is {target!r}; choose from {TARGETS}.")
        if unknown := set(self.sources) - set(SOURCES):
            raise ValueError(f"{unknown.pop()!r} is not a source. Choose from {SOURCES}.")
        if self.effort < 1:
            raise ValueError(f"effort is {self.effort}; give a whole per cent, 1 or more.")
        if not 0 < self.coverage < 1:
            raise ValueError(f"coverage is {self.coverage}; give a share, such as 0.9.")
        if not self.half_life > 0:
            raise ValueError(f"half_life is {self.half_life}; give minutes, more than 0.")

    def _check_fitted(self) -> None:
        if not hasattr(self, "arrays_"):
            raise ValueError("This forecaster is not fitted yet. Call fit(log) first.")


def _check(log: pd.DataFrame, needed: Sequence[str]) -> None:
    if not isinstance(log, pd.DataFrame) or not isinstance(log.index, pd.DatetimeIndex):
        raise ValueError("A log is a DataFrame with a DatetimeIndex, as tbmlib.read_log returns.")
    if not log.index.is_monotonic_increasing:
        raise ValueError("The log's times are out of order or missing. Use log.sort_index().")
    if missing := [name for name in dict.fromkeys(needed) if name not in log]:
        raise ValueError(f"The log lacks {', '.join(missing)}, which this forecaster needs.")
    for name in log.columns.intersection([*CHANNELS, "ring"]):
        if not pd.api.types.is_numeric_dtype(log[name]):
            raise ValueError(f"The log's {name} holds text. tbmlib.read_log makes numbers of it.")


def _marks(minutes: Minutes) -> np.ndarray:
    """Each minute's time and next step, which tell it from the same minute of another drive."""
    return np.array([minutes.clock, minutes.change(1)])


def _among(minutes: Minutes, marks: np.ndarray) -> np.ndarray:
    clock, step = _marks(minutes)
    return np.abs(pd.Series(marks[1], marks[0]).reindex(clock).to_numpy() - step) < 1e-9
