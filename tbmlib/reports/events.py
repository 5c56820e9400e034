"""Events, each with a reason: departures from the recent boring, and sensors gone wrong.

They are prompts to look, and no safety system. benchmarks/reports.py scores them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from tbmlib.reports import words, zones
from tbmlib.reports.drive import PRESSURES, Drive, logarithms

CLOGGING, WEAK, DEPARTURE = "signs of clogging", "signs of weak ground", "departure"
STUCK, WILD, OTHER_GROUND = "stuck sensor", "wild sensor", "other ground"
LEAP = 20  # across more missing rings than this, a change must be sudden or twice the limit
CAUSES = {
    CLOGGING: "Clogging, harder ground and worn cutters all look like this.",
    WEAK: "Soft or collapsing ground looks like this, and so does a breakthrough.",
}
# The moves that count as each kind's evidence: 1 for a rise, -1 for a fall.
EVIDENCE = {
    CLOGGING: {"torque": 1, "thrust": 1, "rpm": 1, "advance_rate": -1},
    WEAK: {"torque": -1, "thrust": -1},
}


@dataclass(frozen=True)
class Rules:
    """Lengths are in steps: minutes of boring, or rings. Limits are ratios."""

    step: str
    window: int  # the median of this many steps is the present
    recent: int  # and the median of this many before them is what it is compared with
    sustained: int  # steps beyond a limit that make an event
    linger: float  # the event lasts for as long as it stays beyond this share of the limit
    stuck: int  # equal steps in a row that make a stuck sensor
    clogging: float  # the rise in load for each millimetre of penetration
    # A channel's limit follows how rough it has lately been, between a least and a most.
    rise: dict[str, tuple[float, float]]
    fall: dict[str, tuple[float, float]]


MINUTES = Rules(
    "minute", window=31, recent=240, sustained=20, linger=0.75, stuck=20, clogging=2,
    rise={"torque": (1.5, 4), "thrust": (1.2, 1.23), "rpm": (1.4, 2), "advance_rate": (1.7, 9)},
    fall={"torque": (1.7, 9), "thrust": (1.35, 2), "rpm": (1.5, 2), "advance_rate": (1.6, 3)},
)  # fmt: skip
_WIDE = {"torque": (1.6, 3.0), "thrust": (1.4, 3.0), "rpm": (1.6, 3.0), "advance_rate": (1.8, 5.0)}
_WIDE |= dict.fromkeys(PRESSURES, (2.0, 9.0))
RINGS = Rules(
    "ring", window=3, recent=100, sustained=3, linger=0.9, stuck=8, clogging=2.5,
    rise=_WIDE, fall=_WIDE,
)  # fmt: skip


def rules_for(drive: Drive) -> Rules:
    if drive.spans is None:
        return RINGS
    if drive.pace == 1:
        return MINUTES
    least = {"window": 3, "recent": 20, "sustained": 3, "stuck": 4}
    lengths: Any = {n: max(getattr(MINUTES, n) // drive.pace, few) for n, few in least.items()}
    lengths["window"] |= 1  # odd, so that it has a middle
    return replace(MINUTES, step="reading", **lengths)


def too_short(drive: Drive) -> bool:
    """Whether there is too little boring to compare any of it with what came before."""
    rules = rules_for(drive)
    return len(drive.steps) < 2 * rules.window + rules.sustained + 10


def ratios(sensors: pd.DataFrame, rules: Rules) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each channel's present level and its recent one. Medians ignore start-ups and spikes."""
    present = sensors.rolling(rules.window, center=True, min_periods=rules.window // 2 + 1).median()
    recent = sensors.rolling(rules.recent, min_periods=max(rules.window, 10)).median()
    return present, recent.shift(rules.window // 2 + 1)


def scores(change: pd.DataFrame, rules: Rules) -> pd.DataFrame:
    """How far each step is towards each kind of event, from its log ratios. The limit is 1."""
    usual = change.abs().rolling(6 * rules.recent, min_periods=rules.window).quantile(0.85)
    limit = 4 * usual.shift(rules.window).fillna(np.inf)
    departures = [
        sign * change[name] / limit[name].clip(*np.log(bounds[name]))
        for name in change
        for sign, bounds in ((1, rules.rise), (-1, rules.fall))
    ]
    torque, thrust, rpm, advance = (
        change.get(name, pd.Series(np.nan, change.index)).to_numpy()
        for name in ("torque", "thrust", "rpm", "advance_rate")
    )
    load, penetration = np.fmax(torque, thrust), advance - np.nan_to_num(rpm)
    # Clogging: more load for less penetration. Weak ground: torque and thrust both give way.
    harder = (load - penetration) / np.log(rules.clogging)
    loaded = np.fmax(torque / np.log(1.2), thrust / np.log(1.15))
    clogging = np.min([loaded, -penetration / np.log(1.2), harder], axis=0)
    weak = np.min([-torque / np.log(1.7), -thrust / np.log(1.3)], axis=0)
    weak[(change.filter(PRESSURES) < -0.5).any(axis=1)] = 0  # so they do if the face is let go
    table = {CLOGGING: clogging, WEAK: weak, DEPARTURE: np.fmax.reduce(departures)}
    return pd.DataFrame(table).fillna(0)


def find(drive: Drive, zone_table: pd.DataFrame) -> pd.DataFrame:
    """The events in the period, in order, each cut to the part that lies within it."""
    rules, rows = rules_for(drive), []
    for _, steps in drive.steps.groupby("drive", sort=False):
        for detector in (_departures, _stuck, _wild):
            found = detector(steps.reset_index(drop=True), drive.channels, rules)
            rows += [(kind, why, steps.index[own], size) for kind, why, own, size in found]
    if len(zone_table):
        rows += _other_ground(drive, zone_table)
    table = pd.DataFrame(rows, columns=["kind", "reason", "row", "size"]).astype({"size": float})
    member = table["row"].explode().astype(int)
    member = member[drive.steps["in_period"].to_numpy()[member]]
    places = zones.ends(drive.steps.loc[member], member.index.to_numpy())
    table = table.drop(columns="row").join(places, how="inner")
    if drive.spans is not None:
        table["end"] += pd.Timedelta(minutes=1)
    return table.sort_values("first_row", kind="stable", ignore_index=True)


def flagged(events: pd.DataFrame, steps: pd.DataFrame) -> np.ndarray:
    """True for each step that lies in an event."""
    inside = np.zeros(len(steps), bool)
    for event in events.itertuples():
        inside[event.first_row : event.last_row + 1] = True
    return inside


Found = Iterator[tuple[str, str, slice, float]]  # kind, reason, steps, and a size to rank by


def _runs(mask: Any) -> list[slice]:
    return [run for (run,) in ndimage.find_objects(ndimage.label(mask)[0])]


def _sudden(sensors: pd.DataFrame, rules: Rules) -> pd.Series:
    """Steps after torque jumped as penetration dropped, until half of that has eased.

    In rough ground such a change can hide within the spread of the recent hours.
    """
    inside, width = pd.Series(False, sensors.index), rules.sustained + 1
    if not {"torque", "advance_rate"} <= set(sensors):
        return inside
    pair = sensors[["torque"]].assign(slowness=sensors.get("rpm", 0) - sensors["advance_rate"])
    level, limit = pair.rolling(width).median(), np.log(rules.clogging)
    jump = level.shift(1 - width) - level.shift()
    present, before = ratios(pair, rules)[0].sum(axis=1), level.shift().sum(axis=1)
    for run in _runs((jump.min(axis=1) > np.log(1.25)) & (jump.sum(axis=1) > limit)):
        first = (run.start + run.stop) // 2
        later = present[first + width // 2 : first + rules.recent // 2] - before[first]
        if (length := width // 2 + (later > limit / 2).cummin().sum()) >= rules.sustained:
            inside[first : first + length] = True
    return inside


def _departures(steps: pd.DataFrame, channels: dict[str, str], rules: Rules) -> Found:
    sensors, values = logarithms(steps, channels), steps[list(channels.values())]
    present, recent = ratios(sensors, rules)
    score, sudden = scores(present - recent, rules), _sudden(sensors, rules)
    worst, lately = score.max(axis=1).clip(lower=sudden.astype(float)), ratios(values, rules)[1]
    leap = steps.get("ring", 0 * worst).diff() > LEAP
    at_leap = leap.rolling(rules.window, center=True, min_periods=1).max() > 0
    for run in _runs(worst >= rules.linger):
        jumped, beyond = sudden[run], (score[run] >= 1).sum()
        expected = at_leap[run.start] and worst[run].max() < 2 and not jumped.any()
        if expected or (worst[run] >= 1).sum() < rules.sustained:
            continue
        kind = next((k for k in EVIDENCE if beyond[k] >= rules.sustained), DEPARTURE)
        height = score[kind][run]
        worse = height.index[height >= height.median()]
        before, during = lately.loc[worse].median(), values.loc[worse].median()
        if kind == DEPARTURE and jumped.sum() >= max(beyond[kind], 1):
            before = values[: jumped.idxmax()].tail(rules.sustained).median()
            kind, during = CLOGGING, values[run][jumped].median()
        if kind in EVIDENCE:
            signs = pd.Series(EVIDENCE[kind]).rename(channels).reindex(during.index)
            during = during[signs * (during - before) > 0]
        elif worst[run.start] < 1:  # a climb began before it came near the limit
            lead_in = worst[max(run.start - rules.sustained, 0) : run.start][::-1]
            run = slice(run.start - lead_in.between(0.4, rules.linger).cummin().sum(), run.stop)
        if moved := words.changes(before, during):
            entered = _entered(steps, run, rules)
            kind = DEPARTURE if entered and kind == CLOGGING else kind
            size = worst[run].sum() * (1 if kind == DEPARTURE else 2)
            yield kind, f"{words.capital(words.joined(moved))}{entered}.", run, size


def _entered(steps: pd.DataFrame, run: slice, rules: Rules) -> str:
    """The change in the logged ground that explains a departure, if there is one."""
    if "ground" not in steps:
        return ""
    old, new = steps["ground"][: run.start].tail(rules.recent).mode(), steps["ground"][run].mode()
    if old.empty or new.empty or old[0] == new[0]:
        return ""
    return f", where the ground went from {words.ground(old[0])} to {words.ground(new[0])}"


def _stuck(steps: pd.DataFrame, channels: dict[str, str], rules: Rules) -> Found:
    for sensor, column in channels.items():
        values, name = steps[column], words.capital(words.name(column))
        same = pd.Series(np.isclose(values, values.shift(), rtol=1e-10, atol=0))
        length = same.groupby((~same).cumsum()).transform("size")
        stuck = length >= rules.stuck
        # A value that is rounded coarsely repeats when nothing is wrong, and so does a setting.
        repeats = same[~stuck].sum() / max((~stuck).sum(), 1)
        stuck &= (repeats ** (length - 1) < 1e-7) & (repeats <= 0.3)
        if sensor in ("rpm", *PRESSURES):
            stuck &= repeats < 0.02 and stuck.mean() < 0.5
        for run in _runs(stuck & same):
            value, size = words.amount(values[run.start], column), length[run.start]
            reason = f"{name} read exactly {value} for {words.count(size, rules.step)}."
            yield STUCK, reason, slice(run.start - 1, run.stop), size
        for run in _runs(values.isna()):
            if (size := run.stop - run.start) >= rules.stuck:
                reason = f"{name} read zero or nothing for {words.count(size, rules.step)}."
                yield STUCK, reason, run, size


def _wild(steps: pd.DataFrame, channels: dict[str, str], rules: Rules) -> Found:
    sensors = logarithms(steps, channels).drop(columns=PRESSURES, errors="ignore")
    width = max(rules.window, 9)
    for sensor, level in sensors.items():
        column = channels[sensor]
        values, name = steps[column], words.capital(words.name(column))
        # Erratic: it jumps from step to step, several times as far as it has lately.
        jump = level.diff().abs()
        present = jump.rolling(width, center=True).median()
        recent = jump.rolling(rules.recent, min_periods=width).median().shift(width)
        erratic = (present > np.log(1.5)) & (present > 5 * recent)
        for run in _runs(erratic):
            if run.stop - run.start >= max(rules.sustained, width // 2 + 1):
                low, high = words.number(values[run].min()), words.amount(values[run].max(), column)
                reason = f"{name} jumped about between {low} and {high}, unlike before."
                yield WILD, reason, run, run.stop - run.start
        # A spike: three times what its neighbours on both sides reach, and twice what is usual.
        values = steps.get(f"peak {column}", values)
        around = values.rolling(width, center=True, min_periods=5).quantile(0.7)
        spikes = (values > 3 * around) & (values > 2 * values.median()) & ~erratic
        for run in _runs(spikes):
            peak = values[run].idxmax()
            high, usual = words.amount(values[peak], column), words.number(around[peak])
            yield WILD, f"{name} spiked to {high}, from about {usual}.", run, 1


def _other_ground(drive: Drive, table: pd.DataFrame) -> list[tuple[str, str, pd.Index, float]]:
    """The first step of each zone but a drive's first."""
    sensors, rows = table[list(drive.channels.values())], []
    first_steps = drive.steps.reset_index(names="row").groupby(["drive", "ring"])["row"].first()
    for at in table.index[table["drive"].duplicated()]:
        zone = table.loc[at]
        moved = words.changes(sensors.loc[at - 1], sensors.loc[at]) or ["the sensors shifted"]
        reason = f"Zone {zone['zone']} begins: {words.joined(moved)}."
        if (key := (zone["drive"], zone["first_ring"])) in first_steps:
            rows.append((OTHER_GROUND, reason, pd.Index([first_steps[key]]), 0.0))
    return rows
