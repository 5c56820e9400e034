"""From answers to scores, paired differences and ranks, all by one block bootstrap."""

from functools import lru_cache

import numpy as np
import pandas as pd

from tbmlib.stats import block_draws

METRICS = {
    "relative_mae": "Relative MAE",
    "mape": "MAPE (%)",
    "coverage": "Coverage",
    "brier": "Brier score",
    "accuracy": "Accuracy",
    "macro_f1": "Macro F1",
    "average_precision": "Average precision",
}
HEADLINES = {"forecast": "relative_mae", "ground": "brier"}  # lower is better in both
HIGHER_IS_BETTER = ("accuracy", "macro_f1", "average_precision")
DRAWS = 1000


@lru_cache(maxsize=4)
def _times_drawn(count: int, block: int) -> np.ndarray:
    """How often each row is drawn. The first line is the data as it is."""
    redrawn = [np.bincount(rows, minlength=count) for rows in block_draws(count, block, DRAWS)]
    return np.vstack([np.ones(count), *redrawn])


def _forecast_metrics(rows: pd.DataFrame, weights: np.ndarray) -> dict[str, np.ndarray]:
    def mean(values: pd.Series) -> np.ndarray:
        return weights @ values.to_numpy(float) / weights.sum(axis=1)

    metrics = {
        "relative_mae": mean(rows["error"]) / mean((rows["last"] - rows["actual"]).abs()),
        "mape": 100 * mean(rows["error"] / rows["actual"]),
    }
    has_interval = "covered" in rows and rows["covered"].notna().all()
    return metrics | ({"coverage": mean(rows["covered"])} if has_interval else {})


def _ground_metrics(rows: pd.DataFrame, weights: np.ndarray) -> dict[str, np.ndarray]:
    classes = rows[["truth", "predicted"]].to_numpy(int)
    truth, predicted = np.eye(classes.max() + 1)[classes.T]
    hits, named = weights @ (truth * predicted), weights @ (truth + predicted)
    metrics = {
        "brier": weights @ rows["brier"].to_numpy(float) / weights.sum(axis=1),
        "accuracy": hits.sum(axis=1) / weights.sum(axis=1),
        "macro_f1": (2 * hits / named.clip(1)).sum(axis=1) / (named > 0).sum(axis=1),
    }
    if rows.filter(regex=r"^p\d+$").notna().any().sum() == 2:
        rarer = int(classes[:, 0].mean() <= 0.5)
        chance, happened = rows[f"p{rarer}"].to_numpy(), classes[:, 0] == rarer
        metrics["average_precision"] = _average_precision(chance, happened, weights)
    return metrics


def _average_precision(chance: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """scikit-learn's `average_precision_score`, for every line of weights at once."""
    order = np.argsort(-chance)
    ends = np.flatnonzero(np.diff(chance[order], append=-1))  # ties share a threshold
    alarms, hits = (w[:, order].cumsum(axis=1)[:, ends] for w in (weights, weights * truth))
    found = np.diff(hits, prepend=0)
    return (found * hits / alarms.clip(1)).sum(axis=1) / np.where(hits[:, -1], hits[:, -1], np.nan)


def redrawn(answers: pd.DataFrame) -> pd.DataFrame:
    """A column for each task, model and metric. Row 0 is the score, and the rest are redrawings.

    Every model on a task gets the same draws of stretches, so differences of columns are paired.
    """
    columns: dict[tuple[str, str, str], np.ndarray] = {}
    for task, of_task in answers.groupby("task", sort=False):
        places = np.unique(of_task["row"])
        weights = _times_drawn(len(places), int(of_task["block"].iloc[0]))
        for model, rows in of_task.groupby("model", sort=False):
            of_kind = _ground_metrics if rows["kind"].iloc[0] == "ground" else _forecast_metrics
            metrics = of_kind(rows, weights[:, np.searchsorted(places, rows["row"])])
            columns |= {(task, model, metric): values for metric, values in metrics.items()}
    return pd.DataFrame(columns).rename_axis(columns=["task", "model", "metric"])


def _interval(draws: pd.DataFrame) -> pd.DataFrame:
    low, high = draws[1:].quantile([0.025, 0.975]).to_numpy()
    return pd.DataFrame({"value": draws.loc[0], "low": low, "high": high})


def scores(answers: pd.DataFrame, against: str | None = None) -> pd.DataFrame:
    """`task`, `model`, `metric` and `value`, with a 95% interval from `low` to `high`.

    With a model's name `against`, each also has its paired `difference` from that model's, between
    `difference_low` and `difference_high`.
    """
    draws = redrawn(answers)
    table = _interval(draws)
    if against is not None:
        theirs = draws.reindex(columns=[(task, against, metric) for task, _, metric in draws])
        names = ["difference", "difference_low", "difference_high"]
        table[names] = _interval(draws - theirs.to_numpy()).to_numpy()
    return table.reset_index()


def rank(answers: pd.DataFrame) -> pd.DataFrame:
    """For each kind, the models that answered all its tasks, by the geometric mean of the headline.

    A gap is real where the paired interval of the difference leaves out 0. A model's place lies
    between `best` and `worst`, given the models that are clearly ahead of it and behind it.
    """
    tables = {}
    for kind, rows in answers.groupby("kind", sort=False):
        draws = redrawn(rows).xs(HEADLINES[kind], axis=1, level="metric")
        by_model = draws.T.groupby("model", sort=False)
        overall = (by_model.prod()[by_model.size() == rows["task"].nunique()]).T
        overall = (overall ** (1 / rows["task"].nunique())).sort_values(0, axis=1, kind="stable")
        table = _interval(overall)
        behind = pd.DataFrame(
            {m: _interval(overall.sub(overall[m], axis=0))["low"] > 0 for m in overall}
        )
        table.insert(0, "rank", table["value"].rank(method="min").astype(int))
        table["best"], table["worst"] = 1 + behind.sum(axis=1), len(table) - behind.sum()
        lead = _interval(overall.shift(-1, axis=1) - overall)
        table[["lead", "lead_low", "lead_high"]] = lead.to_numpy()
        tables[kind] = table.assign(lead_is_real=lead["low"] > 0)
    return pd.concat(tables, names=["kind"]).reset_index()
