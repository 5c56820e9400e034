"""Each cheat is refused, and each honest model is scored."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from tbmlib import evaluate
from tbmlib.data.simulate import simulate_log
from tbmlib.leaderboard.tasks import ForecastTask, GroundTask

CALLS = Counter()


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    monkeypatch.setenv("TBMLIB_WORKERS", "1")
    CALLS.clear()


def generator(seed):
    """With no seed it draws anew each time, but alike in every run of the tests."""
    CALLS["generator"] += 1
    return np.random.default_rng(CALLS["generator"] if seed is None else seed)


@pytest.fixture(scope="module")
def minutes():
    return ForecastTask("short", simulate_log(6, interval=20))


class Rule:
    """Forecasts by a function of the boring readings and their minute means."""

    def __init__(self, rule):
        self.rule = rule

    def fit(self, log, target):
        self.rng_ = np.random.default_rng(1)

    def predict(self, log):
        CALLS["predict"] += 1
        readings = log["torque"][log["torque"] > 0]
        by_minute = readings.groupby(readings.index.floor("min"))
        return self.rule(self, by_minute.mean(), by_minute).rename("forecast")


def ahead(values):
    return values.shift(freq="min")


def noise(count, size, seed=None):
    return 1 + size * generator(seed).normal(size=(5, count)).mean(axis=0)


def with_its_own(first):
    def rule(_, means, readings):
        return (0.9 * ahead(means) + 0.1 * first(readings)).fillna(ahead(means))

    return rule


def knows_of_stops(_, means, readings):
    goes_on = (ahead(means).index + pd.Timedelta("1min")).isin(means.index)
    return ahead(means) * np.where(goes_on, 1, 0.6)


CHEATS = {
    "the answer": lambda _, m, r: m,
    "centred": lambda _, m, r: ahead(m.rolling(3, center=True, min_periods=1).mean()),
    "widely centred": lambda _, m, r: ahead(m.rolling(201, center=True, min_periods=1).mean()),
    "shrunk to the whole mean": lambda _, m, r: ahead(0.999 * m + 0.001 * m.mean()),
    "first reading": with_its_own(lambda readings: readings.first()),
    "stops": knows_of_stops,
    "centred and noisy": lambda _, m, r: ahead(
        m.rolling(3, center=True, min_periods=1).mean() * noise(len(m), 0.02)
    ),
}
HONEST = {
    "last minute": lambda _, m, r: ahead(m),
    "only for logged minutes": lambda _, m, r: m.shift().bfill(limit=1),
    "rounding": lambda _, m, r: ahead((m.astype("f4") - m.mean()).astype("f4") + m.mean()),
    "unseeded": lambda _, m, r: ahead(m * noise(len(m), 0.1)),
    "seeded": lambda _, m, r: ahead(m * noise(len(m), 0.1, seed=0)),
    "its own generator": lambda s, m, r: ahead(m * s.rng_.uniform(1, 2, (2, len(m)))[1]),
    "the global generator": lambda _, m, r: ahead(m * np.random.uniform(1, 2)),  # noqa: NPY002
}


@pytest.mark.parametrize("name", CHEATS)
def test_a_forecaster_that_looks_ahead_is_refused(name, minutes):
    with pytest.raises(ValueError, match="looks ahead"):
        evaluate(Rule(CHEATS[name]), minutes)


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_forecaster_is_scored(name, minutes):
    assert evaluate(Rule(HONEST[name]), minutes)["metric"].tolist() == ["relative_mae", "mape"]


def test_the_check_asks_three_more_questions(minutes):
    evaluate(Rule(HONEST["last minute"]), minutes)
    assert CALLS["predict"] == 4


class Smoothed:
    """Hard answers, from features that have been through a function."""

    def __init__(self, through):
        self.through = through

    def fit(self, X, y):
        self.tree_ = DecisionTreeClassifier(max_depth=3, random_state=0).fit(self.through(X), y)

    def predict(self, X):
        return self.tree_.predict(self.through(X))


class Copies:
    def __init__(self, early=0, random=0.0, seed=None):
        self.early, self.random, self.seed = early, random, seed

    def fit(self, X, y):
        self.first_ = y.dropna().iloc[0]

    def predict(self, X, known=None, delay=1):
        copied = known.shift(delay - self.early).ffill().fillna(self.first_)
        draws = generator(self.seed).random((2, len(X)))[1]
        return copied.mask(draws < self.random, self.first_)


class Shares(Copies):
    def predict_proba(self, X, known=None, delay=1):
        shares = known.value_counts(normalize=True)
        return pd.DataFrame([shares] * len(X))


class Remembers(GaussianNB):
    """Goes on learning as it answers, which must not count against it."""

    def predict(self, X):
        answers = super().predict(X)
        self.theta_ = self.theta_ * 1.5
        return answers


@pytest.mark.parametrize(
    "model",
    [
        Smoothed(lambda X: X.rolling(5, center=True, min_periods=1).mean()),
        Smoothed(lambda X: X.shift(-1).fillna(X)),
        Smoothed(lambda X: (X - X.mean()) / X.std().clip(1e-9)),
        Copies(early=1),
        Copies(early=10),
        Copies(early=1, random=0.03),
        Shares(),
    ],
)
def test_a_classifier_that_looks_ahead_is_refused(model, rings):
    with pytest.raises(ValueError, match="looks ahead"):
        evaluate(model, GroundTask("logged", rings, delay=10))


@pytest.mark.parametrize(
    "model",
    [
        Smoothed(lambda X: X.ewm(halflife=3).mean()),
        Copies(),
        Copies(random=0.02),
        Copies(random=0.5),
        Copies(random=0.2, seed=0),
        DummyClassifier(strategy="stratified"),
        Remembers(),
    ],
)
def test_an_honest_classifier_is_scored(model, rings):
    assert len(evaluate(model, GroundTask("logged", rings, delay=10))) == 3
