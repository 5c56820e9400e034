"""The tables that rest on the labels, and on the classifier."""

import warnings
from functools import partial
from typing import Any

import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from tbmlib.cache.jobs import cached
from tbmlib.data.classes import class_key
from tbmlib.ground.classifier.inputs import MIN_TO_LEARN
from tbmlib.ground.classifier.model import GroundClassifier
from tbmlib.leaderboard import evaluation, promises
from tbmlib.leaderboard.asking import LastLabel
from tbmlib.leaderboard.tasks import FEWEST, GroundTask
from tbmlib.reports.analysis import stretches, training
from tbmlib.reports.analysis.drive import Drive
from tbmlib.reports.analysis.progress import OF_A_RING
from tbmlib.stats import paired_test

RULES = ["copying", "thresholds"]  # the simple rivals, as columns of what was checked
ASSESSED = ["ground", "probability", "plausible", "flip_rate", "regime"]


def labelled(whole: pd.DataFrame, drive: Drive) -> pd.DataFrame:
    """The drive's rings as they were read, less any extra channels, with a column of `ground`."""
    rings = drive.rings[
        [name for name in whole if name in drive.rings and name not in drive.extras]
    ]
    rings = rings.drop(columns=[n for n in rings if f"{n} (extra)" in drive.extras])
    return rings.assign(ground=pd.Series(rings.get("ground"), rings.index).astype("category"))


def fitted(rings: pd.DataFrame, n_trees: int, source: str) -> GroundClassifier:
    """From the cache, if these rings have been reported on before."""
    classifier = cached(partial(_fit, rings, n_trees))
    classifier.training_["source"] = source
    return classifier


def _fit(rings: pd.DataFrame, n_trees: int) -> GroundClassifier:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The class(ifier)? ")  # the page says these
        return GroundClassifier(n_trees).fit(rings.drop(columns="ground"), rings["ground"])


def walk_forward(rings: pd.DataFrame, n_trees: int, delay: int) -> pd.DataFrame:
    """The leaderboard's answers for the labelled rings, each by a fit on earlier ones alone."""
    task = GroundTask("own", rings, delay=delay)
    try:
        task.folds  # noqa: B018
    except ValueError:  # too few labels
        return pd.DataFrame()
    case = promises.Case(delay, draws=10)
    ours = promises.assessed(GroundClassifier(n_trees), task, {"own": case}).set_index("row")
    rivals = [LastLabel(), DecisionTreeClassifier(max_depth=2)]
    theirs = evaluation.answers(dict(zip(RULES, rivals, strict=True)), [task])
    calls = theirs.pivot(index="row", columns="model", values="predicted")
    calls["ground"], classes = ours["predicted"], rings["ground"].cat.categories
    return calls.map(classes.tolist().__getitem__).assign(
        probability=ours.filter(regex=r"^p\d+$").max(axis=1),
        plausible=ours["plausible_classes"],
        **ours[["flip_rate", "regime"]],
    )


def unseen(classifier: GroundClassifier, rings: pd.DataFrame, delay: int) -> pd.DataFrame:
    """A saved model's answers for the labelled rings that it did not learn from."""
    labels = rings["ground"].astype(object)
    checked = classifier.assess(rings, known=labels, delay=delay)
    if labels.notna().any():
        checked["copying"] = (
            LastLabel().fit(rings, labels.dropna()[:1]).predict(rings, labels, delay)
        )
    return checked[labels.notna() & ~training.learned_rings(classifier, rings)]


def calls(
    drive: Drive, rings: pd.DataFrame, classifier: GroundClassifier | None, checked: pd.DataFrame
) -> pd.DataFrame:
    """A row for each ring: its `known_ground` and, with a model, the answers of `assess`.

    An unlogged ring is answered with all the labels before it.
    """
    table = drive.rings.drop(columns="ground", errors="ignore").assign(known_ground=rings["ground"])
    if classifier is None or table.empty:
        return table
    answers = classifier.assess(rings, known=rings["ground"])
    if len(checked):
        answers = pd.concat([answers.drop(checked.index), checked])
    table = table.join(answers)
    # The log and a saved model may spell one class in two ways.
    both = [*classifier.classes_.tolist(), *rings["ground"].cat.categories]
    spelling = {class_key(label): label for label in reversed(both)}
    for name in table.columns.intersection(["ground", "known_ground", *RULES]):
        keys = table[name].astype(object).map(class_key, "ignore")
        table[name] = pd.Categorical([spelling.get(key) for key in keys], [*spelling.values()])
    table["held_out"] = table.index.isin(checked.index) | table["known_ground"].isna()
    new_drive = table["drive"] != table["drive"].shift()
    return table.assign(stretch=stretches.numbers(table["regime"] != "confident", new_drive))


def strips(table: pd.DataFrame) -> pd.DataFrame:
    """For the picture: the `logged` ground, and the `model`'s where it had not learned that."""
    both = {"logged": table["known_ground"]}
    if "ground" in table:
        both["model"] = table["ground"].where(table["held_out"])
    return pd.DataFrame(both)


def tables(
    table: pd.DataFrame, rings: pd.DataFrame, classifier: GroundClassifier | None, delay: int
) -> dict[str, pd.DataFrame]:
    """From `calls`: the period's `rings`; with a model, its stretches and its `ground_score`."""
    period = table.query("in_period")
    each = period.filter([*OF_A_RING, "zone", "known_ground", *ASSESSED, "stretch", "held_out"])
    if classifier is None or table.empty:
        return {
            "rings": each if table["known_ground"].count() else each.drop(columns="known_ground")
        }
    each["plausible"] = [" | ".join(sorted(map(str, some))) for some in each["plausible"]]
    found = {
        "rings": each,
        "ground": _intervals(period),
        "doubts": _doubts(period, rings, classifier),
        "disagreements": _disagreements(period),
    }
    new = period.query("held_out")
    strange = new["regime"] == "unfamiliar"
    learned: Any = classifier.training_["labels"]
    summary: dict[str, Any] = {
        "delay": delay,
        "rings_learned": (~period["held_out"]).sum(),
        "rings_in_doubt": found["doubts"]["length"].sum(),
        "rings_disputed": found["disagreements"]["length"].sum(),
        "unfamiliar_percent": 100 * strange.mean(),
        "unfamiliar_unlogged_percent": 100 * strange[new["known_ground"].isna()].mean(),
        "calibrated": classifier.calibrated_,
        "too_rare": " | ".join(str(name) for name, n in learned.items() if n < MIN_TO_LEARN),
        "fewest_to_learn": MIN_TO_LEARN,
    }
    latest = table.groupby("drive", sort=False).tail(1)
    found["last_rings"] = latest[["drive", "ring", "known_ground", "ground", "regime"]]
    return found | {"ground_score": pd.DataFrame([summary | _score(table)])}


def _intervals(rows: pd.DataFrame) -> pd.DataFrame:
    """The log's word where there is one, and elsewhere the model's."""
    logged = rows["known_ground"].notna()
    rows = rows.assign(ground=rows["known_ground"].where(logged, rows["ground"]), logged=logged)
    rows["in_doubt"] = ~logged & (rows["regime"] != "confident")
    stretch = stretches.alike(rows, "ground")
    counts = rows.groupby(stretch).agg({"ground": "first", "logged": "sum", "in_doubt": "sum"})
    return stretches.ends(rows, stretch).join(counts)


def _doubts(rows: pd.DataFrame, rings: pd.DataFrame, classifier: GroundClassifier) -> pd.DataFrame:
    """The unlogged stretches that the model is not sure of, each explained at one `ring`."""
    rows = rows.query("known_ground.isna() and regime != 'confident'")
    stretch = stretches.alike(rows, "ground")
    table = stretches.ends(rows, stretch).assign(ground="", reason="", similar="")
    if rows.empty:
        return table
    least_sure = rows["probability"].groupby(stretch).idxmin()
    told = classifier.explain(rings, least_sure.tolist(), known=rings["ground"])
    return table.assign(
        ground=rows["ground"].groupby(stretch).first(),
        unfamiliar=(rows["regime"] == "unfamiliar").groupby(stretch).mean() > 0.5,
        ring=rows["ring"][least_sure].to_numpy(),
        **told[["reason", "similar"]].set_axis(table.index),
    )


def _disagreements(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.query("held_out").dropna(subset="known_ground")
    rows = rows[rows["ground"] != rows["known_ground"]]
    stretch = stretches.alike(rows, "ground", "known_ground")
    return stretches.ends(rows, stretch).join(
        rows.groupby(stretch)[["known_ground", "ground"]].first()
    )


def _score(table: pd.DataFrame) -> dict[str, Any]:
    """The accuracy beside the best simple rule's: in the period or, with too few there, so far."""
    rows = table.query("held_out").dropna(subset="known_ground")
    rows = rows[rows["in_period"]] if rows["in_period"].sum() >= FEWEST else rows
    if len(rows) < FEWEST:
        return {"rings_tested": len(rows)}
    right = 100 * rows.filter(["ground", *RULES]).apply(lambda call: call == rows["known_ground"])
    rule = right.drop(columns="ground").mean().idxmax()
    test = paired_test(right[rule], right["ground"], block=GroundTask.block)
    return {
        "rings_tested": len(rows),
        "all_in_period": rows["in_period"].all(),
        "right_percent": right["ground"].mean(),
        "rule": rule,
        "rule_right_percent": right[rule].mean(),
        "difference_low": test["low"],
        "difference_high": test["high"],
    }
