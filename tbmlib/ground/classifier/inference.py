"""A fitted model's probabilities: the sensors' vote, joined with the labels logged so far."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from tbmlib.ground.classifier import calibration, ensemble, format1, logged
from tbmlib.ground.classifier.ensemble import Arrays


class Table(NamedTuple):
    """The rings of one call, with the labels that it may use."""

    features: pd.DataFrame
    drive: np.ndarray
    context: np.ndarray
    classes: np.ndarray
    truth: np.ndarray  # each ring's place in `classes`, or -1
    delay: int

    @property
    def drives(self) -> list[np.ndarray]:
        return list(pd.Series(self.drive).groupby(self.drive).indices.values())


def vote(model: Arrays, context: np.ndarray, members: np.ndarray | None = None) -> np.ndarray:
    """That of the sensors alone, from the ensemble's `members` if they have been asked already."""
    members = ensemble.members(model, context) if members is None else members
    both = ensemble.soft_vote(model, members)
    return format1.with_neighbours(model, context, both) if "reach" in model else both


def choices(
    model: Arrays, table: Table, votes: np.ndarray, now: np.ndarray, fitting: bool = False
) -> logged.Choices:
    """Drive by drive. While fitting, a drive has learned only from the drives before it."""
    metric, drives, parts, done = model["metric"], table.drives, [], 0
    examples = model["examples"] @ metric
    for rows in drives:
        learned = slice(done if fitting else None)
        before = examples[learned], model["example_truth"][learned]
        rings, judged = (each[rows, :3] @ metric for each in (table.context, now))
        parts.append(
            logged.choices(rings, table.truth[rows], votes[rows], table.delay, before, judged)
        )
        done += (table.truth[rows] >= 0).sum()
    return logged.joined(parts).take(np.argsort(np.concatenate(drives)))


def chances(
    model: Arrays, table: Table, votes: np.ndarray | None = None, now: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's probability, and how many rings back the last usable label lies."""
    votes = vote(model, table.context) if votes is None else votes
    new_classes = (0, 0), (0, len(table.classes) - votes.shape[1])
    alone = np.pad(calibration.temperature_scaled(votes, model["temperature"]), new_classes)
    if (table.truth < 0).all():
        return alone, np.full(len(votes), np.inf)
    now = table.context if now is None else now
    options = choices(model, table, np.pad(votes, new_classes), now)
    weight = 1 / (1 + (options.gap[:, None] / logged.LAGS[-1]) ** 2)  # old labels fade away
    informed = logged.probabilities(options, model["weights"])
    return weight * informed + (1 - weight) * alone, options.gap


def unseen(model: Arrays, table: Table) -> np.ndarray:
    """False for the training rings themselves, which are known by their readings."""
    distance, _ = KDTree(model["examples"]).query(table.context[:, 0], distance_upper_bound=1e-9)
    return np.isinf(distance)
