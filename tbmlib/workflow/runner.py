"""Run the notebooks that are out of date, each in a fresh kernel, into a folder under build/."""

import hashlib
import json
import os
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tbmlib.fingerprint import COMPUTING_PACKAGES, digest, file_digest, versions
from tbmlib.paths import PACKAGE, write_whole
from tbmlib.workflow.parameters import parameter_digest, parameters_in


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

    @property
    def defaults(self) -> dict[str, Any]:
        cells = (source for _, tags, source in self.sources if "parameters" in tags)
        return parameters_in(next(cells, ""))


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


def library_digest() -> str:
    """Covers all that a notebook can call. The field files' checksums are part of the code."""
    files = sorted(p for p in PACKAGE.rglob("*") if p.suffix in {".py", ".toml", ".csv"})
    packages = versions((*COMPUTING_PACKAGES, "matplotlib", "seaborn"))
    return digest([packages, [file_digest(path) for path in files]])


def update(notebook: Notebook, parameters: Mapping[str, Any], folder: Path) -> list[str]:
    """Run the notebook unless its stamp is current, and name the files that it makes."""
    parameters = {name: value for name, value in parameters.items() if name in notebook.defaults}
    key = digest(
        [notebook.sources, parameter_digest(notebook.defaults | parameters), library_digest()]
    )
    stamp = folder / "stamps" / f"{notebook.path.stem}.json"
    last = json.loads(stamp.read_bytes()) if stamp.exists() else {"key": None, "files": {}}
    if last["key"] == key and all(
        (folder / name).exists() and file_digest(folder / name) == written
        for name, written in last["files"].items()
    ):
        return list(last["files"])

    print(f"Running {notebook.path.name}", flush=True)
    began = time.monotonic()
    folder.mkdir(parents=True, exist_ok=True)
    failed = folder / "failed" / notebook.path.name
    # Nothing replaces the last good results until every cell has run.
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as staging:
        _execute(notebook, parameters, Path(staging), failed)
        made = {
            path.relative_to(staging).as_posix(): path.read_bytes()
            for path in sorted(Path(staging).rglob("*"))
            if path.is_file()
        }
    for name, content in made.items():
        write_whole(folder / name, content)
    failed.unlink(missing_ok=True)
    files = {name: hashlib.sha256(content).hexdigest() for name, content in made.items()}
    record = {"key": key, "files": files, "seconds": round(time.monotonic() - began, 1)}
    write_whole(stamp, json.dumps(record, indent=1).encode())
    return list(files)


def _execute(notebook: Notebook, parameters: dict[str, Any], staging: Path, failed: Path) -> None:
    import nbformat
    import papermill
    from jupyter_client import AsyncKernelManager
    from jupyter_client.kernelspec import KernelSpecManager
    from nbclient.exceptions import DeadKernelError

    class ThisPython(AsyncKernelManager):
        """Ignores registered kernels, which may be missing or belong to another environment."""

        def __init__(self, **options: Any) -> None:
            super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
            if os.name == "posix":  # private to this user, and no race for a free port
                self.transport, self.ip = "ipc", str(Path(sockets.name) / "kernel")

        async def start_kernel(self, **options: Any) -> None:
            environment = {**os.environ, "TBMLIB_OUT": str(staging)}
            await super().start_kernel(**{**options, "env": environment})

    sockets = tempfile.TemporaryDirectory()
    executed = staging / "notebooks" / notebook.path.name
    executed.parent.mkdir()
    try:
        papermill.execute_notebook(
            nbformat.reads(json.dumps(notebook.content), as_version=4),
            executed,
            parameters,
            kernel_name="python3",
            kernel_manager_class=ThisPython,
            extra_arguments=["--log-level=CRITICAL"],  # the kernel's own chatter, not the cells'
            progress_bar=False,
            request_save_on_cell_execute=False,
            stderr_file=sys.stderr,  # where the jobs' progress bars go
        )
    except papermill.PapermillExecutionError as error:
        write_whole(failed, executed.read_bytes())
        raise NotebookError(
            f"{notebook.path.name} failed in this cell:\n\n{error.source}\n\n"
            f"{error.ename}: {error.evalue}\n\nThe whole traceback is in {failed}",
            cause=error.evalue,
        ) from None
    except DeadKernelError:
        raise NotebookError(
            f"{notebook.path.name} was stopped, or ran out of memory. Finished fits are kept.",
            cause="stopped, or out of memory",
        ) from None
    finally:
        sockets.cleanup()
