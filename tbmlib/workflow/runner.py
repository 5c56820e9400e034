"""Run the notebooks that are out of date, each in a fresh kernel, into a folder under build/."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from threading import Event
from typing import Any

from tbmlib.cache.fingerprint import COMPUTING_PACKAGES, digest, file_digest, versions
from tbmlib.cache.paths import PACKAGE, write_whole
from tbmlib.notebook.parameters import parameter_digest
from tbmlib.workflow.notebooks import Notebook

MOST_AT_ONCE = 4  # notebooks; each holds its own copy of the data


def library_digest() -> str:
    """Covers all that a notebook can call. The field files' checksums are part of the code."""
    files = sorted(p for p in PACKAGE.rglob("*") if p.suffix in {".py", ".toml", ".csv"})
    packages = versions((*COMPUTING_PACKAGES, "matplotlib", "seaborn"))
    return digest([packages, [file_digest(path) for path in files]])


def update(
    notebooks: Sequence[Notebook], parameters: Mapping[str, Any], folder: Path
) -> list[list[str]]:
    """Run each notebook whose stamp is not current, and name the files that each makes."""
    library, stale = library_digest(), []
    for notebook in notebooks:
        own = {name: value for name, value in parameters.items() if name in notebook.defaults}
        key = digest([notebook.sources, parameter_digest(notebook.defaults | own), library])
        if not _is_current(_stamp(notebook, folder), key, folder):
            stale.append((notebook, own, key))
    if stale:
        _run_side_by_side(stale, folder)
    return [list(json.loads(_stamp(n, folder).read_bytes())["files"]) for n in notebooks]


def _stamp(notebook: Notebook, folder: Path) -> Path:
    return folder / "stamps" / f"{notebook.path.stem}.json"


def _is_current(stamp: Path, key: str, folder: Path) -> bool:
    last = json.loads(stamp.read_bytes()) if stamp.exists() else {"key": None, "files": {}}
    return last["key"] == key and all(
        (folder / name).exists() and file_digest(folder / name) == written
        for name, written in last["files"].items()
    )


def _run_side_by_side(stale: Sequence[tuple[Notebook, dict[str, Any], str]], folder: Path) -> None:
    """A notebook starts up and draws on one core, so a few run at once. They take turns to fit."""
    from tbmlib.cache.jobs import worker_count
    from tbmlib.workflow.kernel import execute

    def run(notebook: Notebook, parameters: dict[str, Any], key: str) -> None:
        if stop.is_set():
            return
        print(f"Running {notebook.path.name}\n", end="", flush=True)  # a whole line at a time
        failed = folder / "failed" / notebook.path.name
        # Nothing replaces the last good results until every cell has run.
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as staging:
            executed = Path(staging, "notebooks", notebook.path.name)
            environment = {"TBMLIB_OUT": staging, "TBMLIB_TURN": str(Path(private, "turn"))}
            execute(notebook.content, parameters, environment, executed, failed, stop)
            files = {}
            for path in sorted(path for path in Path(staging).rglob("*") if path.is_file()):
                name = path.relative_to(staging).as_posix()
                files[name] = file_digest(path)
                write_whole(folder / name, path.read_bytes())
        failed.unlink(missing_ok=True)
        record = json.dumps({"key": key, "files": files}, indent=1)
        write_whole(_stamp(notebook, folder), record.encode())

    folder.mkdir(parents=True, exist_ok=True)
    stop, threads = Event(), ThreadPoolExecutor(min(worker_count(), MOST_AT_ONCE))
    with tempfile.TemporaryDirectory() as private, threads:
        try:
            for finished in as_completed([threads.submit(run, *each) for each in stale]):
                finished.result()
        finally:
            stop.set()  # after an error or an interrupt, do not wait for the others
