"""Whose code a job holds, and how a user's code reaches a worker as it is now."""

import importlib
import io
import multiprocessing
import os
import pickle
import sys
import sysconfig
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from joblib.externals.loky import ProcessPoolExecutor

# Those whose versions are in every key. A model that holds XGBoost itself must travel as a parcel.
_KEYED = {"tbmlib", "catboost", "numpy", "pandas", "scipy", "sklearn", *sys.stdlib_module_names}


def modules_in(thing: Any) -> set[str]:
    """The modules of all the classes and functions that something is made of."""
    found = set()

    class Scout(pickle.Pickler):
        def persistent_id(self, part: Any) -> str | None:
            if isinstance(part, type | FunctionType):
                home, names = sys.modules.get(part.__module__), part.__qualname__.split(".")
                at_home = reduce(lambda inside, name: getattr(inside, name, None), names, home)
                found.add(part.__module__ if at_home is part else "__main__")
            leaves = type | FunctionType | np.ndarray | pd.DataFrame | pd.Series
            return "" if isinstance(part, leaves) else None

    try:
        Scout(io.BytesIO()).dump(thing)
    except (TypeError, RuntimeError, pickle.PicklingError):  # nothing of ours resists pickling
        found.add("__main__")
    return found


def is_ours(thing: Any) -> bool:
    """Whether a cache's key can cover all of its code."""
    return {module.partition(".")[0] for module in modules_in(thing)} <= _KEYED


def _users_modules() -> list[ModuleType]:
    """The imported modules that are neither installed nor this library's."""
    installed = ("site-packages", "dist-packages", sysconfig.get_path("stdlib"))
    return [
        module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in ("tbmlib", "__main__", "__mp_main__")
        and type(module) is ModuleType
        and module.__name__ == name
        and (file := vars(module).get("__file__") or "").endswith(".py")
        and not any(folder in file for folder in installed)
    ]


@dataclass(frozen=True)
class Parcel:
    """A job with the user's code inside it, so that no worker runs an older copy of a module."""

    content: bytes
    path: tuple[str, ...]
    sender: tuple[int, int]

    def __call__(self) -> Any:
        return apart(self._run) if b"xgboost" in self.content else self._run()

    def _run(self) -> Any:
        if self.sender != _this_process():
            # What the job imports as it runs is read again, too.
            for module in _users_modules():
                sys.modules.pop(module.__name__, None)
            sys.path.extend(folder for folder in self.path if folder not in sys.path)
            importlib.invalidate_caches()
        return pickle.loads(self.content)()


def _this_process() -> tuple[int, int]:
    return os.getpid(), id(sys.modules)


def parcels(jobs: Sequence[Callable[[], Any]]) -> list[Parcel]:
    already = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in _users_modules() if module.__name__ not in already]
    try:
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        path = tuple(str(Path(folder).resolve()) for folder in sys.path)
        return [Parcel(cloudpickle.dumps(job), path, _this_process()) for job in jobs]
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def apart(job: Callable[[], Any]) -> Any:
    """Run XGBoost in a process of its own: beside torch, it is reported to crash on macOS."""
    return _companion().submit(job).result()


@cache
def _companion() -> ProcessPoolExecutor:
    multiprocessing.current_process().daemon = False  # or a Dask worker could not start it
    return ProcessPoolExecutor(1, timeout=5, env={"OMP_NUM_THREADS": "1"})
