"""Small clean exports, and the checks that the tests of the readers share."""

import ast
import re

import numpy as np
import pandas as pd
import pytest


def export(n, step, per_ring, start="2023-05-17 06:00", seed=3):
    noise = np.random.default_rng(seed).uniform(0.85, 1.15, (n, 4))
    table = pd.DataFrame((noise * [3200, 18000, 2, 42]).round(2), columns=SENSORS)
    table.insert(0, "ring", 1 + np.arange(n) // per_ring)
    table.insert(0, "time", pd.date_range(start, periods=n, freq=step, unit="us"))
    return table


SENSORS = ["torque", "thrust", "rpm", "advance_rate"]
LOG, RINGS = export(300, "5s", 100), export(60, "5h", 1)
BARE = RINGS[SENSORS]


forms = pytest.mark.parametrize("form", ["a.csv", "a.xlsx", "a.parquet", "frame"])


def is_log(result, expected=LOG):
    assert result.index.tolist() == expected["time"].tolist()
    for name in expected.columns[1:]:
        np.testing.assert_allclose(result[name], expected[name], 1e-9)


def is_rings(result, expected=RINGS):
    np.testing.assert_allclose(result[["CRS", "AR"]], expected[["rpm", "advance_rate"]], 1e-9)
    wanted = expected["torque"] * expected["rpm"] / expected["advance_rate"]
    np.testing.assert_allclose(result["TPI"], wanted, 1e-9)


def csv(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def follow(read, source, cause, choice=0, **given):
    """Read, be refused for `cause`, and read again with an argument copied from the message."""
    with pytest.raises(ValueError, match=cause) as error:
        read(source, **given)
    offers = re.findall(
        r"(\w+)=(\{'[^}]*(?:'|None)\}|True|False|'[^']+'|\"[.,]\")", str(error.value)
    )
    name, value = offers[choice][0], ast.literal_eval(offers[choice][1])
    value = given.get(name, {}) | value if isinstance(value, dict) else value
    return read(source, **given | {name: value})


def spelt(form, table=LOG):
    return table.assign(time=table["time"].dt.strftime(form))
