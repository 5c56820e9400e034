"""Notebooks 31 and 32 on thin and awkward data, run in this process to spare a kernel each."""

import re

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

import tbmlib
from tbmlib.data.simulate import simulate_log, simulate_sensors
from tbmlib.reports import drive, figures, ground
from tbmlib.workflow.notebooks import Notebook

HEADS = ["Progress", "The ground now", "What changed", "Needs attention", "How far to trust it"]
NONSENSE = r"\b(nan|NaN|NaT|None|inf)\b|[a-z]_[a-z]|FPI|TPI|pipeline|LSTM|MAPE|</thead>\s*</table>"


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Run a notebook on a table, and give its first screen, its whole text and its variables."""
    monkeypatch.setenv("TBMLIB_STAGING", str(tmp_path / "out"))

    def run(number, table=None, **given):
        if table is not None:
            given["path"] = tmp_path / "east.csv"
            table.rename(columns={"advance_rate": "advance"}).to_csv(given["path"], index=False)
        names = {}
        for kind, tags, source in Notebook.read(next(ROOT.glob(f"notebooks/{number}*"))).sources:
            if kind == "code":
                exec(source, names)
            if "parameters" in tags:
                names |= {"effort": 2, "n_trees": 6, **given}
        [page] = tmp_path.glob("out/report.html" if "path" in given else "out/*/report.html")
        body = re.sub(
            "<img .*?>|from “.*?”", "", page.read_text(encoding="utf-8").partition("<body>")[2]
        )
        assert not re.search(NONSENSE, body)
        first = body.partition("</header>")[0]
        assert re.findall(r"<b>(.*?)\.</b>", first) == HEADS
        return first, body, names

    return run


@pytest.fixture(scope="module")
def readings():
    return simulate_log(5, seed=1, interval=60).reset_index()


@pytest.fixture(scope="module")
def sensors():
    table, classes = simulate_sensors(seed=1)
    return table.assign(ground=np.take(["clay", "mixed", "rock"], classes))


def test_one_shift_is_too_short_for_a_forecast_but_not_for_a_report(report, readings, tmp_path):
    first, body, _ = report(31, readings[:100])
    assert "<h1>east</h1>" in first and "would add a forecast" in body
    assert len(pd.read_csv(tmp_path / "out/forecasts.csv")) > 50


def test_the_saved_forecaster_learned_from_the_whole_log(report, readings, tmp_path):
    report(31, readings)
    learned_until = tbmlib.load(tmp_path / "out/torque.tbm").training_["last_time"]
    assert pd.Timestamp(learned_until) == readings["time"].max()
    assert not pd.read_csv(tmp_path / "out/forecasts.csv")["unseen"].all()


def test_an_idle_week_built_nothing(report, readings, tmp_path):
    first, _, _ = report(31, readings[["time", "torque"]], since="2024-03-04", until="2024-03-10")
    assert "Nothing was built" in first
    assert pd.read_csv(tmp_path / "out/weeks.csv")["unlogged_hours"].tolist() == [168]


@pytest.mark.parametrize("period", [{"until": "2020-01-01"}, {"since": "2030-01-01"}], ids=str)
def test_a_period_beyond_the_rings_built_nothing(report, sensors, period):
    dated = sensors[:30].assign(date=pd.date_range("2024", periods=30), ring=range(30))
    assert "Nothing was built" in report(32, dated, **period)[0]


def test_no_labels_times_or_ring_numbers(report, sensors):
    first, body, _ = report(32, sensors[:200].drop(columns="ground"))
    assert "200 rings built, if each row is a ring" in first
    assert "would add the weeks" in body and "would add the ground" in body


def test_twin_drives_are_told_apart(report, sensors, tmp_path):
    twins = sensors[:400].drop(columns="ground")
    first, _, _ = report(32, twins.assign(drive=["up", "down"] * 200, ring=np.arange(400) // 2 + 1))
    assert "1 to 200 of drive up" in first and "1 to 200 of drive down" in first
    lengths = pd.read_csv(tmp_path / "out/zones.csv").groupby("drive")["length"].sum()
    assert lengths.tolist() == [200, 200]


@pytest.mark.slow
def test_the_example_and_its_model_never_pass_for_real(report, sensors, tmp_path):
    first, body, _ = report(32)
    assert "This is the simulated example" in first and "Stretches in doubt" in body
    strange = sensors[:80].drop(columns="ground").assign(thrust=lambda t: 6 * t["thrust"])
    first, _, _ = report(32, strange, diameter=9.15, model=tmp_path / "out/ground.tbm")
    assert "fitted on the simulated example" in first and "unlike those that it learned" in first


@pytest.mark.slow
def test_nor_does_the_examples_forecaster(report, readings, tmp_path):
    assert "This is the simulated example" in report(31)[0]
    first, _, _ = report(31, readings, model=tmp_path / "out/torque.tbm")
    assert "fitted on the simulated example" in first


def test_a_model_that_loses_to_copying_is_said_to(rings):
    rings = rings[:200].assign(ground=pd.Categorical(["clay"] * 100 + ["rock"] * 100))
    classifier = ground.fitted(rings, 6, "east")
    checked = classifier.assess(rings, draws=1)[40:].assign(ground=["clay", "rock"] * 80)
    result = ground.Ground(drive.of_rings(rings), rings, classifier, checked, delay=10)
    assert "right on 50% of the 160" in result.trust
    assert "loses to copying the last logged ring (94%)" in result.trust
    assert result.disagreements["length"].sum() == 80
    assert result.intervals()[["first_ring", "last_ring"]].to_numpy().tolist() == [
        [1, 100],
        [101, 200],
    ]


def test_a_class_keeps_its_colour_when_the_others_are_absent():
    def colour_of_rock(logged):
        steps = pd.DataFrame({"logged": logged, "torque": 900.0, "event": False, "drive": ""})
        [legend] = figures.plot_drive(
            steps.assign(ring=1), ["torque"], ["logged"], ["clay", "rock"]
        ).legends
        return legend.get_patches()[-1].get_facecolor()

    assert (
        colour_of_rock(["clay", "rock"])
        == colour_of_rock(["rock", "rock"])
        != colour_of_rock(["clay"] * 2)
    )
