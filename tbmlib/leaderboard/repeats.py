"""The paper's pipeline again on many random splits, to tell a difference from luck."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from tbmlib.cache.jobs import run_jobs
from tbmlib.ground.boosting import Candidate, catboost, fold_accuracy
from tbmlib.ground.components import prepare
from tbmlib.ground.models import UNTUNED, untuned
from tbmlib.leaderboard.protocols import on_components


def compare_borders(
    rings: pd.DataFrame,
    candidates: Mapping[str, Candidate],
    borders: Sequence[int],
    n_splits: int = 20,
    n_components: int = 5,
) -> pd.DataFrame:
    """Test accuracy, averaged over the candidates: a row for each split, a column for `borders`."""
    jobs = {}
    for seed in range(n_splits):
        train, test = prepare(rings, seed, n_components)
        features = np.vstack([train.components, test.components])
        truth = np.concatenate([train.truth, test.truth])
        held_out = np.arange(len(truth)) >= len(train.truth)
        for count, (name, candidate) in product(borders, candidates.items()):
            job = partial(fold_accuracy, features, truth, held_out, candidate, count, seed)
            jobs[seed, count, name] = job
    accuracy = pd.Series(run_jobs(list(jobs.values()), "Splits"), pd.MultiIndex.from_tuples(jobs))
    return accuracy.groupby(level=[0, 1]).mean().unstack()


def paper_models(
    rings: pd.DataFrame, tuned: Mapping[str, Candidate], borders: int, n_components: int, seed: int
) -> dict[str, np.ndarray]:
    """The paper's classifiers but RuleFit, as a method for `held_out_answers`."""
    models = {
        f"{optimiser}-CatBoost": catboost(seed, border_count=borders, **candidate._asdict())
        for optimiser, candidate in tuned.items()
    }
    models |= {name: untuned(name, seed) for name in UNTUNED if name != "RuleFit"}
    return on_components(rings, models, n_components, seed)
