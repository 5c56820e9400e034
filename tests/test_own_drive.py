"""A user's files, through the notebooks and the command."""

import json
import os
import re
import subprocess
import sys

import pandas as pd
import pytest
from conftest import ROOT, command
from test_notebooks import noise_in

from tbmlib.data.simulate import simulate_log, simulate_sensors
from tbmlib.notebook.spreadsheet import csv_bytes
from tbmlib.reports import periods
from tbmlib.reports.log import minute_table
from tbmlib.workflow.batch import read_drives

AWKWARD = ["软土", "=1+1", "<script>alert(1)</script> $x$"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site [1]")
    sensors, ground = simulate_sensors(seed=3)
    rings = sensors[["thrust", "torque", "rpm", "advance_rate"]].assign(ring=sensors.index + 1)
    rings = rings.assign(Geology=[AWKWARD[k] for k in ground])[:597]
    rings["date"] = pd.date_range("2024-01-01", periods=597, freq="6h")
    rings.to_excel(folder / "rings.xlsx", index=False)
    rings.to_csv(folder / "rings.csv", index=False, encoding="gbk")
    rings.drop(columns="Geology").to_csv(folder / "unlabelled.csv", index=False)
    two = rings[["rpm", "advance_rate"]].assign(label=(ground[:597] > 0) + 0)
    two.mask(two.index.to_series() % 9 == 0, axis=0).to_csv(folder / "sparse.csv", index=False)
    simulate_log(20, seed=3, interval=60, mean_stop=900)[["torque"]].to_csv(folder / "log.csv")
    return folder


def batch(site, drives, out, **shared):
    file = site / f"{out}.yaml"
    file.write_text(json.dumps({**shared, "drives": drives}), encoding="utf-8")
    return command("run", file, "--budget", "tiny", "--out", site / out, cwd=site.parent)


def test_a_batch_carries_on_and_keeps_text_as_text(site):
    drives = {
        "bad": {"path": "absent.csv"},
        "../<b>east": {"path": "rings.csv", "diameter": 9.15},
        "misspelt": {"path": "rings.csv", "diametre": 9},
        "next week": {
            "path": "unlabelled.csv", "diameter": 9.15, "model": "first/2-b-east/ground.tbm",
            "since": "2024-02-05", "until": "2024-02-11",
        },
        "torque": {"notebook": 31, "path": "log.csv"},
    }  # fmt: skip
    done = batch(site, drives, "first", notebook=32)
    summary = pd.read_csv(site / "first/summary.csv")
    assert summary["result"].tolist() == ["failed", "ok", "failed", "ok", "ok"], summary["detail"]
    assert done.returncode == 1 and "2 of 5 drives failed" in done.stderr
    assert "absent.csv" in summary["detail"][0] and "'diameter'" in summary["detail"][2]
    for notebook in site.glob("first/*/notebooks/*.ipynb"):
        assert not noise_in(notebook)  # a missing glyph would warn

    page = (site / "first/2-b-east/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;east" in page and "&lt;script&gt;" in page and "data:image/png" in page
    assert not re.search(r'<script|<link|(src|href)="http|read_rings|papermill', page)
    results = site / "first/2-b-east/rings.csv"
    assert results.read_bytes().startswith(b"\xef\xbb\xbf")
    assert set(pd.read_csv(results)["ground"]) == {"软土", "'=1+1", AWKWARD[2]}

    week = pd.read_csv(site / "first/4-next-week/rings.csv")
    assert week["ring"].tolist() == list(range(141, 169))
    assert (
        pd.read_csv(site / "first/4-next-week/tables/own/rings_weeks.csv")["rings built"].tolist()
        == [28] * 6
    )
    assert "exists already" in batch(site, drives, "first", notebook=32).stderr


def test_paths_start_at_the_parameter_file(site):
    (site / "paths.yaml").write_bytes(b"since: 2024-01-05\ndrives:\n  a: {path: 'lo*.csv'}")
    parameters = read_drives(site / "paths.yaml")["a"]
    assert parameters["since"] == "2024-01-05"
    from tbmlib.data.exports.files import find_files

    assert find_files(parameters["path"]) == [site / "log.csv"]


def test_plain_papermill_from_another_folder(site, tmp_path):
    arguments = ["-p", "path", site / "sparse.csv", "-p", "n_trees", "6"]
    run = [sys.executable, "-m", "papermill", ROOT / "notebooks/32_your_rings.ipynb", "out.ipynb"]
    environment = {**os.environ, "TBMLIB_BUILD": str(tmp_path)}
    subprocess.run(
        [*run, *arguments], cwd=tmp_path, env=environment, check=True, capture_output=True
    )
    [results] = tmp_path.glob("own-*/rings.csv")
    assert set(pd.read_csv(results)["ground"]) == {0, 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("numbers", "file"), [("1 33", "log.csv"), ("2 34", "sparse.csv"), ("2", "rings.csv")]
)
def test_either_paper_runs_on_another_drive(site, numbers, file, tmp_path):
    arguments = [*numbers.split(), "--budget", "tiny", "-p", "path", site / file]
    done = command("run", *arguments, TBMLIB_BUILD=tmp_path)
    assert done.returncode == 0, done.stderr
    notebooks = list(tmp_path.glob("own-tiny-*/notebooks/*.ipynb"))
    assert len(notebooks) >= 8
    assert not [line for path in notebooks for line in noise_in(path)]


def test_weeks_worked_on_paper():
    times = pd.to_datetime(["2024-01-01 08:00", "2024-01-15 00:00", "2024-01-21 23:59"])
    work = pd.DataFrame({"time": times, "rings": 1, "hours": [2, 3, 4], "stretch": [1, 2, 2]})
    table = periods.by_week(work, *periods.period("2024-01-15", "2024-01-21"))
    assert table.index.tolist() == ["2024-01-01", "2024-01-08", "2024-01-15"]
    assert table.to_numpy().tolist() == [[1, 2, 1], [0, 0, 0], [2, 7, 1]]
    pd.testing.assert_frame_equal(periods.by_week(work, *periods.period(None, None)), table)
    with pytest.raises(ValueError, match="year first"):
        periods.period("01/02/2024", None)


def test_a_stretch_is_three_in_a_row_without_a_stop():
    flagged = pd.Series([c == "x" for c in "xx.xxx.xxxxx"])
    numbers = periods.stretch_numbers(flagged, breaks=pd.Series(flagged.index == 9))
    assert "".join(map(str, numbers)) == "000111000222"


def test_boring_hours_leave_out_stops_and_gaps():
    half_hour = pd.date_range("2024-01-01", periods=360, freq="5s")
    log = pd.DataFrame({"torque": 900.0, "ring": 1}, half_hour.append(half_hour.shift(1, "D")))
    log.iloc[-120:, 0] = 0
    minutes = minute_table(log)
    assert (minutes["hours"].sum(), minutes["rings"].sum()) == pytest.approx((50 / 60, 1))


def test_only_text_is_kept_from_becoming_a_formula():
    table = pd.DataFrame({"=a": ["@x", "-y", "z"], "b": [-1, -2.5, 3]})
    assert csv_bytes(table) == b"'=a,b\n'@x,-1\n'-y,-2.5\nz,3\n"
