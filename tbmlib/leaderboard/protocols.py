"""Three ways to hold rings out, and the plain methods that a classifier has to beat."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.tree import DecisionTreeClassifier

from tbmlib.cache.jobs import run_afresh, run_jobs
from tbmlib.cache.seeding import seeded
from tbmlib.data.mechanics import feature_names
from tbmlib.ground.boosting import catboost
from tbmlib.ground.classifier.context import drive_numbers, drive_starts
from tbmlib.ground.classifier.ensemble import average_precision
from tbmlib.ground.classifier.model import OURS, GroundClassifier
from tbmlib.ground.components import fit_components, split_rings
from tbmlib.ground.models import PAPER
from tbmlib.stats import block_draws, block_interval

NEAREST, THRESHOLDS = "Nearest labelled ring", "Thresholds on FPI and TPI"


def random_splits(rings: pd.DataFrame, n_splits: int = 20) -> list[np.ndarray]:
    """For each seed, which rings the paper's split holds out."""
    labelled = rings.dropna(subset="ground")
    return [rings.index.isin(split_rings(labelled, seed)[1].index) for seed in range(n_splits)]


def blocked_folds(rings: pd.DataFrame, block: int = 40) -> list[np.ndarray]:
    """Five folds of whole stretches, which are shorter only where there are too few rings."""
    block = max(min(block, len(rings) // 10), 1)
    return list(np.arange(len(rings)) // block % 5 == np.arange(5)[:, None])


def other_drives(rings: pd.DataFrame) -> list[np.ndarray]:
    """Each labelled drive in turn, if there are several."""
    drives = rings.dropna(subset="ground")["drive"].unique() if "drive" in rings else []
    return [(rings["drive"] == drive).to_numpy() for drive in drives] if len(drives) > 1 else []


def blanked(rings: pd.DataFrame, held_out: np.ndarray) -> pd.DataFrame:
    return rings.assign(ground=rings["ground"].mask(held_out))


def enough_labels(rings: pd.DataFrame, folds: Sequence[np.ndarray], every: int = 1) -> bool:
    """Whether each fold leaves two classes and eight labels, if only every so many are kept."""
    left = [rings["ground"][~out & (np.arange(len(rings)) % every == 0)] for out in folds]
    return all(labels.nunique() > 1 and labels.count() >= 8 for labels in left)


def held_out_answers(
    rings: pd.DataFrame,
    folds: Sequence[np.ndarray],
    method: partial[dict[str, np.ndarray]],
    blank: Sequence[np.ndarray] | None = None,
    cache: bool = True,
) -> pd.DataFrame:
    """A row for each model, fold and held-out labelled ring, with `p0`, `p1`... for the classes.

    `method` takes rings whose held-out labels, or those in `blank`, are missing. It gives
    each of its models' probabilities for all the rings.
    """
    jobs = [
        partial(method.func, blanked(rings, out), *method.args, **method.keywords)
        for out in blank or folds
    ]
    truth, tables = rings["ground"].cat.codes.to_numpy(), []
    for fold, answers in enumerate((run_jobs if cache else run_afresh)(jobs, "Folds")):
        rows = np.flatnonzero(folds[fold] & (truth >= 0))
        for model, p in answers.items():
            scored = {"model": model, "fold": fold, "row": rows, "truth": truth[rows]}
            scored["right"] = p[rows].argmax(axis=1) == truth[rows]
            tables.append(pd.DataFrame(p[rows]).add_prefix("p").assign(**scored))
    return pd.concat(tables, ignore_index=True)


def by_ring(answers: pd.DataFrame) -> pd.DataFrame:
    """How often each model had each ring right, in drive order."""
    return answers.pivot_table("right", "row", "model")[answers["model"].unique()].astype(float)


def gains(answers: pd.DataFrame, reference: str, block: int = 40) -> pd.DataFrame:
    """Each model's accuracy, and its paired gain with a block-bootstrap interval."""
    right = by_ring(answers)
    # Random splits hold out some rings more often than others.
    times = answers[answers["model"] == reference].groupby("row").size()
    change = right.sub(right[reference], axis=0).mul(times / times.mean(), axis=0)
    bounds = change.apply(block_interval, block=block).set_axis(["low", "high"]).T
    accuracy = answers.groupby("model", sort=False)["right"].mean()
    return pd.DataFrame({"accuracy": accuracy, "gain": change.mean()}).join(bounds)


def precision_gains(answers: pd.DataFrame, reference: str, block: int = 100) -> pd.DataFrame:
    """The same for the average precision of the second of two classes."""
    models = {name: rows.sort_values("row") for name, rows in answers.groupby("model", sort=False)}
    truth = models[reference]["truth"].to_numpy()
    # The first row of weights is the data as it is, and the others are its redrawings.
    times = [
        np.bincount(rows, minlength=len(truth)) for rows in block_draws(len(truth), block, 500)
    ]
    weights = np.vstack([np.ones(len(truth)), *times]) + 1e-9
    precision = {
        n: average_precision(r["p1"].to_numpy(), truth == 1, weights) for n, r in models.items()
    }
    table = pd.DataFrame(precision).rename_axis(columns="model")
    change = table.sub(table[reference], axis=0)
    low, high = (change[1:].quantile(level) for level in (0.025, 0.975))
    return pd.DataFrame(
        {"average_precision": table.loc[0], "gain": change.loc[0], "low": low, "high": high}
    )


def _all_classes(rings: pd.DataFrame, seen: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """A class that the training rings lacked gets a probability of 0."""
    return probabilities @ np.eye(len(rings["ground"].cat.categories))[seen.astype(int)]


def _ring_by_ring(rings: pd.DataFrame, model: Any, inputs: np.ndarray) -> np.ndarray:
    truth = rings["ground"].cat.codes.to_numpy(int)
    seen, from_zero = np.unique(truth[truth >= 0], return_inverse=True)  # as XGBoost wants them
    if len(seen) == 1:
        return _all_classes(rings, seen, np.ones((len(truth), 1)))
    model.fit(inputs[truth >= 0], from_zero)
    if hasattr(model, "predict_proba"):
        return _all_classes(rings, seen, model.predict_proba(inputs))
    return _all_classes(rings, seen, np.eye(len(seen))[np.ravel(model.predict(inputs))])


def _filled(rings: pd.DataFrame) -> pd.DataFrame:
    features = rings[feature_names(rings)]
    return features.fillna(features[rings["ground"].notna()].median()).fillna(0)


def on_components(
    rings: pd.DataFrame, models: Mapping[str, Any], n_components: int = 5, seed: int = 0
) -> dict[str, np.ndarray]:
    """Any classifiers, on the paper's principal components."""
    features = _filled(rings)
    components = fit_components(features[rings["ground"].notna()], n_components).transform(features)
    return {name: _ring_by_ring(rings, seeded(m, seed), components) for name, m in models.items()}


def plain_methods(rings: pd.DataFrame, n_trees: int = 300) -> dict[str, np.ndarray]:
    """Two baselines, the paper's pipeline, and extra trees that see one ring at a time."""
    truth, features = rings["ground"].cat.codes.to_numpy(), _filled(rings)
    nearest = np.full(len(truth), np.bincount(truth[truth >= 0]).argmax())  # in a drive with none
    for rows in rings.groupby(drive_numbers(rings)).indices.values():
        if len(known := rows[truth[rows] >= 0]):
            nearest[rows] = pd.Series(truth[known], known).reindex(rows, method="nearest")
    answers = {NEAREST: np.eye(len(rings["ground"].cat.categories))[nearest]}
    if len((indices := features.filter(["FPI", "TPI"])).columns):
        stump = DecisionTreeClassifier(max_depth=2, random_state=0)
        answers[THRESHOLDS] = _ring_by_ring(rings, stump, indices.to_numpy())
    answers |= on_components(rings, {PAPER: catboost(0, iterations=n_trees, depth=5)})
    trees = ExtraTreesClassifier(n_trees, min_samples_leaf=2, random_state=0)
    return answers | {"Extra trees, one ring": _ring_by_ring(rings, trees, features.to_numpy())}


def _fit(rings: pd.DataFrame, n_trees: int) -> GroundClassifier:
    codes = rings["ground"].cat.codes
    with warnings.catch_warnings():
        # A fold is short of labels by design; the fit on all of them gives the warnings that count.
        warnings.filterwarnings("ignore", "The class(ifier)? ")
        return GroundClassifier(n_trees).fit(rings, codes.where(codes >= 0))


def our_steps(rings: pd.DataFrame, n_trees: int = 300) -> dict[str, np.ndarray]:
    model = _fit(rings, n_trees)
    return {OURS: _all_classes(rings, model.classes_, model.predict_proba(rings))}


def _assess(rings: pd.DataFrame, new: pd.DataFrame, n_trees: int, draws: int) -> pd.DataFrame:
    result, names = _fit(rings, n_trees).assess(new, draws=draws), rings["ground"].cat.categories
    return result.assign(
        ground=names[result["ground"].astype(int)],
        plausible=[frozenset(names[int(k)] for k in codes) for codes in result["plausible"]],
    )


def held_out_assessment(
    rings: pd.DataFrame,
    folds: Sequence[np.ndarray],
    n_trees: int = 300,
    draws: int = 40,
    new: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """`assess` for each ring, or its altered copy in `new`, by a model that lacked its label."""
    new = blanked(rings if new is None else new, np.ones(len(rings), bool))
    jobs = [partial(_assess, blanked(rings, out), new, n_trees, draws) for out in folds]
    parts = zip(run_jobs(jobs, "Folds"), folds, strict=True)
    return pd.concat(result[out] for result, out in parts).sort_index()


def rings_late(rings: pd.DataFrame, predicted: pd.Series, shortest: int = 5) -> pd.Series:
    """For each change to a stretch of new ground: the rings until it is first called, or NaN."""
    begins = drive_starts(rings)
    stretch = (rings["ground"].ne(rings["ground"].shift()) | begins).cumsum()
    right = (predicted.astype(object) == rings["ground"].astype(object)).groupby(stretch)
    late = right.apply(lambda hits: hits.argmax() if hits.any() else np.nan)
    return late[(right.size() >= shortest) & ~begins.groupby(stretch).first()]
