import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tbmlib
from tbmlib.leaderboard import stored, tasks
from tbmlib.leaderboard.scores import scores

# Small models and results of simulated data, as releases saved them. Never regenerate them:
# migrate instead.
FORMAT_1, FORMAT_2 = (Path(__file__).with_name(f"format{number}") for number in (1, 2))


@pytest.fixture(scope="module", params=["forecaster", "text", "numbers"])
def case(request, log, rings):
    """A fitted model, and a function that gives all its answers."""
    if request.param == "forecaster":
        model = tbmlib.TorqueForecaster(effort=2).fit(log[:5000])
        return model, lambda m: pd.concat([m.predict(log[:5000], h) for h in (1, 5)])
    names = rings["ground"].cat.rename_categories(["软土", "=mixed", "Grès"])
    labels = names if request.param == "text" else rings["ground"].cat.codes + 1
    rings = rings.assign(drive=rings["drive"].map({1: "north", 2: "south"}))

    def answers(model):
        alone = model.assess(rings, draws=2).assign(training=str(sorted(model.training_.items())))
        logged = model.assess(rings, draws=2, known=labels, delay=10)
        return pd.concat([alone, logged, model.explain(rings, [5, 700])])

    return tbmlib.GroundClassifier(6).fit(rings, labels), answers


@pytest.fixture
def saved(case, tmp_path):
    case[0].save(tmp_path / "model.tbm")
    return tmp_path / "model.tbm"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    change(parts)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def test_a_model_comes_back_exactly(case, saved):
    model, answers = case
    pd.testing.assert_frame_equal(answers(tbmlib.load(saved)), answers(model), check_exact=True)
    with zipfile.ZipFile(saved) as archive:
        assert {Path(name).suffix for name in archive.namelist()} <= {".json", ".npy", ".cbm"}


def test_damage_is_refused(saved):
    good = saved.read_bytes()
    middle = len(good) // 2
    for content in (b"", good[:middle], good[:middle] + bytes(64) + good[middle + 64 :]):
        saved.write_bytes(content)
        with pytest.raises(ValueError, match=r"model\.tbm is damaged"):
            tbmlib.load(saved)


def test_a_missing_or_pickled_part_is_refused(saved):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], dtype=object))
    rewrite(saved, lambda parts: parts.update({"centre.npy": pickled.getvalue()}))
    with pytest.raises(ValueError, match=r"damaged.*allow_pickle"):
        tbmlib.load(saved)
    rewrite(saved, lambda parts: parts.pop("centre.npy"))
    with pytest.raises(ValueError, match=r"damaged.*centre"):
        tbmlib.load(saved)


def test_a_newer_format_is_refused(saved):
    rewrite(saved, lambda parts: parts.update({"model.json": json.dumps({"format": 3})}))
    with pytest.raises(ValueError, match=r"format 3.*Upgrade"):
        tbmlib.load(saved)


def test_a_failed_save_leaves_the_old_file_whole(case, saved, monkeypatch):
    good, write = saved.read_bytes(), Path.write_bytes

    def disk_full(path, content):
        write(path, content[:100])
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", disk_full)
    with pytest.raises(OSError, match="No space"):
        case[0].save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [good]


@pytest.mark.parametrize("kind", ["torque", "ground"])
def test_models_of_format_1_still_give_their_answers(kind):
    model, rows = (
        tbmlib.load(FORMAT_1 / f"{kind}.tbm"),
        pd.read_parquet(FORMAT_1 / f"{kind}.parquet"),
    )
    answers = model.predict(rows) if kind == "torque" else model.predict_proba(rows)
    np.testing.assert_allclose(answers, np.loadtxt(FORMAT_1 / f"{kind}.txt"), rtol=1e-4)


def test_a_classifier_of_format_1_does_all_that_a_new_one_does(tmp_path):
    model, rings = (
        tbmlib.load(FORMAT_1 / "ground.tbm"),
        pd.read_parquet(FORMAT_1 / "ground.parquet"),
    )
    known = [" MIXED"] * len(rings)
    assert model.training_["source"] == "" and sum(model.training_["labels"].values()) == 150
    assert model.predict_proba(rings, known=known).mean()["mixed"] > 0.5
    assert model.explain(rings)["similar"].str.startswith("Most like a training ring").all()
    model.save(tmp_path / "again.tbm")
    again = tbmlib.load(tmp_path / "again.tbm")
    pd.testing.assert_frame_equal(again.assess(rings), model.assess(rings), check_exact=True)


def test_trees_with_a_loop_are_refused(tmp_path):
    model = tbmlib.load(FORMAT_1 / "ground.tbm")
    model.arrays_["children"][0] = 0
    model.save(tmp_path / "model.tbm")
    with pytest.raises(ValueError, match=r"damaged.*loop"):
        tbmlib.load(tmp_path / "model.tbm")


def test_a_forecaster_of_format_2_still_gives_its_answers():
    model, log = tbmlib.load(FORMAT_2 / "torque.tbm"), pd.read_parquet(FORMAT_2 / "torque.parquet")
    found = pd.concat({h: model.predict(log, h) for h in (1, 5)}, names=["horizon"])
    wanted = pd.read_parquet(FORMAT_2 / "torque-answers.parquet")
    pd.testing.assert_frame_equal(found, wanted, check_dtype=False, rtol=1e-4)


@pytest.mark.parametrize("given", ["sensors", "known"])
def test_a_classifier_of_format_2_still_gives_its_answers(given):
    model = tbmlib.load(FORMAT_2 / "ground.tbm")
    rings = pd.read_parquet(FORMAT_2 / "ground.parquet")
    logged = {"known": rings["ground"], "delay": 10} if given == "known" else {}
    found = model.assess(rings, draws=5, **logged)
    found["plausible"] = found["plausible"].map(lambda classes: ", ".join(sorted(classes)))
    found[model.classes_] = np.asarray(model.predict_proba(rings, **logged))
    wanted = pd.read_parquet(FORMAT_2 / "ground-answers.parquet").loc[given]
    pd.testing.assert_frame_equal(found, wanted, check_dtype=False, rtol=1e-4)


@pytest.mark.parametrize("kind", ["torque", "ground"])
def test_a_stored_result_still_gives_its_scores(kind):
    own = tasks.find(pd.read_parquet(FORMAT_2 / f"{kind}.parquet"))
    rows, stale = stored.read_results([FORMAT_2 / f"{kind}-result.json"], own)
    found = scores(pd.concat(rows)).set_index(["task", "metric"])["value"]
    wanted = pd.read_csv(FORMAT_2 / "scores.csv", index_col=["task", "metric"])["value"]
    assert not stale
    pd.testing.assert_series_equal(found, wanted[[task.name for task in own]], rtol=1e-4)
