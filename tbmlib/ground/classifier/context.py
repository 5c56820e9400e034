"""A ring in its context: its own sensors, and what the rings before it in the drive felt."""

import numpy as np
import pandas as pd

from tbmlib.data.mechanics import SENSORS, ring_features
from tbmlib.data.ring_numbers import check_drive_order

HALF_LIVES = (1, 4, 16)  # rings
STALE_AFTER = 5  # rings without a reading, after which the last one is not to be trusted
# Views of the context, which has a row for each ring, a view, and a column for each feature.
SHORT, EVERYTHING = slice(0, 3), slice(0, 5)


def view(context: np.ndarray, part: slice) -> np.ndarray:
    return context[:, part].reshape(len(context), context.shape[2] * part.stop)


def drive_numbers(rings: pd.DataFrame) -> np.ndarray:
    """Each ring's drive, after checking that its rings are in order."""
    drive = np.zeros(len(rings), int)
    if "drive" in rings:
        drive = pd.factorize(rings["drive"], use_na_sentinel=False)[0]
    if "ring" in rings:
        for _, own in rings.filter(["ring", "time"]).groupby(drive):
            check_drive_order(own)
    return drive


def knees(features: pd.DataFrame) -> np.ndarray:
    """Where each feature turns from linear to logarithmic.

    Forces and rates vary by factors. A pressure, which can be zero, varies by differences.
    """
    typical = features.abs().where(features != 0).median().fillna(1)
    return (typical * np.where((features <= 0).any(), 2, 0.05)).to_numpy(float)


def context(
    features: pd.DataFrame, drive: np.ndarray, knee: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """The ring itself, three running means and the roughness, none of which looks ahead.

    A gap repeats the drive's last reading, or takes the `usual` value if there is none yet.
    """
    result = np.empty((len(features), 2 + len(HALF_LIVES), features.shape[1]))
    readings = features.to_numpy()
    for rows in features.groupby(drive).indices.values():
        values = pd.DataFrame(readings[rows]).ffill().to_numpy()
        own = pd.DataFrame(np.arcsinh(np.where(np.isnan(values), usual, values) / knee))
        means = [own.ewm(halflife=rings).mean() for rings in HALF_LIVES]
        roughness = own.diff().abs().fillna(0).ewm(halflife=4).mean()
        result[rows] = np.stack([own, *means, roughness], axis=1)
    return result


def stale(features: pd.DataFrame, drive: np.ndarray) -> np.ndarray:
    """Rings for which some sensor has been silent for too long."""
    return features.groupby(drive).ffill(limit=STALE_AFTER).isna().any(axis=1).to_numpy()


def unchanged_for(features: pd.DataFrame, drive: np.ndarray) -> np.ndarray:
    """For each ring and feature, how many rings before it in a row gave the very same reading."""
    place = features.groupby(drive).cumcount().to_numpy()[:, None]
    moved = features.ne(features.groupby(drive).shift())
    return place - (moved * place).groupby(drive).cummax().to_numpy()


def whitener(values: np.ndarray, ridge: float) -> np.ndarray:
    """The matrix that turns differences between rings into Mahalanobis distances.

    The ridge keeps features that are exact products of others from ruling the distance.
    """
    covariance = np.atleast_2d(np.cov(values.T, bias=True))
    covariance += np.diag(ridge * values.var(axis=0) + 1e-4)
    return np.linalg.cholesky(np.linalg.inv(covariance))


def sensors_behind(columns: list[str]) -> list[str]:
    """The six sensors, and then each column that none of them explains."""
    known = ring_features(pd.DataFrame(1.0, [0], list(SENSORS)), diameter=1)
    return [*SENSORS, *(name for name in columns if name not in known and name not in SENSORS)]


def miscalibrated(features: pd.DataFrame, factors: dict[str, float]) -> pd.DataFrame:
    """The features that would have been logged had each sensor read `factor` times too high."""
    sensors = pd.DataFrame([dict.fromkeys(SENSORS, 1.0), factors]).fillna(1.0)
    true, read = ring_features(sensors[list(SENSORS)], diameter=1).to_dict("records")
    gain = {**factors, **{name: read[name] / true[name] for name in true}}
    # Specific energy is a sum: a small part from thrust, and the rest from torque.
    gain["SE"] = gain["TPI"]
    changed = features * [gain.get(name, 1) for name in features]
    if {"SE", "MF"} <= set(features):
        changed["SE"] += features["MF"].fillna(0) / 3600 * (gain["MF"] - gain["TPI"])
    return changed
