import numpy as np
import pandas as pd
import pytest
from conftest import minutes_of

from tbmlib import TorqueForecaster
from tbmlib.data.mechanics import is_boring
from tbmlib.leaderboard import comparison
from tbmlib.notebook.inputs import load_log
from tbmlib.torque.forecaster.signals import boring_minutes, signals
from tbmlib.torque.subseries import mape, minute_means, subseries_of


def small(effort=15):
    return TorqueForecaster(effort=effort)


@pytest.fixture(scope="module")
def model(log):
    return small().fit(log[: len(log) // 2])


@pytest.fixture(scope="module")
def later(log):
    return log[len(log) // 2 :]


def scored(model, log, horizon=1):
    means = minute_means(log)
    table = model.predict(log, horizon).assign(last=means.to_numpy())
    return table.join(means, how="inner")


@pytest.mark.parametrize("horizon", [1, 4, 10])
def test_it_beats_persistence_and_its_interval_holds(model, later, horizon):
    forecast, table = model.predict(later, horizon), scored(model, later, horizon)
    assert list(forecast) == ["forecast", "lower", "upper"]
    assert forecast.index.equals(minute_means(later).index + pd.Timedelta(minutes=horizon))
    assert (np.diff(forecast[["lower", "forecast", "upper"]]) > 0).all()
    assert mape(table.torque, table.forecast) < 0.95 * mape(table.torque, table["last"])
    assert comparison.covered(table).mean() == pytest.approx(0.9, abs=0.03)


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
    assert mape(table.torque, table.forecast) < 1.25 * mape(table.torque, table["last"])


def test_torque_alone_once_a_minute():
    # A level that wanders slowly under noise: the ideal forecast is 25% better than the last value.
    rng = np.random.default_rng(0)
    level = np.cumsum(rng.normal(0, 0.01, 2400)) + rng.normal(0, 0.08, 2400)
    log = minutes_of(2000 * np.exp(level)).to_frame()
    table = scored(small(30).fit(log[:1200]), log)[1200:]
    assert mape(table.torque, table.forecast) < 0.82 * mape(table.torque, table["last"])


def test_the_interval_follows_a_change_of_ground():
    noise = np.random.default_rng(0).normal(size=2000) * np.repeat([0.01, 0.2], 1000)
    log = minutes_of(2000 * np.exp(noise)).to_frame()
    table = scored(small().fit(log[:1000]), log)
    assert comparison.covered(table[1200:]).mean() == pytest.approx(0.9, abs=0.03)


def test_a_logger_that_slows_down_does_little_harm(model, later):
    table = scored(model, later[later.index.second == 0])
    assert mape(table.torque, table.forecast) < 1.25 * mape(table.torque, table["last"])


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
        (lambda: small().predict(log), "not fitted"),
        (lambda: model.predict(log, horizon=11), "1 to 10"),
        (lambda: model.predict(log[["torque"]]), "lacks thrust, rpm"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.slow
def test_on_the_field_log(field):
    log = load_log("field")
    subseries = subseries_of(log)
    forecaster = TorqueForecaster().fit(log[log.index < subseries.minutes[150, 0]])
    minutes = comparison.scored_minutes(subseries, 150).join(forecaster.predict(log))
    errors = comparison.by_subseries(
        minutes, minutes[["forecast", "last"]].to_dict("series")
    ).mean()
    assert errors["forecast"] < 0.85 * errors["last"]
    assert 0.88 <= comparison.covered(minutes).mean() <= 0.92
    assert comparison.covered(minutes).groupby(minutes["label"]).mean().loc[2:6].min() >= 0.85
