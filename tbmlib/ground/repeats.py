"""The paper's pipeline again on many random splits, to tell a difference from luck."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from tbmlib.ground.boosting import Candidate, fold_accuracy
from tbmlib.ground.features import prepare
from tbmlib.jobs import run_jobs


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
