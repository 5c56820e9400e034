"""The `tbmlib` command."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from tbmlib.cache.paths import build_folder, bundled_notebooks, project_root
from tbmlib.notebook.parameters import (
    BUDGETS,
    check_budget,
    check_names,
    files_in,
    is_reduced,
    parameter_digest,
)
from tbmlib.workflow.batch import run_batch
from tbmlib.workflow.notebooks import NotebookError, find_notebooks
from tbmlib.workflow.publish import publish
from tbmlib.workflow.runner import library_digest, update


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tbmlib", description="Run the compendium's notebooks.")
    commands = parser.add_subparsers(required=True, metavar="command")
    about = "regenerate the notebooks that are out of date, with their tables and figures"
    run = commands.add_parser("run", help=about, description=about)
    run.set_defaults(command=_run)
    run.add_argument(
        "notebooks",
        nargs="*",
        help="numbers such as 15, or 2 for 21-28 (default: all); or a .yaml file of many drives",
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
    given = {name: _value(name, text) for name, text in options.parameters}
    check_budget(given)
    if options.workers is not None and options.workers < 1:
        raise ValueError("--workers must be 1 or more.")
    for name, value in {"TBMLIB_WORKERS": options.workers, "TBMLIB_DASK": options.dask}.items():
        if value:
            os.environ[name] = str(value)
    budget = {} if options.budget == "full" else BUDGETS[options.budget]
    if len(options.notebooks) == 1 and options.notebooks[0].endswith((".yaml", ".yml", ".json")):
        run_batch(Path(options.notebooks[0]), budget, given, options.out)
    elif options.out:
        raise ValueError("--out goes with a .yaml file of drives.")
    else:
        _run_notebooks(options, budget, given)


def _value(name: str, text: str) -> Any:
    """YAML, except that a path or a date stays as it was typed."""
    return text if name in {"path", "labels", "model", "since", "until"} else yaml.safe_load(text)


def _run_notebooks(
    options: argparse.Namespace, budget: dict[str, int], given: dict[str, Any]
) -> None:
    from tbmlib.data.download import choose_data

    notebooks = find_notebooks(project_root() / "notebooks", options.notebooks)
    check_names(given, {name for notebook in notebooks for name in notebook.defaults})
    wanted = given.pop("data", options.data)
    if given.get("path"):
        data = "own"
    else:
        data = choose_data(wanted) if any("data" in n.defaults for n in notebooks) else "simulated"
    # Runs with other parameters get other folders, and so can go on side by side.
    tag = f"-{parameter_digest(given)[:8]}" if given else ""
    folder = build_folder() / f"{data}-{options.budget}{tag}"
    library = library_digest()
    notebooks.sort(key=lambda notebook: notebook.path.name.startswith("00"))  # it sums up the rest
    made = update(notebooks, {**budget, **given, "data": data}, folder)
    print(f"Up to date: {folder}")

    if data != "field" or budget or given or options.notebooks:
        return
    if any(is_reduced(n.defaults) or files_in(n.defaults) for n in notebooks):
        print("Not published: a notebook is set to your own data, or below the papers' budget.")
    elif library != library_digest():
        print("Not published: the library was edited during the run. Run it again.")
    else:
        for notebook, files in zip(notebooks, made, strict=True):
            publish(notebook, files, folder)
        print("Published to notebooks/, figures/ and tables/.")


def main(arguments: Sequence[str] | None = None) -> int:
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
