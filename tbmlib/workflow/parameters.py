"""The budgets, and what a notebook's parameters say about its results."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

# "full" is the papers' own, which every notebook's parameters cell repeats.
BUDGETS = {
    "full": {"n_seeds": 5, "epochs": 400, "trials": 200, "draws": 1000, "n_splits": 20},
    "quick": {"n_seeds": 1, "epochs": 10, "trials": 6, "draws": 100, "n_splits": 2},
    "tiny": {"n_seeds": 1, "epochs": 1, "trials": 2, "draws": 20, "n_splits": 1},
}


def parameters_in(source: str) -> dict[str, Any]:
    """The values that a cell of plain assignments sets."""
    values: dict[str, Any] = {}
    exec(source, {}, values)
    return values


def check_names(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            hint = "".join(f" Did you mean {m!r}?" for m in get_close_matches(name, known, n=1))
            raise ValueError(
                f"There is no parameter {name!r}.{hint} There are: {', '.join(sorted(known))}."
            )


def check_budget(parameters: Mapping[str, Any]) -> None:
    for name in BUDGETS["full"].keys() & parameters.keys():
        if not isinstance(parameters[name], int) or parameters[name] < 1:
            raise ValueError(f"{name} is {parameters[name]!r}; give a whole number, 1 or more.")


def is_reduced(parameters: Mapping[str, Any]) -> bool:
    return any(parameters.get(name, full) < full for name, full in BUDGETS["full"].items())
