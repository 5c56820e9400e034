"""A later notebook reads the tables that earlier ones saved, and computes nothing twice."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from tbmlib.cache.paths import notebook_folder
from tbmlib.notebook.outputs import current_run
from tbmlib.workflow.runner import update_sources


def results_of(namespace: dict[str, Any]) -> Callable[..., pd.DataFrame]:
    """A reader of the tables of the notebooks in `reads`, which takes `read_csv`'s options.

    `tbmlib run` has run them by now. Anywhere else, those that are out of date are run here.
    """
    run = current_run()
    if not run.staging:
        update_sources(notebook_folder(), namespace, {"data": run.data}, run.folder)

    def table(name: str, **options: Any) -> pd.DataFrame:
        stored = pd.read_csv(run.folder / "tables" / f"{name}.csv", **options)
        return stored.drop(columns="caveat", errors="ignore")

    return table
