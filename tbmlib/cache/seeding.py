"""Giving a user's own estimator the experiment's seed."""

from copy import deepcopy
from typing import Any


def seeded(estimator: Any, seed: int) -> Any:
    """A copy, with the seed in each `random_state` that was left unset, however deep it lies."""
    estimator = deepcopy(estimator)
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    unset = {
        k: seed for k, value in settings.items() if k.endswith("random_state") and value is None
    }
    return estimator.set_params(**unset) if unset else estimator
