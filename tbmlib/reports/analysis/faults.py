"""Sensors gone wrong: frozen, silent, erratic, or with a spike."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tbmlib.data.mechanics import CHANNELS
from tbmlib.reports.analysis.rules import Rules
from tbmlib.reports.analysis.stretches import runs

Faults = Iterator[tuple[str, slice]]  # a pattern, and the steps that show it


def stuck(sensor: str, values: pd.Series, rules: Rules) -> Faults:
    """Spells in which a channel is `frozen` at one value, or is `silent`."""
    same = pd.Series(np.isclose(values, values.shift(), rtol=1e-10, atol=0))
    length = same.groupby((~same).cumsum()).transform("size")
    frozen = length >= rules.stuck
    # A value that is rounded coarsely repeats when nothing is wrong, and so does a setting.
    repeats = same[~frozen].sum() / max((~frozen).sum(), 1)
    frozen &= (repeats ** (length - 1) < 1e-7) & (repeats <= 0.3)
    if sensor not in ("torque", "thrust", "advance_rate"):
        frozen &= repeats < 0.02 and frozen.mean() < 0.5
    for run in runs(frozen & same):
        yield "frozen", slice(run.start - 1, run.stop)
    # Some other channels are only read now and then.
    if sensor in CHANNELS or values.notna().mean() > 0.5:
        yield from (("silent", r) for r in runs(values.isna()) if r.stop - r.start >= rules.stuck)


def wild(sensor: str, level: pd.Series, peak: pd.Series, rules: Rules) -> Faults:
    """Spells in which a channel is `erratic`, and each `spike` in the level of its peaks."""
    width = max(rules.window, 9)
    # Erratic: it jumps from step to step, several times as far as it has lately.
    jump = level.diff().abs()
    present = jump.rolling(width, center=True).median()
    recent = jump.rolling(rules.recent, min_periods=width).median().shift(width)
    erratic = (present > np.log(1.5)) & (present > 5 * recent)
    for run in runs(erratic):
        if run.stop - run.start >= max(rules.sustained, width // 2 + 1):
            yield "erratic", run
    # A spike: three times what its neighbours on both sides reach, and twice what is usual.
    around = peak.rolling(width, center=True, min_periods=5).quantile(0.7)
    spikes = runs((peak > around + np.log(3)) & (peak > peak.median() + np.log(2)) & ~erratic)
    if sensor in CHANNELS or len(spikes) <= max(len(peak) / 200, 3):  # a pump's pulses are none
        yield from (("spike", run) for run in spikes)
