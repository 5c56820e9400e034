"""A model's result as a small file: its errors and the data's fingerprint, and no readings."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tbmlib.cache.fingerprint import code_digests
from tbmlib.cache.parcels import is_ours, modules_in
from tbmlib.cache.paths import project_root, write_whole
from tbmlib.leaderboard.evaluation import frame
from tbmlib.leaderboard.tasks import RANKED, GroundTask, Task

FORMAT = 1
SHIPPED = Path(__file__).with_name("results")


def files() -> list[Path]:
    """The results that come with the library, and those in the project's `results` folder."""
    return [*sorted(SHIPPED.glob("*.json")), *sorted(project_root().glob("results/*.json"))]


def save(
    path: str | PathLike[str], answers: pd.DataFrame, tasks: Sequence[Task], model: Any = None
) -> None:
    """Write one model's answers. Given the library's own `model`, the file notes its code."""
    name, *others = answers["model"].unique()
    if others:
        raise ValueError(f"A result is one model's, and these answers are also {others[0]}'s.")
    # What the loaders' code does shows in the fingerprint, and the cache's changes no answer.
    homes = [m for m in modules_in(model) if m.startswith("tbmlib.")] if is_ours(model) else []
    code = {m: d for home in homes for m, d in code_digests(home).items()}
    code = {m: code[m] for m in sorted(code) if not m.startswith(("tbmlib.data", "tbmlib.cache"))}
    results = {}
    for task in tasks:
        rows = answers[answers["task"] == task.name]
        if isinstance(task, GroundTask):  # a right answer would give the ring's label away
            errors = rows[["brier"]].assign(mistaken_for=rows["predicted"].mask(rows["right"], -1))
        else:
            errors = rows.filter(["error", "covered"]).dropna(axis=1)
        results[task.name] = {
            "fingerprint": task.fingerprint,
            "seconds": round(rows["seconds"].sum(), 1),
            **{column: [json.loads(f"{x:.6g}") for x in errors[column]] for column in errors},
        }
    content = {"format": FORMAT, "model": name, "code": code, "tasks": results}
    write_whole(Path(path), json.dumps(content, separators=(",", ":")).encode() + b"\n")


def read_results(
    paths: Iterable[Path], tasks: Sequence[Task], taken: Iterable[str] = ()
) -> tuple[list[pd.DataFrame], list[str]]:
    """The files' rows of `answers` for these tasks, and the models whose code has since changed.

    `taken` are the names of the models that are on the table already.
    """
    tables, stale, names = list[pd.DataFrame](), list[str](), set(taken)
    for path in paths:
        try:
            result = json.loads(path.read_bytes())
            if result["format"] != FORMAT:
                raise ValueError(f"its format is {result['format']}, and not {FORMAT}")
            name, known = str(result["model"]), [t for t in tasks if t.name in result["tasks"]]
            if not known and not set(result["tasks"]) & set(chain(*RANKED.values())):
                raise ValueError(f"it is for other data: {', '.join(result['tasks'])}")
            if known and name in names:
                raise ValueError(f"another model is already called {name}")
            rows = [_rows(task, name, result["tasks"][task.name]) for task in known]
            changed = not all(map(_is_current, result["code"].items()))
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is refused: it is not a result ({error!r}).") from error
        except ValueError as error:
            raise ValueError(f"{path} is refused: {error}.") from error
        names |= {name} if known else set()
        if known and changed:
            stale.append(name)
        else:
            tables += rows
    return tables, stale


def _is_current(module_and_digest: tuple[str, str]) -> bool:
    module, digest = module_and_digest
    try:
        return code_digests(module)[module] == digest
    except ValueError:  # the module is gone
        return False


def _rows(task: Task, model: str, result: dict[str, Any]) -> pd.DataFrame:
    if result["fingerprint"] != task.fingerprint:
        raise ValueError(f"its {task.name} was scored on other data, by its fingerprint")
    rows = frame(task, model)

    def column(name: str, low: float, high: float) -> np.ndarray:
        values = np.asarray(result[name], dtype=float)
        if values.shape != (len(rows),) or not ((low <= values) & (values <= high)).all():
            raise ValueError(f"its {task.name} needs {len(rows)} possible values of {name}")
        return values

    rows["seconds"] = float(result["seconds"]) / len(rows)
    if isinstance(task, GroundTask):
        mistaken = column("mistaken_for", -1, len(task.table["ground"].cat.categories) - 1)
        rows["predicted"] = rows["truth"].where(mistaken < 0, mistaken.astype(int))
        return rows.assign(right=rows["predicted"] == rows["truth"], brier=column("brier", 0, 2.01))
    if "covered" in result:
        rows["covered"] = column("covered", 0, 1)
    return rows.assign(error=column("error", 0, np.finfo(float).max))
