"""The ground classifier's three voices, fitted by scikit-learn and kept as plain arrays.

Extra trees follow sharp boundaries, a logistic regression holds up in unlike ground, and
labelled rings that felt almost the same have a vote of their own.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from tbmlib.ground.classifier.context import EVERYTHING, OWN, SHORT, SLOW

Arrays = dict[str, np.ndarray]
LOOKALIKES = 4


def _view(context: np.ndarray, part: slice) -> np.ndarray:
    return context[:, part].reshape(len(context), -1)


def fit_voices(
    context: np.ndarray, truth: np.ndarray, n_classes: int, trees: int, seed: int
) -> Arrays:
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    seen = np.unique(truth)
    # Half the trees see the short context alone; its columns come first, so they share numbers.
    grown = [
        tree.tree_
        for part in (SHORT, EVERYTHING)
        for tree in ExtraTreesClassifier(max(trees // 2, 1), min_samples_leaf=2, random_state=seed)
        .fit(_view(context, part), truth)
        .estimators_
    ]
    roots = np.cumsum([0] + [tree.node_count for tree in grown[:-1]])
    children = [
        np.column_stack([tree.children_left, tree.children_right]) + root
        for tree, root in zip(grown, roots, strict=True)
    ]
    voices = {
        "roots": roots,
        "children": np.vstack(children).astype(np.int32),
        "feature": np.concatenate([tree.feature for tree in grown]).astype(np.int32),
        "threshold": np.concatenate([tree.threshold for tree in grown]),
        "leaf": np.vstack([tree.value[:, 0] for tree in grown]) @ np.eye(n_classes)[seen],
    }

    short = _view(context, SHORT)
    slope, offset = np.zeros((n_classes, short.shape[1])), np.full(n_classes, -30.0)
    offset[seen[0]] = 0
    if len(seen) > 1:
        scaler = StandardScaler().fit(short)
        line = LogisticRegression(C=0.03, max_iter=1000).fit(scaler.transform(short), truth)
        scored = seen[-len(line.coef_) :]  # two classes share one score
        slope[scored] = line.coef_ / scaler.scale_
        offset[scored] = line.intercept_ - slope[scored] @ scaler.mean_

    examples = {"examples": _view(context, SLOW), "example_classes": np.eye(n_classes)[truth]}
    return voices | {"slope": slope, "offset": offset} | examples | fit_usual(context)


def fit_usual(context: np.ndarray) -> Arrays:
    """The centre and the shape of the rings, for `strangeness`."""
    own = _view(context, OWN)
    # The ridge keeps features that are exact products of others from ruling the distance.
    ridge = np.diag(0.01 * own.var(axis=0) + 1e-4)
    covariance = np.atleast_2d(np.cov(own.T, bias=True)) + ridge
    return {"centre": own.mean(axis=0), "whitener": np.linalg.cholesky(np.linalg.inv(covariance))}


def tree_probabilities(voices: Arrays, context: np.ndarray) -> np.ndarray:
    inputs = _view(context, EVERYTHING).astype(np.float32)  # as scikit-learn compares them
    feature, rings = voices["feature"], np.arange(len(inputs))
    total = np.zeros((len(inputs), voices["leaf"].shape[1]))
    for root in voices["roots"]:
        node = np.full(len(inputs), root)
        while len(walking := rings[feature[node] >= 0]):
            at = node[walking]
            above = inputs[walking, feature[at]] > voices["threshold"][at]
            node[walking] = voices["children"][at, above.astype(int)]
        total += voices["leaf"][node]
    return total / len(voices["roots"])


def line_probabilities(voices: Arrays, context: np.ndarray) -> np.ndarray:
    return softmax(_view(context, SHORT) @ voices["slope"].T + voices["offset"], axis=1)


def lookalike_reach(context: np.ndarray, drive: np.ndarray) -> np.ndarray:
    """The unit of likeness: one and a half typical steps from one ring to the next."""
    order = np.argsort(drive, kind="stable")
    steps = np.diff(_view(context, SLOW)[order], axis=0)[np.diff(drive[order]) == 0]
    if not len(steps):
        return np.full(steps.shape[1], 1e-6)
    size = np.sqrt((steps**2).mean(axis=0)).clip(1e-6)
    return size * 1.5 * max(np.median(np.linalg.norm(steps / size, axis=1)), 1e-3)


def lookalike_votes(voices: Arrays, context: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Up to one vote from each of the most alike labelled rings, and none from unlike ones."""
    known, new = voices["examples"] / reach, _view(context, SLOW) / reach
    # Turning to the principal axes keeps every distance, and lets the search skip most rings.
    axes = np.linalg.eigh(np.cov(known.T, bias=True)).eigenvectors
    examples = KDTree(known @ axes)
    distance, which = examples.query(new @ axes, LOOKALIKES, distance_upper_bound=3)
    classes = voices["example_classes"][which.clip(max=examples.n - 1)]
    return (np.exp(-(distance**2))[..., None] * classes).sum(axis=1)


def strangeness(voices: Arrays, context: np.ndarray) -> np.ndarray:
    """The Mahalanobis distance from the training rings: it sees odd combinations too."""
    return np.linalg.norm((_view(context, OWN) - voices["centre"]) @ voices["whitener"], axis=1)


def blend(trees: np.ndarray, line: np.ndarray, votes: np.ndarray, tree_weight: float) -> np.ndarray:
    """The two models share one vote."""
    total = tree_weight * trees + (1 - tree_weight) * line + votes
    return total / total.sum(axis=1, keepdims=True)
