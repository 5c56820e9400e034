import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from tbmlib.stats import against, block_draws, paired_test, split_interval, summarise


def test_summary_worked_on_paper():
    row = summarise(pd.DataFrame({"a": [1, 2, 3, 4, 10]})).loc["a"]
    assert row.tolist() == [4, 1, 2, 3, 4, 10, 2]


def test_paired_test_worked_on_paper():
    # The changes -1, -2, -3, +4, -5 put 4 of the 15 ranks on the rising side.
    result = paired_test(np.zeros(6), [-1, -2, -3, 4, -5, 0])
    assert result["statistic"] == 4
    assert result["effect"] == pytest.approx((4 - 11) / 15)
    assert result["p"] == pytest.approx(14 / 32)


def test_identical_scores_are_no_evidence():
    assert paired_test([1, 2], [1, 2])[["p", "effect", "low", "high"]].tolist() == [1, 0, 0, 0]


def test_blocks_of_one_agree_with_scipy_and_longer_ones_widen():
    values = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=600))
    plain = stats.bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval
    short, long = (paired_test(0 * values, values, block)[["low", "high"]] for block in (1, 30))
    assert short.tolist() == pytest.approx(tuple(plain), abs=0.03)
    assert np.ptp(long) > 2.5 * np.ptp(plain)


def test_on_even_ground_the_interval_is_that_of_the_seeds():
    before, after = np.random.default_rng(0).normal(size=(2, 10))
    test = paired_test(np.tile(before, (50, 1)), np.tile(after, (50, 1)))
    error = np.hypot(stats.sem(before), stats.sem(after))
    student = stats.t.interval(0.95, 9, after.mean() - before.mean(), error)
    assert test[["low", "high"]].tolist() == pytest.approx(student, abs=0.06)


def test_a_method_against_itself_fools_wilcoxon_and_not_the_interval():
    rng = np.random.default_rng(0)
    # Each seed has its own bias, which is the same in every subseries.
    runs = rng.normal(size=(200, 2, 1, 5)) + rng.normal(size=(200, 2, 100, 5))
    tests = pd.DataFrame([paired_test(*arms) for arms in runs])
    assert (tests["p"] < 0.05).mean() > 0.7
    assert (tests["low"] * tests["high"] > 0).mean() <= 0.05


def test_split_interval_worked_on_paper():
    # A variance of 1 times 1/3 + 1/4, and a t of 4.303 with two degrees of freedom.
    assert split_interval([1, 2, 3]) == pytest.approx((2 - 3.286, 2 + 3.286), abs=1e-3)
    assert np.isnan(split_interval([1])).all()


def test_a_draw_is_made_of_runs_of_neighbours_and_favours_no_row():
    rows = block_draws(23, block=4)
    assert (np.diff(rows[:, :20].reshape(-1, 4)) % 23 == 1).all()
    assert np.bincount(rows.ravel()) == pytest.approx([2000] * 23, rel=0.1)


@pytest.mark.parametrize("level", [0.5, 0.99])
def test_the_level_sets_the_interval(level):
    change = np.random.default_rng(0).normal(size=400)
    tests = against(pd.DataFrame({"a": 0, "b": change}), "a", block=1, level=level)
    normal = stats.norm.interval(level, change.mean(), stats.sem(change))
    assert tests.loc["b", ["low", "high"]].tolist() == pytest.approx(normal, abs=0.012)


def test_comparisons_are_holm_corrected():
    base = np.arange(6.0)
    tests = against(pd.DataFrame({"a": base, "b": 2 * base + 1, "c": base}), "a")
    assert tests["p_holm"].tolist() == pytest.approx([2 * 2 / 64, 1])
