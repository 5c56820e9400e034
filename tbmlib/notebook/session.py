"""In JupyterLab cells run in any order. This keeps one drive's results out of another's folder."""

from collections.abc import Collection
from copy import deepcopy
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from tbmlib.notebook.parameters import NO_DRIVE


class Stale:
    """Stands in for a result of other parameters, and refuses to be used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"`{self._name}` was worked out for other parameters. Run all the cells in order."

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError(repr(self))

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # as IPython and variable inspectors ask of any object
            raise AttributeError(name)
        self._refuse()

    __getitem__ = __iter__ = __len__ = __bool__ = __contains__ = __array__ = _refuse


class Session:
    """A kernel's variables, and the drive that they were worked out for."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace, self.older = namespace, set(namespace)
        self.folder: Path | None = None
        self.drive: dict[str, Any] = {}

    def begin(self, folder: Path, parameters: Collection[str]) -> None:
        """If the folder is a new one, whatever was read or computed so far becomes `Stale`."""
        for name in self.namespace.keys() - self.older if folder != self.folder else ():
            if not name.startswith("_") and _is_a_result(self.namespace[name]):
                self.namespace[name] = Stale(name)
        self.folder = folder
        self.drive = {n: deepcopy(self.namespace[n]) for n in NO_DRIVE if n in parameters}

    def check(self) -> None:
        """Refuse if the drive's parameters are no longer those that the folder was chosen for."""
        for name, value in self.drive.items():
            if self.namespace.get(name) != value:
                self.folder = None  # the cells run meanwhile may have mixed two drives
                raise RuntimeError(
                    f"`{name}` has changed since the cell that calls begin() was run, so this "
                    "would overwrite another drive's files. Run all the cells in order."
                )


def _is_a_result(value: Any) -> bool:
    """Tables and the library's objects are. A user's own functions and models are left alone."""
    if isinstance(value, dict | list | tuple):
        return any(map(_is_a_result, value.values() if isinstance(value, dict) else value))
    ours = type(value).__module__.startswith("tbmlib.")
    return ours or isinstance(value, pd.DataFrame | pd.Series | np.ndarray)
