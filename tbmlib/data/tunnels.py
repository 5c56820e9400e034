"""The published tunnels: three whose ground is known, and a shield's log by the minute."""

from pathlib import Path

import numpy as np
import pandas as pd

from tbmlib.data import sources
from tbmlib.data.download import fetch
from tbmlib.data.mechanics import FEATURE_UNITS, ring_features

GROUND_TYPES = ("soft soil", "mixed", "hard rock")
ROCK_CLASSES = ("II", "III", "IV", "V")  # of the Chinese hydropower classification, best first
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
        fetch(sources.GUANGZHOU),
        header=None,
        skiprows=3,
        names=names,
        dtype=float,
        engine="calamine",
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
    parts = [
        pd.read_csv(fetch(s), usecols=list(names), encoding="utf-8") for s in sources.YINSONG_CYCLES
    ]
    cycles = pd.concat(parts)[list(names)].rename(columns=names)
    cycles = cycles.sort_values("chainage", ascending=False, kind="stable", ignore_index=True)
    collapses = pd.read_excel(fetch(sources.YINSONG_COLLAPSES), engine="calamine")
    start, end = collapses[["Chainage start [m]", "Chainage end [m]"]].to_numpy().T
    chainage = cycles[["chainage"]].to_numpy()
    collapsed = ((chainage <= start) & (chainage >= end)).any(axis=1).astype(int)
    return cycles.assign(ground=pd.Categorical.from_codes(collapsed, ["stable", "collapse"]))


def yinsong_classes() -> pd.DataFrame:
    """The 5524 of those cycles to which the site's engineers gave a rock class."""
    intervals = pd.read_excel(fetch(sources.YINSONG_CLASSES), engine="calamine")
    cycles = yinsong_cycles()
    low, high = np.sort(intervals[["起始桩号", "结束桩号"]].to_numpy()).T  # nine run the other way
    chainage = cycles[["chainage"]].to_numpy()
    inside = (low <= chainage) & (chainage <= high)
    codes = intervals["修正围岩等级"].to_numpy()[inside.argmax(axis=1)] - 2
    cycles["ground"] = pd.Categorical.from_codes(codes, ROCK_CLASSES)
    return cycles[inside.any(axis=1)].reset_index(drop=True)


def yinchao_cycles() -> pd.DataFrame:
    """5709 cycles of another hard-rock machine, from the second TBM machine-learning competition.

    They come from the entry by Xinyue Zhang, Bowen Zhang and Boxuan Zhang.
    """
    names = {"col13": "torque", "col16": "thrust", "col12": "rpm", "col17": "advance_rate"}
    # The later rows are another stretch, all of one class.
    table = pd.read_csv(fetch(sources.YINCHAO), nrows=5709, encoding="utf-8").rename(columns=names)
    cycles = table[["torque", "thrust"]].join(ring_features(table))
    cycles.insert(0, "chainage", table["name"].str.split("_").str[-1].astype(float))
    return cycles.assign(ground=pd.Categorical.from_codes(table["targets"], ROCK_CLASSES))


def minute_shield_log() -> pd.DataFrame:
    """4319 minutes of boring by a shield in January 2024, with one reading for each.

    Published with "Total Power Prediction of Shield Machine Cutterhead Based on Hybrid Neural
    Networks and its Confidence Interval Prediction".
    """
    names = {
        "时间": "time",
        "刀盘总扭矩": "torque",
        "推进总推力": "thrust",
        "刀盘转速": "rpm",
        "推进速度": "advance_rate",
    }
    table = pd.read_excel(fetch(sources.MINUTE_SHIELD), engine="calamine")
    return table[list(names)].rename(columns=names).set_index("time")
