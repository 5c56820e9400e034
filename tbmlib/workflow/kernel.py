"""One notebook through papermill, in a fresh kernel of this Python."""

import json
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient.exceptions import DeadKernelError

from tbmlib.cache.paths import write_whole
from tbmlib.workflow.notebooks import Notebook, NotebookError


def execute(
    notebook: Notebook,
    parameters: dict[str, Any],
    environment: Mapping[str, str],
    executed: Path,
    failed: Path,
) -> None:
    """Write the notebook with its outputs to `executed`, or to `failed` if a cell raises."""

    class ThisPython(AsyncKernelManager):
        """Ignores registered kernels, which may be missing or belong to another environment."""

        def __init__(self, **options: Any) -> None:
            super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
            self.shutdown_wait_time = 1  # a kernel that has had workers never leaves by itself
            if os.name == "posix":  # private to this user, and no race for a free port
                self.transport, self.ip = "ipc", str(Path(sockets.name) / "kernel")

        async def start_kernel(self, **options: Any) -> None:
            await super().start_kernel(**{**options, "env": {**os.environ, **environment}})

    # Not under TMPDIR, since a socket's path may have only about a hundred bytes.
    sockets = tempfile.TemporaryDirectory(dir="/tmp" if os.name == "posix" else None)
    write_whole(executed, json.dumps(notebook.unrun).encode())
    # papermill takes a path for a template, and so its braces for parameters.
    template = str(executed).replace("{", "{{").replace("}", "}}")
    try:
        papermill.execute_notebook(
            template,
            template,
            parameters,
            kernel_name="python3",
            kernel_manager_class=ThisPython,
            extra_arguments=[
                "--log-level=CRITICAL",  # the kernel's own chatter, not the cells'
                # At Python's default, collecting garbage slows the large imports.
                "--IPKernelApp.exec_lines=import gc; gc.set_threshold(20_000)",
            ],
            progress_bar=False,
            request_save_on_cell_execute=False,
            stderr_file=sys.stderr,  # where the jobs' progress bars go
        )
    except papermill.PapermillExecutionError as error:
        write_whole(failed, executed.read_bytes())
        raise NotebookError(
            f"{executed.name} failed in this cell:\n\n{error.source}\n\n"
            f"{error.ename}: {error.evalue}\n\nThe whole traceback is in {failed}",
            cause=error.evalue,
        ) from None
    except DeadKernelError:
        raise NotebookError(
            f"{executed.name} was stopped, or ran out of memory. Finished fits are kept.",
            cause="stopped, or out of memory",
        ) from None
    finally:
        sockets.cleanup()
