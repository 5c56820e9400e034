"""The lengths and the limits that make an event. benchmarks/reports.py scores them."""

from dataclasses import dataclass, replace
from typing import Any

from tbmlib.reports.analysis.drive import PRESSURES, Drive


@dataclass(frozen=True)
class Rules:
    """Lengths are in steps: minutes of boring, or rings. Limits are ratios."""

    window: int  # the median of this many steps is the present
    recent: int  # and the median of this many before them is what it is compared with
    sustained: int  # steps beyond a limit that make an event
    linger: float  # the event lasts for as long as it stays beyond this share of the limit
    stuck: int  # equal steps in a row that make a stuck sensor
    stalled: int  # steps under load with no advance that make a stall
    clogging: float  # the rise in load for each millimetre of penetration
    # A channel's limit follows how rough it has lately been, between a least and a most.
    rise: dict[str, tuple[float, float]]
    fall: dict[str, tuple[float, float]]


# Nothing is known of an extra channel but how rough it is, so its limit has no most.
EXTRA = (1.4, float("inf"))
_FACE = dict.fromkeys(PRESSURES, (1.5, 9.0))
MINUTES = Rules(
    window=31, recent=240, sustained=20, linger=0.75, stuck=20, stalled=10, clogging=2,
    rise={"torque": (1.5, 4), "thrust": (1.2, 1.23), "rpm": (1.4, 2), "advance_rate": (1.7, 9)}
    | _FACE,
    fall={"torque": (1.7, 9), "thrust": (1.35, 2), "rpm": (1.5, 2), "advance_rate": (1.6, 3)}
    | _FACE,
)  # fmt: skip
_WIDE = {"torque": (1.6, 3.0), "thrust": (1.4, 3.0), "rpm": (1.6, 3.0), "advance_rate": (1.8, 5.0)}
RINGS = Rules(
    window=3, recent=100, sustained=3, linger=0.9, stuck=8, stalled=1, clogging=2.5,
    rise=_WIDE | _FACE, fall=_WIDE | _FACE,
)  # fmt: skip


def rules_for(drive: Drive) -> Rules:
    """A slow logger's rules last as many hours as a fast one's."""
    if not drive.is_log:
        return RINGS
    least = {"window": 3, "recent": 20, "sustained": 3, "stuck": 4, "stalled": 2}
    lengths: Any = {n: max(getattr(MINUTES, n) // drive.pace, few) for n, few in least.items()}
    lengths["window"] |= 1  # odd, so that it has a middle
    return replace(MINUTES, **lengths)
