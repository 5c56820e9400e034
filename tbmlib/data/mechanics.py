"""What follows from a machine's sensors: its minutes of boring, and the indices of the ground."""

import numpy as np
import pandas as pd

from tbmlib.data.boring import is_boring

CHANNELS = ("torque", "thrust", "rpm", "advance_rate")  # of a log, beside its ring number
SENSORS = ("thrust", "torque", "rpm", "advance_rate", "upper_pressure", "lower_pressure")
FEATURE_UNITS = {
    "CRS": "rpm",
    "AR": "mm/min",
    "MF": "kN/m²",
    "MT": "kN/m²",
    "UEP": "MPa",
    "LEP": "MPa",
    "PR": "mm/rev",
    "FPI": "kN per mm/rev",
    "TPI": "kN·m per mm/rev",
    "SE": "kW·h/m³",
}
UNITS = FEATURE_UNITS | {
    "torque": "kN·m",
    "thrust": "kN",
    "rpm": "rpm",
    "advance_rate": "mm/min",
    "upper_pressure": "MPa",
    "lower_pressure": "MPa",
    "chainage": "m",
}
NOT_FEATURES = ("ring", "drive", "chainage", "ground")
MINUTE = np.timedelta64(1, "m")


def with_unit(name: str, between: str = " ") -> str:
    """A channel or a feature as the label of an axis."""
    if name not in UNITS:
        return name
    return f"{name.replace('_', ' ').replace('rpm', 'cutterhead')}{between}({UNITS[name]})"


def clock_minutes(times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """The minute in which each time lies. Unlike `floor`, it copes with the end of summer time."""
    moments = times.to_numpy(f"M8[{times.unit}]")
    return (times - (moments - moments.astype("M8[m]"))).rename("time")


def minute_means(log: pd.DataFrame, boring: pd.Series | None = None) -> pd.DataFrame:
    """Each column's mean while boring, and the last ring, for each clock minute with any boring.

    A channel that reads zero or less while the machine bores has dropped out, and is skipped.
    `boring` says which readings to use, if that is known already.

    >>> times = pd.date_range("2024-01-01 08:00", periods=5, freq="20s")
    >>> minute_means(pd.DataFrame({"torque": [900, 0, 1100, 0, 700]}, times))["torque"].tolist()
    [1000.0, 700.0]
    """
    boring = is_boring(log) if boring is None else boring
    readings = log.select_dtypes("number")[boring.to_numpy()].astype(float)
    for name in readings.columns.intersection(CHANNELS):
        readings[name] = readings[name].where(readings[name].between(0, np.inf, "neither"))
    how = {name: "last" if name == "ring" else "mean" for name in readings}
    return readings.groupby(clock_minutes(readings.index)).agg(how)


def run_numbers(minutes: pd.DatetimeIndex) -> np.ndarray:
    """Which unbroken run of boring each minute belongs to, counted from 1."""
    return (minutes.to_series().diff() != MINUTE).cumsum().to_numpy()


def feature_names(rings: pd.DataFrame) -> list[str]:
    return [name for name in rings.select_dtypes("number") if name not in NOT_FEATURES]


def ring_features(sensors: pd.DataFrame, diameter: float | None = None) -> pd.DataFrame:
    """Those of the ten features that the sensors, and the diameter in metres, allow."""
    thrust, torque, rpm, advance, upper, lower = sensors.reindex(columns=SENSORS).T.to_numpy(float)
    size = np.nan if diameter is None else diameter
    area = np.pi * size**2 / 4
    penetration = advance / rpm
    features = {
        "CRS": rpm,
        "AR": advance,
        "MF": thrust / area,
        "MT": torque / size**3,
        "UEP": upper,
        "LEP": lower,
        "PR": penetration,
        "FPI": thrust / penetration,
        "TPI": torque / penetration,
        "SE": (thrust + 2000 * np.pi * torque / penetration) / (3600 * area),
    }
    return pd.DataFrame(features, index=sensors.index).dropna(axis=1, how="all")
