"""The `tbmlib` command."""

import argparse
import os
import sys
from collections.abc import Sequence

import yaml

from tbmlib.paths import build_folder
from tbmlib.workflow.parameters import BUDGETS, check_budget, check_names, is_reduced
from tbmlib.workflow.publish import publish
from tbmlib.workflow.runner import NotebookError, find_notebooks, library_digest, update


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tbmlib", description="Run the compendium's notebooks.")
    commands = parser.add_subparsers(required=True, metavar="command")
    about = "regenerate the notebooks that are out of date, with their tables and figures"
    run = commands.add_parser("run", help=about, description=about)
    run.set_defaults(command=_run)
    run.add_argument("notebooks", nargs="*", help="numbers such as 15, or 2 for 21-27; default all")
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
    return parser


def _run(options: argparse.Namespace) -> None:
    from tbmlib.data.load import choose_data

    notebooks = find_notebooks(options.notebooks)
    given = {name: yaml.safe_load(value) for name, value in options.parameters}
    check_names(given, {name for notebook in notebooks for name in notebook.defaults})
    check_budget(given)
    if options.workers is not None and options.workers < 1:
        raise ValueError("--workers must be 1 or more.")
    for name, value in {"TBMLIB_WORKERS": options.workers, "TBMLIB_DASK": options.dask}.items():
        if value:
            os.environ[name] = str(value)

    data = choose_data(given.pop("data", options.data))
    budget = {} if options.budget == "full" else BUDGETS[options.budget]
    folder = build_folder() / f"{data}-{options.budget}{'-custom' if given else ''}"
    library = library_digest()
    made = [update(notebook, {**budget, **given, "data": data}, folder) for notebook in notebooks]
    print(f"Up to date: {folder}")

    if data != "field" or budget or given or options.notebooks:
        return
    if any(is_reduced(notebook.defaults) for notebook in notebooks):
        print("Not published: a notebook's parameters are below the papers' budget.")
    elif library != library_digest():
        print("Not published: the library was edited during the run. Run it again.")
    else:
        for notebook, files in zip(notebooks, made, strict=True):
            publish(notebook, files, folder)
        print("Published to notebooks/, figures/ and tables/.")


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        options.command(options)
    except (NotebookError, OSError, ValueError, yaml.YAMLError) as error:
        print(f"tbmlib: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\ntbmlib: stopped. Finished fits are kept for the next run.", file=sys.stderr)
        return 130
    return 0
