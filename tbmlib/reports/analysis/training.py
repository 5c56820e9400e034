"""What a saved model learned from, so that no score includes it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from tbmlib.ground.classifier.model import GroundClassifier
from tbmlib.torque.forecaster.model import TorqueForecaster

BY_DIAMETER = ["MF", "MT", "SE"]  # features that change with the `diameter` that was given


def record(training: dict[str, Any]) -> pd.DataFrame:
    """One row from a model's `training_`. The oldest saved models recorded nothing."""
    labels = training.get("labels", {})
    row = {
        "recorded": bool(training.get("first_time") or training.get("rings")),
        "source": training.get("source", ""),
        "rings": sum(labels.values()) or np.nan,
        "classes": " | ".join(map(str, labels)),
        "hours": training.get("minutes", np.nan) / 60,
    }
    ends = {end: pd.Timestamp(training.get(f"{end}_time")) for end in ("first", "last")}
    return pd.DataFrame([row | {f"{end}_time": t.tz_localize(None) for end, t in ends.items()}])


def learned_rings(classifier: GroundClassifier, rings: pd.DataFrame) -> pd.Series:
    """True for each ring whose label it learned, or may have.

    It keeps those rings' features and numbers. Numbers alone will not do, as drives share them.
    """
    model, names = classifier.arrays_, pd.Index(classifier.feature_names_in_)
    if np.isnan(model["example_ring"]).all():
        return pd.Series(True, rings.index)
    used = ~names.isin(BY_DIAMETER) | names.isin(BY_DIAMETER).all()
    features = rings[names].astype(float).replace([np.inf, -np.inf], np.nan)
    features = features.groupby(rings.get("drive", 0 * rings.index).to_numpy()).ffill()
    features = features.fillna(pd.Series(model["usual"], names)).to_numpy()
    ours, theirs = np.arcsinh(features / model["knee"])[:, used], model["examples"][:, used]
    learned = KDTree(theirs).query(ours, p=np.inf)[0] < 1e-3

    # A new export may round its values, or finish a ring. Most rings of one number still agree.
    drive = rings.get("drive", pd.Series("", rings.index))
    own = pd.DataFrame(
        {"drive": drive, "ring": rings.get("ring", drive.groupby(drive).cumcount() + 1)}
    )
    kept = pd.DataFrame({"drive": model["example_drive"], "ring": model["example_ring"]})
    pairs = own.astype({"ring": float}).reset_index(drop=True).reset_index()
    pairs = pairs.merge(kept.reset_index(), on="ring")
    apart = pd.Series(np.abs(ours[pairs["index_x"]] - theirs[pairs["index_y"]]).mean(axis=1))
    typical = apart.groupby([pairs["drive_x"], pairs["drive_y"]], dropna=False).transform("median")
    learned[pairs["index_x"][typical < 0.02]] = True
    return pd.Series(learned, rings.index)


def learned_minutes(forecaster: TorqueForecaster, steps: pd.DataFrame) -> pd.Series:
    """True for each minute that it learned from, or may have.

    It keeps each such minute's time, and the log ratio of the next minute's torque to its own.
    """
    if "trained_on" not in forecaster.arrays_:
        return pd.Series(True, steps.index)
    clock, theirs = forecaster.arrays_["trained_on"]
    minute = steps["time"].dt.as_unit("s").astype("int64") // 60
    ours = np.log(steps["torque"].shift(-1) / steps["torque"]).where(minute.diff(-1) == -1)
    # Another machine may have bored at the same time, but its torque moved otherwise.
    same_time = minute.map(pd.Series(theirs, clock))
    both = pd.concat([ours, same_time], axis=1).dropna()
    other_machine = len(both) > 30 and both.corr("spearman").iloc[0, 1] < 0.3
    learned = minute.between(clock.min(), clock.max()) & (not other_machine)

    # The same readings may come back under another time zone. Two ratios in a row tell them.
    def pairs(ratios: pd.Series) -> pd.Series:
        return (ratios.round(8) + 1j * ratios.round(8).shift(-1)).where(ratios != 0).dropna()

    known = pairs(ours).isin(pairs(pd.Series(theirs)))
    if len(dense := known.index[known.rolling(20, center=True).mean() > 0.5]):
        known = known[known & known.index.to_series().between(dense[0] - 20, dense[-1] + 20)]
        learned |= steps.index.to_series().between(known.index[0], known.index[-1] + 2)
    return learned
