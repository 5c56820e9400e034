"""The classifier on the two tunnels that it was designed on."""

import numpy as np
import pandas as pd
import pytest

from tbmlib import GroundClassifier
from tbmlib.data.tunnels import guangzhou_rings, yinsong_classes
from tbmlib.ground.classifier import ensemble, logged, training

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The class")]


def excerpts(rings, step):
    """Drives of 200 rings, with two changes of ground or more."""
    for start in range(0, len(rings) - 199, step):
        part = rings[start : start + 200].reset_index(drop=True)
        if runs(part["ground"]).max() >= 3 and part.get("drive", pd.Series([1])).nunique() == 1:
            yield part


def runs(labels):
    return labels.ne(labels.shift()).cumsum()


def as_strata(rings):
    """The same drive without its lenses, and with each stratum a class of its own."""
    run = runs(rings["ground"])
    thick = rings["ground"].where(run.groupby(run).transform("size") >= 12).ffill().bfill()
    return rings.assign(ground=runs(thick))


def examples(drives, count, n_trees, candidates=10):
    """So many of the choices that the rings of these drives faced, evenly spread."""
    options, chosen = [], []
    for rings in drives:
        model = GroundClassifier(n_trees).fit(rings, rings["ground"])
        table = model._read(rings, rings["ground"], 1)
        arrays, members = training.walk_forward(table, n_trees, seed=0)
        faced, which = training.logged_choices(arrays, table, ensemble.soft_vote(arrays, members))
        filler = [-1] * (candidates - faced.met.shape[1])
        terms, met = (np.insert(part, filler, 0, axis=1) for part in faced[:2])
        options.append(logged.Choices(terms, met, faced.gap))
        chosen.append(arrays["example_truth"][which])
    kept = np.linspace(0, sum(map(len, chosen)) - 1, count).astype(int)
    return logged.joined(options).take(kept), np.concatenate(chosen)[kept]


def design_examples(rings, step, counts):
    short = list(excerpts(rings, step))
    strata = [drive for drive in map(as_strata, short) if drive["ground"].nunique() >= 3]
    return [
        examples(*each) for each in zip([[rings], short, strata], counts, [60, 6, 6], strict=True)
    ]


def prior_from(parts):
    options, chosen = zip(*parts, strict=True)
    start = np.zeros_like(logged.PRIOR)
    return logged.fit_weights(logged.joined(options), np.concatenate(chosen), start, shrinkage=20)


@pytest.fixture(scope="module")
def design(field):
    return {
        "guangzhou": design_examples(guangzhou_rings(), 50, [5000, 2500, 1000]),
        "yinsong": design_examples(yinsong_classes(), 140, [7000, 4000, 2500]),
    }


def test_the_prior_is_what_the_design_tunnels_give(design):
    prior = prior_from(design["guangzhou"] + design["yinsong"])
    np.testing.assert_allclose(logged.PRIOR, prior, atol=0.05)
