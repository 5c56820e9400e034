"""The budgets, and what a notebook's parameters say about its results."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from tbmlib.cache.fingerprint import digest, file_digest

# "full" is the papers' own, which every notebook's parameters cell repeats.
_NAMES = ("n_subseries", "n_seeds", "epochs", "effort", "trials", "draws", "n_splits", "n_trees")
BUDGETS = {
    "full": dict(zip(_NAMES, (2768, 5, 400, 100, 200, 1000, 20, 300), strict=True)),
    "quick": dict(zip(_NAMES, (400, 1, 5, 10, 4, 100, 2, 18), strict=True)),
    "tiny": dict(zip(_NAMES, (400, 1, 1, 2, 2, 20, 1, 6), strict=True)),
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


def files_in(parameters: Mapping[str, Any]) -> list[Any]:
    """The user's own files, folders and globs that a run would read."""
    labels = (parameters.get("reading") or {}).get("labels")
    return [p for p in (*map(parameters.get, ("path", "labels", "model")), labels) if p]


def parameter_digest(parameters: Mapping[str, Any]) -> str:
    """Covers the values, and the content of the files that they name."""
    files = []
    if sources := files_in(parameters):
        from tbmlib.data.exports.files import find_files

        files = [file_digest(path) for path in find_files(sources)]
    return digest([parameters, files])
