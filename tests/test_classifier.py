import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tbmlib import GroundClassifier
from tbmlib.data.mechanics import feature_names, ring_features
from tbmlib.data.simulate import simulate_sensors
from tbmlib.ground.classifier import calibration, committee
from tbmlib.ground.classifier.context import miscalibrated, sensors_behind


def small():
    return GroundClassifier(n_trees=30)


@pytest.fixture(scope="module")
def unseen(rings):
    return np.arange(len(rings)) // 40 % 3 == 0


@pytest.fixture(scope="module")
def model(rings, unseen):
    return small().fit(rings, rings["ground"].mask(unseen))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_plain_arrays_answer_as_scikit_learn_does(n_classes):
    rng = np.random.default_rng(0)
    known, new = rng.normal(size=(2, 600, 5, 2))
    truth = (known[:, 0, 0] + rng.normal(size=600) > 0) + (n_classes - 2) * (known[:, 1, 1] > 1)
    voices = committee.fit_voices(known, truth, n_classes, trees=20, seed=0)

    def answer(estimator, views):
        old, rows = (part[:, :views].reshape(600, -1) for part in (known, new))
        return estimator.fit(old, truth).predict_proba(rows)

    forest = ExtraTreesClassifier(10, min_samples_leaf=2, random_state=0)
    expected = (answer(forest, 3) + answer(forest, 5)) / 2
    np.testing.assert_allclose(committee.tree_probabilities(voices, new), expected)
    line = make_pipeline(StandardScaler(), LogisticRegression(C=0.03))
    np.testing.assert_allclose(committee.line_probabilities(voices, new), answer(line, 3))


def test_average_precision_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    scores, wanted, weights = rng.random(80).round(1), rng.random(80) < 0.3, rng.random((2, 80))
    expected = [average_precision_score(wanted, scores, sample_weight=w) for w in weights]
    np.testing.assert_allclose(calibration.average_precision(scores, wanted, weights), expected)


def test_answers_on_unseen_stretches_keep_their_promises(model, rings, unseen):
    result, truth = model.assess(rings, draws=10)[unseen], rings["ground"][unseen]
    wrong = result["ground"] != truth
    assert list(result) == ["ground", "probability", "plausible", "flip_rate", "regime"]
    assert wrong.mean() == pytest.approx(1 - model.score(rings, rings["ground"].where(unseen)))
    assert wrong.mean() < 0.15
    assert all(g in p for g, p in zip(result["ground"], result["plausible"], strict=True))
    assert np.mean([t in p for t, p in zip(truth, result["plausible"], strict=True)]) > 0.87
    confident = result["regime"] == "confident"
    assert confident.mean() > 0.4 and wrong[confident].mean() < wrong.mean() / 2
    assert (result["regime"] == "unfamiliar").mean() < 0.08


@pytest.mark.parametrize("seed", range(4))
def test_later_rings_never_change_an_answer(model, rings, seed):
    gappy = rings.assign(MT=rings["MT"].mask(np.random.default_rng(seed).random(len(rings)) < 0.2))
    cut = np.random.default_rng(seed).integers(1, len(rings))
    pd.testing.assert_frame_equal(
        model.assess(gappy[:cut], draws=3), model.assess(gappy, draws=3)[:cut]
    )


def test_places_labels_and_other_drives_are_not_features(model, rings):
    second = rings["drive"] == 2
    alone = model.predict_proba(rings.loc[second, feature_names(rings)[::-1]])
    np.testing.assert_allclose(alone, model.predict_proba(rings)[second])
    coded = rings.assign(code=rings["ground"].cat.codes, chainage=1.5 * rings["ring"])
    assert list(small().fit(coded, coded["code"]).feature_names_in_) == feature_names(rings)


def test_a_sensor_moves_every_feature_that_depends_on_it():
    sensors = simulate_sensors()[0]
    factors = dict(zip(sensors_behind(["FPI", "foam"]), np.linspace(0.7, 1.4, 7), strict=True))
    expected = ring_features(sensors * pd.Series(factors), 9.15).assign(foam=1.4)
    moved = miscalibrated(ring_features(sensors, 9.15).assign(foam=1.0), factors)
    pd.testing.assert_frame_equal(moved, expected)


def test_faulty_and_silent_sensors(model, rings):
    faulty = rings.assign(**miscalibrated(rings[feature_names(rings)], {"torque": 10}))
    assert (model.assess(faulty, draws=1)["regime"] == "unfamiliar").mean() > 0.95
    silent = rings.assign(UEP=rings["UEP"].where(rings["ring"] < 10))
    assert "confident" not in set(model.assess(silent, draws=1)["regime"][rings["ring"] > 15])
    assert not model.assess(rings, amplitude=0, draws=1)["flip_rate"].any()
    assert model.assess(rings, amplitude=0.3, draws=5)["flip_rate"].any()


def test_a_dozen_boreholes(rings):
    labels = rings["ground"].where(rings.index % 100 == 0)
    with pytest.warns(UserWarning) as caught:
        model = small().fit(rings, labels)
    said = " ".join(str(warning.message) for warning in caught)
    assert "uncalibrated" in said and f"{labels.value_counts().idxmin()!r} is too rare" in said
    result = model.assess(rings, draws=2)
    assert not model.calibrated_ and "confident" not in set(result["regime"])
    assert (result["ground"] == rings["ground"]).mean() > 0.6


def test_scikit_learns_conventions(rings):
    model = clone(small()).set_params(random_state=1)
    assert model.get_params() == {"n_trees": 30, "random_state": 1}
    with pytest.raises(NotFittedError):
        model.predict(rings)
    one_feature, rock = rings[["TPI"]].to_numpy(), (rings["ground"] != "soft soil").to_numpy()
    assert model.fit(one_feature, rock).classes_.tolist() == [False, True]
    np.testing.assert_allclose(model.predict_proba(one_feature).sum(axis=1), 1)
    assert model.score(one_feature, rock) > 0.8


def test_a_class_that_occurs_in_one_stretch_only(rings):
    labels = np.where(rings.index < 20, "fill", "natural")
    assert small().fit(rings, labels).classes_.tolist() == ["fill", "natural"]


def test_bad_input_names_its_cause(model, rings):
    for call, message in [
        (lambda: model.predict(rings[::-1]), "Ring 599 comes after"),
        (lambda: model.predict(rings.drop(columns="drive")), "`drive` column"),
        (lambda: model.predict(rings.drop(columns="SE")), "lack SE"),
        (lambda: small().fit(rings, rings["ground"][:5]), "1197 rings but 5 labels"),
        (lambda: small().fit(rings, ["clay"] * len(rings)), "1 classes"),
        (lambda: small().fit(rings[["ring", "drive"]], rings["ground"]), "numeric column"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
