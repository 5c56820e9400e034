"""CatBoost (Prokhorenkova and colleagues, 2018), and the one fit that tuning runs many times."""

from typing import Any, NamedTuple

import numpy as np


class Candidate(NamedTuple):
    """The three settings that the paper tunes."""

    iterations: int  # the number of trees
    depth: int
    learning_rate: float


def catboost(seed: int, **settings: Any) -> Any:
    """A CatBoost classifier that stays on one thread, prints nothing and leaves no files."""
    from catboost import CatBoostClassifier

    # By default it scores itself after every tree, which takes a tenth of the time.
    quiet = {"logging_level": "Silent", "allow_writing_files": False, "metric_period": 10_000}
    return CatBoostClassifier(random_seed=seed, thread_count=1, **quiet | settings)


def fit_candidate(
    features: np.ndarray, truth: np.ndarray, candidate: Candidate, borders: int, seed: int
) -> Any:
    """CatBoost with the candidate's settings, trying `borders` thresholds on each feature."""
    return catboost(seed, border_count=borders, **candidate._asdict()).fit(features, truth)


def validation_curve(
    features: np.ndarray,
    truth: np.ndarray,
    held_out: np.ndarray,
    candidate: Candidate,
    borders: int,
    seed: int,
) -> np.ndarray:
    """Fit on the other rings, and give the accuracy on those `held_out` after each tree."""
    loss = "MultiClass" if truth.max() > 1 else "Logloss"  # CatBoost's own choice
    scoring = {
        "loss_function": f"{loss}:hints=skip_train~true",
        "eval_metric": "Accuracy:hints=skip_train~true",
        "metric_period": 1,
        "use_best_model": False,  # the held-out rings only watch
    }
    model = catboost(seed, border_count=borders, **candidate._asdict(), **scoring)
    validation = features[held_out], truth[held_out]
    model.fit(features[~held_out], truth[~held_out], eval_set=validation)
    return np.array(model.evals_result_["validation"]["Accuracy"])
