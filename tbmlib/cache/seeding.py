"""Giving a user's own estimator the experiment's seed."""

from contextlib import suppress
from copy import deepcopy
from typing import Any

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
