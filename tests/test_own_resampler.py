import importlib
import sys

import numpy as np
import pytest
from imblearn.over_sampling import RandomOverSampler

from tbmlib.torque.balancing import IMBALANCED, training_windows
from tbmlib.torque.experiment import score_arms
from tbmlib.torque.subseries import split_subseries, subseries_of
from tbmlib.torque.training import Settings

# The name and the arguments stay the same. Only the body is edited.
FUNCTION = """
def own(train, seed):
    return {}
"""
SAMPLER = """
class Sampler:
    def fit_resample(self, rows, labels):
        return {}, labels

own = Sampler()
"""
EDITS = [(FUNCTION, ["train", "train[::2]"]), (SAMPLER, ["rows", "rows[::2]"])]


def errors(log, arm):
    settings = Settings(layers=1, neurons=2, epochs=1)
    return score_arms(subseries_of(log), 10, {"own": arm}, settings, range(4))["own"].stack()


@pytest.mark.parametrize(("source", "bodies"), EDITS, ids=["function", "sampler"])
def test_an_edited_cell_reruns_its_own_fits_and_no_others(
    log, empty_cache, monkeypatch, source, bodies
):
    monkeypatch.setenv("TBMLIB_WORKERS", "1")
    theirs, notebook, results = errors(log, IMBALANCED), {"__name__": "__main__"}, []
    for body in (*bodies, *reversed(bodies)):
        exec(source.format(body), notebook)
        same = errors(log, notebook["own"]).equals(theirs)
        results.append((same, len(list(empty_cache.glob("train_lstm/*")))))
    assert results == [(True, 2), (False, 4), (False, 4), (True, 4)]


def test_an_edited_module_is_not_answered_by_a_worker_with_the_old_one(log, tmp_path, monkeypatch):
    monkeypatch.setenv("TBMLIB_WORKERS", "2")
    monkeypatch.syspath_prepend(tmp_path)
    results = []
    for body in EDITS[0][1]:
        (tmp_path / "my_resampler.py").write_text(FUNCTION.format(body), encoding="utf-8")
        results.append(errors(log, importlib.import_module("my_resampler").own))
        del sys.modules["my_resampler"]
    assert (results[0] != results[1]).all()


def test_a_sampler_gets_the_papers_split_and_seed(log):
    train = split_subseries(subseries_of(log), 30)[0]
    ways = (
        training_windows(train, arm, 6, 1) for arm in (RandomOverSampler(), "Random over-sampling")
    )
    for own, built_in in zip(*ways, strict=True):
        np.testing.assert_array_equal(own, built_in)
    with pytest.raises(TypeError, match="with_torque"):
        training_windows(train, lambda train, seed: train.torque, 6, 0)
