"""The report's zones and events against their targets, as benchmarks/reports.py measures them."""

import runpy
from types import SimpleNamespace

import pytest
from conftest import ROOT

from tbmlib.data.slurry import slurry_log
from tbmlib.data.tunnels import minute_shield_log

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("field")]
measure = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/reports.py")))


def test_twelve_zones_or_fewer_are_pure_on_each_guangzhou_drive():
    table = measure.purities().filter(like="Guangzhou", axis=0)
    assert len(table) == 2 and (table["zones"] <= 12).all() and (table["purity"] >= 0.92).all()


@pytest.mark.parametrize("load", [slurry_log, minute_shield_log])
def test_faults_are_flagged_and_a_clean_log_is_not(load):
    log = load()
    assert measure.clean_share(log) <= 0.05
    shares = measure.injected(log, places=20)
    assert (shares.median() >= 0.8).all() and ((shares >= 0.5).mean() >= 0.9).all()


def test_the_week_of_19_april_2021():
    last_day = measure.april(slurry_log()).query("start >= '2021-04-25'")
    [thrust] = last_day["reason"].str.extract(r"Advance rate fell .* thrust rose .*? to (\S+)")[0]
    assert round(int(thrust.replace(",", "")), -3) == 35_000


def test_yinsongs_collapses_are_met_more_often_than_by_chance():
    row = measure.collapses().loc["all"]
    assert row["collapses"] == 18 and row["met"] >= 12 and row["p"] < 0.05 and row["flagged"] < 0.15
