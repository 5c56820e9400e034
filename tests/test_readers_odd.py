"""A drive that is odd but valid comes back whole: every row, and every value."""

import numpy as np
import pandas as pd
import pytest
from exports import SENSORS, csv

from tbmlib import read_log, read_rings

CLASSES = ["Average", "Total", "Min", "I", "II", "III", "None", "255", "-1", "sand"]


def odd_drive(rng, rings, per_ring, step):
    """Any machine, in ground that changes in steps, with pauses of up to a year."""
    n, place = rings * per_ring, np.repeat(np.arange(rings), per_ring)
    size = rng.choice([0.05, 0.2, 1, 6])
    usual = [3000 * size, 15000 * size**0.5, rng.choice([0.8, 1, 2, 7]), rng.choice([4, 30, 50])]
    ground = np.exp(rng.normal(0, 0.3, (rings, 4)).clip(-0.4, 0.4))[place // rng.integers(1, 9)]
    noise = 1 + rng.choice([0, 0.02, 0.15]) * rng.uniform(-1, 1, (n, 4))
    table = pd.DataFrame(usual * ground * noise, columns=SENSORS).round(rng.choice([1, 2, 4]))
    waits = np.full(n, float(step)) * rng.choice([np.ones(n), rng.uniform(0.6, 1.4, n)])
    waits[rng.choice(rings, 2) * per_ring] += rng.choice([0, 1, 30, 365], 2) * 86400
    start = pd.Timestamp("2021-01-01") + pd.Timedelta(seconds=rng.integers(10**8))
    table["time"] = (start + pd.to_timedelta(waits.round().cumsum(), "s")).as_unit("us")
    skipped = np.cumsum(rng.choice([1, 2, 30], rings, p=[0.94, 0.04, 0.02]))
    table["ring"] = rng.choice([-4, 0, 250, 995]) + rng.choice([1, -1]) * skipped[place]
    if rng.random() < 0.3:
        table["rpm"] = float(usual[2])  # a setting
    some = rng.choice(n, 3)
    if 150 < usual[0] < 700:
        table.loc[some, "torque"] = 255
    elif usual[0] == 3000:
        table.loc[some[0], "torque"] = 999
    if rng.random() < 0.3:
        table.loc[some[0] : some[0] + 5, "rpm"] = 1.0
    return table


def saved(rng, table, folder):
    """With the head turning either way, newest first or not, and perhaps with no last line end."""
    way = np.where(table["ring"] % 2 * rng.integers(2), -1, 1)
    table = table.assign(rpm=table["rpm"] * way, torque=table["torque"] * way)
    text = csv(table[:: rng.choice([1, 1, -1])][rng.permutation(table.columns)])
    (folder / "a.csv").write_text(text[: rng.choice([-1, None])], "utf-8")
    return folder / "a.csv"


def check_log(rng, folder):
    table = odd_drive(rng, 12, per_ring := rng.choice([8, 40]), rng.choice([2, 10, 60]))
    still = (table.index % per_ring >= per_ring * rng.choice([0.3, 0.75, 1])) & (table.index > 0)
    idle = rng.choice([0, 1]) * rng.normal([1, 0, 0.01, 0], [1, 20, 0.003, 0.1], (still.sum(), 4))
    table.loc[still, SENSORS] = np.where([True, False, True, False], abs(idle), idle).round(2)
    dropout = rng.choice(["thrust", "advance_rate", "rpm"])
    table.loc[rng.random(len(table)) < rng.choice([0, 0.05, 0.3]), dropout] = np.nan
    log = read_log(path := saved(rng, table, folder))
    wanted = table.set_index("time")[list(log)]
    pd.testing.assert_frame_equal(log, wanted, check_dtype=False)
    assert len(log.columns) == 5
    rings, means = read_rings(path), table[~still].groupby("ring", sort=False).mean()
    assert rings["ring"].tolist() == means.index.tolist()
    np.testing.assert_allclose(rings[["CRS", "AR"]], means[["rpm", "advance_rate"]])


def check_rings(rng, folder):
    table = odd_drive(rng, n := rng.choice([15, 90]), 1, rng.choice([1800, 4 * 3600, 86400]))
    table["ground"] = np.sort(rng.choice(rng.choice(CLASSES, 3), n))
    rings = read_rings(saved(rng, table, folder), diameter=1)
    assert rings["ground"].astype(str).tolist() == table["ground"].tolist()
    wanted = table[["ring", "time", "rpm", "advance_rate", "torque"]]
    found = rings[["ring", "time", "CRS", "AR", "MT"]].set_axis(wanted.columns, axis=1)
    pd.testing.assert_frame_equal(found, wanted, check_dtype=False)


@pytest.mark.parametrize("check", [check_log, check_rings])
@pytest.mark.parametrize(
    "seeds", [range(30), pytest.param(range(30, 600), marks=pytest.mark.slow)], ids=str
)
def test_an_odd_drive_comes_back_whole(check, seeds, tmp_path):
    for seed in seeds:
        try:
            check(np.random.default_rng(seed), tmp_path)
        except (AssertionError, ValueError) as error:
            error.add_note(f"with seed {seed}")
            raise
