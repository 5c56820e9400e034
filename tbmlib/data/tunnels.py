"""The two published tunnels whose ground is known."""

from pathlib import Path

import numpy as np
import pandas as pd

from tbmlib.data.download import fetch
from tbmlib.data.mechanics import FEATURE_UNITS
from tbmlib.data.sources import GUANGZHOU, YINSONG_COLLAPSES, YINSONG_CYCLES

GROUND_TYPES = ("soft soil", "mixed", "hard rock")
DRIVE_LENGTHS = (597, 600)  # inferred from where the ground profile starts again


def two_drives(features: pd.DataFrame, ground_codes: np.ndarray) -> pd.DataFrame:
    """Rings in the layout of the Guangzhou table."""
    return features.assign(
        drive=np.repeat([1, 2], DRIVE_LENGTHS),
        ring=np.concatenate([np.arange(1, length + 1) for length in DRIVE_LENGTHS]),
        ground=pd.Categorical.from_codes(ground_codes, GROUND_TYPES),
    )


def guangzhou_rings() -> pd.DataFrame:
    """1197 rings of an earth-pressure-balance shield (Tao Yan, 2022, CC BY 4.0).

    The workbook has no labels. Ours are model-labelled, digitised from Fig. 2 of Yan's article.
    """
    names = ["CRS", "AR", "MF", "MT", "UEP", "LEP", "SE", "FPI", "TPI", "PR"]
    features = pd.read_excel(
        fetch(GUANGZHOU), header=None, skiprows=3, names=names, dtype=float, engine="calamine"
    )
    stretches = pd.read_csv(Path(__file__).with_name("ground-intervals.csv"), encoding="utf-8")
    codes = np.repeat(stretches["ground"] - 1, stretches["last_row"] - stretches["first_row"] + 1)
    return two_drives(features[list(FEATURE_UNITS)], np.asarray(codes))


def yinsong_cycles() -> pd.DataFrame:
    """5527 boring cycles of a hard-rock machine (Chen and colleagues, 2021).

    The collapses are from the Norwegian Geotechnical Institute.
    """
    names = {
        "Chainage": "chainage",
        "Total T": "torque",
        "Total F": "thrust",
        "RPM": "CRS",
        "Pr": "AR",  # the advance rate, despite its name
        "p": "PR",
        "Fpi": "FPI",
        "Tpi": "TPI",
    }
    parts = [pd.read_csv(fetch(s), usecols=list(names), encoding="utf-8") for s in YINSONG_CYCLES]
    cycles = pd.concat(parts)[list(names)].rename(columns=names)
    cycles = cycles.sort_values("chainage", ascending=False, kind="stable", ignore_index=True)
    collapses = pd.read_excel(fetch(YINSONG_COLLAPSES), engine="calamine")
    start, end = collapses[["Chainage start [m]", "Chainage end [m]"]].to_numpy().T
    chainage = cycles[["chainage"]].to_numpy()
    collapsed = ((chainage <= start) & (chainage >= end)).any(axis=1).astype(int)
    return cycles.assign(ground=pd.Categorical.from_codes(collapsed, ["stable", "collapse"]))
