"""Classifiers saved in format 1, whose nearest training rings had a vote of their own."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from tbmlib.ground.classifier import logged
from tbmlib.ground.classifier.context import whitener
from tbmlib.ground.classifier.ensemble import Arrays


def with_neighbours(model: Arrays, context: np.ndarray, vote: np.ndarray) -> np.ndarray:
    """Up to one more vote from each of the four nearest rings, and none from unlike ones."""
    examples = KDTree(model["slow_means"] / model["reach"])
    new = np.hstack([context[:, 2], context[:, 3]]) / model["reach"]
    distance, which = examples.query(new, 4, distance_upper_bound=3)
    classes = model["example_classes"][which.clip(max=examples.n - 1)]
    total = vote + (np.exp(-(distance**2))[..., None] * classes).sum(axis=1)
    return total / total.sum(axis=1, keepdims=True)


def migrate(settings: dict[str, Any], old: Arrays) -> tuple[dict[str, Any], Arrays]:
    """What format 2 would hold. These files calibrated nothing on logged labels."""
    limits, count = settings["limits"], len(old["examples"])
    examples = old["examples"][:, : len(old["knee"])]  # running means, as the rings were not kept
    lags = len(logged.LAGS)
    return settings | {"training": {"source": ""}}, old | {
        "slow_means": old["examples"],
        "tree_weight": np.array(limits["tree_weight"]),
        "temperature": np.array(1 / limits["power"]),
        "plausible_from": np.full(lags + 1, old["plausible_from"].min()),
        "confident_from": np.append(np.full(lags, np.inf), limits["confident_from"]),
        "unfamiliar_from": np.array(limits["unfamiliar_from"]),
        "stuck_after": np.full(len(old["knee"]), np.inf),
        "examples": examples,
        "example_truth": old["example_classes"].argmax(axis=1),
        "example_drive": np.full(count, np.nan),
        "example_ring": np.full(count, np.nan),
        "metric": whitener(examples, logged.RIDGE),
        "weights": logged.PRIOR,
    }
