"""The tables of a site's report on its rings (notebook 32)."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from tbmlib.ground.classifier.model import GroundClassifier
from tbmlib.leaderboard import protocols


def select(
    rings: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp, dated: bool
) -> tuple[pd.DataFrame, np.ndarray]:
    """The rings up to the end of the period, and which of them lie within it."""
    if "ground" not in rings:
        rings = rings.assign(ground=pd.Categorical([None] * len(rings)))
    if "time" not in rings:
        if dated:
            raise ValueError("since and until need a column of dates, and the file has none.")
        return rings, np.ones(len(rings), bool)
    time = rings["time"].ffill().bfill()
    if not time.between(start, end).any():
        raise ValueError(f"The period has no rings. They run from {time.min()} to {time.max()}.")
    kept = rings.assign(time=time)[time <= end].reset_index(drop=True)
    kept["ground"] = kept["ground"].cat.remove_unused_categories()
    return kept, (kept["time"] >= start).to_numpy()


def scorable_folds(rings: pd.DataFrame) -> list[np.ndarray]:
    """Blocked folds, or none if one of them would leave too little to learn from."""
    folds = protocols.blocked_folds(rings)
    return folds if protocols.enough_labels(rings, folds) else []


def probabilities(
    classifier: GroundClassifier, rings: pd.DataFrame, folds: Sequence[np.ndarray], n_trees: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """The rings with every class among their categories, and a probability for each of those."""
    table = pd.DataFrame(classifier.predict_proba(rings), columns=classifier.classes_)
    classes = list(dict.fromkeys([*rings["ground"].cat.categories, *classifier.classes_]))
    result = table.reindex(columns=classes, fill_value=0.0).to_numpy(copy=True)
    if folds:
        answers = protocols.held_out_answers(rings, folds, partial(protocols.our_steps, n_trees))
        ours = answers[answers["model"] == protocols.OURS]
        result[ours["row"]] = ours.filter(regex=r"^p\d")
    return rings.assign(ground=rings["ground"].cat.set_categories(classes)), result


def flagged_stretches(rings: pd.DataFrame, result: pd.DataFrame) -> pd.DataFrame:
    """A row for each, longest first."""
    table = result.assign(ring=rings.get("ring", rings.index + 1)).join(rings.filter(["drive"]))
    stretches = table[table["stretch"] > 0].groupby("stretch")
    summary = stretches.agg(
        first_ring=("ring", "first"),
        last_ring=("ring", "last"),
        rings=("ring", "size"),
        unfamiliar=("regime", lambda regime: (regime == "unfamiliar").sum()),
        likeliest_ground=("ground", lambda ground: ground.mode().iloc[0]),
    )
    summary = stretches.first().filter(["drive"]).join(summary)
    return summary.sort_values("rings", ascending=False, kind="stable")
