"""Fitting the classifier, and calibrating it on each stretch of rings by those before it."""

import numpy as np

from tbmlib.ground.classifier import calibration, context, ensemble, inference, logged
from tbmlib.ground.classifier.ensemble import Arrays
from tbmlib.ground.classifier.inference import Table

FAMILIAR = 0.99  # the share of the training rings that are not unfamiliar
LATEST = 5000  # labelled rings, which are plenty for the conditional logit's few weights
# The share of `max_error` that the walk may use, at each lag and from the sensors alone. The lags
# are judged on the rings that chose the weights, and their errors come in longer bursts.
MARGINS = (2 / 3, 1 / 2, 1 / 2, 1 / 2, 1 / 2, 1)
SENSORS_BURST = 3  # rings: about how long the sensors stay wrong while sure


def labelled_rings(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Their rows, drive after drive, and their places, which keep the drives a stretch apart."""
    order = np.argsort(table.drive, kind="stable")
    place = np.flatnonzero(table.truth[order] >= 0)
    return order[place], place + calibration.STRETCH * table.drive[order[place]]


def learn(
    table: Table, n_trees: int, random_state: int, coverage: float, max_error: float
) -> tuple[Arrays, bool]:
    """The model's arrays, and whether there was evidence enough to calibrate it."""
    model, members = walk_forward(table, n_trees, random_state)
    rows, place = labelled_rings(table)
    truth, votes = table.truth[rows], ensemble.soft_vote(model, members)
    options, which = logged_choices(model, table, votes)
    model["weights"] = logged.fit_weights(options, truth[which])

    # Nothing is promised of a class before it has been met.
    scored = np.flatnonzero(votes[np.arange(len(rows)), truth] > 1e-9)
    calibrated = calibration.enough_evidence(place, truth) and len(scored) > 0
    # A few boreholes cannot show what is usual, but the rings between them can.
    usual = table.context[rows if calibrated else slice(None), 0]
    model |= calibration.usual_shape(usual)
    distance = calibration.mahalanobis(usual, model["centre"], model["whitener"])
    model["unfamiliar_from"] = np.array(np.quantile(distance, FAMILIAR))
    model["stuck_after"] = 2 * context.unchanged_for(table.features, table.drive).max(axis=0) + 4
    # One threshold for each lag, and a last for the sensors alone. These promise nothing.
    plausible_from = model["plausible_from"] = np.zeros(len(logged.LAGS) + 1)
    confident_from = model["confident_from"] = np.full(len(logged.LAGS) + 1, np.inf)
    model["temperature"] = np.array(1.0)
    if not calibrated:
        return model, False

    def calibrate(level: int, at: np.ndarray, p: np.ndarray, sure: np.ndarray, burst: int) -> None:
        earned, wrong = p[np.arange(len(at)), truth[at]], p.argmax(axis=1) != truth[at]
        plausible_from[level] = calibration.conformal_threshold(earned[earned > 0], coverage)
        confident_from[level] = calibration.selective_threshold(
            sure, wrong, place[at], max_error * MARGINS[level], burst
        )

    later = scored[len(scored) // 2 :]  # their models are the most like the final one
    model["temperature"] = np.array(calibration.best_temperature(votes[later], truth[later]))
    alone = calibration.temperature_scaled(votes[scored], model["temperature"])
    calibrate(-1, scored, alone, ensemble.agreement(members[:, scored]).max(axis=1), SENSORS_BURST)
    informed = logged.probabilities(options, model["weights"])
    for level, lag in enumerate(logged.LAGS):
        near = np.flatnonzero(np.searchsorted(logged.LAGS, options.gap) == level)
        at, once = np.unique(which[near], return_index=True)
        p = informed[near[once]]
        # A change that the sensors do not show is missed until its first label arrives.
        calibrate(level, at, p, p.max(axis=1), burst=lag)
    return model, True


def walk_forward(table: Table, n_trees: int, seed: int) -> tuple[Arrays, np.ndarray]:
    """The sensors' model, and its members' answers for each labelled ring from earlier rings only.

    The first stretch has no earlier rings, and its answers are zeros.
    """
    rows, place = labelled_rings(table)
    rings, truth, n_classes = table.context[rows], table.truth[rows], len(table.classes)
    few, members, weight = -(-n_trees // 6), np.zeros((2, len(rows), n_classes)), 0.5
    for earlier, later in calibration.forward_folds(place):
        fold = ensemble.fit_ensemble(rings[earlier], truth[earlier], n_classes, few, seed)
        members[:, later] = ensemble.members(fold, rings[later])
    if calibration.enough_evidence(place, truth):
        weight = ensemble.tree_weight(rings, truth, n_classes, few, seed)
    return ensemble.fit_ensemble(rings, truth, n_classes, n_trees, seed) | {
        "tree_weight": np.array(weight),
        "metric": context.whitener(table.context[:, 0], logged.RIDGE),
        "examples": rings[:, 0],
        "example_truth": truth,
    }, members


def logged_choices(
    model: Arrays, table: Table, votes: np.ndarray
) -> tuple[logged.Choices, np.ndarray]:
    """What the labelled rings had to choose between at each lag, and which of them each one is."""
    rows, _ = labelled_rings(table)
    of_all = np.zeros((len(table.truth), votes.shape[1]))
    of_all[rows] = votes
    latest = np.arange(len(rows))[-LATEST:]
    options = logged.joined(
        inference.choices(model, table._replace(delay=lag), of_all, table.context, True).take(
            rows[latest]
        )
        for lag in logged.LAGS
    )
    usable = np.isfinite(options.gap)
    return options.take(usable), np.tile(latest, len(logged.LAGS))[usable]
