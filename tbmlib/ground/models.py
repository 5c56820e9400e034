"""The ground paper's nine classifiers: six at their libraries' defaults, and three tuned."""

import json
import re
import tempfile
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.tree import DecisionTreeClassifier

from tbmlib.cache.jobs import run_jobs
from tbmlib.ground.boosting import catboost, fit_candidate
from tbmlib.ground.components import Part
from tbmlib.ground.tuning import OPTIMISERS, Search, best_candidates, tune

PAPER = "Paper's pipeline"  # in tables and figures
TUNED = {f"{optimiser}-CatBoost": optimiser for optimiser in OPTIMISERS}
UNTUNED = ("CatBoost", "RF", "XGBoost", "DT", "ET", "RuleFit")
MODELS = (*TUNED, *UNTUNED)


def untuned(name: str, seed: int) -> Any:
    """One of the six models at its library's defaults, not yet fitted."""
    if name == "CatBoost":
        return catboost(seed)
    if name == "XGBoost":
        from xgboost import XGBClassifier

        return XGBClassifier(random_state=seed, n_jobs=1)
    if name == "RuleFit":
        from imodels import RuleFitClassifier

        # It knows only two classes, so each class gets its own, against the rest.
        return OneVsRestClassifier(RuleFitClassifier(random_state=seed))
    trees = {"DT": DecisionTreeClassifier, "RF": RandomForestClassifier, "ET": ExtraTreesClassifier}
    return trees[name](random_state=seed)


def fit_untuned(features: np.ndarray, truth: np.ndarray, name: str, seed: int) -> Any:
    with warnings.catch_warnings():
        # imodels asks for its lasso by a name that scikit-learn is retiring but still honours.
        warnings.filterwarnings("ignore", "'penalty' was deprecated|Inconsistent values: penalty")
        warnings.filterwarnings("ignore", "numpy.isfortran is deprecated")  # inside scikit-learn
        return untuned(name, seed).fit(features, truth)


def fit_models(train: Part, search: Search, names: Sequence[str] = MODELS) -> dict[str, Any]:
    """Each named model, fitted on all the training rings, after tuning where it has any."""
    if unknown := set(names) - set(MODELS):
        raise ValueError(f"{unknown.pop()!r} is not a model. Choose from {', '.join(MODELS)}.")
    optimisers = [TUNED[name] for name in names if name in TUNED]
    best = best_candidates(tune(train, search, optimisers)) if optimisers else {}
    rings = train.components, train.truth
    jobs = {
        name: partial(fit_candidate, *rings, best[TUNED[name]], search.borders, search.seed)
        if name in TUNED
        else partial(fit_untuned, *rings, name, search.seed)
        # RuleFit starts first, since it takes longer than all the others together.
        for name in sorted(names, key=lambda name: name != "RuleFit")
    }
    fitted = dict(zip(jobs, run_jobs(list(jobs.values()), "Classifiers"), strict=True))
    return {name: fitted[name] for name in names}


def first_tree(model: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The questions of a CatBoost model's first tree from the root down, and its leaves.

    Leaves run from "no to all" to "yes to all", with their rings and a score for each class.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        model.save_model(str(path), format="json")  # the only public way to the splits
        tree = json.loads(path.read_bytes())["oblivious_trees"][0]
    splits = pd.DataFrame(tree["splits"][::-1])
    questions = pd.DataFrame(
        {"component": splits["float_feature_index"] + 1, "border": splits["border"]}
    )
    scores = np.reshape(tree["leaf_values"], (len(tree["leaf_weights"]), -1))
    if scores.shape[1] == 1:  # two classes share one score
        scores = np.hstack([-scores, scores]) / 2
    return questions, pd.DataFrame(scores).assign(rings=tree["leaf_weights"])


def top_rules(rulefit: Any, classes: Sequence[str], count: int = 3) -> pd.DataFrame:
    """The rules that weigh most in each of RuleFit's one-against-the-rest models."""

    def readable(rule: str) -> str:
        rule = re.sub(r"X_?(\d+)", lambda match: f"PC{int(match[1]) + 1}", rule)
        return re.sub(r"-?\d+\.\d+", lambda match: f"{float(match[0]):.2f}", rule)

    tables = [
        model.get_rules().query("type == 'rule'").nlargest(count, "importance").assign(ground=name)
        for name, model in zip(
            classes[-len(rulefit.estimators_) :], rulefit.estimators_, strict=True
        )
    ]
    rules = pd.concat(tables).set_index("ground")[["rule", "coef", "support", "importance"]]
    return rules.assign(rule=rules["rule"].map(readable)).rename(columns={"coef": "weight"})
