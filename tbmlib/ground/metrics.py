"""Scores from a confusion matrix, their bootstrap, ROC curves and calibration."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import auc, confusion_matrix, roc_curve

from tbmlib.ground.components import Part

METRICS = ("accuracy", "precision", "recall")
OVERALL = "overall"


def confusion(model: Any, part: Part) -> pd.DataFrame:
    """Counts of rings: a row for each true class, and a column for each predicted one."""
    predicted = model.predict_proba(part.components).argmax(axis=1)
    counts = confusion_matrix(part.truth, predicted, labels=range(len(part.classes)))
    return pd.DataFrame(counts, list(part.classes), list(part.classes))


def _scores(counts: np.ndarray) -> np.ndarray:
    """Matrices (..., class, class) to scores (..., overall and then each class, metric)."""
    hits = np.diagonal(counts, axis1=-2, axis2=-1)
    actual, called = counts.sum(axis=-1), counts.sum(axis=-2)
    total = actual.sum(axis=-1, keepdims=True)
    one_vs_rest = 1 - (actual + called - 2 * hits) / total
    # A class that is never called has a precision of 0, as in scikit-learn.
    by_class = np.stack([one_vs_rest, hits / called.clip(1), hits / actual.clip(1)], axis=-1)
    overall = by_class.mean(axis=-2, keepdims=True)
    overall[..., 0] = hits.sum(axis=-1, keepdims=True) / total
    return np.concatenate([overall, by_class], axis=-2)


def scores(matrix: pd.DataFrame) -> pd.DataFrame:
    """Accuracy, precision and recall: overall (macro averages), and of each class."""
    return pd.DataFrame(_scores(matrix.to_numpy()), [OVERALL, *matrix.index], list(METRICS))


def score_table(matrices: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    overall = {name: scores(matrix).loc[OVERALL] for name, matrix in matrices.items()}
    return pd.DataFrame(overall).T.rename_axis("model")


def bootstrap(matrix: pd.DataFrame, draws: int = 1000, seed: int = 0) -> pd.DataFrame:
    """Each score with its 95% and 50% bands, from a stratified bootstrap.

    Redrawing the rings of one true class with replacement redraws that row of the confusion
    matrix from a multinomial, so all the draws take one call.
    """
    counts = matrix.to_numpy()
    sizes = counts.sum(axis=1)
    shares = counts / sizes.clip(1)[:, None]
    redrawn = np.random.default_rng(seed).multinomial(sizes, shares, size=(draws, len(sizes)))
    levels = {"low95": 0.025, "low50": 0.25, "high50": 0.75, "high95": 0.975}
    bands = np.quantile(_scores(redrawn), list(levels.values()), axis=0).reshape(len(levels), -1)
    index = pd.MultiIndex.from_product([[OVERALL, *matrix.index], METRICS])
    columns = {"estimate": _scores(counts).ravel(), **dict(zip(levels, bands, strict=True))}
    return pd.DataFrame(columns, index.rename(["ground", "metric"]))


def roc_curves(probabilities: np.ndarray, part: Part) -> pd.DataFrame:
    """One-vs-rest curves for each class, and their micro and macro averages, with the areas."""
    outcomes = np.eye(len(part.classes))[part.truth]
    curves = {
        name: roc_curve(outcomes[:, k], probabilities[:, k])[:2]
        for k, name in enumerate(part.classes)
    }
    areas = {name: auc(*curve) for name, curve in curves.items()}
    grid = np.linspace(0, 1, 501)
    macro = grid, np.mean([np.interp(grid, *curve) for curve in curves.values()], axis=0)
    micro = roc_curve(outcomes.ravel(), probabilities.ravel())[:2]
    areas |= {"macro average": np.mean(list(areas.values())), "micro average": auc(*micro)}
    curves |= {"macro average": macro, "micro average": micro}
    return pd.concat(
        pd.DataFrame({"curve": name, "fpr": fpr, "tpr": tpr, "auc": areas[name]})
        for name, (fpr, tpr) in curves.items()
    )


def reliability(probability: ArrayLike, outcome: ArrayLike, bins: int = 10) -> pd.DataFrame:
    """The mean probability and the frequency of the outcome in equal bins that are not empty."""
    rings = pd.DataFrame({"probability": probability, "frequency": outcome}, dtype=float)
    groups = rings.groupby((rings["probability"] * bins).astype(int).clip(upper=bins - 1))
    return groups.mean().assign(rings=groups.size()).reset_index(drop=True)


def calibration(probability: ArrayLike, outcome: ArrayLike, bins: int = 10) -> pd.Series:
    """The Brier score, and the expected, root-mean-square and maximum calibration errors."""
    curve = reliability(probability, outcome, bins)
    gap = (curve["probability"] - curve["frequency"]).abs()
    return pd.Series(
        {
            "brier": np.mean(np.subtract(probability, outcome, dtype=float) ** 2),
            "ece": np.average(gap, weights=curve["rings"]),
            "rmsce": np.sqrt(np.average(gap**2, weights=curve["rings"])),
            "mce": gap.max(),
        }
    )


def calibration_by_class(
    probabilities: np.ndarray, part: Part, inside_class: bool, bins: int = 10
) -> pd.DataFrame:
    """One-vs-rest over all rings or, as in the paper, over the rings of the class alone."""
    rows = {}
    for k, name in enumerate(part.classes):
        rings = part.truth == k if inside_class else slice(None)
        rows[name] = calibration(probabilities[rings, k], part.truth[rings] == k, bins)
    return pd.DataFrame(rows).T.rename_axis("ground")


def reliability_by_class(
    probabilities: np.ndarray, truth: np.ndarray, classes: Sequence[str], bins: int = 10
) -> pd.DataFrame:
    return pd.concat(
        reliability(probabilities[:, k], truth == k, bins).assign(ground=name)
        for k, name in enumerate(classes)
    )
