from functools import partial

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from sklearn.dummy import DummyClassifier

from tbmlib.leaderboard import protocols
from tbmlib.torque.balancing import IMBALANCED, training_windows
from tbmlib.torque.experiment import score_arms
from tbmlib.torque.subseries import split_subseries, subseries_of
from tbmlib.torque.training import Settings


def test_an_edit_reruns_its_own_fits_and_no_others(log, empty_cache):
    score = partial(
        score_arms,
        subseries_of(log),
        10,
        settings=Settings(layers=1, neurons=2, epochs=1),
        n_seeds=1,
    )

    def own(train, seed):
        return train.scaled(factor)

    theirs, results = score([IMBALANCED])["mape"], []
    for factor in (1, 0.5, 0.5):  # noqa: B007 (`own` reads it)
        results.append(
            (score([own])["mape"].equals(theirs), len(list(empty_cache.glob("train_lstm/*"))))
        )
    assert results == [(True, 1), (False, 2), (False, 2)]


def test_a_sampler_gets_the_papers_split_and_seed(log):
    train = split_subseries(subseries_of(log), 30)[0]
    ways = (
        training_windows(train, arm, 6, 1) for arm in (RandomOverSampler(), "Random over-sampling")
    )
    for own, built_in in zip(*ways, strict=True):
        np.testing.assert_array_equal(own, built_in)
    with pytest.raises(TypeError, match="with_torque"):
        training_windows(train, lambda train, seed: train.torque, 6, 0)


def test_an_edited_classifier_never_gets_a_stale_answer(rings):
    folds = protocols.blocked_folds(rings)
    for k in (0, 2):
        method = partial(
            protocols.on_components, {"own": DummyClassifier(strategy="constant", constant=k)}
        )
        answers = protocols.held_out_answers(rings, folds, method, cache=False)
        assert answers["right"].mean() == (rings["ground"].cat.codes == k).mean()


def test_the_protocols_hold_out_what_they_say(rings):
    assert np.argmax(protocols.blocked_folds(rings), axis=0).tolist() == [
        i // 40 % 5 for i in range(1197)
    ]
    assert [out.sum() for out in protocols.other_drives(rings)] == [597, 600]
    assert [out.sum() for out in protocols.random_splits(rings, 2)] == [240, 240]


def test_lateness_worked_on_paper():
    rings = pd.DataFrame({"ground": pd.Categorical(list("aabbbbbaccccc"))})
    late = protocols.rings_late(rings, pd.Series(list("aaaabbbbbbbbb")))
    np.testing.assert_array_equal(late, [2, np.nan])


@pytest.mark.slow
def test_the_classifier_on_both_tunnels(field):
    from tbmlib.data.tunnels import guangzhou_rings, yinsong_cycles

    rings, cycles, ours = guangzhou_rings(), yinsong_cycles(), partial(protocols.our_steps, 300)
    for folds, least in (
        (protocols.random_splits(rings), 0.955),
        (protocols.blocked_folds(rings), 0.92),
        (protocols.other_drives(rings), 0.89),
    ):
        answers = protocols.held_out_answers(rings, folds, ours)
        assert answers.groupby("model")["right"].mean()[protocols.OURS] >= least
    answers = protocols.held_out_answers(cycles, protocols.blocked_folds(cycles, 100), ours)
    assert (
        protocols.precision_gains(answers, protocols.OURS)["average_precision"][protocols.OURS]
        >= 0.35
    )
