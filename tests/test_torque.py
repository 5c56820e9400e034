import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, minutes_of
from scipy.spatial import KDTree
from scipy.special import expit
from sklearn.metrics import mean_absolute_percentage_error
from sklearn.model_selection import train_test_split

from tbmlib.data.mechanics import minute_means
from tbmlib.torque import scoring
from tbmlib.torque import subseries as sub
from tbmlib.torque.balancing import (
    ARMS,
    BALANCED,
    balance,
    resample_windows,
    scale_factor,
    training_windows,
)
from tbmlib.torque.experiment import score_arms, score_sizes
from tbmlib.torque.training import Settings, forecast, train_lstm


@pytest.fixture(scope="module")
def train():
    """Thirty subseries: 2 of label 2, 8 of label 5 and 20 of label 10."""
    levels = np.repeat([0.15] * 2 + [0.45] * 8 + [0.95] * 20, 60)
    noise = np.random.default_rng(0).uniform(0.99, 1.01, len(levels))
    return sub.cut_subseries(minutes_of(levels * noise))


def test_eq_2():
    assert scoring.mape([100, 200], [110, 150]) == pytest.approx((10 + 25) / 2)
    actual, guess = np.random.default_rng(0).uniform(1, 2, (2, 50))
    expected = 100 * mean_absolute_percentage_error(actual, guess)
    assert scoring.mape(actual, guess) == pytest.approx(expected)


def test_each_subseries_is_scored_alone_and_seeds_errors_do_not_cancel():
    drive = sub.cut_subseries(minutes_of([100, 100, 100, 10, 20, 40, 50, 50, 100]), length=3)
    minutes = scoring.scored_minutes(drive, n_train=1, n_inputs=1)
    seeds = np.outer([0.9, 1.1], minutes["torque"])
    scores = scoring.by_subseries(minutes, {"last": minutes["last"], "seeds": seeds})
    assert scores.index.tolist() == [(1, 3), (2, 7)]
    np.testing.assert_allclose(scores, [[50, 10], [25, 10]])


def test_eq_3():
    assert sub.label_of([0.38, 0.1 + 0.2, 0.301, 0, 1.4]).tolist() == [4, 3, 4, 1, 10]


def test_eq_4_as_printed_can_miss_its_label():
    assert 0.11 * scale_factor(key=10, random_key=2) == pytest.approx(0.55)


def test_minutes_leave_out_standstills_start_up_and_shut_down():
    torque = 100 * minutes_of([1, 2, 3, 4, 5, 6, 0, 0, 1, 2, 3, 7, 8])
    idle = (0 * torque).shift(freq="30s")
    log = pd.concat([torque, idle]).sort_index().to_frame()
    assert sub.steady_minutes(minute_means(log)["torque"]).tolist() == [400, 500, 700]


def test_minute_means_worked_on_paper():
    log = pd.DataFrame(
        {
            "torque": [100, 200, 999, 300, 0, 400],
            "thrust": [5, 0, 99, np.nan, 99, np.inf],
            "rpm": [1, 3, 0, np.nan, 1, 1],
            "ring": [1, 2, 3, 3, 3, 3],
        },
        pd.Timestamp("2024-01-01 08:00") + pd.to_timedelta([0, 30, 59, 60, 120, 180], unit="s"),
    )
    minutes = minute_means(log)
    assert minutes.index.minute.tolist() == [0, 1, 3]
    np.testing.assert_array_equal(
        minutes, [[150, 5, 2, 2], [300, np.nan, np.nan, 3], [400, np.nan, 1, 3]]
    )


def test_the_hour_that_summer_time_repeats_is_two_hours_of_minutes():
    times = pd.date_range("2024-10-27 00:00", periods=240, freq="30s", tz="UTC")
    log = pd.DataFrame({"torque": 900}, times.tz_convert("Europe/Berlin"))
    assert len(minute_means(log)) == 120


def test_sixty_values_give_54_windows_and_none_spans_a_stop():
    whole = minutes_of(np.arange(1, 62))
    assert len(sub.make_windows(sub.cut_subseries(whole))) == 54
    windows = sub.make_windows(sub.cut_subseries(whole.drop(whole.index[30])))
    assert len(windows) == 48
    assert (np.diff(windows.values) == 1).all()


def test_the_scale_comes_from_the_training_part_alone(train):
    first, rest = sub.split_subseries(train, 10)
    assert first.torque.max() == 1
    assert rest.torque.min() > 2
    with pytest.raises(ValueError, match="gives 30 subseries"):
        sub.split_subseries(train, 30)


@pytest.mark.parametrize("seed", range(5))
def test_balancing_follows_the_flowchart(train, seed):
    labels = sub.pseudo_labels(train)
    made = balance(train, labels, seed)
    source = made.subseries.number
    assert sub.label_counts(made.labels).tolist() == [3] * 10
    assert sorted(made.labels[~made.synthetic]) == [2, 2, 5, 5, 5, 10, 10, 10]
    assert len(set(source[~made.synthetic])) == 8
    expected = train.torque[source] * (made.labels / labels[source])[:, None]
    np.testing.assert_allclose(made.subseries.torque, expected)


def share_copied(fit, validation):
    """Scaling keeps a window's ratios, so a copy is found by its nearest neighbour in those."""
    distances, _ = KDTree(fit / fit[:, :1]).query(validation / validation[:, :1])
    return np.mean(distances < 1e-9)


@pytest.mark.parametrize("arm", [*ARMS, lambda train, seed: train[np.r_[:30, :30]].scaled(2)])
def test_no_copy_of_a_fitted_window_reaches_validation(train, arm):
    assert share_copied(*training_windows(train, arm, 6, seed=0)) == 0


@pytest.mark.parametrize("arm", [BALANCED, "Random over-sampling"])
def test_copies_do_reach_validation_if_the_split_comes_afterwards(train, arm):
    resampled = np.vstack(training_windows(train, arm, 6, seed=0))
    assert share_copied(*train_test_split(resampled, test_size=0.2, random_state=0)) > 0.2


def test_validation_targets_are_inputs_of_fitted_windows_but_test_minutes_never_are(train):
    """Every value is unique. A target with k windows after it escapes with a chance of 0.2 ** k."""
    first, rest = sub.split_subseries(train, 25)
    fit, validation = training_windows(first, ARMS[0], 6, seed=0)
    expected = 1 - np.mean(0.2 ** np.arange(54).clip(max=6))
    assert np.isin(validation[:, -1], fit[:, :-1]).mean() == pytest.approx(expected, abs=0.02)
    assert not np.isin(validation[:, -1], fit[:, -1]).any()
    assert not np.isin(rest.torque, np.vstack([fit, validation])).any()


def test_windows_are_split_four_to_one(train):
    assert [len(part) for part in training_windows(train, ARMS[0], 6, seed=0)] == [1296, 324]


@pytest.mark.parametrize("arm", [*ARMS[1:-1], BALANCED])
def test_each_arm_evens_out_the_labels(train, arm):
    fit, _ = training_windows(train, arm, 6, seed=0)
    counts = sub.label_counts(sub.label_of(fit.mean(axis=1)))[[2, 5, 10]]
    assert counts.max() / counts.min() < (2 if arm == BALANCED else 1.01)


def test_smote_copes_with_labels_that_lack_five_neighbours():
    values, labels = np.arange(12.0)[:, None], np.array([1] + [2] * 3 + [3] * 8)
    assert len(resample_windows(values, labels, "SMOTE", 0)) == 1 + 8 + 8


def test_the_lstm_learns_stops_early_and_keeps_its_best_weights():
    windows = np.random.default_rng(0).uniform(size=(400, 7))
    windows[:, -1] = windows[:, -2]
    fit, validation = windows[:300], windows[300:]
    settings = Settings(layers=1, neurons=8, learning_rate=0.05, epochs=200, patience=3)
    run = train_lstm(fit, validation, settings, seed=0)
    assert len(run.validation_loss) == run.validation_loss.argmin() + 1 + 3 < 200
    loss = np.mean((forecast(run, validation[:, :-1], settings) - validation[:, -1]) ** 2)
    assert loss == pytest.approx(run.validation_loss.min(), rel=1e-3)
    assert loss < 0.05 * validation[:, -1].var()
    other = train_lstm(fit, validation, replace(settings, epochs=1), seed=1)
    assert other.validation_loss[0] != run.validation_loss[0]


def test_the_network_is_that_of_table_1_and_of_the_textbook():
    import torch

    from tbmlib.torque.lstm import Network, predict

    network = Network(layers=3, neurons=64, generator=torch.Generator().manual_seed(0))
    weights = {name: w.numpy().astype(float) for name, w in network.state_dict().items()}
    assert sum(w.size for w in weights.values()) == 4 * 64 * (67 + 2 * 130) + 65

    inputs = np.random.default_rng(0).uniform(-20, 20, (300, 6))
    signal = inputs.T[:, :, None]
    for k in range(3):
        w, u = weights[f"lstm.weight_ih_l{k}"], weights[f"lstm.weight_hh_l{k}"]
        bias = weights[f"lstm.bias_ih_l{k}"] + weights[f"lstm.bias_hh_l{k}"]
        cell, outputs = 0, [np.zeros((300, 64))]
        for minute in signal:
            i, f, g, o = np.hsplit(minute @ w.T + outputs[-1] @ u.T + bias, 4)
            cell = expit(f) * cell + expit(i) * np.tanh(g)
            outputs.append(expit(o) * np.tanh(cell))
        signal = outputs[1:]
    expected = signal[-1].clip(0) @ weights["output.weight"][0] + weights["output.bias"]
    answer = predict(network, torch.tensor(inputs, dtype=torch.float32))
    np.testing.assert_allclose(answer, expected, atol=1e-6)


def test_a_fit_depends_on_its_seed_alone_and_leaves_torchs_threads_as_they_were():
    import torch

    windows = np.random.default_rng(0).uniform(size=(300, 7))
    threads, forecasts = torch.get_num_threads(), []
    for count, device in enumerate(("cpu", "cpu:0"), start=1):
        torch.set_num_threads(count)
        torch.manual_seed(count)
        settings = Settings(epochs=2, device=device)
        run = train_lstm(windows, windows, settings, seed=3)
        forecasts.append(forecast(run, windows[:, :-1], settings))
        assert torch.get_num_threads() == count
    torch.set_num_threads(threads)
    np.testing.assert_array_equal(*forecasts)


def test_importing_the_experiment_does_not_load_torch():
    code = "import sys, tbmlib.torque.experiment; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_all_sizes_are_scored_on_the_same_subseries(train):
    scores = score_sizes(train, [5, 20], Settings(layers=1, neurons=4, epochs=1), [0, 1])
    assert scores.index.tolist() == list(range(20, 30))
    assert scores.columns.tolist() == [(5, 0), (5, 1), (20, 0), (20, 1)]
    assert scores.notna().all(axis=None)


def test_the_main_arms_get_every_seed_and_the_others_half(train):
    arguments = train, 20, [BALANCED, "SMOTE"], Settings(layers=1, neurons=4, epochs=1)
    scores = score_arms(*arguments, range(4))
    seeds = scores.columns.get_level_values("arm").value_counts().to_dict()
    assert seeds == {BALANCED: 4, "SMOTE": 2, "Last minute": 1}
    later = score_arms(*arguments, range(2, 4))
    np.testing.assert_array_equal(later[BALANCED], scores[BALANCED][[2, 3]])
    assert (later["SMOTE", 0] != scores["SMOTE", 0]).all()
