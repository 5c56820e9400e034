import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import mahalanobis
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
from tbmlib.ground.classifier import calibration, ensemble, logged
from tbmlib.ground.classifier.context import miscalibrated, sensors_behind, whitener


def small(**levels):
    return GroundClassifier(n_trees=30, **levels)


def quietly_fitted(rings, labels):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The class")
        return small().fit(rings, labels)


def brier(chances, labels):
    return ((chances - pd.get_dummies(labels).reindex_like(chances).fillna(0)) ** 2).sum(axis=1)


def covered(result, labels):
    return np.array([t in p for t, p in zip(labels, result["plausible"], strict=True)])


@pytest.fixture(scope="module")
def first(rings):
    return rings[rings["drive"] == 1]


@pytest.fixture(scope="module")
def second(rings):
    return rings[rings["drive"] == 2].astype({"ground": object})


@pytest.fixture(scope="module")
def model(first):
    return small().fit(first, first["ground"])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_plain_arrays_answer_as_scikit_learn_does(n_classes):
    rng = np.random.default_rng(0)
    known, new = rng.normal(size=(2, 600, 5, 2))
    truth = (known[:, 0, 0] + rng.normal(size=600) > 0) + (n_classes - 2) * (known[:, 1, 1] > 1)
    trees, line = ensemble.members(ensemble.fit_ensemble(known, truth, n_classes, 24, 0), new)

    def answer(estimator, views):
        old, rows = (part[:, :views].reshape(600, -1) for part in (known, new))
        return estimator.fit(old, truth).predict_proba(rows)

    forest = ExtraTreesClassifier(12, min_samples_leaf=2, random_state=0)
    np.testing.assert_allclose(trees, (answer(forest, 3) + answer(forest, 5)) / 2)
    regression = make_pipeline(StandardScaler(), LogisticRegression(C=0.03))
    np.testing.assert_allclose(line, answer(regression, 3))


def test_average_precision_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    scores, wanted, weights = rng.random(80).round(1), rng.random(80) < 0.3, rng.random((2, 80))
    expected = [average_precision_score(wanted, scores, sample_weight=w) for w in weights]
    np.testing.assert_allclose(ensemble.average_precision(scores, wanted, weights), expected)


def test_the_distance_agrees_with_scipy():
    values = np.random.default_rng(0).normal(size=(200, 3)) @ [[9, 2, 0], [0, 5, 3], [1, 0, 7]]
    centre, inverse = values.mean(axis=0), np.linalg.inv(np.cov(values.T, bias=True))
    ours = calibration.mahalanobis(values, centre, whitener(values, ridge=0))
    np.testing.assert_allclose(ours, [mahalanobis(v, centre, inverse) for v in values], rtol=1e-4)


def test_a_conditional_logit_of_two_candidates_is_a_logistic_regression():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(400, 2, 3))
    difference = terms[:, 1] - terms[:, 0]
    chosen = (difference @ [1, -2, 0] + rng.logistic(size=400) > 0).astype(int)
    options = logged.Choices(terms, np.ones((400, 2), bool), np.full(400, 10.0))
    weights = logged.fit_weights(options, chosen, np.zeros((3, 2)), shrinkage=4)
    expected = LogisticRegression(C=1 / 4, fit_intercept=False).fit(difference, chosen).coef_[0]
    np.testing.assert_allclose(weights[:, 0], expected, atol=2e-3)


def test_thresholds_worked_on_paper():
    earned = np.arange(1, 100) / 1000
    assert calibration.conformal_threshold(earned, 0.9) == 0.010  # the tenth lowest of 99
    assert calibration.conformal_threshold(earned + 0.5, 0.9) == pytest.approx(0.1)
    assert calibration.conformal_threshold(earned[:8], 0.9) == 0

    def confident_from(place, errors):
        sureness = np.repeat([0.93, 0.95], 100)
        return calibration.selective_threshold(sureness, np.arange(200) < errors, place, 0.03, 3)

    assert confident_from(3 * np.arange(200), errors=3) == pytest.approx(0.916)  # 6 in 203
    assert confident_from(3 * np.arange(200), errors=4) == pytest.approx(0.94)  # 3 in 103
    assert confident_from(np.arange(200) // 2, errors=0) == np.inf  # five stretches


def test_calibration_walks_forward():
    place = np.r_[0:100, 400:460]
    folds = list(calibration.forward_folds(place))
    assert np.concatenate([later for _, later in folds]).tolist() == list(range(20, 160))
    assert all(place[later].min() - place[earlier].max() > 10 for earlier, later in folds)


@pytest.mark.parametrize("delay", [None, 1, 10])
def test_answers_on_another_drive_keep_their_promises(model, second, delay):
    truth = second["ground"]
    result = model.assess(second, draws=10, **({"known": truth, "delay": delay} if delay else {}))
    wrong, confident = result["ground"] != truth, result["regime"] == "confident"
    assert list(result) == ["ground", "probability", "plausible", "flip_rate", "regime"]
    assert delay or wrong.mean() == pytest.approx(1 - model.score(second, truth))
    assert wrong.mean() < 0.15 and covered(result, result["ground"]).all()
    assert covered(result, truth).mean() > 0.87 and result["plausible"].map(len).mean() < 1.6
    assert confident.mean() > 0.25 and wrong[confident].mean() <= 0.03
    assert (result["plausible"][result["probability"] < 0.75].map(len) > 1).all()
    assert (result["regime"] == "unfamiliar").mean() < 0.1


def test_the_levels_are_parameters(model, first, second):
    strict = small(coverage=0.99, max_error=0.001).fit(first, first["ground"])
    usual, careful = (each.assess(second, draws=1) for each in (model, strict))
    assert covered(careful, second["ground"]).mean() > 0.98
    assert careful["plausible"].map(len).mean() > usual["plausible"].map(len).mean()
    assert "confident" not in set(careful["regime"])


@pytest.mark.parametrize(("delay", "every"), [(1, 1), (4, 1), (10, 1), (60, 1), (1, 15), (7, 40)])
def test_it_beats_the_last_label_at_any_lag_and_spacing(model, second, delay, every):
    truth = second["ground"]
    known = truth.where(np.arange(len(truth)) % every == 0)
    chances = model.predict_proba(second, known=known, delay=delay)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert chances.idxmax(axis=1).tolist() == list(model.predict(second, known=known, delay=delay))
    copied = known.shift(delay).ffill().dropna()
    assert brier(chances, truth)[copied.index].mean() < 2 * (copied != truth[copied.index]).mean()
    alone = pd.DataFrame(model.predict_proba(second), second.index, model.classes_)
    assert brier(chances, truth).mean() < brier(alone, truth).mean() + 0.01


def test_blank_labels_leave_the_sensors_alone(model, second):
    for known, delay in [([None, np.nan, " ", pd.NA] * 150, 1), (second["ground"], 600)]:
        chances = model.predict_proba(second, known=known, delay=delay)
        np.testing.assert_allclose(chances, model.predict_proba(second))


@pytest.mark.parametrize("delay", [1, 10, 50])
def test_a_label_is_used_from_delay_rings_behind_and_no_sooner(model, second, delay):
    altered = second["ground"].where(np.arange(600) < 300, "fault gouge")
    reached = 300 + delay
    for ask in (
        partial(model.assess, draws=2),
        partial(model.explain, rows=second.index[295:355:3]),
    ):
        before, after = (ask(second, known=k, delay=delay) for k in (second["ground"], altered))
        same = slice(second.index[reached - 1])
        pd.testing.assert_frame_equal(before.loc[same], after.loc[same])
    gouge = model.predict_proba(second, known=altered, delay=delay)["fault gouge"].to_numpy()
    assert not gouge[:reached].any() and gouge[reached] > 0.05


@pytest.mark.parametrize("seed", range(4))
def test_later_rings_never_change_an_answer(model, rings, seed):
    rng = np.random.default_rng(seed)
    gappy = rings.assign(MT=rings["MT"].mask(rng.random(len(rings)) < 0.2))
    known, cut = rings["ground"].where(rng.random(len(rings)) < seed / 3), rng.integers(1, 1197)
    pd.testing.assert_frame_equal(
        model.assess(gappy[:cut], draws=3, known=known[:cut], delay=5),
        model.assess(gappy, draws=3, known=known, delay=5)[:cut],
    )


def test_a_class_first_logged_after_the_fit(first, second):
    model = quietly_fitted(first, first["ground"].where(first["ground"] != "hard rock"))
    known, rock = second["ground"], second["ground"] == "hard rock"
    chances = model.predict_proba(second, known=known, delay=10)
    assert list(chances) == ["mixed", "soft soil", "hard rock"]
    result = model.assess(second, draws=1, known=known, delay=10)
    met = rock & rock.cummax().shift(10, fill_value=False)
    assert (result["ground"][met] == "hard rock").mean() > 0.6
    assert covered(result, known)[met].mean() > 0.87
    why = model.explain(
        second, result.index[result["ground"] == "hard rock"], known=known, delay=10
    )
    assert why["sensors"].map(len).min() > 0 and why["similar"].str.contains("hard rock").any()


def test_a_drive_that_has_met_one_stratum_so_far(second):
    strata = pd.Series(np.repeat(["fill", "clay", "sand"], 50), second.index[:150])
    with pytest.warns(UserWarning, match="uncalibrated"):
        model = small().fit(second[:40], strata[:40].where(np.arange(40) < 30))
    called = model.predict(second[:150], known=strata, delay=5)
    assert called[[45, 95, 145]].tolist() == ["fill", "clay", "sand"]
    assert model.explain(second[:40])["reason"].str.startswith("Called fill,").all()


def test_the_sets_widen_when_the_labels_show_them_wrong(model, second):
    unrelated = pd.Series(np.random.default_rng(0).choice(model.classes_, 600), second.index)
    chances = model.predict_proba(second, known=unrelated, delay=10)
    earned = chances.to_numpy()[np.arange(600), chances.columns.get_indexer(unrelated)]
    result = model.assess(second, draws=1, known=unrelated, delay=10)
    assert (earned >= 0.1).mean() < 0.75 and covered(result, unrelated).mean() > 0.87
    assert (result["regime"] == "confident")[100:].mean() < 0.05


def test_drives_in_one_table_are_answered_as_they_are_alone(model, rings, second):
    woven = rings.sort_values("ring", kind="stable")
    alone = model.assess(second, draws=2, known=second["ground"], delay=10)
    for table in (rings, woven):
        together = model.assess(table, draws=2, known=table["ground"], delay=10)
        pd.testing.assert_frame_equal(together.loc[second.index], alone)
    fits = [small().fit(table, table["ground"]) for table in (rings, woven)]
    np.testing.assert_allclose(*(m.predict_proba(second, known=second["ground"]) for m in fits))


def test_a_class_is_the_same_however_it_is_spelt(first, second):
    names = {"soft soil": "Löss", "mixed": "Ⅲa", "hard rock": 3}
    respelt = {"soft soil": " LÖSS", "mixed": "iii A", "hard rock": "3.0"}
    labels = first["ground"].astype(object)
    model = small().fit(
        first,
        labels.map(names).where(first["ring"] % 9 > 0, labels.map(names).replace("Löss", "löss")),
    )
    assert model.classes_.tolist() == [3, "Löss", "Ⅲa"]
    pd.testing.assert_frame_equal(
        *(model.predict_proba(second, known=second["ground"].map(way)) for way in (names, respelt))
    )
    assert model.score(second, second["ground"].map(respelt)) > 0.8


def test_places_and_labels_are_not_features(model, first, second):
    bare = model.predict_proba(second[feature_names(second)[::-1]])
    np.testing.assert_allclose(bare, model.predict_proba(second))
    coded = first.assign(code=first["ground"].cat.codes, chainage=1.5 * first["ring"])
    assert list(small().fit(coded, coded["code"]).feature_names_in_) == feature_names(first)
    for labels in (
        coded["code"].to_numpy(),
        coded["code"].where(coded["ring"] % 50 == 0).tolist(),
        first["ground"],
    ):
        with pytest.raises(ValueError, match="code equals the labels"):
            quietly_fitted(coded, labels)
    sparse = pd.Series(list("ababab"), range(0, 597, 100)).reindex(first.index)
    assert quietly_fitted(first, sparse).n_features_in_ == 10
    stepped = first[:100].assign(CRS=np.repeat([1.2, 1.5], 50))
    assert "CRS" in quietly_fitted(stepped, np.repeat(["clay", "rock"], 50)).feature_names_in_


def test_a_sensor_moves_every_feature_that_depends_on_it():
    sensors = simulate_sensors()[0]
    factors = dict(zip(sensors_behind(["FPI", "foam"]), np.linspace(0.7, 1.4, 7), strict=True))
    expected = ring_features(sensors * pd.Series(factors), 9.15).assign(foam=1.4)
    moved = miscalibrated(ring_features(sensors, 9.15).assign(foam=1.0), factors)
    pd.testing.assert_frame_equal(moved, expected)


def test_faulty_and_silent_sensors(model, second):
    faulty = second.assign(**miscalibrated(second[feature_names(second)], {"torque": 10}))
    result = model.assess(faulty, draws=1)
    assert (result["regime"] == "unfamiliar").mean() > 0.95 and covered(
        result, second["ground"]
    ).all()
    for reading in (np.nan, second["MT"].iloc[10]):
        broken = second.assign(MT=second["MT"].where(second["ring"] < 10, reading))
        assert "confident" not in set(model.assess(broken, draws=1)["regime"][15:])
    assert not model.assess(second, amplitude=0, draws=2)["flip_rate"].any()
    assert model.assess(second, amplitude=0.3, draws=5)["flip_rate"].any()


def test_stuck_sensors_are_never_confident(model, second):
    row = model.assess(second, draws=1).query("regime == 'confident'").index[20]
    stuck = second.assign(**second.loc[row, feature_names(second)])
    for known in (None, [second["ground"][row]] * 600):
        regime = model.assess(stuck, draws=1, known=known)["regime"]
        assert "confident" not in set(regime) and set(regime[5:]) == {"unfamiliar"}


def test_the_flip_rate_of_a_few_trees_is_that_of_the_whole_forest(first, second):
    model, features = (
        GroundClassifier(120).fit(first, first["ground"]),
        second[feature_names(second)],
    )
    sensors = sensors_behind(list(features))
    draws = np.random.default_rng(0).uniform(0.8, 1.2, (24, len(sensors)))
    reads = (miscalibrated(features, dict(zip(sensors, draw, strict=True))) for draw in draws)
    exact = (np.array([model.predict(read) for read in reads]) != model.predict(features)).mean(0)
    rate = model.assess(features, amplitude=0.2, draws=24)["flip_rate"]
    assert np.corrcoef(rate, exact)[0, 1] > 0.9 and abs(rate.mean() - exact.mean()) < 0.015


@pytest.mark.parametrize(
    ("kept", "evidence"),
    [
        (lambda row: abs(row % 240 - 100) <= 7, 5),  # boreholes, with a radius of seven rings
        (lambda row: row % 100 == 0, 12),
        (lambda row: (row >= 597) & (row < 747), 8),
    ],
)
def test_too_little_evidence_makes_no_promise(rings, kept, evidence):
    with pytest.warns(UserWarning) as caught:
        model = small().fit(rings, rings["ground"].where(kept(rings.index)))
    assert f"in {evidence} stretches" in str(caught[-1].message)
    result = model.assess(rings, draws=1)
    assert not model.calibrated_ and "confident" not in set(result["regime"])
    assert set(result["plausible"]) == {frozenset(model.classes_)}
    assert (result["ground"] == rings["ground"]).mean() > 0.6


def test_a_class_in_one_stretch_only_is_no_evidence(rings):
    with pytest.warns(UserWarning) as caught:
        model = small().fit(rings, np.where(rings.index < 4, "fill", "natural"))
    assert "'fill' is too rare" in str(caught[0].message) and not model.calibrated_


def test_the_reason_names_the_sensor_that_made_the_classes():
    rng = np.random.default_rng(0)
    rock = np.arange(400) // 25 % 2 == 1
    rings = pd.DataFrame(rng.normal(20, 1, (400, 3)), columns=["AR", "torque", "foam"])
    rings["torque"] = np.where(rock, 3000, 1000) + rng.normal(0, 1, 400)
    model = small().fit(rings.assign(ring=rings.index + 101), np.where(rock, "rock", "clay"))
    why = model.explain(rings, [40, 70])
    assert why["sensors"].tolist() == [("torque",)] * 2
    assert why["reason"][40] == (
        "Called rock rather than clay, for its torque of 3000 kN·m (1000 is typical of clay)."
    )
    assert {ground for *_, ground in why["similar_rings"][40]} == {"rock"}
    rings.loc[40] = rings.loc[330] * 1.0001
    assert model.explain(rings, 40)["similar"][40].startswith("Most like ring 431 (rock), ring")
    labels = np.where(rock, "rock", "clay")
    assert (
        "10 rings back, is clay" in model.explain(rings, 30, known=labels, delay=10)["reason"][30]
    )
    assert model.explain(rings, []).empty


def test_it_says_what_it_learned_from(first):
    dated = first.assign(time=pd.date_range("2024-01-01", periods=597, freq="h"))
    dated.attrs["source"] = "the simulated example"
    labels = dated["ground"].where(dated["ring"] <= 400)
    assert quietly_fitted(dated, labels).training_ == {
        "source": "the simulated example",
        "rings": 597,
        "labels": labels.value_counts().loc[lambda count: count > 0].to_dict(),
        "evidence": 20,
        "first_ring": 1,
        "last_ring": 597,
        "first_time": "2024-01-01T00:00:00",
        "last_time": "2024-01-25T20:00:00",
    }


def test_scikit_learns_conventions(rings):
    model = clone(small()).set_params(random_state=1)
    assert model.get_params() == {
        "n_trees": 30,
        "random_state": 1,
        "coverage": 0.9,
        "max_error": 0.03,
    }
    with pytest.raises(NotFittedError):
        model.predict(rings)
    one_feature, rock = rings[["TPI"]].to_numpy(), (rings["ground"] != "soft soil").to_numpy()
    assert model.fit(one_feature, rock).classes_.tolist() == [False, True]
    np.testing.assert_allclose(model.predict_proba(one_feature).sum(axis=1), 1)
    assert model.score(one_feature, rock) > 0.8
    assert (model.predict(one_feature, known=rock) == rock).mean() > 0.9


def test_bad_input_names_its_cause(model, rings):
    labels = rings["ground"]
    for call, message in [
        (lambda: model.predict(rings.iloc[[0, 1, 3, 2]]), "Ring 3 comes after"),
        (lambda: model.predict(rings.drop(columns="drive")), "`drive` column"),
        (lambda: model.predict(rings.drop(columns="SE")), "lack SE"),
        (lambda: model.predict(rings, known=labels[:5]), "1197 rings but 5 labels"),
        (lambda: model.predict(rings, known="ground"), "one column"),
        (lambda: model.predict(rings, known=rings["ring"]), "603 classes"),
        (lambda: model.predict(rings, known=labels, delay=0), "delay is 0"),
        (lambda: model.predict(rings, known=labels, delay=2.5), "delay is 2.5"),
        (lambda: small().fit(rings, labels[:5]), "1197 rings but 5 labels"),
        (lambda: small().fit(rings, ["clay"] * len(rings)), "1 classes"),
        (lambda: small().fit(rings, [None] * len(rings)), "0 classes"),
        (lambda: small().fit(rings[["ring", "drive"]], labels), "numeric column"),
        (lambda: small(coverage=90).fit(rings, labels), "coverage must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
