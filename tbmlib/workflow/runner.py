"""Run a notebook if it is out of date, in a fresh kernel, into a folder under build/."""

import json
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tbmlib.cache.fingerprint import COMPUTING_PACKAGES, digest, file_digest, versions
from tbmlib.cache.paths import PACKAGE, project_root, write_whole
from tbmlib.notebook.parameters import BUDGETS, NO_DRIVE, parameter_digest
from tbmlib.workflow.notebooks import Notebook, find_notebooks


def library_digest() -> str:
    """Covers all that a notebook can call. The field files' checksums are part of the code."""
    kinds = {".py", ".toml", ".csv", ".json", ".jinja", ".css"}
    files = sorted(path for path in PACKAGE.rglob("*") if path.suffix in kinds)
    files += sorted(project_root().glob("results/*.json"))  # others' entries on the leaderboard
    packages = versions((*COMPUTING_PACKAGES, "matplotlib", "seaborn"))
    return digest([packages, [file_digest(path) for path in files]])


def update(notebook: Notebook, parameters: Mapping[str, Any], folder: Path) -> dict[str, str]:
    """Run a notebook unless its stamp is current, and give the digest of each file that it made."""
    own = {name: value for name, value in parameters.items() if name in notebook.defaults}
    read = update_sources(notebook.path.parent, notebook.defaults, parameters, folder)
    inputs = parameter_digest(notebook.defaults | own)
    key = digest([notebook.sources, inputs, library_digest(), read])
    stamp = folder / "stamps" / f"{notebook.path.stem}.json"
    last = json.loads(stamp.read_bytes()) if stamp.exists() else {"key": None, "files": {}}
    if last["key"] == key and all(
        (folder / name).exists() and file_digest(folder / name) == written
        for name, written in last["files"].items()
    ):
        return last["files"]
    files = _run(notebook, own, folder)
    # An earlier run's scores must not pass for this one's.
    for name in last["files"].keys() - files:
        (folder / name).unlink(missing_ok=True)
    write_whole(stamp, json.dumps({"key": key, "files": files}, indent=1).encode())
    return files


def update_sources(
    home: Path, cell: Mapping[str, Any], parameters: Mapping[str, Any], folder: Path
) -> dict[str, str]:
    """Update the notebooks that a parameters cell `reads`, and give their tables' digests."""
    numbers = [str(number) for number in cell.get("reads", [])]
    # What sums them up speaks of the published data, whatever drive they were set to.
    handed_on = edited_budget(cell) | {n: v for n, v in parameters.items() if n not in NO_DRIVE}
    sources = find_notebooks(home, numbers) if numbers else []
    made = [update(source.without_its_drive(), handed_on, folder) for source in sources]
    return {name: sha for files in made for name, sha in files.items() if name.endswith(".csv")}


def edited_budget(cell: Mapping[str, Any]) -> dict[str, Any]:
    """A budget that was changed in the cell of a notebook that reads others holds for them too."""
    full = BUDGETS["full"] if "reads" in cell else {}
    return {name: cell[name] for name in full if cell.get(name, full[name]) != full[name]}


def _run(notebook: Notebook, parameters: dict[str, Any], folder: Path) -> dict[str, str]:
    # If it can, jsonschema builds a parser of web addresses as papermill is imported. That takes
    # two thirds of a second of every run, and a notebook's schema has no use for it.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    from tbmlib.workflow.kernel import execute

    print(f"Running {notebook.path.name}", flush=True)
    failed, files = folder / "failed" / notebook.path.name, {}
    folder.mkdir(parents=True, exist_ok=True)
    # Nothing replaces the last good results until every cell has run.
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as staging:
        executed = Path(staging, "notebooks", notebook.path.name)
        execute(notebook, parameters, {"TBMLIB_STAGING": staging}, executed, failed)
        for path in sorted(path for path in Path(staging).rglob("*") if path.is_file()):
            name = path.relative_to(staging).as_posix()
            files[name] = file_digest(path)
            write_whole(folder / name, path.read_bytes())
    failed.unlink(missing_ok=True)
    return files
