"""From a training log to the arrays that a forecaster keeps."""

from collections.abc import Collection
from functools import partial

import numpy as np
import pandas as pd

from tbmlib.torque.forecaster import network, online
from tbmlib.torque.forecaster.network import HORIZONS
from tbmlib.torque.forecaster.regressors import Regression, regression
from tbmlib.torque.forecaster.signals import Minutes, boring_minutes, signals

MAX_ROWS = 60_000  # more examples than this make fitting slower, and hardly better
RECENCY = 1.5  # to the networks, the end of the log counts e**1.5 times as much as its start


def shifted_views(log: pd.DataFrame, target: str, minutes: Minutes, effort: int) -> list[Minutes]:
    """A minute can start at any second, so a fine log holds up to six sets of examples."""
    wanted = MAX_ROWS * min(effort, 100) / 100 / len(minutes.clock)
    count = int(np.clip(min(minutes.filled.sum(axis=1).mean(), wanted), 1, 6))
    return [minutes, *(boring_minutes(log, target, 60 * k // count) for k in range(1, count))]


def examples(
    views: list[Minutes], sources: Collection[str]
) -> tuple[Regression, np.ndarray, np.ndarray]:
    """The latest examples of all views in order, their outcomes (row, horizon) and their times."""
    parts = []
    for number, view in enumerate(views):
        *rows, penalties = regression(view, signals(view, sources), sources)
        outcomes = np.column_stack([view.ahead(h) for h in HORIZONS])
        parts.append((*rows, outcomes, view.clock - number / len(views)))
    order = np.argsort(np.concatenate([part[-1] for part in parts]))[-MAX_ROWS:]
    *rows, outcomes, time = (np.concatenate(column)[order] for column in zip(*parts, strict=True))
    return Regression._make([*rows, penalties]), outcomes, time


def fit_arrays(
    views: list[Minutes],
    sources: Collection[str],
    effort: int,
    seed: int,
    coverage: float,
    half_life: float,
) -> dict[str, np.ndarray]:
    """The ridge's sums, the networks of the forecast, and those of its interval."""
    problem, outcomes, time = examples(views, sources)
    y, size = problem.output(outcomes.T).T, len(problem.penalties)
    arrays = network.standardisation(problem.features) | {"pairs": np.isfinite(y).sum(axis=0)}

    # The ridge walks through the log in 40 strides, forecasting each before it learns from it.
    weight = problem.weight / len(views) ** 0.7  # overlapping examples say less than separate ones
    grams, moments, walked = np.zeros((10, size, size)), np.zeros((10, size)), np.empty(y.shape)
    for k, horizon in enumerate(HORIZONS):
        ridge = online.RecursiveRidge(
            grams[k], moments[k], problem.penalties, half_life * len(views)
        )
        settled = np.searchsorted(time, time - horizon + 0.01)
        walked[:, k] = ridge.follow(problem.inputs, y[:, k], weight, settled, len(y) // 40)
        grams[k], moments[k] = ridge.gram, ridge.moment

    # Members take turns by stretches, so that overlapping examples stay together.
    inputs, place = network.standardised(problem.features, arrays), np.arange(len(y)) / len(y)
    member = (place * 4 * network.MEMBERS).astype(int) % network.MEMBERS
    steps = int(np.clip(len(y) / 50, 200, 800) * effort / 100)
    train = partial(network.train, inputs, member, np.exp(RECENCY * place), seed=seed)
    targets = np.column_stack([y, problem.spread.clip(max=1).round(5)])
    point = train(targets, network.absolute_loss, n_outputs=10, neurons=64, steps=steps)

    # The interval learns from forecasts whose models had not learned the outcome.
    held_out = (network.outputs(point, inputs, member) + walked) / 2
    errors = y - problem.output(problem.forecast(held_out.T)).T
    loss = partial(network.pinball_loss, coverage=coverage)
    band = train(errors, loss, n_outputs=20, neurons=16, steps=steps // 2)
    scores = online.conformity(errors, network.widths(network.outputs(band, inputs, member)))
    arrays["quantile"] = pd.DataFrame(scores).quantile(coverage).clip(0.01).to_numpy()
    for prefix, weights in (("point", point), ("band", band)):
        arrays |= {f"{prefix}/{name}": values for name, values in weights.items()}
    return arrays | {"gram": grams, "moment": moments}
