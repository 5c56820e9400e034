import numpy as np
import pandas as pd
import pytest

from tbmlib.data import tunnels
from tbmlib.data.boring import is_boring
from tbmlib.data.mechanics import feature_names, minute_means, ring_features, run_numbers
from tbmlib.data.simulate import simulate_log, simulate_rings
from tbmlib.data.tunnels import guangzhou_rings, yinsong_cycles
from tbmlib.ground.components import explained_variance, fit_components, split_rings
from tbmlib.notebook.inputs import load_log
from tbmlib.published import published
from tbmlib.torque import subseries as sub
from tbmlib.torque.experiment import score_arms
from tbmlib.torque.training import Settings


def test_the_rings_give_the_ground_papers_table_2(field):
    rings, paper = guangzhou_rings(), published("ground", "table2")
    ours = rings[feature_names(rings)].describe().T.drop(columns="count")
    pd.testing.assert_frame_equal(ours, paper, atol=0.00501, rtol=0)
    assert rings["ground"].value_counts(sort=False).tolist() == [522, 536, 139]
    shares = explained_variance(fit_components(split_rings(rings)[0], 5))
    np.testing.assert_allclose(shares, published("ground", "variance")["share"], atol=0.5)


def test_our_formulas_give_the_published_features(field):
    rings = guangzhou_rings()
    sensors = {"thrust": rings.FPI * rings.PR, "torque": rings.TPI * rings.PR}
    sensors = pd.DataFrame({**sensors, "rpm": rings.CRS, "advance_rate": rings.AR})
    ours = ring_features(sensors, diameter=9.15)
    np.testing.assert_allclose(ours, rings[ours.columns], rtol=1e-3)  # the source took π as 3.14


def test_the_slurry_protocol(field):
    log = load_log("field")
    minutes = minute_means(log)["torque"]
    subseries = sub.subseries_of(log)
    train, test = sub.split_subseries(subseries, 150)
    assert (len(log), len(minutes), run_numbers(minutes.index).max()) == (681761, 41490, 1727)
    for channels in (["torque"], ["torque", "rpm"], ["torque", "advance_rate"], list(log)):
        assert is_boring(log[channels]).all()
    assert (len(sub.steady_minutes(minutes)), len(subseries), len(test)) == (35101, 585, 435)
    assert (len(sub.make_windows(train)), len(sub.make_windows(test))) == (6248, 18332)
    assert train.unit == pytest.approx(6056.7, abs=0.05)
    counts = sub.label_counts(sub.pseudo_labels(train))
    assert counts.tolist() == [0, 6, 22, 32, 30, 42, 13, 5, 0, 0]
    last_minute = score_arms(subseries, 150, [], Settings(), [])
    assert last_minute.mean().item() == pytest.approx(6.967, abs=5e-4)


def test_the_yinsong_cycles(field):
    cycles = yinsong_cycles()
    assert cycles["ground"].value_counts().to_dict() == {"stable": 5207, "collapse": 320}
    assert cycles["chainage"].is_monotonic_decreasing
    assert (cycles.AR / cycles.CRS / cycles.PR).median() == pytest.approx(1, abs=0.01)


def test_the_rock_classes_of_both_hard_rock_tunnels(field):
    yinsong, yinchao = tunnels.yinsong_classes(), tunnels.yinchao_cycles()
    assert yinsong["ground"].value_counts(sort=False).tolist() == [146, 2409, 2358, 611]
    assert yinchao["ground"].value_counts(sort=False).tolist() == [1101, 3405, 969, 234]
    collapsed = yinsong_cycles().query("ground == 'collapse'")["chainage"]
    assert set(yinsong["ground"][yinsong["chainage"].isin(collapsed)]) == {"IV", "V"}
    assert feature_names(yinsong) == feature_names(yinchao)
    assert (yinchao["chainage"].diff() > 0).sum() == 6


def test_the_minute_shields_log(field):
    log = tunnels.minute_shield_log()
    assert (len(log), (log.index.diff() > pd.Timedelta("1min")).sum()) == (4319, 139)
    assert is_boring(log).all()


def test_features_worked_on_paper():
    sensors = pd.DataFrame({"thrust": [np.pi * 900], "torque": 80, "rpm": 2, "advance_rate": 20})
    expected = {"CRS": 2, "AR": 20, "MF": 900, "MT": 10, "PR": 10, "FPI": 90 * np.pi, "TPI": 8}
    features = ring_features(sensors, diameter=2).iloc[0].to_dict()
    assert features == pytest.approx({**expected, "SE": (900 + 16000) / 3600})
    assert list(ring_features(sensors)) == ["CRS", "AR", "PR", "FPI", "TPI"]


def test_the_simulated_log_is_like_the_one_the_paper_describes():
    log, facts = load_log("simulated"), published("torque", "facts")
    subseries = sub.subseries_of(log)
    counts = sub.label_counts(sub.pseudo_labels(sub.split_subseries(subseries, 150)[0]))
    assert len(subseries) == facts["subseries"]
    assert (counts.idxmin(), counts.idxmax()) == (1, 9)
    assert counts.min() == pytest.approx(facts["fewest_in_a_label"], abs=1)
    assert counts.max() == pytest.approx(facts["most_in_a_label"], abs=5)
    assert log.index.is_monotonic_increasing and log.index.is_unique
    assert log.index.to_series().diff().median() == pd.Timedelta("5s")
    assert 0 < (~is_boring(log)).mean() < 0.1


def test_the_simulated_rings_are_near_table_2(rings):
    ours, paper = rings[feature_names(rings)].describe().T, published("ground", "table2")
    assert rings.groupby("drive").size().tolist() == [597, 600]
    assert rings["ground"].nunique() == 3
    np.testing.assert_allclose(ours["mean"], paper["mean"], rtol=0.2)
    np.testing.assert_allclose(ours["std"], paper["std"], rtol=0.3)
    np.testing.assert_allclose(ours["max"], paper["max"], rtol=0.5)


@pytest.mark.parametrize("simulate", [simulate_rings, lambda seed: simulate_log(3, seed)])
def test_the_simulator_is_seeded(simulate):
    assert simulate(1).equals(simulate(1))
    assert not simulate(1).equals(simulate(2))
