from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, binomtest
from sklearn import metrics as sk
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from tbmlib.ground import metrics, perturbation, splits, tuning
from tbmlib.ground.boosting import Candidate, catboost, fit_candidate
from tbmlib.ground.components import Part, prepare, split_rings
from tbmlib.ground.models import first_tree, fit_models
from tbmlib.ground.tuning import Search, best_trials, tune
from tbmlib.published import published

SMALL = Search(trials=13, lowest=Candidate(2, 1, 0.01), highest=Candidate(12, 3, 0.3))


@pytest.fixture(scope="module")
def parts(rings):
    return prepare(rings)


@pytest.fixture(scope="module")
def model(parts):
    return LogisticRegression().fit(parts[0].components, parts[0].truth)


def test_the_published_matrix_gives_the_published_scores():
    ours = metrics.scores(published("ground", "confusion"))
    headline = published("ground", "table5").loc["NGOpt-CatBoost"]
    np.testing.assert_allclose(ours.loc["overall"], headline, atol=5e-5)
    np.testing.assert_allclose(ours[1:], published("ground", "class_scores"), atol=5e-5)


def test_the_published_matrix_gives_the_published_intervals():
    bands = metrics.bootstrap(published("ground", "confusion"), draws=20_000).loc["overall"]
    paper = published("ground", "bootstrap_test")
    np.testing.assert_allclose(bands[paper.columns], paper, atol=0.005)


def test_a_band_of_any_level_has_the_binomial_quantiles():
    matrix = pd.DataFrame([[80, 20], [10, 40]], ["a", "b"])
    band = metrics.bootstrap(matrix, draws=20_000, levels=[80]).loc["a", "recall"]
    expected = np.divide(binom.interval(0.8, 100, 0.8), 100)
    assert band[["low80", "high80"]].tolist() == pytest.approx(expected, abs=0.0101)


def test_scores_and_areas_agree_with_scikit_learn(model, parts):
    test = parts[1]
    predicted, proba = model.predict(test.components), model.predict_proba(test.components)
    macro = sk.precision_recall_fscore_support(test.truth, predicted, average="macro")[:2]
    ours = metrics.scores(metrics.confusion(model, test)).loc["overall"]
    assert ours.tolist() == pytest.approx([sk.accuracy_score(test.truth, predicted), *macro])
    areas = metrics.roc_curves(proba, test).groupby("curve")["auc"].first()
    for average in ("macro", "micro"):
        expected = sk.roc_auc_score(test.truth, proba, multi_class="ovr", average=average)
        assert areas[f"{average} average"] == pytest.approx(expected)


def test_calibration_worked_on_paper():
    # Two bins: 0.2 against 1/4 with four rings, and 1.0 against 0 with one.
    result = metrics.calibration([0.2, 0.2, 0.2, 0.2, 1.0], [0, 0, 0, 1, 0])
    expected = {"brier": 1.76 / 5, "ece": 0.24, "rmsce": np.sqrt(0.202), "mce": 1}
    assert result.to_dict() == pytest.approx(expected)


def test_inside_a_class_the_ece_is_only_the_shortfall_from_one(model, parts):
    test = parts[1]
    proba = model.predict_proba(test.components)
    inside = metrics.calibration_by_class(proba, test, inside_class=True)
    assert inside["ece"].iloc[0] == pytest.approx(1 - proba[test.truth == 0, 0].mean())


def test_test_rings_do_not_shape_the_components(rings, parts):
    train, test = split_rings(rings)
    assert (len(train), len(test)) == (957, 240)
    spoiled = rings.copy()
    spoiled.loc[test.index, "FPI"] *= 100
    np.testing.assert_array_equal(prepare(spoiled)[0].components, parts[0].components)


def test_tuning_is_fair_and_independent_of_the_workers(parts, tmp_path, monkeypatch):
    runs = []
    for workers in "12":
        monkeypatch.setenv("TBMLIB_WORKERS", workers)
        monkeypatch.setenv("TBMLIB_BUILD", str(tmp_path / workers))
        runs.append(tune(parts[0], SMALL))
    pd.testing.assert_frame_equal(*runs, check_exact=True)
    trials = runs[0]
    assert trials.groupby("optimiser").size().to_dict() == {"INFO": 13, "NGOpt": 13, "Optuna": 13}
    assert trials["iterations"].between(2, 12).all() and trials["depth"].between(1, 3).all()
    assert set(trials.loc[trials["pruned"], "optimiser"]) == {"Optuna"}
    for name, candidate in tuning.best_candidates(trials).items():
        assert best_trials(trials)["fitness"][name] == by_scikit_learn(parts[0], candidate)


def by_scikit_learn(train, candidate):
    """Eq. 10 from five fits of this very candidate, on scikit-learn's own folds."""
    model = catboost(0, border_count=32, **candidate._asdict())
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    right = cross_val_predict(model, train.components, train.truth, cv=folds).ravel() == train.truth
    return np.mean([right[rows].mean() for _, rows in folds.split(train.truth, train.truth)])


@pytest.mark.parametrize(("classes", "fits"), [(3, 10), (2, 15)])
def test_a_longer_model_answers_for_a_shorter_only_where_that_is_exact(
    parts, monkeypatch, classes, fits
):
    train, asked = parts[0], []
    train = replace(train, truth=train.truth.clip(0, classes - 1), classes=train.classes[:classes])
    monkeypatch.setattr(tuning, "run_jobs", lambda jobs: asked.extend(jobs) or [j() for j in jobs])
    objective = tuning.Objective(train, Search(), on_trial=lambda: None)
    for trees in (200, 4, 210, 4):  # with two classes, CatBoost changes its ways at 200
        candidate = Candidate(trees, 2, 0.1)
        assert objective(candidate) == by_scikit_learn(train, candidate)
    assert len(asked) == fits


def test_a_trial_is_pruned_only_if_it_is_left_before_its_last_fold(parts):
    objective = tuning.Objective(parts[0], SMALL, on_trial=lambda: None)
    first, *_, last = objective.fold_by_fold([3, 2, 0.1])
    assert next(objective.fold_by_fold([3, 2, 0.1])) == first
    assert objective([3.2, 1.8, 0.1]) == last
    assert [trial["pruned"] for trial in objective.trials] == [False, True, False]


def test_each_split_has_its_own_seed_and_the_settings_of_the_first(rings):
    search = replace(SMALL, trials=3, seed=7)
    settings = tuning.best_candidates(tune(prepare(rings, 7)[0], search, ["NGOpt"]))["NGOpt"]
    train, test = prepare(rings, 8)
    for borders in (None, 2):
        fits = splits.fit_splits(rings, search, 2, names=["NGOpt-CatBoost"], borders=borders)
        assert [fit.split for fit in fits] == [7, 8]
        np.testing.assert_array_equal(fits[1].test.rows, test.rows)
        expected = catboost(8, border_count=borders or 32, **settings._asdict())
        np.testing.assert_array_equal(
            fits[1].model.predict_proba(test.components),
            expected.fit(train.components, train.truth).predict_proba(test.components),
        )


def test_no_model_is_fitted_twice(rings, parts, empty_cache):
    search, names = replace(SMALL, trials=2), ["NGOpt-CatBoost", "DT"]
    fit_models(parts[0], search, names)
    splits.fit_splits(rings, search, 3, names=names)
    splits.fit_splits(rings, search, 2, names=names[:1], borders=search.borders)
    assert len(list(empty_cache.glob("fit_*/*.pkl"))) == 3 * len(names)


@pytest.mark.parametrize("classes", [3, 2])
def test_the_scores_of_each_split_agree_with_scikit_learn(rings, classes):
    rings = rings[rings["ground"].cat.codes < classes]
    rings = rings.assign(ground=rings["ground"].cat.remove_unused_categories())
    scores = splits.split_scores(splits.fit_splits(rings, SMALL, 2, names=["RF", "DT"]))
    assert [*scores.reset_index()] == ["split", "model", "ground", *metrics.METRICS, "auc"]
    assert len(scores) == 2 * 2 * (classes + 1)
    train, test = prepare(rings, 1)
    forest = RandomForestClassifier(random_state=1).fit(train.components, train.truth)
    called, proba = forest.predict(test.components), forest.predict_proba(test.components)
    areas = sk.roc_auc_score(np.eye(classes)[test.truth], proba, average=None)
    by_class = np.array([*sk.precision_recall_fscore_support(test.truth, called)[:2], areas]).T
    ours = scores.loc[1].loc["RF"].drop(columns="accuracy")
    np.testing.assert_allclose(ours.loc[[*test.classes]], by_class)
    np.testing.assert_allclose(ours.loc["overall"], by_class.mean(axis=0))
    assert splits.accuracies(scores)["RF"][1] == sk.accuracy_score(test.truth, called)


def test_the_stability_of_each_split_at_a_known_boundary():
    # The boundary is at 1, so the draws of a ring at z are spread evenly round 10 (z - 1) in logit.
    model = LogisticRegression().fit([[0.0], [2.0]], [0, 1])
    model.coef_[:], model.intercept_[:] = 10, -10
    part = Part(np.array([[1.05], [2.0], [0.0]]), np.array([1, 1, 0]), ("a", "b"), np.arange(3))
    fits = [splits.Fit(seed, "line", model, part) for seed in (4, 5)]
    table = splits.split_stability(fits, [0.2, 0.1], draws=40_000)
    columns = ["split", "amplitude", "ground", "sd", "piw95", "flip_rate", "brier_shift"]
    assert [*table.reset_index()] == columns
    assert table["sd"][4, 0.1, "b"] != table["sd"][5, 0.1, "b"]
    np.testing.assert_allclose(table.xs("a", level="ground"), 0, atol=1e-6)
    for size in (0.1, 0.2):
        row, reach = table.loc[5, size, "b"], 10.5 * size
        assert row["flip_rate"] == pytest.approx((reach - 0.5) / (2 * reach) / 2, abs=0.005)
        mean = np.log((1 + np.exp(0.5 + reach)) / (1 + np.exp(0.5 - reach))) / (2 * reach)
        shift = (1 - mean) ** 2 - (1 / (1 + np.exp(0.5))) ** 2
        assert row["brier_shift"] == pytest.approx(shift / 2, abs=0.001)


def test_a_mean_over_splits_worked_on_paper():
    values = pd.DataFrame({"b": [1, 2, 3, 6], "a": [5, 5, 5, 5]})
    reach = 3.1824 * np.sqrt(14 / 3 * (1 / 4 + 1 / 4))  # Student's t, three degrees of freedom
    expected = [[3, 3 - reach, 3 + reach, np.sqrt(14 / 3)], [5, 5, 5, 0]]
    np.testing.assert_allclose(splits.over_splits(values), expected, atol=1e-3)
    alone = splits.over_splits(values[:1]).loc["b"]
    assert splits.with_interval(alone, ".1f") == "1.0 (too few splits for an interval)"


def test_each_reliability_bin_has_wilsons_interval():
    first = np.repeat([0.25, 0.95], [8, 5])
    truth = np.repeat([0, 1, 0], [3, 5, 5])
    curves = metrics.reliability_by_class(np.column_stack([first, 1 - first]), truth, ["a", "b"])
    counts = [(3, 8), (5, 5), (0, 5), (5, 8)]
    expected = [binomtest(*count).proportion_ci(method="wilson") for count in counts]
    np.testing.assert_allclose(curves[["low", "high"]], expected, atol=1e-9)


def test_a_pruned_trial_is_never_chosen():
    trials = {"optimiser": "x", "trial": [1, 2], "fitness": [0.8, 0.9], "pruned": [False, True]}
    assert best_trials(pd.DataFrame(trials))["trial"].tolist() == [1]


def test_an_unknown_model_is_named(parts):
    with pytest.raises(ValueError, match="'Catboost' is not a model"):
        fit_models(parts[0], SMALL, ["Catboost"])


def test_the_drawn_tree_is_the_real_one(parts):
    train = parts[0]
    tree = fit_candidate(train.components, train.truth, Candidate(1, 3, 0.3), 32, 0)
    questions, leaves = first_tree(tree)
    answers = train.components[:, questions["component"] - 1] > questions["border"].to_numpy()
    leaf = answers @ [4, 2, 1]
    assert np.bincount(leaf, minlength=8).tolist() == leaves["rings"].tolist()
    favoured = leaves.drop(columns="rings").to_numpy().argmax(axis=1)
    np.testing.assert_array_equal(favoured[leaf], tree.predict(train.components).ravel())


def test_the_flip_rate_of_a_known_boundary():
    # The boundary is at 1. A ring at 1.05 crosses it when its factor is below 1 / 1.05.
    model = LogisticRegression().fit([[0.0], [2.0]], [0, 1])
    model.coef_[:], model.intercept_[:] = 10, -10
    part = Part(np.array([[1.05], [2.0]]), np.array([1, 1]), ("a", "b"), np.arange(2))
    draws = perturbation.perturb(model, part, amplitude=0.1, draws=20_000)
    result = perturbation.true_class_stability(model.predict_proba(part.components), draws, part)
    assert result["flip_rate"].tolist() == pytest.approx([(1 / 1.05 - 0.9) / 0.2, 0], abs=0.01)
    edges = model.predict_proba([[1.05 * 0.905], [1.05 * 1.095]])[:, 1]
    assert result["piw95"][0] == pytest.approx(np.ptp(edges), abs=0.005)


def test_regimes_need_all_three_and_the_trigger_both():
    rings = {"probability": [0.9, 0.8, 1, 1], "piw95": [0, 0, 0.3, 0], "flip_rate": [0, 0, 0, 0.1]}
    rings = pd.DataFrame(rings)
    assert perturbation.regimes(rings, 0.9, 0.1, 0.01).tolist() == ["high confidence"] + 3 * [
        "ambiguous"
    ]
    rough = rings + np.array([[0, 0.3, 0.1], [0, 0.3, 0], [0, 0, 0.1], [0, 0, 0]])
    assert perturbation.triggered(rings, rough, 0.05, 0.2).tolist() == [True, False, False, False]
