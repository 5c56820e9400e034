"""Finding the numbered notebooks, and reading their cells."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tbmlib.notebook.parameters import NO_DRIVE, parameters_in


class NotebookError(RuntimeError):
    """A cell raised an error."""

    def __init__(self, message: str, cause: str) -> None:
        super().__init__(message)
        self.cause = cause


@dataclass(frozen=True)
class Notebook:
    path: Path
    content: dict[str, Any]  # as it was when the run began

    @classmethod
    def read(cls, path: Path) -> "Notebook":
        content = json.loads(path.read_text(encoding="utf-8"))
        content["cells"] = [c for c in content["cells"] if "injected-parameters" not in _tags(c)]
        return cls(path, content)

    @property
    def sources(self) -> list[tuple[str, list[str], str]]:
        cells = self.content["cells"]
        return [(cell["cell_type"], _tags(cell), "".join(cell["source"])) for cell in cells]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        cells = (source for _, tags, source in self.sources if "parameters" in tags)
        return parameters_in(next(cells, ""))

    @property
    def unrun(self) -> dict[str, Any]:
        """Only its cells' sources and tags, since all else may hold another drive's results."""
        blank: dict[str, Any] = {"execution_count": None, "outputs": []}
        cells = [
            {"cell_type": kind, "id": str(number), "metadata": {"tags": tags}, "source": source}
            | (blank if kind == "code" else {})
            for number, (kind, tags, source) in enumerate(self.sources)
        ]
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        return {
            "cells": cells,
            "metadata": {"kernelspec": kernel},
            "nbformat": 4,
            "nbformat_minor": 5,
        }

    def without_its_drive(self) -> "Notebook":
        """If its cell was set up for a drive, a copy that knows nothing of that drive."""
        if not self.defaults.get("path"):
            return self
        source = "\n".join(f"{n} = {NO_DRIVE.get(n, v)!r}" for n, v in self.defaults.items())
        cells = [
            cell | {"source": source} if "parameters" in _tags(cell) else cell
            for cell in self.content["cells"]
        ]
        return Notebook(self.path, self.content | {"cells": cells})


def _tags(cell: Mapping[str, Any]) -> list[str]:
    return cell["metadata"].get("tags", [])


def find_notebooks(folder: Path, prefixes: Sequence[str] = ()) -> list[Notebook]:
    """The numbered notebooks whose names start with any of the prefixes, or all of them."""
    paths = sorted(folder.glob("[0-9][0-9]_*.ipynb"))
    starts = tuple(Path(prefix).name for prefix in prefixes) or ("",)
    for start in starts:
        if not any(path.name.startswith(start) for path in paths):
            raise ValueError(f"There is no notebook {start}* in {folder}. See `tbmlib init`.")
    return [Notebook.read(path) for path in paths if path.name.startswith(starts)]
