"""Three optimisers search the same space, on the same folds, with the same number of trials."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from threading import Event, Lock
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from tbmlib.cache.fingerprint import code_digests
from tbmlib.cache.jobs import cached, progress, run_jobs, worker_count
from tbmlib.ground.boosting import Candidate, validation_curve
from tbmlib.ground.components import Part


@dataclass(frozen=True)
class Search:
    """Table 1 and the rest of section 2.5."""

    trials: int = 200
    borders: int = 32  # candidate thresholds for each feature; CatBoost's own default is 254
    seed: int = 0
    folds: int = 5
    lowest: Candidate = Candidate(50, 1, 0.001)  # noqa: RUF009 (a tuple)
    highest: Candidate = Candidate(500, 10, 0.3)  # noqa: RUF009


class _NoMoreTrialsError(Exception):
    """Stops an optimiser, whatever its own idea of a budget."""


def fold_numbers(truth: np.ndarray, folds: int = 5, seed: int = 0) -> np.ndarray:
    """The stratified, shuffled fold that validates each ring."""
    numbers = np.empty(len(truth), dtype=int)
    splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    for fold, (_, held_out) in enumerate(splitter.split(truth, truth)):
        numbers[held_out] = fold
    return numbers


class Objective:
    """What an optimiser calls. It records each trial, and ends the search after the last."""

    def __init__(self, train: Part, search: Search, on_trial: Callable[[], Any]) -> None:
        self.train, self.search, self.on_trial = train, search, on_trial
        self.fold_of = fold_numbers(train.truth, search.folds, search.seed)
        self.trials: list[dict[str, float]] = []
        self._curves: dict[tuple[Candidate, int], np.ndarray] = {}

    def __call__(self, values: Sequence[float]) -> float:
        """Eq. 10: the mean accuracy over the folds, for iterations, depth and learning rate."""
        return self._fitness(self._new_trial(values), self.search.folds)

    def fold_by_fold(self, values: Sequence[float]) -> Iterator[float]:
        """The same mean after each fold. A trial that is left before the last counts as pruned."""
        candidate = self._new_trial(values)
        return (self._fitness(candidate, count + 1) for count in range(self.search.folds))

    def _new_trial(self, values: Sequence[float]) -> Candidate:
        if len(self.trials) == self.search.trials:
            raise _NoMoreTrialsError
        self.on_trial()
        candidate = Candidate(round(values[0]), round(values[1]), float(values[2]))
        self.trials.append({"trial": len(self.trials) + 1, **candidate._asdict()})
        return candidate

    def _fitness(self, candidate: Candidate, folds: int) -> float:
        # A model is the first trees of any longer one with its depth and rate, whose curve thus
        # answers for it. Not with two classes: there CatBoost fits leaves by the number of trees.
        family = candidate._replace(iterations=0) if len(self.train.classes) > 2 else candidate
        trees, curves, search = candidate.iterations, self._curves, self.search
        fit = partial(validation_curve, self.train.components, self.train.truth)
        jobs = {
            (family, k): partial(fit, self.fold_of == k, candidate, search.borders, search.seed)
            for k in range(folds)
            if len(curves.get((family, k), ())) < trees
        }
        curves.update(zip(jobs, run_jobs(list(jobs.values())), strict=True))
        fitness = float(np.mean([curves[family, k][trees - 1] for k in range(folds)]))
        self.trials[-1].update(fitness=fitness, pruned=folds < search.folds)
        return fitness


def nevergrad_space(search: Search) -> Any:
    """Table 1 in Nevergrad's terms."""
    import nevergrad as ng

    low, high = search.lowest, search.highest
    space = ng.p.Tuple(
        ng.p.Scalar(lower=low.iterations, upper=high.iterations).set_integer_casting(),
        ng.p.Scalar(lower=low.depth, upper=high.depth).set_integer_casting(),
        ng.p.Scalar(lower=low.learning_rate, upper=high.learning_rate),
    )
    space.random_state = np.random.RandomState(search.seed)
    return space


def ngopt(objective: Objective, search: Search) -> None:
    """Nevergrad's NGOpt (Rapin and Teytaud, 2018): ask for settings, and tell it their loss."""
    import nevergrad as ng

    optimiser = ng.optimizers.NGOpt(nevergrad_space(search), budget=search.trials)
    for _ in range(search.trials):
        proposal = optimiser.ask()
        optimiser.tell(proposal, -objective(proposal.value))  # it minimises


def info(objective: Objective, search: Search, population: int = 10) -> None:
    """mealpy's INFO, the weighted mean of vectors (Ahmadianfar and colleagues, 2022)."""
    from mealpy import INFO, FloatVar

    problem = {
        "obj_func": objective,  # which rounds the iterations and the depth
        "bounds": FloatVar(list(search.lowest), list(search.highest)),
        "minmax": "max",
        "log_to": None,
    }
    generations = max(math.ceil(search.trials / population) - 1, 1)  # after the first, random one
    INFO.OriginalINFO(generations, population).solve(problem, seed=search.seed)


def tpe(objective: Objective, search: Search) -> None:
    """Optuna's tree-structured Parzen estimator (Bergstra and colleagues, 2011), with pruning."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=search.seed),
        pruner=optuna.pruners.MedianPruner(),
    )
    low, high = search.lowest, search.highest
    for _ in range(search.trials):
        trial = study.ask()
        values = (
            trial.suggest_int("iterations", low.iterations, high.iterations),
            trial.suggest_int("depth", low.depth, high.depth),
            trial.suggest_float("learning_rate", low.learning_rate, high.learning_rate),
        )
        for folds_run, fitness in enumerate(objective.fold_by_fold(values), start=1):
            trial.report(fitness, folds_run)
            if folds_run == search.folds:
                study.tell(trial, fitness)
            elif trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break


OPTIMISERS: dict[str, Callable[[Objective, Search], None]] = {
    "NGOpt": ngopt,
    "INFO": info,
    "Optuna": tpe,
}
_IMPORTING = Lock()


def tune(train: Part, search: Search, optimisers: Sequence[str] = (*OPTIMISERS,)) -> pd.DataFrame:
    """Every trial of each optimiser. They run side by side, but each takes its trials in order."""
    code_digests(__name__)  # parse it now: in Python 3.11 two threads cannot parse at once
    stop = Event()

    def on_trial() -> None:
        if stop.is_set():
            raise _NoMoreTrialsError
        bar.update()

    threads = ThreadPoolExecutor(len(optimisers) if worker_count() > 1 else 1)
    with threads, progress("Tuning trials", len(optimisers) * search.trials, delay=2) as bar:
        searches = [
            threads.submit(cached, partial(_trials, name, train, search), on_trial=on_trial)
            for name in optimisers
        ]
        try:
            for finished in as_completed(searches):
                finished.result()
        finally:
            stop.set()  # after an error or an interrupt, do not wait for the other searches
    return pd.concat([done.result() for done in searches], ignore_index=True)


def _trials(
    optimiser: str, train: Part, search: Search, on_trial: Callable[[], Any]
) -> pd.DataFrame:
    with _IMPORTING:  # threads that import at once can deadlock
        for library in ("mealpy", "nevergrad", "optuna"):
            import_module(library)
    objective = Objective(train, search, on_trial)
    with suppress(_NoMoreTrialsError):
        OPTIMISERS[optimiser](objective, search)
    if len(objective.trials) < search.trials:
        raise RuntimeError(f"{optimiser} stopped after {len(objective.trials)} trials.")
    return pd.DataFrame(objective.trials).assign(optimiser=optimiser)


def best_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Each optimiser's earliest trial with its highest fitness."""
    complete = trials[~trials["pruned"]]
    # Equal accuracies can differ in the last bit, by the order of their sum.
    best = complete["fitness"].round(12).groupby(complete["optimiser"], sort=False).idxmax()
    return complete.loc[best].drop(columns="pruned").set_index("optimiser")


def best_candidates(trials: pd.DataFrame) -> dict[str, Candidate]:
    """The settings of those trials, by optimiser."""
    best = best_trials(trials)[list(Candidate._fields)]
    return {name: Candidate(*values) for name, *values in best.itertuples()}
