"""The data of a paper's notebook: published, simulated, or the usable part of the user's own."""

from functools import partial
from typing import Any

import pandas as pd

from tbmlib.cache.jobs import cached
from tbmlib.data.download import choose_data
from tbmlib.data.exports.log import read_log
from tbmlib.data.exports.rings import read_rings
from tbmlib.data.mechanics import FEATURE_UNITS, feature_names
from tbmlib.data.simulate import simulate_log, simulate_rings
from tbmlib.data.slurry import slurry_log
from tbmlib.data.tunnels import guangzhou_rings
from tbmlib.notebook.outputs import listed, say

MIN_SUBSERIES = 15
MIN_IN_A_CLASS = 10  # a fifth for the test, and the rest over five folds


def load_log(
    data: str = "auto", n_subseries: int = 2768, path: str | None = None, **reading: Any
) -> pd.DataFrame:
    """The slurry shield's log, a simulated one of `n_subseries`, or the user's own at `path`."""
    if path:
        return read_log(path, **reading)
    if choose_data(data) == "field":
        return slurry_log()
    return cached(partial(simulate_log, n_subseries))


def load_rings(data: str = "auto", path: str | None = None, **reading: Any) -> pd.DataFrame:
    """The Guangzhou rings, simulated ones, or the user's own at `path`."""
    if path:
        return read_rings(path, **reading)
    if choose_data(data) == "field":
        return guangzhou_rings()
    return simulate_rings()


def usable_subseries(subseries: Any, most: int, n_train: int) -> tuple[Any, int]:
    """The subseries to use, and how many of them train: never more than two thirds."""
    if len(subseries) < MIN_SUBSERIES:
        raise ValueError(
            f"The log has {len(subseries)} hours of steady boring, and the paper's method needs "
            f"{MIN_SUBSERIES}. Notebook 31 works with less."
        )
    if len(subseries) > most:
        say(f"Only the first {most} of the {len(subseries)} subseries are used (`n_subseries`).")
    subseries = subseries[:most]
    possible = 2 * len(subseries) // 3
    if possible < n_train:
        say(f"**There are only {len(subseries)} subseries, so {possible} train, not {n_train}.**")
    return subseries, min(n_train, possible)


def usable_rings(rings: pd.DataFrame, whole_rows: bool = True) -> pd.DataFrame:
    """Rings with classes that can be scored. The paper's method also needs `whole_rows`."""
    if "ground" not in rings:
        raise ValueError(
            "The rings have no labels. Name their column with columns={'ground': ...}, "
            "or give a table of labels."
        )
    rings = rings.drop(columns=[n for n in feature_names(rings) if rings[n].nunique() < 2])
    if whole_rows:
        rings = rings.drop(
            columns=[n for n in feature_names(rings) if rings[n].isna().mean() > 0.2]
        )
    complete = rings.dropna(subset=[*feature_names(rings), "ground"]) if whole_rows else rings
    counts = complete["ground"].value_counts(sort=False)
    rare = list(counts.index[counts < MIN_IN_A_CLASS])
    if len(counts) - len(rare) < 2 or not feature_names(rings):
        raise ValueError(
            f"Two classes of {MIN_IN_A_CLASS} or more rings, and a feature, are needed. There are "
            f"{counts.to_dict()}, with {feature_names(rings)}. Notebook 32 works with fewer labels."
        )
    kept = complete.assign(
        ground=complete["ground"].cat.remove_categories(rare).cat.rename_categories(str)
    )
    kept = kept.dropna(subset="ground") if whole_rows else kept
    left_out = len(rings) - len(kept)
    lacking = {
        "Features that these rings lack": [name for name in FEATURE_UNITS if name not in kept],
        f"Classes left out, with under {MIN_IN_A_CLASS} rings": rare,
        "Rings left out, with a gap or no label": [left_out] if left_out else [],
    }
    for what, items in lacking.items():
        if items:
            say(f"**{what}: {listed(items)}.**")
    return kept.reset_index(drop=True)
