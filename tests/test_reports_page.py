"""Notebooks 31 and 32 on thin and awkward data, run in this process to spare a kernel each."""

import html
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from test_reports import readings as steady
from test_reports import with_chainage

import tbmlib
from tbmlib.data.simulate import simulate_log, simulate_sensors
from tbmlib.ground.figures import shade_ground
from tbmlib.notebook.style import subplots
from tbmlib.reports.analysis import drive, ground, training
from tbmlib.reports.rendering import figures
from tbmlib.workflow.notebooks import Notebook

HEADS = ["Progress", "The ground now", "What changed", "Needs attention", "How far to trust it"]
NONSENSE = r"\b(nan|NaN|NaT|None|inf)\b|[a-z]_[a-z]|FPI|TPI|pipeline|LSTM|MAPE|</thead>\s*</table>"


BULKY = "profile|forecasts|example"
DATES = r"(\d+ (\w{3} )?to )?\d+ [A-Z][a-z]{2}\b( \d{4})?|\d\d:\d\d"
NUMBER = r"(?<![\w.])\d[\d,]*(?:\.\d+)?"


def unfounded(body, files):
    """The page's numbers that are no rounding of one in the CSV files, nor quoted from one."""
    values, quoted = [], set()
    for file in files:
        table = pd.read_csv(file)
        table = table.drop(columns="reason") if file.name == "events.csv" else table
        values += table.select_dtypes("number").abs().stack().dropna().tolist()
        texts = table.select_dtypes(exclude="number").filter(regex="^(?!.*(start|end|time))")
        quoted |= set(re.findall(NUMBER, " ".join(texts.stack().dropna().astype(str))))
    known = {format(v, form) for v in set(values) for form in (",.0f", ",.1f", ",.2f", ".10g")}
    known |= {f"{float(f'{v:.3g}'):,.10g}" for v in set(values)}
    text = re.sub(DATES, "", html.unescape(re.sub("<.*?>", " ", body)))
    return {number.rstrip(",") for number in re.findall(NUMBER, text)} - known - quoted


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Run a notebook on a table, and give its first screen, its whole text and its variables."""
    monkeypatch.setenv("TBMLIB_STAGING", str(tmp_path / "out"))

    def run(number, table=None, **given):
        if table is not None:
            given["path"] = tmp_path / "east.csv"
            table.rename(columns={"advance_rate": "advance"}).to_csv(given["path"], index=False)
        names = {}
        if "model" in given:
            given["model"] = shutil.copy(given["model"], tmp_path / "saved.tbm")
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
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
        # The tables with a row for each point or minute would excuse almost any number.
        files = (f for f in tmp_path.glob("out/**/*.csv") if not re.match(BULKY, f.name))
        assert not unfounded(body, files)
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
    lacking = body.partition("What more data would add")[2]
    assert lacking.count("would add") == body.count("would add") - 1 == 5
    assert "called rows 1 to 200" in first and ">Rows</th>" in body


def test_twin_drives_are_told_apart(report, sensors, tmp_path):
    twins = sensors[:400].drop(columns="ground")
    first, _, _ = report(32, twins.assign(drive=["up", "down"] * 200, ring=np.arange(400) // 2 + 1))
    assert all(f"Drive {d}: 200 rings built, numbered 1 to 200" in first for d in ("up", "down"))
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


def test_a_hard_rock_log_with_everything(report, tmp_path):
    log = steady("2024-01-01", 3 * 24 * 60, 120, upper_pressure=0.2, Gas=0.0)
    log.iloc[1500:] *= [1.8, 1.5, 1, 0.5, 1, 1]
    log.iloc[700:760, 5], log.iloc[-30:, 3], log.iloc[300:400, :4] = 1.5, 0, 0
    log = with_chainage(log).rename(columns={"upper_pressure": "Upper pressure (MPa)"})
    first, body, _ = report(31, log.reset_index(), extra=["Gas"])
    metres = log["chainage"].iloc[0] - log["chainage"].iloc[-1]
    assert f"{metres:.1f} m of advance" in first and "entered zone 2 at chainage" in first
    assert "no advance for 30 readings" in first and "forecast" not in first
    assert "Gas rose from 0 to 1.5" in body and "Upper face pressure (MPa)" in body
    assert "Clogging, harder ground or worn cutters" in body and "No channel" not in body
    assert pd.read_csv(tmp_path / "out/days.csv")["metres"].sum() == pytest.approx(metres)


def test_large_alarms_do_not_crowd_a_stuck_sensor_off_the_page(report):
    log = steady("2024-01-01", 7000)
    log.loc[np.arange(7000) % 450 >= 390, "thrust"] *= 2
    log.iloc[100:125, 0] = 2000
    first, body, _ = report(31, log.reset_index())
    assert "events.csv has them all" in body
    assert "Torque did not move from 2,000" in first and body.count("Torque did not move") == 2


def test_a_saved_forecaster_is_never_scored_on_its_own_minutes(report, readings, tmp_path):
    log = readings.set_index("time")
    tbmlib.TorqueForecaster(effort=2, coverage=0.6).fit(log[:200]).save(tmp_path / "old.tbm")
    _, body, _ = report(31, readings, model=tmp_path / "old.tbm")
    each = pd.read_csv(tmp_path / "out/forecasts.csv", parse_dates=["time"]).dropna()
    assert each["unseen"].tolist() == (each["time"] > log.index[199]).tolist()
    assert "should hold 60%" in body
    _, body, _ = report(31, readings[:200], model=tmp_path / "old.tbm")
    assert "gets no score" in body and "It missed by" not in body


def test_a_forecaster_knows_its_minutes_in_another_time_zone_but_not_a_twins():
    log = steady("2024-01-01", 600)
    model = tbmlib.TorqueForecaster(effort=1).fit(log[:300])
    learned = training.learned_minutes(model, drive.of_log(log.shift(8, freq="h")).steps)
    assert learned.tolist() == [True] * 300 + [False] * 300
    twin = steady("2024-01-01", 601)
    assert not training.learned_minutes(model, drive.of_log(twin).steps).any()


@pytest.mark.filterwarnings("ignore:The class")
def test_a_saved_classifier_is_never_scored_on_its_own_rings(report, sensors, tmp_path):
    rings = sensors[:260].assign(ring=range(1, 261))
    read = tbmlib.read_rings(rings[:200])
    tbmlib.GroundClassifier(6).fit(read, read["ground"]).save(tmp_path / "old.tbm")
    first, _, _ = report(32, rings, model=tmp_path / "old.tbm")
    each = pd.read_csv(tmp_path / "out/rings.csv")
    assert each["held_out"].tolist() == [False] * 200 + [True] * 60
    right = (each["ground"] == each["known_ground"])[200:].mean()
    assert f"right on {right:.0%} of the 60 logged rings" in first
    first, body, _ = report(32, rings[:210], model=tmp_path / "old.tbm", ring_width=1.8)
    assert "gets no score" in first and "right on" not in body and "to be 1.8 m wide" in body


def test_a_classifier_knows_its_rings_rounded_or_renumbered_but_not_a_twins(rings):
    own, twin = (part.drop(columns="drive")[:300] for _, part in rings.groupby("drive"))
    model = ground.fitted(own[:200], 6, "east")
    coarse = own.assign(FPI=own["FPI"].round(-1), MF=2 * own["MF"])
    for again in (coarse, own.drop(columns="ring")[50:], own.assign(ring=own["ring"] + 7)):
        assert training.learned_rings(model, again).tolist() == (again.index < 200).tolist()
    assert not training.learned_rings(model, twin).any()


def test_models_that_recorded_nothing_get_no_score(rings):
    files = sorted(ROOT.glob("tests/format1/*.tbm"))
    classifier, forecaster = sorted(map(tbmlib.load, files), key=lambda m: type(m).__name__)
    assert not training.record(classifier.training_)["recorded"].item()
    assert training.learned_rings(classifier, rings).all()
    assert training.learned_minutes(forecaster, drive.of_log(steady("2031", 9)).steps).all()


def test_the_walk_drops_no_fold_and_a_model_that_loses_is_said_to(report, sensors, tmp_path):
    """The first folds know one class only."""
    rings = sensors[:200].assign(ground=np.repeat(["clay", "rock"], [120, 80]))
    first, _, names = report(32, rings)
    assert "of the 160 logged rows tested" in first
    [score] = pd.read_csv(tmp_path / "out/ground_score.csv").itertuples()
    assert (score.rule, score.rule_right_percent) == ("copying", 100 * 150 / 160)
    calls = names["calls"]
    calls["ground"] = (
        calls["ground"].cat.categories.take(calls.index % 2).astype(calls["ground"].dtype)
    )
    names["report"].add("ground", **ground.tables(calls, names["rings"], names["classifier"], 10))
    told = "right on 50% of the 160 .* It loses to copying the last logged row .94%"
    assert re.search(told, names["report"].parts["ground"])


@pytest.mark.parametrize("classes", [["soft soil", "mixed", "hard rock"], ["sand", "clay"]])
def test_a_class_has_one_colour_in_reports_and_notebooks(classes):
    rings = pd.DataFrame({"ring": [1], "ground": pd.Categorical(classes[:1], classes)})
    _, ax = subplots()
    shade_ground(ax, rings, alpha=1)
    logged = pd.Categorical(classes[:1], sorted(classes))
    points = pd.DataFrame(
        {"ring": 1, "logged": logged, "torque": 9, "alarm": False, "broken": False}
    )
    [patch] = figures.plot_drive(points, first=True).legends[0].get_patches()
    assert patch.get_facecolor() == tuple(ax.collections[0].get_facecolor()[0])


def test_no_line_is_drawn_across_a_gap():
    points = pd.DataFrame({"ring": [1, 2, 8, 9], "torque": 9, "alarm": False})
    figure = figures.plot_drive(points.assign(broken=points["ring"] == 8), first=True)
    np.testing.assert_equal(figure.axes[-1].lines[0].get_ydata(), [9, 9, np.nan, 9, 9])
