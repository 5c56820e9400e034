"""The two jobs of scoring: fit a model, ask it, and check its answers and its honesty."""

import inspect
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from tbmlib.cache.seeding import global_seed, seeded
from tbmlib.leaderboard.lookahead import Check, altered

CHECKED_FOLDS = 8


def takes(model: Any, method: str, name: str) -> bool:
    """Whether a method names this argument, or hands its keywords on to one that does."""
    inherited = (getattr(parent, method, None) for parent in (model, *type(model).__mro__))
    for function in filter(callable, inherited):
        parameters = inspect.signature(function).parameters
        if name in parameters or not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
            return name in parameters
    return False


def follows_the_drive(model: Any) -> bool:
    """Such a classifier is shown unlabelled rings too, and where each drive starts."""
    return any(takes(model, method, "known") for method in ("fit", "predict", "predict_proba"))


def _call(model: Any, method: str, *inputs: Any, **offered: Any) -> Any:
    """Call with copies of the inputs, and with those of the keywords that it asks for."""
    wanted = {k: v for k, v in offered.items() if k == "target" or takes(model, method, k)}
    with global_seed(0):
        return getattr(model, method)(*deepcopy(inputs), **deepcopy(wanted))


def _as_fitted(model: Any) -> Any:
    """A copy for each question, since a model may go on learning as it answers."""
    with suppress(TypeError, RuntimeError):  # some hold a lock or a graph, and cannot be copied
        return deepcopy(model)
    return model


def forecast(
    log: pd.DataFrame, scored: pd.DataFrame, model: Any, target: str, cut: pd.Timestamp
) -> pd.DataFrame:
    """`forecast`, `lower`, `upper` and the `seconds` taken, for each scored minute."""
    minutes, size, started = scored.index, scored[["last"]].to_numpy(), time.perf_counter()
    model = seeded(model, 0)
    _call(model, "fit", log[log.index < cut], target=target)

    def ask(readings: pd.DataFrame, wanted: pd.DatetimeIndex = minutes) -> pd.DataFrame:
        return _forecasts(_call(_as_fitted(model), "predict", readings, scored_minutes=wanted))

    answers = _complete(ask(log), minutes)
    seconds = time.perf_counter() - started + getattr(model, "seconds_saved_", 0)  # by the cache

    def relative(given: Callable[[], pd.DataFrame], rows: slice) -> np.ndarray:
        return given().reindex(minutes[rows], columns=answers.columns).to_numpy() / size[rows]

    check = Check(partial(relative, partial(ask, log), slice(None)), [answers.to_numpy() / size])
    # A model that peeks gains most where it peeks, so that is where the log is cut.
    gain = (scored["last"] - scored["actual"]).abs() - (
        answers["forecast"] - scored["actual"]
    ).abs()
    parts = np.split(np.arange(len(minutes)), [len(minutes) // 10, len(minutes) // 2])
    for number, part in enumerate(parts):
        place = part[gain.to_numpy()[part].argmax()]
        rows, first = slice(max(place - 30, 0), place + 1), log.index.searchsorted(minutes[place])
        decoy = altered(
            log,
            first,
            list(log.select_dtypes("number").columns.difference(["ring"], sort=False)),
            number,
        )
        # A cut may hardly move the whole log's mean, so the first test is with a decoy.
        changed = log.iloc[:first] if number else decoy
        inputs = partial(ask, changed, minutes[rows]), partial(ask, decoy)
        if check.cut_matters(rows, *(partial(relative, given, rows) for given in inputs)):
            raise ValueError(
                f"The model looks ahead: its forecasts up to {minutes[place]} change with the "
                "readings from that minute on. A forecast may use only the readings before its "
                "minute: no centred windows, and no scaling by the whole log."
            )
    return answers.assign(seconds=seconds / len(answers))


def _forecasts(given: Any) -> pd.DataFrame:
    table = given.to_frame("forecast") if isinstance(given, pd.Series) else given
    if not isinstance(table, pd.DataFrame) or not isinstance(table.index, pd.DatetimeIndex):
        raise ValueError(
            f"predict gave a {type(given).__name__} of shape {np.shape(given)} with no times. It "
            "must give a DataFrame with a `forecast` column, indexed by the minute forecast."
        )
    columns = [name for name in ("forecast", "lower", "upper") if name in table]
    if columns not in (["forecast"], ["forecast", "lower", "upper"]):
        raise ValueError(
            f"predict gave the columns {list(table)}. It must give `forecast`, with both or "
            "neither of `lower` and `upper`."
        )
    if table.index.has_duplicates:
        twice = table.index[table.index.duplicated()][0]
        raise ValueError(f"predict gave more than one forecast for {twice}.")
    return table[columns].astype(float)


def _complete(table: pd.DataFrame, minutes: pd.DatetimeIndex) -> pd.DataFrame:
    answers = table.reindex(minutes)
    faults = {
        "is missing (one is due for the minute after each boring minute)": ~minutes.isin(
            table.index
        ),
        "is NaN or infinite": ~np.isfinite(answers).all(axis=1),
        "has `lower` above `upper`": answers.get("lower", 0) > answers.get("upper", 0),
    }
    for fault, where in faults.items():
        if np.any(where):
            raise ValueError(
                f"The forecast {fault} for {np.sum(where)} of the {len(minutes)} scored minutes, "
                f"first for {minutes[where][0]}."
            )
    return answers


def classify(
    table: pd.DataFrame,
    shown: np.ndarray,
    scored: np.ndarray,
    model: Any,
    delays: Sequence[int | None],
    fold: int,
) -> dict[int | None, pd.DataFrame]:
    """For each delay: the class `predicted`, `p0`, `p1`... and the `seconds`, for each scored ring.

    The model is fitted on the first `len(shown)` rings, with the labels that `shown` marks.
    """
    table = table.iloc[: max(len(shown), scored[-1] + 1)]
    classes, rings = table["ground"].cat.categories, table.drop(columns="ground")
    labels = table["ground"].astype(object)
    if not follows_the_drive(model):
        # Most estimators refuse a gap, so it repeats the last reading.
        rings = rings.drop(columns="drive", errors="ignore").ffill()
        rings = rings.fillna(rings.iloc[: len(shown)].median()).fillna(0)
    results, fitted = {}, None
    for delay in delays:
        if fitted is None or takes(model, "fit", "known") or takes(model, "fit", "delay"):
            started = time.perf_counter()
            fitted = fit_fold(seeded(model, 0), rings, labels, shown, delay)
            fitting = time.perf_counter() - started
        started = time.perf_counter()
        ask = partial(_classes, fitted, classes, labels[: len(shown)][shown], delay)
        whole = ask(rings, labels)
        seconds = fitting + time.perf_counter() - started
        if fold < CHECKED_FOLDS:
            _check_rings(ask, whole, rings, labels, scored, delay, fold)
        called, probabilities = np.hsplit(whole[scored], 2)
        answers = pd.DataFrame(probabilities).add_prefix("p")
        results[delay] = answers.assign(
            predicted=called.argmax(axis=1), seconds=seconds / len(scored)
        )
    return results


def fit_fold(
    model: Any, rings: pd.DataFrame, labels: pd.Series, shown: np.ndarray, delay: int | None
) -> Any:
    X, y = rings.iloc[: len(shown)], labels.iloc[: len(shown)].where(shown)
    if not follows_the_drive(model):
        X, y = X[shown], y[shown].infer_objects()
    with warnings.catch_warnings():
        # A fold is short of labels by design; a fit on all of them gives the warnings that count.
        warnings.filterwarnings("ignore", "The class(ifier)? ")
        try:
            _call(model, "fit", X, y, **({"known": y, "delay": delay} if delay else {}))
        except Exception as error:
            if y.nunique() == 1:  # which many refuse, though there is only one thing to learn
                return LastLabel().fit(X, y)
            if "Invalid classes inferred" in str(error):
                return Numbered(model).fit(X, y)
            raise
    return model


def _classes(
    model: Any,
    classes: pd.Index,
    learned: pd.Series,
    delay: int | None,
    rings: pd.DataFrame,
    known: pd.Series,
) -> np.ndarray:
    """For each ring, a 1 under the class that `predict` gives, and then the probabilities."""
    offered = {}
    if delay:  # no ring here may use the last few labels, so they are not shown at all
        offered = {"known": known.where(known.index + delay < len(known)), "delay": delay}

    def ask(method: str) -> Any:
        return _call(_as_fitted(model), method, rings, **offered)

    def positions(labels: Any, source: str) -> np.ndarray:
        labels = np.asarray(labels, dtype=object).ravel()
        if ((found := classes.astype(object).get_indexer(labels)) < 0).any():
            raise ValueError(
                f"{source} gave {labels[found < 0][0]!r}, which is not one of the classes "
                f"{classes.tolist()}. Every ring needs an answer, under its own label and not NaN."
            )
        return found

    predicted, each = ask("predict"), np.eye(len(classes))
    if np.shape(predicted) not in ((len(rings),), (len(rings), 1)):
        raise ValueError(
            f"predict gave the shape {np.shape(predicted)} for {len(rings)} rings. "
            "It must give one label for each."
        )
    called = each[positions(predicted, "predict")]
    if not hasattr(model, "predict_proba"):
        return np.hstack([called, called])
    given = ask("predict_proba")
    names = getattr(given, "columns", getattr(model, "classes_", sorted(learned.unique())))
    chances = np.asarray(given, dtype=float)
    if chances.shape != (len(rings), len(names)):
        raise ValueError(
            f"predict_proba gave the shape {chances.shape} for {len(rings)} rings and the classes "
            f"{list(names)}. It must give a row for each ring and a column for each class."
        )
    if not ((chances >= -1e-6).all() and np.allclose(chances.sum(axis=1), 1, atol=1e-3)):
        raise ValueError("predict_proba gave NaN, a negative number or a row whose sum is not 1.")
    return np.hstack([called, chances @ each[positions(names, "predict_proba")]])


def _check_rings(
    ask: Callable[[pd.DataFrame, pd.Series], np.ndarray],
    whole: np.ndarray,
    rings: pd.DataFrame,
    labels: pd.Series,
    scored: np.ndarray,
    delay: int | None,
    fold: int,
) -> None:
    """One test for each fit: a cut and a decoy by turns."""
    # The test falls where the first label that a ring may not see is of new ground.
    codes, lag = pd.Series(pd.factorize(labels.ffill())[0]), delay or 0
    changes = (codes != codes.shift()).shift(lag - 1, fill_value=False).to_numpy()[scored]
    places = scored[changes] if changes[:-1].any() else scored
    place = int(places[(len(places) - 1) // 2])
    rows, met = slice(place + 1), labels.dropna().unique()
    others = labels.map(dict(zip(met, np.roll(met, 1), strict=True))).astype(object)

    def cut() -> np.ndarray:
        return ask(rings.iloc[rows], labels.iloc[rows])

    def decoy() -> np.ndarray:
        sensors = altered(rings, place + 1, [n for n in rings if n != "drive"], fold // 2)
        return ask(sensors, labels.where(labels.index <= place - lag, others))[rows]

    check = Check(partial(ask, rings, labels), [whole])
    if check.matters(rows, decoy) if fold % 2 else check.cut_matters(rows, cut, decoy):
        labelled = f", or with labels less than {delay} rings behind" if delay else ""
        raise ValueError(
            f"The model looks ahead: its answers up to row {place} change with later rings"
            f"{labelled}. It may use only the past: no centred windows, and no scaling by the "
            "whole input."
        )


class LastLabel:
    """Copies the latest label that it may know."""

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        self.last_ = y.dropna().iloc[-1]
        return self

    def predict(self, X: pd.DataFrame, known: Any = None, delay: int = 1) -> np.ndarray:
        logged = pd.Series(None if known is None else list(known), range(len(X)), object)
        return logged.shift(delay).ffill().fillna(self.last_).to_numpy()


class Numbered:
    """Numbers the classes from 0, for XGBoost, which takes no other labels."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        self.classes_, numbers = np.unique(y, return_inverse=True)
        self.model.fit(X, numbers)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.classes_[self.model.predict(X)]

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict_proba(X)
