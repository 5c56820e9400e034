"""Small simulated exports, saved as a site might save them, for notebooks 31 and 32."""

from pathlib import Path

import numpy as np
import pandas as pd

from tbmlib.cache.paths import write_whole
from tbmlib.data.simulate import simulate_log, simulate_sensors
from tbmlib.data.tunnels import GROUND_TYPES

HEADERS = {
    "ring": "Ring No.",
    "torque": "Cutterhead torque (MN·m)",
    "thrust": "Total thrust (kN)",
    "rpm": "Cutterhead speed (rpm)",
    "advance_rate": "Advance rate (mm/min)",
    "upper_pressure": "Upper pressure (MPa)",
    "lower_pressure": "Lower pressure (MPa)",
    "ground": "Geology",
}


def example_log(path: Path) -> Path:
    """Thirty hours of boring, over about three weeks."""
    return _export(simulate_log(n_subseries=30, mean_stop=1000), path)


def example_rings(path: Path) -> Path:
    """One drive of a 9.15 m shield, whose last fifty rings have no label yet."""
    sensors, ground = simulate_sensors()
    rings = sensors.assign(ground=np.take(GROUND_TYPES, ground), ring=sensors.index + 1)[:597]
    rings.loc[len(rings) - 50 :, "ground"] = None
    return _export(rings.set_axis(pd.date_range("2024-01-01", periods=len(rings), freq="4h")), path)


def _export(readings: pd.DataFrame, path: Path) -> Path:
    table = readings.assign(torque=readings["torque"] / 1000).rename(columns=HEADERS)
    text = table.to_csv(sep=";", decimal=",", float_format="%.6g", index_label="Time")
    write_whole(path, f"Simulated export\n{text}".encode("cp1252"))
    return path
