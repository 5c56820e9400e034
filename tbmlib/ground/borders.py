"""Whether tuning with few thresholds on each feature costs accuracy."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from tbmlib.cache.jobs import run_jobs
from tbmlib.ground.boosting import Candidate, validation_curve
from tbmlib.ground.components import prepare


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
            job = partial(validation_curve, features, truth, held_out, candidate, count, seed)
            jobs[seed, count, name] = job
    curves = run_jobs(list(jobs.values()), "Splits")
    accuracy = pd.Series([curve[-1] for curve in curves], pd.MultiIndex.from_tuples(jobs))
    return accuracy.groupby(level=[0, 1]).mean().unstack()
