"""The `tbmlib` command."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import yaml

from tbmlib.cache.paths import build_folder, bundled_notebooks, project_root
from tbmlib.notebook.parameters import (
    BUDGETS,
    NO_DRIVE,
    check_names,
    check_values,
    from_text,
    is_reduced,
    names_a_drive,
    parameter_digest,
)
from tbmlib.workflow.batch import run_batch
from tbmlib.workflow.notebooks import Notebook, NotebookError, find_notebooks
from tbmlib.workflow.publish import publish
from tbmlib.workflow.runner import edited_budget, library_digest, update


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tbmlib", description="Run the compendium's notebooks.")
    commands = parser.add_subparsers(required=True, metavar="command")
    about = "regenerate the notebooks that are out of date, with their tables and figures"
    run = commands.add_parser("run", help=about, description=about)
    run.set_defaults(command=_run)
    run.add_argument(
        "notebooks",
        nargs="*",
        help="numbers such as 15, or 2 for 21-29 (default: all); or a .yaml file of many drives",
    )
    run.add_argument(
        "--data",
        choices=("auto", "field", "simulated"),
        default="auto",
        help="auto, the default, uses field data if it can be had and otherwise simulates",
    )
    run.add_argument("--budget", choices=BUDGETS, default="full", help="full is the papers' own")
    run.add_argument(
        "-p",
        nargs=2,
        action="append",
        default=[],
        dest="parameters",
        metavar=("NAME", "VALUE"),
        help='set a parameter; the value is YAML, so "[50, 100]" is a list',
    )
    run.add_argument("--workers", type=int, help="processes to fit with; default one for each core")
    run.add_argument("--dask", metavar="ADDRESS", help="send the fits to this Dask scheduler")
    run.add_argument("--out", type=Path, help="a new folder for the reports of many drives")
    about = "write the notebooks into DIR/notebooks, and leave any that are there"
    init = commands.add_parser("init", help=about, description=about)
    init.set_defaults(command=_init)
    init.add_argument("folder", type=Path, metavar="DIR")
    return parser


def _init(options: argparse.Namespace) -> None:
    for source in sorted(bundled_notebooks().glob("[0-9]*.*")):
        target = options.folder / "notebooks" / source.name
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with target.open("xb") as file:
                file.write(source.read_bytes())
        except FileExistsError:
            print(f"Kept your {target}")
    print(f"The notebooks are ready. Go to {options.folder}, and run `tbmlib run`.")


def _run(options: argparse.Namespace) -> None:
    given = {name: from_text(name, text) for name, text in options.parameters}
    check_values(given)
    if options.workers is not None and options.workers < 1:
        raise ValueError("--workers must be 1 or more.")
    for name, value in {"TBMLIB_WORKERS": options.workers, "TBMLIB_DASK": options.dask}.items():
        if value:
            os.environ[name] = str(value)
    if len(options.notebooks) == 1 and options.notebooks[0].endswith((".yaml", ".yml", ".json")):
        run_batch(Path(options.notebooks[0]), _budget(options), given, options.out)
    elif options.out:
        raise ValueError("--out goes with a .yaml file of drives.")
    else:
        _run_notebooks(options, given)


def _run_notebooks(options: argparse.Namespace, given: dict[str, Any]) -> None:
    from tbmlib.data.download import choose_data

    notebooks = find_notebooks(project_root() / "notebooks", options.notebooks)
    check_names(given, {name for notebook in notebooks for name in notebook.defaults})
    choice = cache(partial(choose_data, given.pop("data", options.data)))  # once for the whole run
    any_data = any("data" in notebook.defaults for notebook in notebooks)
    library, made, folders = library_digest(), [], []
    notebooks.sort(key=lambda notebook: "reads" in notebook.defaults)  # they sum up the rest
    for notebook in notebooks:
        apart = _what_sets_apart(notebook, given)
        data = "own" if apart.get("path") else choice() if any_data else "simulated"
        tag = f"-{parameter_digest(apart)[:8]}" if apart else ""
        folders.append(build_folder() / f"{data}-{options.budget}{tag}")
        made.append(update(notebook, _budget(options) | given | {"data": data}, folders[-1]))
    for folder in dict.fromkeys(folders):
        print(f"Up to date: {folder}")

    if build_folder() / "field-full" not in folders or options.notebooks:
        return
    if len(set(folders)) > 1 or any(is_reduced(notebook.defaults) for notebook in notebooks):
        print("Not published: a notebook is set to your own data, or to another budget.")
    elif library != library_digest():
        print("Not published: the library was edited during the run. Run it again.")
    else:
        for notebook, files in zip(notebooks, made, strict=True):
            publish(notebook, files, folders[0])
        print("Published to notebooks/, figures/ and tables/.")


def _what_sets_apart(notebook: Notebook, given: dict[str, Any]) -> dict[str, Any]:
    """Each drive, and each set of -p values, gets its own folder, so that none is overwritten."""
    cell = notebook.defaults
    if "path" not in cell:
        return edited_budget(cell) | {n: v for n, v in given.items() if n not in NO_DRIVE}
    apart = cell | given if names_a_drive(cell) else given
    is_report = "since" in cell and apart.get("path")  # those of a log and of rings share names
    return apart | {"report": notebook.path.name} if is_report else apart


def _budget(options: argparse.Namespace) -> dict[str, Any]:
    return {} if options.budget == "full" else BUDGETS[options.budget]


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the letters of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    options = _parser().parse_args(arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the kernels stop too
    try:
        options.command(options)
    except (NotebookError, OSError, ValueError, yaml.YAMLError) as error:
        print(f"tbmlib: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\ntbmlib: stopped. Finished fits are kept for the next run.", file=sys.stderr)
        return 130
    return 0
