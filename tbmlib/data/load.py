"""The choice between field and simulated data, and the data that follows from it."""

from functools import partial
from typing import Any

import pandas as pd

import tbmlib
from tbmlib.data.labelled import guangzhou_rings
from tbmlib.data.sources import SOURCES, DataUnavailableError, fetch
from tbmlib.jobs import cached

CHOICES = ("auto", "field", "simulated")


def choose_data(data: str = "auto") -> str:
    """Settle on "field" or "simulated". A damaged file is an error, never a reason to simulate."""
    if data not in CHOICES:
        raise ValueError(f"data is {data!r}. Choose from {', '.join(CHOICES)}.")
    if data == "simulated":
        return data
    try:
        for source in SOURCES:
            fetch(source)
    except DataUnavailableError as error:
        if data == "field":
            raise DataUnavailableError(
                f"No field data: {error}. Set TBMLIB_DATA to a folder that holds it, "
                "or use simulated data."
            ) from error
        print(f"Using simulated data: {error}.")
        return "simulated"
    return "field"


def load_log(
    data: str = "auto", n_subseries: int = 2768, path: str | None = None, **reading: Any
) -> pd.DataFrame:
    """The slurry shield's log, a simulated one of `n_subseries`, or the user's own at `path`."""
    if path:
        return tbmlib.read_log(path, **reading)
    if choose_data(data) == "field":
        from tbmlib.data.slurry import slurry_log

        return slurry_log()
    from tbmlib.data.simulate import simulate_log

    return cached(partial(simulate_log, n_subseries))


def load_rings(data: str = "auto", path: str | None = None, **reading: Any) -> pd.DataFrame:
    """The Guangzhou rings, simulated ones, or the user's own at `path`."""
    if path:
        return tbmlib.read_rings(path, **reading)
    if choose_data(data) == "field":
        return guangzhou_rings()
    from tbmlib.data.simulate import simulate_rings

    return simulate_rings()
