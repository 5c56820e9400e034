"""The ground from the sensors alone: a soft vote of extra trees and a logistic regression.

Extra trees (Geurts and others, 2006) follow sharp boundaries, and the regression holds up in
unlike ground. scikit-learn fits both, and they are kept as plain arrays so that they can be saved.
"""

import numpy as np
from scipy.special import softmax

from tbmlib.ground.classifier.context import EVERYTHING, SHORT, view

Arrays = dict[str, np.ndarray]
ALL = slice(None)
BLOCKS = 25
TREE_ODDS = 4  # before any evidence: trees need no particular shape of boundary


def fit_ensemble(
    context: np.ndarray, truth: np.ndarray, n_classes: int, trees: int, seed: int
) -> Arrays:
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    seen, leaf = np.unique(truth), max(len(truth) // 400, 2)
    # Half the trees see the short context alone; its columns come first, so they share numbers.
    grown = [
        tree.tree_
        for part in (SHORT, EVERYTHING)
        for tree in ExtraTreesClassifier(-(-trees // 2), min_samples_leaf=leaf, random_state=seed)
        .fit(view(context, part), truth)
        .estimators_
    ]
    roots = np.cumsum([0] + [tree.node_count for tree in grown[:-1]])
    children = [
        np.column_stack([tree.children_left, tree.children_right]) + root
        for tree, root in zip(grown, roots, strict=True)
    ]
    forest = {
        "roots": roots,
        "children": np.vstack(children).astype(np.int32),
        "feature": np.concatenate([tree.feature for tree in grown]).astype(np.int32),
        "threshold": np.concatenate([tree.threshold for tree in grown]),
        "leaf": np.vstack([tree.value[:, 0] for tree in grown]) @ np.eye(n_classes)[seen],
    }

    short = view(context, SHORT)
    slope, offset = np.zeros((n_classes, short.shape[1])), np.full(n_classes, -30.0)
    offset[seen[0]] = 0
    if len(seen) > 1:
        scaler = StandardScaler().fit(short)
        regression = LogisticRegression(C=0.03, max_iter=1000).fit(scaler.transform(short), truth)
        scored = seen[-len(regression.coef_) :]  # two classes share one score
        slope[scored] = regression.coef_ / scaler.scale_
        offset[scored] = regression.intercept_ - slope[scored] @ scaler.mean_
    return forest | {"slope": slope, "offset": offset}


def tree_probabilities(model: Arrays, context: np.ndarray, trees: slice = ALL) -> np.ndarray:
    """The mean of the leaves that each ring reaches."""
    inputs = view(context, EVERYTHING).astype(np.float32)  # as scikit-learn compares them
    feature, roots = model["feature"], model["roots"][trees]
    total = np.zeros((len(inputs), model["leaf"].shape[1]))
    for some in np.array_split(roots, -(-len(roots) // 10)):  # ten trees' nodes stay in the cache
        node = np.repeat(some, len(inputs))
        walking = np.flatnonzero(feature[node] >= 0)
        while len(walking):
            at = node[walking]
            above = inputs[walking % len(inputs), feature[at]] > model["threshold"][at]
            node[walking] = below = model["children"].take(2 * at + above)
            walking = walking[feature[below] >= 0]
        total += model["leaf"].take(node, axis=0).reshape(len(some), *total.shape).sum(axis=0)
    return total / len(roots)


def check_trees(model: Arrays) -> None:
    """A child comes after its parent, or else the walk of a damaged file might never end."""
    branches = np.flatnonzero(model["feature"] >= 0)
    if (model["children"][branches] <= branches[:, None]).any():
        raise ValueError("its trees have a loop")


def logistic_probabilities(model: Arrays, context: np.ndarray) -> np.ndarray:
    return softmax(view(context, SHORT) @ model["slope"].T + model["offset"], axis=1)


def members(model: Arrays, context: np.ndarray, trees: slice = ALL) -> np.ndarray:
    """The probabilities of the trees, and then those of the regression."""
    forest = tree_probabilities(model, context, trees)
    return np.stack([forest, logistic_probabilities(model, context)])


def soft_vote(model: Arrays, of_members: np.ndarray) -> np.ndarray:
    return model["tree_weight"] * of_members[0] + (1 - model["tree_weight"]) * of_members[1]


def agreement(of_members: np.ndarray) -> np.ndarray:
    """For each class, the probability that even the more doubtful member gives it."""
    return of_members.min(axis=0)


def tree_weight(
    context: np.ndarray, truth: np.ndarray, n_classes: int, trees: int, seed: int
) -> float:
    """The trees' share of the vote: how likely they are to rank unseen blocks of rings better.

    The blocks are reweighted at random (the Bayesian bootstrap; Rubin, 1981). Average precision
    gives a rare class its say, where accuracy or log loss would not.
    """
    block = np.arange(len(truth)) * BLOCKS // len(truth)
    held_out = np.empty((2, len(truth), n_classes))
    for out in block % 5 == np.arange(5)[:, None]:
        model = fit_ensemble(context[~out], truth[~out], n_classes, trees, seed)
        held_out[:, out] = members(model, context[out])
    weights = np.random.default_rng(seed).exponential(size=(100, BLOCKS))[:, block]
    of_trees, of_regression = (
        sum(average_precision(scores[:, k], truth == k, weights) for k in np.unique(truth))
        for scores in held_out
    )
    wins = np.mean(of_trees >= of_regression)
    chance = TREE_ODDS * wins / (TREE_ODDS * wins + 1 - wins)
    return float(np.clip(chance, 0.1, 0.8))  # in unlike ground, each makes up for the other


def average_precision(scores: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """scikit-learn's average precision, for many rows of weights from one sort."""
    order = np.argsort(-scores, kind="stable")
    ends = np.append(np.diff(scores[order]) != 0, True)  # ties share a threshold
    found = np.cumsum(weights[:, order] * wanted[order], axis=1)[:, ends]
    precision = found / np.cumsum(weights[:, order], axis=1)[:, ends]
    return (np.diff(found, prepend=0) * precision).sum(axis=1) / found[:, -1]
