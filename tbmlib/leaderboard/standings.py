"""Everyone's answers on some tasks: our entrants', the stored results', and the user's."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from tbmlib.leaderboard import entrants, stored
from tbmlib.leaderboard.evaluation import answers
from tbmlib.leaderboard.tasks import ForecastTask, GroundTask, Task
from tbmlib.torque.subseries import subseries_of


def standings(
    tasks: Sequence[Task],
    yours: Mapping[str, Any] | None = None,
    effort: int = 100,
    epochs: int = 400,
    n_trees: int = 300,
    seed: int = 0,
) -> tuple[pd.DataFrame, list[str]]:
    """The rows of `answers`, and the models whose stored results are out of date and left out.

    `seed` is our entrants'. The user's models and the stored results keep their own.
    """
    logs = [task for task in tasks if isinstance(task, ForecastTask)]
    rings = [task for task in tasks if isinstance(task, GroundTask)]
    groups: list[tuple[dict[str, Any], Sequence[Task]]] = [
        (entrants.forecasters(effort, seed), logs),
        (entrants.paper_lstms(epochs, seed), [task for task in logs if _suits_the_paper(task)]),
        (entrants.classifiers(n_trees, seed), rings),
    ]
    names = [name for models, _ in groups for name in models]
    if taken := set(yours or {}) & {*names, entrants.CHRONOS}:
        raise ValueError(f"{taken.pop()} is on the table already. Give yours a name of its own.")
    # The user's model and files go first, so that a mistake in them shows at once.
    own = [answers(yours, tasks, cache=False)] if yours else []
    kept, stale = stored.read_results(stored.files(), tasks, names)
    kept = [rows for rows in kept if rows["model"].iloc[0] not in (yours or {})]
    ours = [answers(models, some) for models, some in groups if some]
    rows = pd.concat([*ours, *kept, *own], ignore_index=True)
    place = {task.name: number for number, task in enumerate(tasks)}
    return rows.sort_values("task", key=lambda name: name.map(place), kind="stable"), stale


def _suits_the_paper(task: ForecastTask) -> bool:
    """Its LSTMs forecast torque, and need some hours of steady boring to learn from."""
    return task.target == "torque" and len(subseries_of(task.log[task.log.index < task.start])) >= 5
