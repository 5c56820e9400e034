from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import minutes_of
from sklearn.base import clone
from sklearn.linear_model import Ridge

import tbmlib
from tbmlib import TorqueForecaster
from tbmlib.data.mechanics import is_boring, minute_means
from tbmlib.data.simulate import simulate_log
from tbmlib.leaderboard import comparison, evaluation, stored, tasks
from tbmlib.leaderboard.forecasters import LastSeconds
from tbmlib.notebook.inputs import load_log
from tbmlib.torque.forecaster import online
from tbmlib.torque.forecaster.signals import boring_minutes, signals
from tbmlib.torque.scoring import by_subseries, mape, scored_minutes
from tbmlib.torque.subseries import subseries_of


def small(effort=15, **settings):
    return TorqueForecaster(effort=effort, **settings)


@pytest.fixture(scope="module")
def model(log):
    return small().fit(log[: len(log) // 2])


@pytest.fixture(scope="module")
def later(log):
    return log[len(log) // 2 :]


def scored(model, log, horizon=1):
    means = minute_means(log)[model.target_]
    table = model.predict(log, horizon).assign(last=means.to_numpy())
    return table.join(means.rename("actual"), how="inner")


def coverage(table):
    return table.actual.between(table.lower, table.upper).mean()


def relative_error(table):
    return (table.actual - table.forecast).abs().sum() / (table.actual - table["last"]).abs().sum()


@pytest.mark.parametrize("horizon", [1, 4, 10])
def test_it_beats_persistence_and_its_interval_holds(model, later, horizon):
    forecast, table = model.predict(later, horizon), scored(model, later, horizon)
    assert list(forecast) == ["forecast", "lower", "upper"]
    assert forecast.index.equals(minute_means(later).index + pd.Timedelta(minutes=horizon))
    assert (np.diff(forecast[["lower", "forecast", "upper"]]) > 0).all()
    assert mape(table.actual, table.forecast) < 0.95 * mape(table.actual, table["last"])
    assert coverage(table) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("seed", range(6))
def test_it_never_looks_ahead(model, later, seed):
    rng = np.random.default_rng(seed)
    cut, horizon = later.index[rng.integers(20, len(later))].floor("min"), rng.integers(1, 4)
    early = model.predict(later[later.index < cut], horizon)
    whole = model.predict(later, horizon)[: len(early)]
    pd.testing.assert_frame_equal(early, whole, rtol=1e-9, check_freq=False)


def test_pandas_nullable_columns_give_the_same_forecasts(log):
    plain = log[:30_000].copy()
    plain.iloc[::97], plain.iloc[::89, 1:] = np.nan, np.nan
    plain = plain.astype(float)
    forecaster = TorqueForecaster(effort=2).fit(plain)
    assert forecaster.predict(plain.astype("Float64")).equals(forecaster.predict(plain))


def test_scaling_the_torque_scales_the_forecasts(model, log, later):
    scaled = log.assign(torque=log["torque"] * 0.37)
    for forecaster in (model, small().fit(scaled[: len(log) // 2])):
        forecast = forecaster.predict(scaled.loc[later.index])
        np.testing.assert_allclose(forecast, 0.37 * model.predict(later), rtol=1e-4)


def test_standstills_and_time_zones_change_nothing(model, later):
    pd.testing.assert_frame_equal(model.predict(later[is_boring(later)]), model.predict(later))
    np.testing.assert_allclose(
        model.predict(later.tz_localize("Asia/Kolkata")), model.predict(later)
    )
    assert model.predict(later[~is_boring(later)]).empty


def test_one_reading_is_enough_to_forecast_and_gaps_are_no_obstacle(model, later):
    assert np.isfinite(model.predict(later[is_boring(later)][50:51])).all(axis=None)
    gappy = later.mask(np.random.default_rng(0).random(later.shape) < 0.5)
    gappy.iloc[:3000, 1:] = np.nan
    table = scored(model, gappy)
    assert mape(table.actual, table.forecast) < 1.25 * mape(table.actual, table["last"])


def test_torque_alone_once_a_minute():
    # A level that wanders slowly under noise: the ideal forecast is 25% better than the last value.
    rng = np.random.default_rng(0)
    level = np.cumsum(rng.normal(0, 0.01, 2400)) + rng.normal(0, 0.08, 2400)
    log = minutes_of(2000 * np.exp(level)).to_frame()
    table = scored(small(30).fit(log[:1200]), log)[1200:]
    assert mape(table.actual, table.forecast) < 0.82 * mape(table.actual, table["last"])


def test_the_interval_follows_a_change_of_ground():
    noise = np.random.default_rng(0).normal(size=2000) * np.repeat([0.01, 0.2], 1000)
    log = minutes_of(2000 * np.exp(noise)).to_frame()
    table = scored(small().fit(log[:1000]), log)
    assert coverage(table[1200:]) == pytest.approx(0.9, abs=0.03)


def test_a_logger_that_slows_down_does_little_harm(model, later):
    table = scored(model, later[later.index.second == 0])
    assert mape(table.actual, table.forecast) < 1.25 * mape(table.actual, table["last"])


@pytest.mark.parametrize("target", ["torque", "thrust", "advance_rate"])
def test_four_hours_are_enough_to_beat_the_last_30_seconds(target):
    task = tasks.ForecastTask("short", simulate_log(n_subseries=9), target)
    models = {"ours": small(30), "plain": LastSeconds(30)}
    rows = evaluation.answers(models, [task], cache=False).groupby("model")
    assert rows["error"].mean()["ours"] < 0.95 * rows["error"].mean()["plain"]
    assert rows["covered"].mean()["ours"] == pytest.approx(0.9, abs=0.02)


def test_it_learns_along_the_drive_and_stays_as_it_was_fitted():
    # Later on, thrust foretells torque by a minute. The ideal forecast has a tenth of the error.
    thrust, noise = np.random.default_rng(0).normal(0, 0.05, (2, 1500))
    torque = np.where(np.arange(1500) < 200, noise, np.roll(thrust, 1) + noise / 7)
    log = minutes_of(2000 * np.exp(torque)).to_frame().assign(thrust=9000 * np.exp(thrust))
    forecaster = small().fit(log[:200])
    assert relative_error(scored(forecaster, log)[-60:]) < 0.35
    assert relative_error(scored(forecaster, log[-60:])) > 0.5
    # Another drive on the dates of the training log is learned from too.
    other = log[200:400].set_axis(log.index[:200])
    np.testing.assert_allclose(forecaster.predict(other), forecaster.predict(log[200:400]))


def test_a_swing_that_the_logger_aliases_is_foretold_at_a_new_speed():
    rpm = np.repeat([3.8, 3.6, 4.1, 3.3, 3.7, 4.25], 80)
    noise = np.random.default_rng(0).normal(0, 40, len(rpm))
    log = (
        minutes_of(2000 + 300 * np.cos(2 * np.pi * rpm.cumsum()) + noise).to_frame().assign(rpm=rpm)
    )
    assert relative_error(scored(small().fit(log[:400]), log)[-60:]) < 0.35


def test_with_small_errors_the_recursive_ridge_is_scikit_learns():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 0.01, (100, 3))
    y = x @ [1, -2, 3] + rng.normal(0, 0.001, 100)
    ridge = online.RecursiveRidge(np.zeros((3, 3)), np.zeros(3), np.full(3, 0.01), np.inf)
    forecasts = ridge.follow(x, y, np.ones(100), np.arange(100), every=10)
    expected = Ridge(0.01, fit_intercept=False).fit(x[:90], y[:90]).predict(x[90:])
    np.testing.assert_allclose(forecasts[90:], expected, atol=1e-6)


@pytest.mark.parametrize("channel", ["torque", "thrust", "rpm", "advance_rate"])
def test_one_absurd_reading_does_no_lasting_harm(channel):
    log = simulate_log(n_subseries=12)
    faulty = log.copy()
    faulty.loc[log.index[is_boring(log)][[1000, 5000]], channel] = 3.4e38
    clean, table = (scored(small().fit(x[:4000]), x)[-200:] for x in (log, faulty))
    assert relative_error(table) < 1.15 * relative_error(clean)
    assert (table.upper < 3 * table.actual.max()).all()


def test_a_clone_has_the_settings_and_a_file_the_target_too(log, tmp_path):
    forecaster = clone(small(sources=["other channels"])).set_params(coverage=0.6, half_life=500)
    log = log.copy()
    log.attrs["source"] = "north drive"
    forecaster.fit(log[:8000], target="thrust").save(tmp_path / "model.tbm")
    loaded = tbmlib.load(tmp_path / "model.tbm")
    assert (loaded.target_, loaded.training_["source"]) == ("thrust", "north drive")
    assert loaded.predict(log).equals(forecaster.predict(log))
    assert coverage(scored(loaded, log[8000:])) == pytest.approx(0.6, abs=0.02)
    with pytest.raises(ValueError, match="not fitted"):
        clone(loaded).predict(log)


def test_a_format_1_forecaster_can_be_saved_again_and_refitted(log, tmp_path):
    old = tbmlib.load(Path(__file__).with_name("format1") / "torque.tbm")
    old.save(tmp_path / "again.tbm")
    assert (
        tbmlib.load(tmp_path / "again.tbm")
        .predict(log[:2000], 3)
        .equals(old.predict(log[:2000], 3))
    )
    assert (
        old.fit(log[:4000]).predict(log[:2000]).equals(small(3).fit(log[:4000]).predict(log[:2000]))
    )


def test_a_whole_turn_cancels_the_swing_of_the_cutterhead():
    seconds = np.arange(0, 600, 5)
    torque = 1000 + 300 * np.sin(2 * np.pi * seconds / 25)  # a turn in 25 s is 2.4 rpm
    log = pd.DataFrame({"torque": torque, "rpm": 2.4}, pd.to_datetime(seconds, unit="s"))
    minutes = boring_minutes(log)
    turn = minutes.means["target"] * np.exp(signals(minutes)["target turn"])
    assert np.ptp(minutes.means["target"]) > 30
    np.testing.assert_allclose(turn, 1000, rtol=1e-4)


def test_bad_input_names_its_cause(model, log):
    for call, message in [
        (lambda: small().fit(log[:600]), r"has \d+ boring minutes.*120 are needed"),
        (lambda: small().fit(log.assign(torque=900)), "stuck"),
        (lambda: small().fit(0 * log), "has 0 boring minutes"),
        (lambda: small().fit(log.reset_index()), "DatetimeIndex"),
        (lambda: small().fit(log[::-1]), "out of order"),
        (lambda: small().fit(log.astype({"rpm": str})), "rpm holds text"),
        (lambda: small().fit(log, target="rpm"), "target is 'rpm'"),
        (lambda: small().fit(log[["torque"]], target="thrust"), "lacks thrust"),
        (lambda: small().fit(log.assign(thrust=5.0), target="thrust"), "thrust never changes"),
        (lambda: small(coverage=90).fit(log), "coverage is 90"),
        (lambda: small(half_life=0).fit(log), "half_life is 0"),
        (lambda: small(sources=["luck"]).fit(log), "'luck' is not a source"),
        (lambda: small().predict(log), "not fitted"),
        (lambda: model.predict(log, horizon=11), "1 to 10"),
        (lambda: model.predict(log[["torque"]]), "lacks thrust, rpm"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.slow
def test_by_the_papers_protocol_on_the_field_log(field):
    log = load_log("field")
    subseries = subseries_of(log)
    task = comparison.paper_task(log, subseries, 150)
    forecast = TorqueForecaster().fit(log[log.index < task.start]).predict(log)
    minutes = scored_minutes(subseries, 150).join(forecast)
    assert by_subseries(minutes, {"ours": minutes["forecast"]})["ours"].mean() < 5.76
    held = minutes["torque"].between(minutes["lower"], minutes["upper"])
    assert 0.88 <= held.mean() <= 0.92
    assert held.groupby(minutes["label"]).mean().loc[2:6].min() >= 0.85


@pytest.mark.slow
@pytest.mark.parametrize("tunnel", ["slurry", "minute-shield"])
@pytest.mark.parametrize("target", ["torque", "thrust", "advance_rate"])
def test_it_has_less_error_than_chronos(field, tunnel, target):
    (task,) = tasks.find([f"{tunnel}/{target}"])
    chronos = pd.concat(stored.read_results(stored.files(), [task])[0]).query(
        "model == 'Chronos-2'"
    )
    forecaster = TorqueForecaster().fit(task.log[task.log.index < task.start], target)
    table = task.scored.join(forecaster.predict(task.log))
    assert (table.actual - table.forecast).abs().mean() < chronos["error"].mean()
    assert 0.88 <= coverage(table) <= 0.92
