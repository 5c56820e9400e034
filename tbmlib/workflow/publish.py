"""Copy a complete run's results into notebooks/, figures/ and tables/."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tbmlib.cache.paths import write_whole
from tbmlib.workflow.notebooks import Notebook

WIDGET = "application/vnd.jupyter.widget-view+json"


def publish(notebook: Notebook, files: Iterable[str], folder: Path) -> None:
    """Publish one notebook, with its figures and tables, unless it was edited during the run."""
    current = Notebook.read(notebook.path) if notebook.path.exists() else None
    if current is None or current.sources != notebook.sources:
        print(f"{notebook.path.name} was edited during the run, so it is left as it is.")
        return
    executed = Notebook.read(folder / "notebooks" / notebook.path.name)
    where = json.dumps(str(folder), ensure_ascii=False)[1:-1].encode()  # true on this machine only
    _replace(notebook.path, with_outputs(current, executed).replace(where, b"build/field-full"))
    for name in files:
        if name.startswith(("figures/", "tables/")) and "/own/" not in name:
            _replace(notebook.path.parents[1] / name, (folder / name).read_bytes())


def with_outputs(source: Notebook, executed: Notebook) -> bytes:
    """The source with the run's outputs, and so without the injected cell or any timing."""
    cells, count = [], 0
    for cell, run in zip(source.content["cells"], executed.content["cells"], strict=True):
        metadata = {
            k: v for k, v in cell["metadata"].items() if k not in {"execution", "papermill"}
        }
        cells.append({**cell, "metadata": metadata})
        if cell["cell_type"] == "code":
            count += 1
            cells[-1].update(execution_count=count, outputs=_settled(run["outputs"], count))
    content = {**source.content, "cells": cells}
    return (json.dumps(content, indent=1, sort_keys=True, ensure_ascii=False) + "\n").encode(
        "utf-8"
    )


def _settled(outputs: list[dict[str, Any]], count: int) -> list[dict[str, Any]]:
    """Outputs without progress bars, and with streams joined however they were flushed."""
    joined: list[dict[str, Any]] = []
    # A widget's random name means nothing once its kernel has gone.
    for output in (o for o in outputs if WIDGET not in o.get("data", {})):
        if output["output_type"] != "stream":
            numbered = {"execution_count": count} if "execution_count" in output else {}
            joined.append({**output, **numbered})
            continue
        text = "".join(output["text"])
        if output["name"] == "stderr":
            # A progress bar redraws its line after a carriage return, and ends with a newline.
            text = re.sub(r"\r[^\n]*\n?", "", text).lstrip("\n")
        if text and joined and joined[-1].get("name") == output["name"]:
            text = "".join(joined.pop()["text"]) + text
        if text:
            joined.append({**output, "text": text.splitlines(keepends=True)})
    return joined


def _replace(path: Path, content: bytes) -> None:
    if not path.exists() or path.read_bytes() != content:
        write_whole(path, content)
