"""Shifts: spells in which the sensors left the level of the boring before."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from tbmlib.reports.analysis.drive import PRESSURES
from tbmlib.reports.analysis.rules import EXTRA, Rules
from tbmlib.reports.analysis.stretches import runs

CLOGGING, WEAK, DEPARTURE = "signs of clogging", "signs of weak ground", "departure"
ACROSS_A_GAP = "change across a gap"
CLEAR = 0.6  # the share of a limit by which a shift must differ from the steps just before it


@dataclass
class Shift:
    kind: str
    steps: slice
    baseline: slice  # the steps just before, against which its figures are given
    resumed: bool = False  # after a gap that cut the shift before it short, whose baseline it keeps


def change_of(levels: pd.DataFrame, rules: Rules) -> pd.DataFrame:
    """Each channel's present level less its recent one. Medians ignore start-ups and spikes."""
    recent = levels.rolling(rules.recent, min_periods=max(rules.window, 10)).median()
    return _present(levels, rules) - recent.shift(rules.window // 2 + 1)


def _present(levels: pd.DataFrame, rules: Rules) -> pd.DataFrame:
    return levels.rolling(rules.window, center=True, min_periods=rules.window // 2 + 1).median()


def scores(change: pd.DataFrame, rough: pd.DataFrame, rules: Rules) -> pd.DataFrame:
    """How far each step is towards each kind of event, from its log ratios. The limit is 1."""
    departures = [
        sign * change[name].to_numpy() / np.clip(4 * rough[name].to_numpy(), *np.log(bounds))
        for name in change
        for sign, bounds in ((1, rules.rise.get(name, EXTRA)), (-1, rules.fall.get(name, EXTRA)))
    ]
    machine = change.reindex(columns=["torque", "thrust", "rpm", "advance_rate"])
    torque, thrust, rpm, advance = machine.to_numpy().T
    load, penetration = np.fmax(torque, thrust), advance - np.nan_to_num(rpm)
    # Clogging: more load for less penetration. Weak ground: torque and thrust both give way.
    harder = (load - penetration) / np.log(rules.clogging)
    loaded = np.fmax(torque / np.log(1.2), thrust / np.log(1.15))
    clogging = np.min([loaded, -penetration / np.log(1.2), harder], axis=0)
    weak = np.min([-torque / np.log(1.7), -thrust / np.log(1.3)], axis=0)
    weak[(change.filter(PRESSURES) < -0.5).any(axis=1)] = 0  # so they do if the face is let go
    table = {CLOGGING: clogging, WEAK: weak, DEPARTURE: np.fmax.reduce(departures)}
    return pd.DataFrame(table).fillna(0)


def find(levels: pd.DataFrame, breaks: pd.DataFrame, rules: Rules) -> list[Shift]:
    """One drive's shifts, which never overlap. None goes on past a `long` gap or a `stall`."""
    change = change_of(levels, rules)
    rough = change.abs().rolling(6 * rules.recent, min_periods=rules.window).quantile(0.85)
    rough = rough.shift(rules.window).fillna(np.inf)
    score, sudden = scores(change, rough, rules), _sudden(levels, rules)
    score[CLOGGING] = score[CLOGGING].where(~sudden, score[CLOGGING].clip(lower=1))
    worst, gaps = score.max(axis=1), np.flatnonzero(breaks["long"])
    broken, shifts = breaks["long"] | breaks["stall"], list[Shift]()

    def verdict(steps: slice, baseline: slice) -> pd.Series:
        """The scores of the very figures that would be told, by the limits at either end."""
        moved = levels[steps].median() - levels[baseline].median()
        return scores(
            pd.DataFrame([moved] * 2), rough.iloc[[steps.start, steps.stop - 1]], rules
        ).max()

    for steps in _spells(worst, change, broken, rules):
        last, start = shifts[-1] if shifts else None, steps.start
        if near := [gap for gap in gaps if 0 <= start - gap <= rules.window // 2]:
            start = max(near[-1], last.steps.stop if last else 0)
        steps, at_gap = slice(start, steps.stop), start in gaps
        if not at_gap and (worst[steps] >= rules.linger).sum() < rules.sustained:
            continue
        baseline = _baseline(start, last, gaps, rules)
        if sudden[start : start + rules.window].any() and verdict(steps, baseline).max() < 1:
            baseline = slice(max(baseline.start, start - rules.sustained), start)
        news = verdict(steps, baseline)
        adjoins = last and last.steps.stop == start and news.max() < CLEAR
        if last and (adjoins or (news.max() < 1 and _goes_on(last, steps, levels, rules))):
            if not broken[last.steps.stop : start + 1].any():
                last.steps = slice(last.steps.start, steps.stop)
            elif adjoins and steps.stop - start >= rules.sustained:
                shifts.append(Shift(last.kind, steps, last.baseline, resumed=True))
        elif breaks["leap"][start] and worst[steps].max() < 2 and not sudden[steps].any():
            continue  # the ground is expected to differ after a leap along the tunnel
        elif news.max() >= (CLEAR if steps.stop - start >= rules.sustained else 1):
            lasting = (score[steps] >= 1).sum() >= rules.sustained
            kinds = (kind for kind in (CLOGGING, WEAK) if lasting[kind] and news[kind] >= CLEAR)
            shifts.append(
                Shift(ACROSS_A_GAP if at_gap else next(kinds, DEPARTURE), steps, baseline)
            )
    if shifts and _lasts_to_the_end(shifts[-1], levels, broken, rules):
        shifts[-1].steps = slice(shifts[-1].steps.start, len(levels))
    return shifts


def _spells(
    worst: pd.Series, change: pd.DataFrame, broken: pd.Series, rules: Rules
) -> Iterator[slice]:
    """Runs beyond a limit, cut at each break and wherever the sensors turn another way."""
    vectors, score = change.fillna(0).to_numpy(), worst.to_numpy()
    for run in runs(score >= rules.linger):
        if (score[run] >= 1).sum() < rules.sustained:
            continue
        cuts, so_far = [run.start], vectors[run.start]
        for step in range(run.start + 1, run.stop):
            turned = step - cuts[-1] >= rules.sustained and _cosine(vectors[step], so_far) < 0.5
            if broken[step] or turned:
                cuts, so_far = [*cuts, step], 0 * so_far
            so_far = so_far + vectors[step]
        if score[run.start] < 1:  # a climb began before it came near the limit
            back = slice(max(run.start - rules.sustained, 0), run.start)
            climbing = worst[back].between(0.4, rules.linger, "left") & ~broken.shift(-1)[
                back
            ].astype(bool)
            cuts[0] -= int(climbing[::-1].cummin().sum())
        yield from (slice(*ends) for ends in pairwise([*cuts, run.stop]))


def _cosine(one: np.ndarray, other: np.ndarray) -> float:
    return one @ other / (np.linalg.norm(one) * np.linalg.norm(other) or 1)


def _baseline(start: int, last: Shift | None, gaps: np.ndarray, rules: Rules) -> slice:
    """Back to the last gap or the last shift. If that has only just ended, it is the baseline."""
    earliest = [0, start - rules.recent, *gaps[gaps < start]]
    if last:
        apart = start - last.steps.stop >= max(rules.window, 8)
        earliest.append(last.steps.stop if apart else last.steps.start)
    return slice(max(earliest), start)


def _goes_on(last: Shift, steps: slice, levels: pd.DataFrame, rules: Rules) -> bool:
    """Whether these steps lie the same way as the last shift, which never eased by half between."""
    between = slice(last.steps.stop, steps.start)
    if between.stop - between.start > rules.recent // 2:
        return False
    origin = levels[last.baseline].median()
    shift, held, now = (
        (levels[part].median() - origin).fillna(0).to_numpy()
        for part in (last.steps, between, steps)
    )
    eased = (
        between.stop - between.start >= max(rules.window, 8) and held @ shift < shift @ shift / 2
    )
    return not eased and _cosine(now, shift) >= 0.5


def _lasts_to_the_end(last: Shift, levels: pd.DataFrame, broken: pd.Series, rules: Rules) -> bool:
    """A shift widens the limits, and so can drop within them while the sensors stay put."""
    rest = slice(last.steps.stop, None)
    if len(levels[rest]) > rules.recent // 2 or broken[rest].any():
        return False
    origin = levels[last.baseline].median()
    shift = (levels[last.steps].median() - origin).fillna(0)
    held = (_present(levels[last.steps.start :], rules).loc[rest] - origin).fillna(0) @ shift
    return bool((held >= rules.linger * shift @ shift).all())


def _sudden(levels: pd.DataFrame, rules: Rules) -> pd.Series:
    """Steps after torque jumped as penetration dropped, until half of that has eased.

    In rough ground such a change can hide within the spread of the recent hours.
    """
    inside, width = pd.Series(False, levels.index), rules.sustained + 1
    if not {"torque", "advance_rate"} <= set(levels):
        return inside
    pair = levels[["torque"]].assign(slowness=levels.get("rpm", 0) - levels["advance_rate"])
    level, limit = pair.rolling(width).median(), np.log(rules.clogging)
    jump = level.shift(1 - width) - level.shift()
    present, before = _present(pair, rules).sum(axis=1), level.shift().sum(axis=1)
    for run in runs((jump.min(axis=1) > np.log(1.25)) & (jump.sum(axis=1) > limit)):
        first = (run.start + run.stop) // 2
        later = present[first + width // 2 : first + rules.recent // 2] - before[first]
        if (length := width // 2 + (later > limit / 2).cummin().sum()) >= rules.sustained:
            inside[first : first + length] = True
    return inside
