"""`GroundClassifier.assess` on a task's held-out rings, to see whether its promises hold."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from tbmlib.cache.jobs import run_jobs
from tbmlib.ground.classifier.context import miscalibrated
from tbmlib.ground.classifier.model import OURS, GroundClassifier
from tbmlib.leaderboard import asking, evaluation
from tbmlib.leaderboard.tasks import GroundTask


class Case(NamedTuple):
    """One way to ask each fold's model."""

    delay: int | None = None  # of the logged labels; without it there are none
    draws: int = 1  # of `assess`
    fault: dict[str, float] | None = None  # sensors, and the factors by which they read wrong


def assessed(model: GroundClassifier, task: GroundTask, cases: Mapping[str, Case]) -> pd.DataFrame:
    """The rows of `evaluation.answers`, with each case as a `task`, from one fit for each fold.

    They also have `flip_rate`, `regime`, the `plausible_classes`, how many are `plausible`, and
    whether those `cover` the truth, which is missing for a class that the model could not have met.
    """
    jobs = [partial(_assess, model, task.table, *fold, dict(cases)) for fold in task.folds]
    folds, rows = run_jobs(jobs, "Folds"), evaluation.frame(task, OURS)
    given = {name: pd.concat([fold[name] for fold in folds], ignore_index=True) for name in cases}
    scored = (evaluation.with_mistakes(rows.assign(task=name), given[name]) for name in cases)
    return pd.concat(scored, ignore_index=True)


def _assess(
    model: GroundClassifier,
    table: pd.DataFrame,
    shown: np.ndarray,
    scored: np.ndarray,
    cases: dict[str, Case],
) -> dict[str, pd.DataFrame]:
    table = table[: max(len(shown), scored[-1] + 1)]
    rings, labels = table.drop(columns="ground"), table["ground"].astype(object)
    classes, results = table["ground"].cat.categories, {}
    model = asking.fit_fold(clone(model), rings, labels, shown, None)
    for name, (delay, draws, fault) in cases.items():
        read = miscalibrated(rings, fault) if fault else rings
        known = labels if delay else [None] * len(labels)
        chances = model.predict_proba(read, known=known, delay=delay or 1).iloc[scored]
        chances = chances.reindex(columns=classes, fill_value=0.0).to_numpy()
        result = model.assess(read, draws=draws, known=known, delay=delay or 1).iloc[scored]
        held = [
            truth in some for truth, some in zip(labels[scored], result["plausible"], strict=True)
        ]
        met = chances[np.arange(len(scored)), classes.get_indexer(labels[scored])] > 0
        results[name] = (
            pd.DataFrame(chances, scored)
            .add_prefix("p")
            .assign(
                predicted=classes.get_indexer(result["ground"]),
                flip_rate=result["flip_rate"],
                regime=result["regime"],
                plausible=result["plausible"].map(len),
                plausible_classes=result["plausible"],
                cover=np.where(met, held, np.nan),
            )
        )
    return results


def kept(rows: pd.DataFrame) -> pd.Series:
    """The sets' coverage and mean size, and the share and error rate of the confident rings."""
    confident = rows["regime"] == "confident"
    return pd.Series(
        {
            "coverage": rows["cover"].mean(),
            "classes": rows["plausible"].mean(),
            "confident": confident.mean(),
            "confident_error": 1 - rows["right"][confident].astype(float).mean(),
        }
    )
