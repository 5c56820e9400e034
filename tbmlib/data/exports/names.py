"""The one table of what sites call each column, and of the units that they log it in."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import product
from math import inf, pi

TONNE, KIP = 9.80665, 4.448222  # kN
FORCE = {"kN": 1, "MN": 1e3, "N": 1e-3, "kip kips": KIP, "lbf": KIP / 1e3, "kgf": TONNE / 1e3}
FORCE |= {"t tf tonf tonne tonnes tonne-force tonnes-force 吨": TONNE, "千牛": 1}
MOMENT = {" ".join(f"{name}·m" for name in names.split()): size for names, size in FORCE.items()}
MOMENT |= {"kip·ft ft·kip": KIP * 0.3048, "lbf·ft ft·lbf ft·lb": KIP * 0.3048e-3, "千牛米": 1}
PRESSURE = {"MPa N/mm2 兆帕": 1, "bar 巴": 0.1, "kPa kN/m2": 1e-3, "Pa": 1e-6, "mbar": 1e-4}
PRESSURE |= {"psi": 0.006894757, "kgf/cm2 kg/cm2": 0.0980665}
TURNING = {
    "rpm r/min rev/min 1/min min-1 U/min 转/分 转/分钟": 1,
    "rev/s r/s Hz": 60,
    "rad/s": 30 / pi,
}
SPEED = {"mm/min 毫米/分 毫米/分钟": 1, "cm/min": 10, "m/min": 1e3, "m/h m/hr": 50 / 3, "mm/s": 60}
SPEED |= {"mm/h": 1 / 60, "m/s": 6e4, "in/min": 25.4, "ft/h": 5.08}
DEPTH = {"mm/rev mm/r mm/rot mm/rpm mm/U mm/转": 1, "m/rev m/r": 1e3, "cm/rev cm/r": 10}
LENGTH = {"m 米": 1, "km": 1e3, "ft": 0.3048}


@dataclass(frozen=True)
class Column:
    headers: str  # separated by commas; "a|b c" stands for "a c" and "b c"
    kind: str = "number"
    units: Mapping[str, float] = field(default_factory=dict)  # the first is ours
    usual: tuple[float, float] = (-inf, inf)  # for the median while boring
    possible: tuple[float, float] = (-inf, inf)  # for one reading


_HEAD = "|cutterhead|cutter|cuttingwheel|ch|cw|maindrive"
_PRESSURE = "|earth|chamber|face|soil|earthchamber pressure"
COLUMNS = {
    "time": Column(
        "time, timestamp, datetime, dateandtime, log|record|recorded time, clock, zeit, uhrzeit, "
        "|记录|采集|运行|系统 时间|时刻, 日期时间, 时间戳",
        "time",
    ),
    "date": Column("|log|record date, day, datum, |记录|采集|掘进 日期", "time"),
    "ring": Column(
        "ring |no|nr|num|number|id, |掘进|当前|管片 环号|环数, 环片|管片 号码|编号|号", "place"
    ),
    "drive": Column("drive|tunnel |no|id|name|number, 线路, 区间", "text"),
    "chainage": Column("chainage, station, stationing, |掘进|刀盘 里程|桩号", "place", LENGTH),
    "ground": Column(
        "ground|rock|soil|geological class|type|condition, ground, geology, lithology, label, "
        "class, stratum, 地层|地质|围岩 |类型|类别|等级|条件, 岩性",
        "text",
    ),
    "torque": Column(
        f"{_HEAD} |total torque, total {_HEAD} torque, |刀盘 |总|马达总 扭矩|扭距|转矩",
        units=MOMENT, usual=(50, 6e4), possible=(-2e5, 2e5),
    ),
    "thrust": Column(
        "|total|totaljack thrust |force, |total advance force, |千斤顶|推进|盾构 总推力|総推力, "
        "推力, |总 推进力",
        units=FORCE, usual=(400, 3e5), possible=(0, 6e5),
    ),
    "rpm": Column(
        f"{_HEAD} rpm|rotationspeed|rotationalspeed, cutterhead|cuttingwheel|ch speed|rotation, "
        "crs, |刀盘 转速, 刀盘 回转|旋转 速度",
        units=TURNING, usual=(0.1, 20), possible=(-50, 50),
    ),
    "advance_rate": Column(
        "advance|advancing|thrust rate|speed, advance, ar, 推进|掘进 速度|速率",
        units=SPEED, usual=(1, 300), possible=(-1000, 1000),
    ),
    "upper_pressure": Column(
        f"upper|top|crown {_PRESSURE}, {_PRESSURE} upper|top|crown, uep, "
        "上|上部|顶部 |土仓 土压|压力, |土仓|土仓内 土压|压力 上",
        units=PRESSURE, usual=(-0.05, 1), possible=(-0.1, 3),
    ),
    "lower_pressure": Column(
        f"lower|bottom|invert {_PRESSURE}, {_PRESSURE} lower|bottom|invert, lep, "
        "下|下部|底部 |土仓 土压|压力, |土仓|土仓内 土压|压力 下",
        units=PRESSURE, usual=(-0.05, 1), possible=(-0.1, 3),
    ),
    # Features that a file may hold ready-made. They are read only where its sensors fall short.
    "PR": Column("pr, penetration, 贯入度", units=DEPTH, usual=(0.2, 150), possible=(0, 200)),
    "MF": Column("mf, F/A |MF", units={"kN/m2 kPa": 1, "MPa": 1e3}, possible=(0, inf)),
    "MT": Column("mt, T/D3 |MT", units={"kN/m2 kPa": 1, "MPa": 1e3}, possible=(0, inf)),
    "FPI": Column("fpi, field penetration index", units={"kN/mm kN/mm/r kN/mm/rev": 1}),
    "TPI": Column("tpi, torque penetration index", units={"kN·m/mm kN·m/mm/r kN·m/mm/rev": 1}),
    "SE": Column("se, specific energy, 比能", units={"kW·h/m3": 1, "MJ/m3": 1 / 3.6}),
    # Tables of labels.
    "from": Column("from, start, 起点", "place"),
    "to": Column("to, end, 终点", "place"),
    "from_ring": Column("from|start|first ring, ring from|start, 起始|开始 环|环号", "place"),
    "to_ring": Column("to|end|last ring, ring to|end, 终止|结束 环|环号", "place"),
    "from_chainage": Column(
        "from|start chainage, chainage from|start, 起始|起点 里程|桩号", "place", LENGTH
    ),
    "to_chainage": Column("to|end chainage, chainage to|end, 终止|终点 里程|桩号", "place", LENGTH),
    "radius": Column("radius, 半径", units=LENGTH),
}  # fmt: skip


def _plain(text: str) -> str:
    """Without case, spaces or punctuation, but with a per cent sign, which changes the meaning."""
    return re.sub(r"[^\w%]|_", "", unicodedata.normalize("NFKC", text).casefold())


def _unit_key(unit: str) -> str:
    return _plain(re.sub(r"/|\bper\b", "per", unicodedata.normalize("NFKC", unit)))


_HEADERS = {
    _plain("".join(words)): name
    for name, column in COLUMNS.items()
    for pattern in column.headers.split(",")
    for words in product(*(choices.split("|") for choices in pattern.split()))
}
_UNITS = {
    name: {_unit_key(unit): size for units, size in column.units.items() for unit in units.split()}
    for name, column in COLUMNS.items()
}
_ANY_UNIT = {"", *(unit for units in _UNITS.values() for unit in units)}


def our_unit(name: str) -> str:
    return next(iter(COLUMNS[name].units), " ").split(" ")[0]


def unit_size(name: str, unit: str) -> float:
    """What one `unit` of a column is in our unit. A column with no unit, such as ring, gives 1."""
    if not _UNITS[name] or not _unit_key(unit):
        return 1.0
    if _unit_key(unit) not in _UNITS[name]:
        known = ", ".join(units.split()[0] for units in COLUMNS[name].units)
        raise ValueError(
            f"{unit!r} is not a unit of {name} that we know. Pass units={{{name!r}: ...}} with one "
            f"of {known}, or leave the column out with columns={{{name!r}: None}}."
        )
    return _UNITS[name][_unit_key(unit)]


@lru_cache(4096)
def parse_header(header: str) -> tuple[str | None, str]:
    """Our name for a header, if it is wholly a known one, and the unit that it states."""
    text = unicodedata.normalize("NFKC", header).strip()
    text = re.sub(r"(?i)^\[\d+\]|\d+bit$", "", text)  # a logger's channel number and word size
    if name := _HEADERS.get(_plain(text)):
        return name, ""
    bracket = re.fullmatch(r"(?s)(.*?)[(\[【](.*)[)\]】]", text)
    cuts = [(text[: cut.start()], text[cut.end() :]) for cut in re.finditer(r"[\s_/,]", text)]
    for stem, unit in [bracket.groups()] if bracket else cuts:
        name = _HEADERS.get(_plain(stem))
        # Anything else in brackets, such as "set" or "motor 1", makes it another quantity.
        if _unit_key(unit) in _ANY_UNIT or (bracket and name and not COLUMNS[name].units):
            return name, unit
    return None, bracket[2] if bracket and bracket[2].isascii() else ""


def same_header(one: str, other: str) -> bool:
    return one.strip().casefold() == other.strip().casefold()


def match_columns(
    header: Sequence[str], wanted: Sequence[str], columns: Mapping[str, str | None]
) -> dict[str, list[int]]:
    """The positions in a header that could be each wanted column."""
    given = {
        name: [i for i, cell in enumerate(header) if cell == text]
        or [i for i, cell in enumerate(header) if same_header(cell, text)]
        for name, text in columns.items()
        if text is not None
    }
    taken = {i for positions in given.values() for i in positions}
    found: dict[str, list[int]] = {}
    for i, cell in enumerate(header):
        name = parse_header(cell)[0]
        if name and name in wanted and name not in columns and i not in taken:
            found.setdefault(name, []).append(i)
    return found | given


def which_column(name: str, problem: str, candidates: Sequence[str]) -> ValueError:
    """An error that lists the likeliest headers, and shows what to write."""
    spellings = [spelling for spelling, meaning in _HEADERS.items() if meaning == name]

    def likeness(header: str) -> float:
        plain = _plain(header)
        return max((s in plain) + SequenceMatcher(None, s, plain).ratio() for s in spellings)

    ranked = sorted(filter(str.strip, candidates), key=likeness, reverse=True)
    more = f" and {len(ranked) - 12} more" if len(ranked) > 12 else ""
    return ValueError(
        f"{problem} Candidates: {', '.join(map(repr, ranked[:12]))}{more}. Name the right one, "
        f"as in columns={{{name!r}: {next(iter(ranked), '...')!r}}}."
    )
