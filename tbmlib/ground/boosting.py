"""One CatBoost fit: the job that tuning runs three thousand times."""

from typing import Any, NamedTuple

import numpy as np


class Candidate(NamedTuple):
    iterations: int
    depth: int
    learning_rate: float


def catboost(seed: int, **settings: Any) -> Any:
    """A CatBoost classifier that stays on one thread, prints nothing and leaves no files."""
    from catboost import CatBoostClassifier

    # By default it scores itself after every tree, which takes a tenth of the time.
    quiet = {"logging_level": "Silent", "allow_writing_files": False, "metric_period": 10_000}
    return CatBoostClassifier(random_seed=seed, thread_count=1, **quiet, **settings)


def fit_candidate(
    features: np.ndarray, truth: np.ndarray, candidate: Candidate, borders: int, seed: int
) -> Any:
    return catboost(seed, border_count=borders, **candidate._asdict()).fit(features, truth)


def fold_accuracy(
    features: np.ndarray,
    truth: np.ndarray,
    held_out: np.ndarray,
    candidate: Candidate,
    borders: int,
    seed: int,
) -> float:
    model = fit_candidate(features[~held_out], truth[~held_out], candidate, borders, seed)
    predicted = model.predict(features[held_out], thread_count=1).ravel()
    return float(np.mean(predicted == truth[held_out]))
