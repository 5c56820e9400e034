"""Giving a user's own estimator the experiment's seed."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted


def seeded(estimator: Any, seed: int) -> Any:
    """A copy, with the seed in each `random_state` that was left unset, however deep it lies."""
    # One that was fitted before must forget it, since a warm start could hold the test's labels.
    with suppress(ValueError, TypeError, AttributeError):
        check_is_fitted(estimator)
        estimator = clone(estimator)
    estimator = deepcopy(estimator)
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    unset = {
        k: seed for k, value in settings.items() if k.endswith("random_state") and value is None
    }
    return estimator.set_params(**unset) if unset else estimator


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """Seed the global generators that a model may draw from, and afterwards put them back."""
    generators: list[tuple[Any, Any, Any]] = [
        (random.seed, random.getstate, random.setstate),
        (np.random.seed, np.random.get_state, np.random.set_state),
    ]
    if torch := getattr(sys.modules.get("torch"), "default_generator", None):
        generators.append((torch.manual_seed, torch.get_state, torch.set_state))
    with ExitStack() as stack:
        for set_seed, get_state, set_state in generators:
            stack.callback(set_state, get_state())
            set_seed(seed)
        yield
