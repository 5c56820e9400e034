"""Three optimisers search the same space, on the same folds, with the same number of trials."""

import math
from collections.abc import Callable, Sequence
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
from tbmlib.ground.boosting import Candidate, fold_accuracy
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


class Objective:
    """Eq. 10. It records each trial, and ends the search after the last."""

    def __init__(self, train: Part, search: Search, tick: Callable[[], Any], stop: Event) -> None:
        self.train, self.search, self.tick, self.stop = train, search, tick, stop
        self.fold_of = fold_numbers(train.truth, search.folds, search.seed)
        self.trials: list[dict[str, float]] = []

    def __call__(
        self, values: Sequence[float], prune: Callable[[int, float], bool] | None = None
    ) -> float:
        """The mean accuracy over the folds, or over those run until `prune` said to give up."""
        if len(self.trials) == self.search.trials or self.stop.is_set():
            raise _NoMoreTrialsError
        candidate = Candidate(round(values[0]), round(values[1]), float(values[2]))
        fit = partial(fold_accuracy, self.train.components, self.train.truth)
        jobs = [
            partial(fit, self.fold_of == fold, candidate, self.search.borders, self.search.seed)
            for fold in range(self.search.folds)
        ]
        accuracies = [] if prune else run_jobs(jobs)
        while prune and len(accuracies) < len(jobs):
            accuracies += run_jobs([jobs[len(accuracies)]])
            if prune(len(accuracies), float(np.mean(accuracies))):
                break
        fitness = float(np.mean(accuracies))
        record = {"trial": len(self.trials) + 1, **candidate._asdict(), "fitness": fitness}
        self.trials.append({**record, "pruned": len(accuracies) < len(jobs)})
        self.tick()
        return fitness


def fold_numbers(truth: np.ndarray, folds: int = 5, seed: int = 0) -> np.ndarray:
    """The stratified, shuffled fold that validates each ring."""
    numbers = np.empty(len(truth), dtype=int)
    splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    for fold, (_, held_out) in enumerate(splitter.split(truth, truth)):
        numbers[held_out] = fold
    return numbers


_IMPORTING = Lock()


def _library(name: str) -> Any:
    """Import an optimiser only when it must run, and in turn: threads can deadlock on imports."""
    with _IMPORTING:
        return import_module(name)


def _ngopt(objective: Objective, search: Search) -> None:
    ng = _library("nevergrad")
    iterations, depth, rate = (
        ng.p.Scalar(lower=low, upper=high)
        for low, high in zip(search.lowest, search.highest, strict=True)
    )
    space = ng.p.Tuple(iterations.set_integer_casting(), depth.set_integer_casting(), rate)
    space.random_state = np.random.RandomState(search.seed)
    optimiser = ng.optimizers.NGOpt(space, budget=search.trials)
    for _ in range(search.trials):
        proposal = optimiser.ask()
        optimiser.tell(proposal, -objective(proposal.value))


def _info(objective: Objective, search: Search) -> None:
    mealpy = _library("mealpy")
    population = 10  # with mealpy's default of 100, 200 trials would be a random search
    problem = {
        "obj_func": objective,
        "bounds": mealpy.FloatVar(list(search.lowest), list(search.highest)),
        "minmax": "max",
        "log_to": None,
    }
    generations = max(math.ceil(search.trials / population) - 1, 1)  # after the first, random one
    mealpy.INFO.OriginalINFO(generations, population).solve(problem, seed=search.seed)


def _tpe(objective: Objective, search: Search) -> None:
    optuna = _library("optuna")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=search.seed),
        pruner=optuna.pruners.MedianPruner(),
    )

    def prune(trial: Any, folds_run: int, fitness: float) -> bool:
        trial.report(fitness, folds_run)
        return trial.should_prune()

    low, high = search.lowest, search.highest
    for _ in range(search.trials):
        trial = study.ask()
        values = (
            trial.suggest_int("iterations", low.iterations, high.iterations),
            trial.suggest_int("depth", low.depth, high.depth),
            trial.suggest_float("learning_rate", low.learning_rate, high.learning_rate),
        )
        fitness = objective(values, partial(prune, trial))
        if objective.trials[-1]["pruned"]:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        else:
            study.tell(trial, fitness)


OPTIMISERS = {"NGOpt": _ngopt, "INFO": _info, "Optuna": _tpe}


def tune(train: Part, search: Search, optimisers: Sequence[str] = (*OPTIMISERS,)) -> pd.DataFrame:
    """Every trial of each optimiser. They run side by side, but each takes its trials in order."""
    code_digests(__name__)  # parse it now: in Python 3.11 two threads cannot parse at once
    stop = Event()
    threads = ThreadPoolExecutor(len(optimisers) if worker_count() > 1 else 1)
    with threads, progress("Tuning trials", len(optimisers) * search.trials, delay=2) as bar:
        searches = [
            threads.submit(
                cached, partial(_trials, name, train, search), tick=bar.update, stop=stop
            )
            for name in optimisers
        ]
        try:
            for finished in as_completed(searches):
                finished.result()
        finally:
            stop.set()  # after an error or an interrupt, do not wait for the other searches
    return pd.concat([done.result() for done in searches], ignore_index=True)


def _trials(
    optimiser: str, train: Part, search: Search, tick: Callable[[], Any], stop: Event
) -> pd.DataFrame:
    objective = Objective(train, search, tick, stop)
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
    best = best_trials(trials)[list(Candidate._fields)]
    return {name: Candidate(*values) for name, *values in best.itertuples()}
