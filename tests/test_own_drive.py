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

import tbmlib
from tbmlib.data.simulate import simulate_log, simulate_sensors
from tbmlib.notebook.spreadsheet import csv_bytes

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
    two = rings[["rpm", "advance_rate"]].assign(ground=(ground[:597] > 0) + 0)
    two.mask(two.index.to_series() % 9 == 0, axis=0).to_csv(folder / "sparse.csv", index=False)
    simulate_log(20, seed=3, interval=60, mean_stop=900)[["torque"]].to_csv(folder / "log.csv")
    return folder


def batch(site, drives, out, **shared):
    file = site / f"{out}.yaml"
    file.write_text(json.dumps({**shared, "drives": drives}), encoding="utf-8")
    return command("run", file, "--budget", "tiny", "--out", site / out, cwd=site.parent)


def test_reports_keep_text_as_text_and_say_what_a_model_learned_from(site):
    week = {"since": "2024-02-05", "until": "2024-02-11"}
    drives = {
        "<b>east": {"path": "rings.csv", "diameter": 9.15},
        "next week": {
            "path": "unlabelled.csv",
            "diameter": 9.15,
            "model": "out/1-b-east/ground.tbm",
            **week,
        },
        "torque": {"notebook": 31, "path": "log.csv"},
    }
    done = batch(site, drives, "out", notebook=32)
    assert done.returncode == 0, done.stdout + done.stderr
    for notebook in site.glob("out/*/notebooks/*.ipynb"):
        assert not noise_in(notebook)  # a missing glyph would warn

    page = (site / "out/1-b-east/report.html").read_text(encoding="utf-8")
    assert "<h1>&lt;b&gt;east" in page and "&lt;script&gt;" in page and "data:image/png" in page
    assert "default-src 'none'" in page
    assert not re.search(r'<script|<link|(src|href)="http|read_rings|papermill', page)
    results = site / "out/1-b-east/rings.csv"
    assert results.read_bytes().startswith(b"\xef\xbb\xbf")
    assert set(pd.read_csv(results)["ground"]) == {"软土", "'=1+1", AWKWARD[2]}

    folder = site / "out/2-next-week"
    assert pd.read_csv(folder / "rings.csv")["ring"].tolist() == list(range(141, 169))
    assert pd.read_csv(folder / "weeks.csv")["rings_built"].tolist() == [28]
    assert {"first_ring", "last_ring", "zone"} <= set(pd.read_csv(folder / "zones.csv"))
    assert {"kind", "reason"} <= set(pd.read_csv(folder / "events.csv"))
    assert "learned from “&lt;b&gt;east”" in (folder / "report.html").read_text(encoding="utf-8")

    folder = site / "out/3-torque"
    assert pd.read_csv(folder / "forecasts.csv")["forecast"].notna().mean() > 0.9
    assert tbmlib.load(folder / "torque.tbm").training_["source"] == "torque"


def test_plain_papermill_from_another_folder(site, tmp_path):
    arguments = ["-p", "path", site / "sparse.csv", "-p", "n_trees", "6"]
    run = [sys.executable, "-m", "papermill", ROOT / "notebooks/32_your_rings.ipynb", "out.ipynb"]
    environment = {**os.environ, "TBMLIB_BUILD": str(tmp_path)}
    subprocess.run(
        [*run, *arguments], cwd=tmp_path, env=environment, check=True, capture_output=True
    )
    [results] = tmp_path.glob("own-*/rings.csv")
    assert set(pd.read_csv(results)["ground"]) == {0, 1}
    assert "<h1>sparse</h1>" in results.with_name("report.html").read_text(encoding="utf-8")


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


def test_only_text_is_kept_from_becoming_a_formula():
    table = pd.DataFrame({"=a": ["@x", "-y", "z"], "b": [-1, -2.5, 3]})
    assert csv_bytes(table) == b"'=a,b\n'@x,-1\n'-y,-2.5\nz,3\n"
