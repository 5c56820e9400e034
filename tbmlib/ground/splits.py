"""The ground paper's experiment over many random splits, where it has one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import pandas as pd

from tbmlib.cache.jobs import run_jobs
from tbmlib.ground import metrics
from tbmlib.ground.boosting import fit_candidate
from tbmlib.ground.components import Part, prepare
from tbmlib.ground.models import MODELS, TUNED, fit_untuned
from tbmlib.ground.perturbation import perturb, true_class_stability
from tbmlib.ground.tuning import Search, best_candidates, tune
from tbmlib.stats import split_interval


@dataclass(frozen=True)
class Fit:
    """A model fitted on one split, with the rings that it has not seen."""

    split: int  # the seed of the split, and of the model
    name: str
    model: Any
    test: Part


def fit_splits(
    rings: pd.DataFrame,
    search: Search,
    n_splits: int = 20,
    n_components: int = 5,
    names: Sequence[str] = MODELS,
    borders: int | None = None,
) -> list[Fit]:
    """Each named model on the splits `search.seed`, `search.seed + 1` and so on.

    Only the first split is tuned. `borders` replaces the search's own in the final fits.
    """
    seeds = range(search.seed, search.seed + n_splits)
    parts = {seed: prepare(rings, seed, n_components) for seed in seeds}
    optimisers = [TUNED[name] for name in names if name in TUNED]
    best = best_candidates(tune(parts[search.seed][0], search, optimisers)) if optimisers else {}
    jobs = {}
    for seed, name in product(seeds, names):
        train = parts[seed][0].components, parts[seed][0].truth
        # On the first split these are the jobs of `fit_models`, so the cache answers them.
        jobs[seed, name] = (
            partial(fit_candidate, *train, best[TUNED[name]], borders or search.borders, seed)
            if name in TUNED
            else partial(fit_untuned, *train, name, seed)
        )
    fitted = zip(jobs, run_jobs(list(jobs.values()), "Splits"), strict=True)
    return [Fit(seed, name, model, parts[seed][1]) for (seed, name), model in fitted]


def split_scores(fits: Sequence[Fit]) -> pd.DataFrame:
    """The test scores of each fit: overall (macro averages), and of each class."""
    tables = {}
    for fit in fits:
        curves = metrics.roc_curves(fit.model.predict_proba(fit.test.components), fit.test)
        areas = curves.groupby("curve")["auc"].first().rename({"macro average": metrics.OVERALL})
        scores = metrics.scores(metrics.confusion(fit.model, fit.test))
        tables[fit.split, fit.name] = scores.assign(auc=areas)
    return pd.concat(tables, names=["split", "model", "ground"])


def accuracies(scores: pd.DataFrame) -> pd.DataFrame:
    """The overall accuracies among those scores: a row for each split, a column for each model."""
    return scores["accuracy"].xs(metrics.OVERALL, level="ground").unstack("model", sort=False)


def class_stability(
    model: Any, test: Part, amplitude: float, draws: int, seed: int
) -> pd.DataFrame:
    """How far perturbation moves the rings of each true class, on average."""
    baseline = model.predict_proba(test.components)
    rings = true_class_stability(baseline, perturb(model, test, amplitude, draws, seed), test)
    # Inside a true class every outcome is 1.
    rings["brier_shift"] = (1 - rings["mean"]) ** 2 - (1 - rings["probability"]) ** 2
    return rings.groupby("ground")[["sd", "piw95", "flip_rate", "brier_shift"]].mean()


def split_stability(fits: Sequence[Fit], amplitudes: Sequence[float], draws: int) -> pd.DataFrame:
    """The same for one model's fit on each split, at each amplitude."""
    jobs = {
        (fit.split, size): partial(class_stability, fit.model, fit.test, size, draws, fit.split)
        for fit, size in product(fits, sorted(amplitudes))
    }
    tables = dict(zip(jobs, run_jobs(list(jobs.values()), "Perturbations"), strict=True))
    return pd.concat(tables, names=["split", "amplitude"])


def over_splits(values: pd.DataFrame) -> pd.DataFrame:
    """Each column's mean over the splits (the rows), its 95% interval, and the sd of one split."""
    low, high = zip(*(split_interval(column) for _, column in values.items()), strict=True)
    return pd.DataFrame({"mean": values.mean(), "low": low, "high": high, "sd": values.std()})


def with_interval(row: pd.Series, style: str) -> str:
    """A row of that table, for a sentence.

    >>> with_interval(pd.Series({"mean": 0.5, "low": 0.25, "high": 0.75}), ".0%")
    '50% (95% interval 25% to 75%)'
    """
    mean, low, high = (format(row[name], style) for name in ("mean", "low", "high"))
    if pd.isna(row["low"]):
        return f"{mean} (too few splits for an interval)"
    return f"{mean} (95% interval {low} to {high})"
