"""What follows from a machine's sensors: whether it is boring, and the indices of the ground."""

import numpy as np
import pandas as pd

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


def with_unit(name: str, between: str = " ") -> str:
    """A channel or a feature as the label of an axis."""
    if name not in UNITS:
        return name
    return f"{name.replace('_', ' ').replace('rpm', 'cutterhead')}{between}({UNITS[name]})"


def is_boring(readings: pd.DataFrame) -> pd.Series:
    """True where torque, and rpm and advance where they are logged, are above zero."""
    others = readings.filter(["rpm", "advance_rate"])
    return ((readings["torque"] > 0).fillna(False) & ~(others <= 0).any(axis=1)).astype(bool)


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
