import json
import random

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB

from tbmlib import evaluate
from tbmlib.data import sources
from tbmlib.data.download import DataUnavailableError, fetch
from tbmlib.data.mechanics import feature_names
from tbmlib.data.simulate import simulate_log
from tbmlib.leaderboard import entrants, latex, scores, stored, tasks
from tbmlib.leaderboard.entrants import LastLabel, LastSeconds
from tbmlib.leaderboard.evaluation import answers
from tbmlib.leaderboard.standings import standings
from tbmlib.leaderboard.tasks import ForecastTask, GroundTask
from tbmlib.stats import block_draws
from tbmlib.torque.experiment import forecast_arms
from tbmlib.torque.scoring import scored_minutes
from tbmlib.torque.subseries import subseries_of
from tbmlib.torque.training import Settings


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    monkeypatch.setenv("TBMLIB_WORKERS", "1")


@pytest.fixture(scope="module")
def minutes():
    return ForecastTask("short/torque", simulate_log(4, interval=20))


def values(table):
    return table.set_index("metric")["value"].to_dict()


def headlines(model, kind):
    table = evaluate(model, kind)
    return table.pivot_table("value", "task", "metric", sort=False).round(3)


def test_the_forecast_protocol_gives_the_reference_figures(field):
    table = headlines(LastSeconds(30), "forecast")
    assert list(table.index) == tasks.RANKED["forecast"]
    assert table["relative_mae"].tolist() == [0.881, 0.878, 0.951, 1, 1, 1]


def test_the_ground_protocol_gives_the_reference_figures(field):
    table = headlines(LastLabel(), "ground")
    assert list(table.index) == tasks.RANKED["ground"]
    assert table["brier"][1::2].tolist() == [0.307, 0.392, 0.194]
    assert table["accuracy"][1::2].tolist() == [0.847, 0.804, 0.903]


def test_the_stored_results_are_current_and_chronos_is_near_its_reference(field):
    rows, stale = stored.read_results(stored.files(), tasks.find("forecast"))
    table = scores.scores(pd.concat(rows)).query("model == 'Chronos-2' & metric == 'relative_mae'")
    assert not stale
    np.testing.assert_allclose(
        table["value"], [0.792, 0.745, 0.831, 0.799, 0.895, 0.991], atol=0.003
    )


def test_no_shipped_result_has_been_overtaken_by_its_code():
    """If one has, run `make results`."""
    code = [json.loads(path.read_bytes())["code"] for path in stored.SHIPPED.glob("*.json")]
    assert code and all(each and all(map(stored._is_current, each.items())) for each in code)


def test_a_folder_without_the_new_files_skips_only_their_tasks(field, tmp_path, monkeypatch):
    for source in sources.SOURCES:
        path = fetch(source)
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        (tmp_path / path.parent.name / path.name).symlink_to(path)
    monkeypatch.setenv("TBMLIB_DATA", str(tmp_path))
    with pytest.warns(UserWarning, match="(yinsong|yinchao)/.* is skipped") as said:
        assert [task.name for task in tasks.find("ground")] == tasks.RANKED["ground"][:2]
    assert sum(warning.category is UserWarning for warning in said) == 4
    with pytest.raises(DataUnavailableError, match="minute-shield"):
        tasks.find("minute-shield/torque")


def test_without_field_data_the_tasks_are_named_simulated():
    found = tasks.find(["forecast", "ground"], "simulated")
    assert len(found) == 5 and all(task.name.startswith("simulated/") for task in found)


def test_a_forecast_worked_on_paper():
    # Torque runs 100, 200, 100...: the last minute is 100 off, and a steady 150 is 50 off.
    times = pd.date_range("2024-10-27 00:20", periods=80, freq="min", tz="UTC")
    log = pd.DataFrame({"torque": [100, 200] * 40}, times.tz_convert("Europe/Oslo"))

    class Steady(LastSeconds):
        def predict(self, log):
            return super().predict(log).assign(forecast=150, lower=90, upper=160)

    table = evaluate(Steady(), log, against=LastSeconds())
    assert values(table) == pytest.approx({"relative_mae": 0.5, "mape": 37.5, "coverage": 0.5})
    assert table["difference"][:2].tolist() == pytest.approx([-0.5, -37.5])
    assert set(table["task"]) == {"own/torque"}


def test_scores_and_intervals_agree_with_scikit_learn(rings):
    two = rings.assign(ground=np.where(rings["ground"] == "hard rock", "hard", "soft"))
    rows = answers({"m": GaussianNB()}, [GroundTask("two", two, "blocked")]).sort_values("row")

    def by_hand(r):
        return [
            metrics.brier_score_loss(r["truth"], r["p1"], scale_by_half=False),
            metrics.accuracy_score(r["truth"], r["predicted"]),
            metrics.f1_score(r["truth"], r["predicted"], average="macro"),
            metrics.average_precision_score(r["truth"] == 0, r["p0"]),
        ]

    drawn = block_draws(len(rows), 40, scores.DRAWS)
    expected = [by_hand(rows), *(by_hand(rows.iloc[draw]) for draw in drawn[:3])]
    np.testing.assert_allclose(scores.redrawn(rows)[:4], expected)
    accuracy = scores.scores(rows).set_index("metric").loc["accuracy", ["low", "high"]]
    bounds = np.quantile(rows["right"].to_numpy()[drawn].mean(axis=1), [0.025, 0.975])
    np.testing.assert_allclose(accuracy.astype(float), bounds)


def test_the_rank_tells_a_small_steady_gap_from_a_noisy_one():
    rng = np.random.default_rng(0)
    hard = rng.gamma(2, size=400)
    errors = {"b": 1.01 * hard, "a": hard, "c": 1.02 * rng.permutation(hard), "d": 3 * hard}
    fixed = {"kind": "forecast", "row": range(400), "block": 10, "actual": 9.0, "last": 7.0}
    parts = [(task, *pair) for task in ("x", "y") for pair in errors.items()] + [("x", "e", hard)]
    rows = pd.concat(pd.DataFrame(fixed).assign(task=t, model=m, error=e) for t, m, e in parts)
    rank = scores.rank(rows)
    assert rank["model"].tolist() == list("abcd")
    assert rank["value"][0] == pytest.approx(hard.mean() / 2)
    assert rank["lead_is_real"].tolist() == [True, False, True, False]
    assert rank[["best", "worst"]].to_numpy().tolist() == [[1, 2], [2, 3], [1, 3], [4, 4]]


def test_the_splits_hold_out_what_they_say(rings):
    def scored(split, **options):
        return [out for _, out in GroundTask("", rings, split, **options).folds]

    assert all((out // 40 % 5 == fold).all() for fold, out in enumerate(scored("blocked")))
    assert list(map(len, scored("cross-drive"))) == [597, 600]
    assert list(map(len, scored("shuffled", n_splits=2))) == [240, 240]
    assert [out[0] for out in scored("forward")] == [239, 359, 479, 598, 718, 838, 958, 1077]
    for split in tasks.SPLITS:
        for shown, out in GroundTask("", rings, split, n_splits=2).folds:
            assert not np.isin(out, np.flatnonzero(shown)).any()


@pytest.mark.parametrize("labels", [["soft", "Ⅳ", "rock"], [7, 2, 30], [0.5, 1.5, 2.5]])
def test_what_a_model_is_shown(rings, labels):
    rings = rings.assign(ground=np.take(labels, rings["ground"].cat.codes))
    rings.loc[5, "ground"], rings.loc[7, "AR"] = np.nan, np.nan
    seen = []

    class Plain:
        def fit(self, X, y):
            seen.append((X, y))

        def predict(self, X):
            return [labels[1]] * len(X)

    class Following(Plain):
        def predict(self, X, known=None, delay=1):
            seen.append((known, delay))
            return super().predict(X)

    evaluate(Plain(), rings)
    (X, y), *others = seen
    assert len(others) == 7  # the two tasks share their fits
    assert list(X) == feature_names(rings) and X.notna().all(axis=None)
    assert y.tolist() == rings["ground"][:229].dropna().tolist()
    seen.clear()
    evaluate(Following(), rings)
    (X, y), sensors, _, (known, delay) = seen[:4]
    assert len(X) == 239 and "drive" in X and y.last_valid_index() == 228
    assert sensors == (None, 1)
    assert (len(known), known.last_valid_index(), delay) == (359, 348, 10)


def test_accuracy_comes_from_predict_and_brier_from_the_probabilities(rings):
    class Contrary(GaussianNB):
        def predict(self, X):
            return ["mixed"] * len(X)

    task = GroundTask("task", rings, "blocked")
    ours, plain = (values(evaluate(model, task)) for model in (Contrary(), GaussianNB()))
    assert ours["accuracy"] == pytest.approx((rings["ground"] == "mixed").mean())
    assert ours["brier"] == plain["brier"]


def test_a_fitted_model_is_left_alone_and_starts_again(rings):
    task, X = GroundTask("task", rings, "cross-drive"), rings[feature_names(rings)]
    new, used = (RandomForestClassifier(3, warm_start=True, random_state=0) for _ in range(2))
    assert evaluate(used.fit(X, rings["ground"]), task).equals(evaluate(new, task))
    assert not hasattr(new, "classes_")


def test_the_callers_random_numbers_go_on_as_they_would_have(minutes):
    state = random.getstate()
    evaluate(LastSeconds(), minutes)
    assert random.getstate() == state


def test_xgboost_works_as_it_is_and_as_our_entrant(rings):
    from xgboost import XGBClassifier

    task = GroundTask("task", rings, "cross-drive")
    theirs, ours = (evaluate(m, task) for m in (XGBClassifier(n_estimators=5), entrants.XGBoost(5)))
    pd.testing.assert_frame_equal(theirs, ours, atol=1e-6)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f[:-20], "is missing"),
        (lambda f: f.shift(30, freq="s"), "is missing"),
        (lambda f: f.mask(f > f.median()), "NaN"),
        (lambda f: f.to_numpy(), "no times"),
        (lambda f: f.add_prefix("my "), "must give `forecast`"),
        (lambda f: pd.concat([f, f]), "more than one"),
        (lambda f: f.assign(lower=2, upper=1), "`lower` above `upper`"),
    ],
)
def test_bad_forecasts_are_named(minutes, spoil, message):
    class Bad(LastSeconds):
        def predict(self, log):
            return spoil(super().predict(log))

    with pytest.raises(ValueError, match=message):
        evaluate(Bad(), minutes)


@pytest.mark.parametrize(
    ("method", "spoil", "message"),
    [
        ("predict", lambda a: a[1:], "one label for each"),
        ("predict", lambda a: np.zeros(len(a)), "0.0, which is not one of the classes"),
        ("predict", lambda a: [None, *a[1:]], "not NaN"),
        ("predict_proba", lambda p: p[:, 0], "a column for each class"),
        ("predict_proba", lambda p: p * np.nan, "NaN"),
        ("predict_proba", lambda p: p * 2, "sum is not 1"),
    ],
)
def test_bad_classes_are_named(rings, method, spoil, message):
    def spoilt(self, X):
        return spoil(getattr(GaussianNB, method)(self, X))

    with pytest.raises(ValueError, match=message):
        evaluate(type("Bad", (GaussianNB,), {method: spoilt})(), rings)


def test_bad_requests_are_named(rings, minutes):
    for model, given, message in [
        (GaussianNB, rings, "not its class"),
        (GaussianNB(), minutes, r"fit\(log, target"),
        (GaussianNB(), "yinsung/logged", "Choose from forecast"),
        (GaussianNB(), rings.drop(columns="ground"), "`ground` column"),
        (GaussianNB(), rings[:20], "20 are needed"),
        (GaussianNB(), rings.sample(frac=1, random_state=0), "drive order"),
        (GaussianNB(), [rings, rings], "each once"),
        (LastSeconds(), minutes.log[::-1], "in order"),
        (LastSeconds(), minutes.log[::15], "one reading a minute"),
    ]:
        with pytest.raises(ValueError, match=message):
            evaluate(model, given)


def test_a_stored_result_gives_the_same_scores_and_no_readings(rings, minutes, tmp_path):
    path, logged = tmp_path / "mine.json", GroundTask("own/logged", rings, delay=10)
    for model, task in ((LastSeconds(30), minutes), (GaussianNB(), logged)):
        rows = answers({"Mine": model}, [task])
        stored.save(path, rows, [task])
        (back,), stale = stored.read_results([path], [task])
        pd.testing.assert_frame_equal(scores.scores(back), scores.scores(rows), rtol=1e-5)
        held = set(json.loads(path.read_bytes())["tasks"][task.name]) - {"fingerprint", "seconds"}
        assert not stale and held in ({"error"}, {"brier", "mistaken_for"})
    other = rings.copy()
    other.loc[0, "AR"] += 1
    with pytest.raises(ValueError, match=r"mine.json is refused.*other data"):
        stored.read_results([path], [GroundTask("own/logged", other, delay=10)])
    with pytest.raises(ValueError, match="for other data: own/logged"):
        stored.read_results([path], [minutes])
    with pytest.raises(ValueError, match="already called Mine"):
        stored.read_results([path, path], [logged])
    text = path.read_text(encoding="utf-8")
    for damaged in (text[:-9], "[]", text.replace('"brier":[', '"brier":[0,')):
        path.write_text(damaged, encoding="utf-8")
        with pytest.raises(ValueError, match=r"mine\.json is refused"):
            stored.read_results([path], [logged])


def test_a_result_goes_stale_with_its_code(minutes, tmp_path):
    path = tmp_path / "ours.json"
    stored.save(path, answers({"Ours": LastSeconds()}, [minutes]), [minutes], LastSeconds())
    result = json.loads(path.read_bytes())
    assert list(result["code"]) == ["tbmlib.leaderboard.forecasters"]
    result["code"]["tbmlib.leaderboard.forecasters"] = "as it was"
    path.write_text(json.dumps(result), encoding="utf-8")
    assert stored.read_results([path], [minutes]) == ([], ["Ours"])


def test_shuffled_splits_count_on_from_their_seed(rings):
    longer = GroundTask("from 0", rings, "shuffled", n_splits=4)
    later = GroundTask("from 2", rings, "shuffled", n_splits=2, seed=2)
    first = GroundTask("first two", rings, "shuffled", n_splits=2)
    together = answers({"Bayes": GaussianNB()}, [longer, later, first]).groupby("task")
    expected = together.get_group("from 0").query("fold >= 2")[["row", "brier"]]
    np.testing.assert_array_equal(together.get_group("from 2")[["row", "brier"]], expected)


def test_the_seed_reaches_every_entrant_that_draws(log, rings):
    one_fit = GroundTask("ground", rings[:300], "shuffled", n_splits=1)
    chosen = [ForecastTask("torque", log[: len(log) // 3]), one_fit]
    runs = (standings(chosen, effort=1, epochs=1, n_trees=3, seed=seed)[0] for seed in (0, 1))
    one, other = (rows.groupby("model")[["error", "brier"]].sum().sum(axis=1) for rows in runs)
    drawing = {*entrants.paper_lstms(), *entrants.OURS.values(), entrants.PAPER, "Extra trees"}
    assert set(one.index[one != other]) == drawing


def test_the_lstms_are_the_papers_own_fits(log, empty_cache):
    subseries, settings = subseries_of(log), Settings(layers=1, neurons=2, epochs=1)
    minutes = scored_minutes(subseries, 20).index
    task = ForecastTask("paper", log, cut=pd.Timestamp(subseries.minutes[20, 0]), minutes=minutes)
    theirs = forecast_arms(subseries, 20, ["Imbalanced", "Balanced"], settings, [0])
    ours = answers({arm: entrants.PaperLSTM(arm, settings) for arm in theirs}, [task])
    np.testing.assert_allclose(ours["forecast"], np.hstack([*theirs.values()])[0], rtol=1e-5)
    assert len(list(empty_cache.glob("train_lstm/*"))) == 2
    assert entrants.PaperLSTM("Balanced", settings).fit(log[log.index < task.cut]).seconds_saved_


def test_the_robust_line_and_arima_find_what_is_there():
    # Each minute holds the level at which the last one ended.
    rng = np.random.default_rng(0)
    walk = np.repeat(1000 * np.exp(0.05 * rng.normal(size=201).cumsum()), 12)[1:-11]
    times = pd.date_range("2024-01-01", periods=len(walk), freq="5s")
    steps, noise = (pd.DataFrame({"torque": t}, times) for t in (walk, rng.gamma(99, size=2400)))
    assert values(evaluate(entrants.RobustLine(), steps))["relative_mae"] < 0.15
    # The mean of pure noise errs by 1/√2 of what its last value does.
    assert values(evaluate(entrants.Arima(), noise))["relative_mae"] == pytest.approx(
        0.71, abs=0.07
    )


def test_a_users_model_cannot_take_an_entrants_name(minutes):
    with pytest.raises(ValueError, match="name of its own"):
        standings([minutes], {"LSTM, balanced": LastSeconds()})


def test_latex_is_even_bold_and_escaped(rings):
    models = {"[50% & a_b]": GaussianNB(), "Majority": DummyClassifier()}
    board = scores.scores(answers(models, [GroundTask("own/blocked", rings, "blocked")]))
    for metric in ("brier", "accuracy"):
        value, low, high = board.query("metric == @metric").iloc[0][["value", "low", "high"]]
        cell = rf"\textbf{{{value:.3f}}} {{\scriptsize[{low:.3f}, {high:.3f}]}}"
        table = latex.tabular(board, metric)
        assert rf"{{[50\% \& a\_b]}} & {cell} \\" in table and table.count("textbf") == 1
