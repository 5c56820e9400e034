"""How far each answer can be trusted: the parts of `GroundClassifier.assess`."""

import numpy as np
import pandas as pd

from tbmlib.ground.classifier import calibration, context, ensemble, inference, logged
from tbmlib.ground.classifier.ensemble import Arrays
from tbmlib.ground.classifier.inference import Table

TREES_A_DRAW = 20


def unfamiliar(model: Arrays, table: Table) -> np.ndarray:
    """Rings far from the training rings, or whose sensors are all silent or all stuck."""
    distance = calibration.mahalanobis(table.context[:, 0], model["centre"], model["whitener"])
    silent = table.features.isna().all(axis=1).to_numpy()
    stuck = context.unchanged_for(table.features, table.drive).min(axis=1) >= context.STALE_AFTER
    return (distance > model["unfamiliar_from"]) | silent | stuck


def plausible(
    model: Arrays,
    table: Table,
    chances: np.ndarray,
    gap: np.ndarray,
    strange: np.ndarray,
    coverage: float,
) -> np.ndarray:
    """For each ring and class, whether its probability reaches the threshold for that lag."""
    threshold = model["plausible_from"][np.searchsorted(logged.LAGS, gap)]
    threshold[strange & (gap > logged.LAGS[-1])] = 0  # with nothing to go by, rule nothing out
    earned = chances[np.arange(len(chances)), table.truth]
    # The training rings are answered too well to say anything of the others.
    informative = (table.truth >= 0) & (earned > 0) & inference.unseen(model, table)
    for rows in table.drives:
        places = np.flatnonzero(informative[rows])
        factors = calibration.adaptive_factors(
            threshold[rows[places]], earned[rows[places]], coverage
        )
        threshold[rows] *= factors[np.searchsorted(places + table.delay, range(len(rows)), "right")]
    return (chances >= np.minimum(threshold, chances.max(axis=1))[:, None]) & (chances > 0)


def sure(model: Arrays, members: np.ndarray, chances: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """Rings as sure as those that seldom erred on the walk, by the labels or by the sensors."""
    *by_lag, of_sensors = model["confident_from"]
    by_labels = chances.max(axis=1) >= np.append(by_lag, np.inf)[np.searchsorted(logged.LAGS, gap)]
    likely = chances[:, : members.shape[2]] >= min(of_sensors, 0.9)  # the labels may overrule them
    return by_labels | (likely & (ensemble.agreement(members) >= of_sensors)).any(axis=1)


def sound(model: Arrays, table: Table) -> np.ndarray:
    """Rings whose sensors have shown that they work: none is long silent or long stuck."""
    unchanged = context.unchanged_for(table.features, table.drive)
    moved = (unchanged.min(axis=1) == 0) & pd.Series(table.drive).duplicated().to_numpy()
    stuck = (unchanged > model["stuck_after"]).any(axis=1)
    return moved & ~stuck & ~context.stale(table.features, table.drive)


def flip_rate(
    model: Arrays,
    table: Table,
    votes: np.ndarray,
    best: np.ndarray,
    amplitude: float,
    draws: int,
    seed: int,
) -> np.ndarray:
    """The share of the draws of faulty sensors that change each ring's class.

    A draw asks only some of the trees how far it moves the vote, and the next asks others.
    """

    def vote_of(trees: slice, rings: np.ndarray) -> np.ndarray:
        return inference.vote(model, rings, ensemble.members(model, rings, trees))

    sensors, flips = context.sensors_behind(list(table.features)), np.zeros(len(best))
    factors = np.random.default_rng(seed).uniform(
        1 - amplitude, 1 + amplitude, (draws, len(sensors))
    )
    groups = max(len(model["roots"]) // TREES_A_DRAW, 1)
    for group in range(min(groups, draws)):
        trees = slice(group, None, groups)
        rest = votes - vote_of(trees, table.context)
        for draw in factors[group::groups]:
            read = context.miscalibrated(table.features, dict(zip(sensors, draw, strict=True)))
            rings = context.context(read, table.drive, model["knee"], model["usual"])
            moved = (rest + vote_of(trees, rings)).clip(0)
            chances, _ = inference.chances(model, table._replace(context=rings), moved)
            flips += chances.argmax(axis=1) != best
    return flips / draws
