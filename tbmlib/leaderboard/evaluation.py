"""The one way to score a model."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tbmlib.cache.jobs import run_afresh, run_jobs
from tbmlib.cache.parcels import is_ours
from tbmlib.leaderboard import asking
from tbmlib.leaderboard.scores import scores
from tbmlib.leaderboard.tasks import DELAY, ForecastTask, GroundTask, Task, Tasks, find


def evaluate(
    model: Any, tasks: Tasks | None = None, *, against: Any = None, data: str = "auto"
) -> pd.DataFrame:
    """Score a forecaster or a classifier: `task`, `metric`, `value`, and its `low` and `high`.

    `tasks` is "forecast", "ground", a task's name, your own log or rings, or a list of these. By
    default it is the kind that suits the model. With a second model `against`, each score also has
    its paired `difference` from that one's. The model is left as it is, and is never cached.

    >>> from sklearn.naive_bayes import GaussianNB
    >>> evaluate(GaussianNB(), "simulated/sensors")["metric"].tolist()
    ['brier', 'accuracy', 'macro_f1']
    """
    if tasks is None:
        tasks = "forecast" if asking.takes(model, "fit", "target") else "ground"
    models = {"model": model} | ({} if against is None else {"other": against})
    rows = answers(models, find(tasks, data), cache=False)
    table = scores(rows, None if against is None else "other")
    return table[table.pop("model") == "model"].reset_index(drop=True)


def answers(models: Mapping[str, Any], tasks: Sequence[Task], cache: bool = True) -> pd.DataFrame:
    """A row for each task, model and scored minute or ring, to give to `scores` or `rank`.

    All rows have `task`, `kind`, `model`, `row`, `block` and their share of the `seconds`.
    Minutes have `time`, `actual`, `last`, `forecast` and `error`, and with an interval `lower`,
    `upper` and `covered`. Rings have `fold`, `truth` and `predicted` (positions among the classes),
    `right`, `brier`, and the probabilities `p0`, `p1`...

    A model that holds any code of the user's is fitted afresh, whatever `cache` says.
    """
    kept: dict[Any, partial[Any]] = {}
    fresh: dict[Any, partial[Any]] = {}
    for name, model in models.items():
        _check_model(model, tasks)
        cached = cache and is_ours(model)
        for task in tasks:
            delays = _delays(task, tasks, model, cached)
            for number, job in enumerate(_jobs(task, model, delays)):
                (kept if cached else fresh)[name, _fits(task), number] = job
    results = dict(zip(kept, run_jobs(list(kept.values()), "Entrants"), strict=True))
    results |= zip(fresh, run_afresh(list(fresh.values())), strict=True)

    def rows(task: Task, name: str) -> pd.DataFrame:
        if isinstance(task, ForecastTask):
            return _with_errors(frame(task, name), results[name, _fits(task), 0])
        folds = (results[name, _fits(task), number] for number in range(len(task.folds)))
        given = (fold[task.delay if task.delay in fold else None] for fold in folds)
        return with_mistakes(frame(task, name), pd.concat(given, ignore_index=True))

    return pd.concat([rows(task, name) for task in tasks for name in models], ignore_index=True)


def frame(task: Task, model: str) -> pd.DataFrame:
    """The columns of `answers` that are known before the model has answered."""
    if isinstance(task, ForecastTask):
        rows = task.scored.reset_index().assign(kind="forecast", row=range(len(task.scored)))
    else:
        folds = [pd.DataFrame({"fold": n, "row": out}) for n, (_, out) in enumerate(task.folds)]
        rows = pd.concat(folds, ignore_index=True)
        rows = rows.assign(kind="ground", truth=task.truth[rows["row"]])
    return rows.assign(task=task.name, model=model, block=task.block)


def _with_errors(rows: pd.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    rows = rows.join(given.reset_index(drop=True))
    if "lower" in rows:
        rows["covered"] = rows["actual"].between(rows["lower"], rows["upper"]).astype(float)
    return rows.assign(error=(rows["forecast"] - rows["actual"]).abs())


def with_mistakes(rows: pd.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    chances = given.filter(regex=r"^p\d+$").to_numpy()
    brier = np.square(chances - np.eye(chances.shape[1])[rows["truth"]]).sum(axis=1)
    return rows.join(given).assign(right=given["predicted"] == rows["truth"], brier=brier)


def _check_model(model: Any, tasks: Sequence[Task]) -> None:
    if isinstance(model, type):
        raise ValueError(f"Give a model, such as {model.__name__}(), and not its class.")
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise ValueError(f"A model has `fit` and `predict`, and a {type(model).__name__} has not.")
    parameters = inspect.signature(model.fit).parameters
    forecasts = "target" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    for task in tasks:
        if isinstance(task, ForecastTask) and not forecasts:
            raise ValueError(f"{task.name} needs a forecaster, with fit(log, target=...).")
        if isinstance(task, GroundTask) and {"log", "target"} <= set(parameters):
            raise ValueError(f"{task.name} needs a classifier, with fit(X, y).")


def _fits(task: Task) -> Any:
    """Equal for tasks that can share their fits, as a tunnel's sensors and logged tasks do."""
    if isinstance(task, ForecastTask):
        return id(task)
    blank = max(task.delay or 0, DELAY)
    return id(task.rings), task.split, blank, task.block, task.n_splits, task.every, task.seed


def _delays(task: Task, tasks: Sequence[Task], model: Any, cached: bool) -> list[int | None]:
    if isinstance(task, ForecastTask) or not (
        asking.follows_the_drive(model) or asking.takes(model, "fit", "delay")
    ):
        return [None]
    asked = {t.delay for t in tasks if isinstance(t, GroundTask) and _fits(t) == _fits(task)}
    if cached and task.split == "forward" and asked <= {None, DELAY}:
        asked = {None, DELAY}  # so that a notebook that asks for one finds the other's fits
    return sorted(asked, key=lambda delay: delay or 0)


def _jobs(task: Task, model: Any, delays: list[int | None]) -> Iterator[partial[Any]]:
    if isinstance(task, ForecastTask):
        yield partial(asking.forecast, task.log, task.scored, model, task.target, task.start)
    else:
        for number, (shown, scored) in enumerate(task.folds):
            yield partial(asking.classify, task.table, shown, scored, model, delays, number)
