"""The classifier on the two tunnels that it was designed on."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from tbmlib import GroundClassifier, evaluate
from tbmlib.data.tunnels import guangzhou_rings, yinsong_classes
from tbmlib.ground.classifier import ensemble, logged, training
from tbmlib.leaderboard import entrants, evaluation, promises, tasks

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


@pytest.mark.parametrize(
    ("tunnel", "other", "most"), [("guangzhou", "yinsong", 0.17), ("yinsong", "guangzhou", 0.29)]
)
def test_a_prior_from_the_other_tunnel_does_nearly_as_well(
    design, tunnel, other, most, monkeypatch
):
    monkeypatch.setenv("TBMLIB_WORKERS", "1")  # a worker would have the usual prior
    prior = prior_from(design[other])
    monkeypatch.setattr(logged, "fit_weights", partial(logged.fit_weights, prior=prior))
    scores = evaluate(GroundClassifier(30), f"{tunnel}/logged").set_index("metric")["value"]
    assert scores["brier"] <= most


@pytest.mark.parametrize(
    ("tunnel", "n_trees", "brier", "accuracy", "from_sensors"),
    [("guangzhou", 300, 0.16, 0.89, 0.285), ("yinsong", 60, 0.285, 0.81, 0.535)],
)
def test_walking_forward(field, tunnel, n_trees, brier, accuracy, from_sensors):
    [task] = tasks.find(f"{tunnel}/logged")
    cases = {str(delay): promises.Case(delay, draws=5) for delay in (None, 1, 3, 10)}
    rows = promises.assessed(GroundClassifier(n_trees), task, cases).groupby("task")
    scores, kept = rows[["brier", "right"]].mean(), rows.apply(promises.kept)
    assert scores["brier"]["10"] <= brier and scores["right"]["10"] >= accuracy
    assert scores["brier"]["None"] <= from_sensors
    assert (kept["coverage"] >= 0.87).all() and not (kept["confident_error"] > 0.03).any()


def test_drives_of_200_rings(field):
    drives = [*excerpts(guangzhou_rings()[23:], 100), *excerpts(yinsong_classes()[23:], 400)]
    some = [tasks.GroundTask(str(n), rings, delay=10) for n, rings in enumerate(drives)]
    models = {"ours": GroundClassifier(12), "copy": entrants.LastLabel()}
    rows = evaluation.answers(models, some)
    ours, copy = (rows[rows["model"] == name][["brier", "right"]].mean() for name in models)
    assert ours["brier"] <= 0.8 * copy["brier"] and ours["right"] >= copy["right"] - 0.01


def test_promises_on_guangzhou_from_the_sensors_alone(field):
    rings = guangzhou_rings()
    first, second = rings[:597], rings[597:]
    result = GroundClassifier().fit(first, first["ground"]).assess(second)
    confident, sets = result["regime"] == "confident", result["plausible"]
    assert (
        confident.mean() >= 0.5 and (result["ground"] != second["ground"])[confident].mean() <= 0.03
    )
    assert np.mean([t in p for t, p in zip(second["ground"], sets, strict=True)]) >= 0.9
    assert (sets[result["probability"] < 0.75].map(len) > 1).all()
    for shown in (abs(rings.index % 240 - 100) <= 7, rings.index.isin(second.index[:150])):
        model = GroundClassifier(30).fit(rings, rings["ground"].where(shown))
        assert "confident" not in set(model.assess(rings, draws=1)["regime"])


@pytest.mark.parametrize(
    ("task", "n_trees", "metric", "least"),
    [
        ("guangzhou/blocked", 300, "accuracy", 0.915),
        ("guangzhou/cross-drive", 300, "accuracy", 0.885),
        ("yinsong-collapses/blocked", 30, "average_precision", 0.33),
    ],
)
def test_held_out_stretches(field, task, n_trees, metric, least):
    assert evaluate(GroundClassifier(n_trees), task).set_index("metric")["value"][metric] >= least
