"""The budgets, and what a notebook's parameters say about its results."""

import inspect
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from difflib import get_close_matches
from numbers import Real
from pathlib import Path
from typing import Any

import yaml

from tbmlib.cache.fingerprint import digest, file_digest

# "full" is the papers' own, which every notebook's parameters cell repeats.
_NAMES = ("n_subseries", "n_seeds", "epochs", "effort", "trials", "draws", "n_splits", "n_trees")
BUDGETS = {
    "full": dict(zip(_NAMES, (2768, 10, 400, 100, 200, 1000, 20, 300), strict=True)),
    "quick": dict(zip(_NAMES, (400, 1, 5, 10, 4, 100, 2, 18), strict=True)),
    "tiny": dict(zip(_NAMES, (400, 1, 1, 2, 2, 20, 1, 6), strict=True)),
}
FILES = ("path", "labels", "model")
TEXTS = (*FILES, "name", "about", "since", "until")  # never read as numbers or dates
# What describes one drive, as it is when there is none.
NO_DRIVE: dict[str, Any] = dict.fromkeys((*TEXTS, "diameter", "radius"))
NO_DRIVE |= {"columns": {}, "units": {}, "reading": {}, "extra": []}
METRES = {"diameter": (0.3, 25), "ring_width": (0.1, 5)}  # the least and the most


def parameters_in(source: str) -> dict[str, Any]:
    """The values that a cell of plain assignments sets."""
    values: dict[str, Any] = {}
    exec(source, {}, values)
    # What the cell imports, such as Path, is no parameter.
    return {n: v for n, v in values.items() if not (callable(v) or inspect.ismodule(v))}


def from_text(name: str, text: str) -> Any:
    """A value as typed after -p. It is YAML, except that a path, name or date stays as it is."""
    several = name in FILES and text[:1] + text[-1:] == "[]" and not Path(text).exists()
    if name in TEXTS and not several:
        return text
    try:
        return yaml.load(text, yaml.BaseLoader if several else yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise ValueError(
            f'{name} is {text!r}. Write a list as "[50, 100]", and names as "{{torque: MN*m}}".'
        ) from error


def check_names(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            hint = "".join(f" Did you mean {m!r}?" for m in get_close_matches(name, known, n=1))
            raise ValueError(
                f"There is no parameter {name!r}.{hint} There are: {', '.join(sorted(known))}."
            )


def check_values(parameters: Mapping[str, Any]) -> None:
    for name, value in parameters.items():
        if name in (*BUDGETS["full"], "delay") and (not isinstance(value, int) or value < 1):
            raise ValueError(f"{name} is {value!r}; give a whole number, 1 or more.")
        if name == "seed" and (not isinstance(value, int) or value < 0):
            raise ValueError(f"seed is {value!r}; give a whole number, 0 or more.")
        if name in METRES and value is not None:
            least, most = METRES[name]
            if not (isinstance(value, Real) and least <= float(value) <= most):
                raise ValueError(
                    f"{name} is {value!r}. Give it in metres, from {least} to {most}, as a number "
                    "with a decimal point and no comma."
                )
        if name == "extra" and not isinstance(value, list | tuple):
            raise ValueError(f'extra is {value!r}; give a list of headers, as in "[Grout, Gas]".')
        if NO_DRIVE.get(name) == {} and not isinstance(value, dict):
            raise ValueError(f'{name} is {value!r}; give names and values, as in "{{a: b, c: d}}".')


def is_reduced(parameters: Mapping[str, Any]) -> bool:
    return any(parameters.get(name, full) < full for name, full in BUDGETS["full"].items())


def names_a_drive(parameters: Mapping[str, Any]) -> bool:
    return any(parameters.get(name) for name in NO_DRIVE)


def parameter_digest(parameters: Mapping[str, Any]) -> str:
    """Covers the values, and the content of the files that they name."""
    files = []
    labels = (parameters.get("reading") or {}).get("labels")
    for source in filter(None, (parameters.get("path"), parameters.get("labels"), labels)):
        from tbmlib.data.exports.files import find_files

        files += find_files(source)
    if model := parameters.get("model"):
        files.append(Path(model).expanduser())
        if not files[-1].is_file():
            raise FileNotFoundError(f"There is no saved model at {files[-1].resolve()}.")
    with ThreadPoolExecutor() as threads:  # a log may be gigabytes, and hashing frees the lock
        return digest([parameters, list(threads.map(file_digest, files))])
