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


def score_counts(counts: np.ndarray) -> np.ndarray:
    """Confusion matrices (..., true, predicted) to scores (..., overall and each class, metric)."""
    hits = np.diagonal(counts, axis1=-2, axis2=-1)
    actual, called = counts.sum(axis=-1), counts.sum(axis=-2)
    total = actual.sum(axis=-1, keepdims=True)
    one_vs_rest = 1 - (actual + called - 2 * hits) / total
    # A class that is never called has a precision of 0, as in scikit-learn.
    precision, recall = hits / called.clip(1), hits / actual.clip(1)
    by_class = np.stack([one_vs_rest, precision, recall], axis=-1)
    overall = by_class.mean(axis=-2, keepdims=True)  # the macro averages,
    overall[..., 0] = hits.sum(axis=-1, keepdims=True) / total  # but for the plain accuracy
    return np.concatenate([overall, by_class], axis=-2)


def scores(matrix: pd.DataFrame) -> pd.DataFrame:
    """Accuracy, precision and recall: overall (macro averages), and of each class.

    >>> scores(pd.DataFrame([[8, 2], [0, 10]], ["soil", "rock"])).round(3)
             accuracy  precision  recall
    overall       0.9      0.917     0.9
    soil          0.9      1.000     0.8
    rock          0.9      0.833     1.0
    """
    return pd.DataFrame(score_counts(matrix.to_numpy()), [OVERALL, *matrix.index], list(METRICS))


def score_table(matrices: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The overall scores of each named confusion matrix."""
    overall = {name: scores(matrix).loc[OVERALL] for name, matrix in matrices.items()}
    return pd.DataFrame(overall).T.rename_axis("model")


def percentile_bands(draws: np.ndarray, levels: Sequence[int]) -> dict[str, np.ndarray]:
    """The ends of the central bands that hold each level, in per cent, of the draws (the rows)."""
    ends = {f"low{level}": (100 - level) / 200 for level in levels}
    ends |= {f"high{level}": (100 + level) / 200 for level in reversed(levels)}
    return dict(zip(ends, np.quantile(draws, list(ends.values()), axis=0), strict=True))


def bootstrap(
    matrix: pd.DataFrame, draws: int = 1000, seed: int = 0, levels: Sequence[int] = (95, 50)
) -> pd.DataFrame:
    """Each score with its bands, from a stratified percentile bootstrap (Efron, 1979).

    Redrawing the rings of one true class with replacement redraws that row of the confusion
    matrix from a multinomial, so all the draws take one call.
    """
    counts = matrix.to_numpy()
    sizes = counts.sum(axis=1)
    shares = counts / sizes.clip(1)[:, None]
    redrawn = np.random.default_rng(seed).multinomial(sizes, shares, size=(draws, len(sizes)))
    bands = percentile_bands(score_counts(redrawn).reshape(draws, -1), levels)
    index = pd.MultiIndex.from_product(
        [[OVERALL, *matrix.index], METRICS], names=["ground", "metric"]
    )
    return pd.DataFrame({"estimate": score_counts(counts).ravel(), **bands}, index)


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
    """The reliability curve of each class against the rest, with Wilson's 95% interval per bin."""
    from statsmodels.stats.proportion import proportion_confint

    curves = pd.concat(
        reliability(probabilities[:, k], truth == k, bins).assign(ground=name)
        for k, name in enumerate(classes)
    )
    rings = curves["rings"].to_numpy()
    low, high = proportion_confint(curves["frequency"].to_numpy() * rings, rings, method="wilson")
    return curves.assign(low=low, high=high)
