"""What boring is and what a ring is, on drives whose history is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import tbmlib
from tbmlib.data.boring import is_boring, is_stalled
from tbmlib.data.ring_numbers import follow_counter

WORKING = {"torque": 3000, "thrust": 20000, "rpm": 2, "advance_rate": 40}
MINUTE = np.arange(12 * 50 * 2) / 2
PLACE, BORING = (MINUTE // 50).astype(int), (MINUTE % 50 >= 10) & (MINUTE % 50 < 45)


def shifts(standstill=(0, 0, 0, 0), noise=(0, 0, 0, 0)):
    """Twelve rings, each of 35 minutes of boring between standstills."""
    rng = np.random.default_rng(0)
    working = rng.uniform(0.9, 1.1, (len(MINUTE), 4)) * list(WORKING.values())
    values = np.where(BORING[:, None], working, rng.normal(standstill, noise, working.shape))
    times = pd.Timestamp("2023-05-17") + pd.to_timedelta(MINUTE, "min")
    return pd.DataFrame(values, times.rename("time"), list(WORKING)).assign(ring=41.0 + PLACE)


@pytest.mark.parametrize("lacks", [[], ["rpm"], ["advance_rate"], ["rpm", "advance_rate"]], ids=str)
@pytest.mark.parametrize(
    ("offsets", "noise"),
    [
        ((0, 0, 0, 0), (2, 30, 0.005, 0.1)),
        ((7, 50, 0.02, 0.2), (0, 0, 0, 0)),
        ((5, 15000, 0.05, 0.4), (1, 100, 0.01, 0.1)),  # the face's pressure holds the thrust up
        ((5, 900, 0.01, 60), (1, 0, 0, 0)),  # the jacks move while the ring is built
    ],
)
def test_noise_and_offsets_are_a_standstill(offsets, noise, lacks):
    log = shifts(offsets, noise).drop(columns=lacks)
    assert is_boring(log).tolist() == BORING.tolist()
    assert not is_stalled(log).any()


def test_once_the_working_torque_is_known_a_larger_offset_is_a_standstill():
    assert is_boring(shifts((80, 0, 0, 0))[["torque"]][20:]).tolist() == BORING[20:].tolist()


@pytest.mark.parametrize("stirring", [(600, 18000, 2, 0), (2500, 0, 2, 0)])
def test_a_head_that_only_stirs_is_at_a_standstill(stirring):
    log = shifts(stirring, (0, 0, 0, 0.05))[20:]
    assert is_boring(log).tolist() == BORING[20:].tolist()
    assert not is_stalled(log).any()


@pytest.mark.parametrize("rings", [range(12), range(4), range(5, 12)], ids=str)
@pytest.mark.parametrize("factors", [(1, 1, 1, 0.003), (0.5, 1.2, 0.2, 0.015)])
def test_slow_boring_is_boring(factors, rings):
    log = shifts((6, 0, 0.01, 0.1))
    log.loc[np.isin(PLACE, rings) & BORING, list(WORKING)] *= np.array(factors)
    assert is_boring(log).tolist() == BORING.tolist()


def test_a_small_machine_bores():
    assert is_boring(shifts() * [0.002, 0.01, 3, 1, 1]).tolist() == BORING.tolist()


def test_full_load_without_advance_is_a_stall():
    log, stuck = shifts(), BORING & (PLACE >= 7)
    log.loc[stuck, "advance_rate"] = 0
    log.iloc[30, 0] = 60000  # a spike does not set the load
    assert is_stalled(log).tolist() == stuck.tolist()
    assert is_boring(log).tolist() == (BORING & ~stuck).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_boring_never_looks_ahead(seed):
    rng = np.random.default_rng(seed)
    log = shifts()[:300] * 0 + rng.lognormal([5, 8, -1, 0, 0], 2, (300, 5))
    log = log.mask(rng.random(log.shape) < 0.1)
    for state in (is_boring, is_stalled):
        for end in (0, 1, 2, 3, 50, 200):
            assert state(log[:end]).equals(state(log)[:end])


def test_a_forecast_is_not_moved_by_noise_at_a_standstill():
    clean, noisy = shifts(), shifts((6, 40, 0.01, 0.1), (2, 9, 0.002, 0.03))
    model = tbmlib.TorqueForecaster(effort=1).fit(clean)
    pd.testing.assert_frame_equal(model.predict(noisy), model.predict(clean))


def counter(numbers):
    return follow_counter(shifts().assign(ring=numbers))


@pytest.mark.parametrize(
    ("numbers", "faults"),
    [
        (41 + PLACE, {}),
        (500 - PLACE, {}),
        (PLACE - 3, {}),
        (5 - PLACE, {}),
        (41 + PLACE + 30 * (PLACE > 4), {}),
        (1 + PLACE % 6, {"started again": 1}),
        (1 + PLACE % 2, {"started again": 5}),
        (np.where(PLACE < 6, 800 + PLACE, PLACE - 6), {"started again": 1}),
        (41 + PLACE - 3 * (PLACE > 6), {"was set back": 1}),
        (500 - PLACE + 2 * (PLACE > 6), {"was set back": 1}),
    ],
)
def test_every_ring_of_a_counter_is_one_ring(numbers, faults):
    found = counter(numbers)
    assert (found.place.tolist(), found.faults) == (PLACE.tolist(), faults)
    assert found.ring.tolist() == numbers.tolist()


@pytest.mark.parametrize("error", [-41, -7, -1, 1, 300])
@pytest.mark.parametrize("rows", [[250], [0], [430, 431, 432], range(5, 1200, 13)], ids=str)
def test_a_flicker_is_no_ring(rows, error):
    wrong = np.isin(np.arange(len(PLACE)), rows)
    found = counter(41 + PLACE + error * wrong)
    if (rows, error) != ([0], -1):  # which may be the last reading of ring 40
        assert found.faults.keys() & {"flickered", "was not set"}
        assert found.ring.dropna().unique().tolist() == [*range(41, 53)]
        assert (found.place == PLACE)[BORING].all()


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("seed", range(4))
def test_a_counter_that_flickers_all_the_time(seed, way):
    errors = np.random.default_rng(seed).choice([0, 1, -1], len(PLACE), p=[0.85, 0.075, 0.075])
    errors[[0, -1]] = 0
    found = counter(41 + way * PLACE + errors)
    assert found.faults.keys() == {"flickered"}
    assert found.place.max() == 11 and (found.place == PLACE)[BORING].mean() > 0.99


def test_a_stray_reading_hours_later_does_not_prolong_a_ring():
    log = shifts().assign(ring=np.where(np.arange(1200) == 650, 0, 41 + PLACE))
    log = log[(PLACE < 4) | (PLACE > 7) | (log["ring"] == 0)]
    assert follow_counter(log).place[log["ring"] == 0].tolist() == [-1]


def test_an_hour_of_boring_is_no_flicker_however_long_the_other_rings():
    assert counter(np.where(PLACE < 10, 1, 50)).place.max() == 1


def test_a_counter_that_shows_0_at_each_standstill():
    found = counter((41 + PLACE) * BORING)
    assert (found.place == PLACE)[BORING].all() and found.ring.min() == 41


@pytest.mark.parametrize("number", [-1, 0, 7])
def test_a_counter_that_was_never_set(number):
    found = counter(number)
    assert found.ring.isna().all() and (found.place == -1).all()
    assert found.faults == {"was not set": 1}
    assert follow_counter(shifts()[:100]).faults == {}  # one ring is not that


def test_a_counter_that_was_set_late_or_stuck():
    late = counter(np.where(PLACE < 3, 0, 41 + PLACE))
    assert late.place.tolist() == np.where(PLACE < 3, -1, PLACE - 3).tolist()
    assert counter((PLACE - 4).clip(0)).place.max() == 6
    assert counter(41 + PLACE.clip(max=6)).faults == {"was stuck": 1}


def test_the_numbers_of_rings_do_not_move_a_classifier(rings):
    up = rings[:300].assign(time=pd.date_range("2023-01-01", periods=300, freq="5h"))
    down, again = up.assign(ring=900 - up["ring"]), up.assign(ring=up["ring"] % 120)
    model = tbmlib.GroundClassifier(4).fit(up, up["ground"])
    for same in (down, down.drop(columns="time"), again):
        other = tbmlib.GroundClassifier(4).fit(same, same["ground"])
        np.testing.assert_array_equal(other.predict_proba(same), model.predict_proba(up))
        assert same is again or other.training_["first_ring"] == 899
    for backwards in (up[::-1], down[::-1], again.drop(columns="time")):
        with pytest.raises(ValueError, match="drive order"):
            tbmlib.evaluate(GaussianNB(), backwards)
