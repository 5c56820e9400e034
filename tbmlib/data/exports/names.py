"""The one table of what sites call each column, and of the units that they log it in."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise, product
from math import inf, pi
from typing import NamedTuple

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
LENGTH = {"m metres meters 米": 1, "km": 1e3, "ft feet": 0.3048}


@dataclass(frozen=True)
class Column:
    headers: str  # separated by commas; "a|b c" stands for "a c" and "b c"
    kind: str = "number"
    units: Mapping[str, float] = field(default_factory=dict)  # the first is ours
    usual: tuple[float, float] = (-inf, inf)  # for the median while boring
    possible: tuple[float, float] = (-inf, inf)  # for one reading
    with_unit: str = ""  # headers that mean this column only beside one of its units
    fallback: str = ""  # headers that mean this column only if no other does


_HEAD = "cutterhead|cutter|cuttinghead|cuttingwheel|ch|cw|maindrive"
_PRESSURE = "|earth|chamber|face|soil|earthchamber pressure"
_CHAMBER = "|土仓|土仓内|土舱|土舱内 土压|压力"
_ALONG = "chainage|station"
COLUMNS = {
    "time": Column(
        "|utc time|timestamp|datetime, time|timestamp|datetime utc, "
        "dateandtime, log|record|recorded time, clock, zeit, uhrzeit, "
        "|记录|采集|运行|系统 时间|时刻, 日期时间, 时间戳, 日時, 時刻",
        "time",
    ),
    "date": Column("|log|record date, day, datum, |记录|采集|掘进 日期, 日付", "time"),
    "ring": Column(
        "ring |no|nr|num|number|nummer|id, |掘进|当前|管片 环号|环数, 环片|管片 号码|编号|号, "
        "リング |番号|no",
        "place",
    ),
    "drive": Column("drive|tunnel |no|id|name|number, 线路, 区间, 左右线", "text"),
    "machine": Column("machine|tbm|shield |no|id|name|number, 盾构机|设备 编号|名称", "text"),
    "chainage": Column("chainage, station, stationing, |掘进|刀盘 里程|桩号", "place", LENGTH),
    "ground": Column(
        "ground|rock|soil|geological class|type|condition, ground, geology, lithology, class, "
        "stratum, rockmassclass, |修正 地层|地质|围岩 |类型|类别|等级|级别|条件|性质, 岩性",
        "text",
    ),
    "torque": Column(
        f"|{_HEAD} |total torque|torq|trq, total {_HEAD} torque, torque {_HEAD}|total, "
        "|刀盘 |总|马达总 扭矩|扭距|转矩, カッター|カッタ トルク, |schneidrad drehmoment",
        units=MOMENT, usual=(50, 6e4), possible=(-2e5, 2e5),
    ),
    "thrust": Column(
        "|total|totaljack|tbm thrust |force, |total advance|propulsion force, thrust total, "
        "|千斤顶|推进|盾构 总推力|総推力, |刀盘 推力, |总 推进力, vortriebskraft",
        units=FORCE, usual=(400, 3e5), possible=(-2000, 6e5),
    ),
    "rpm": Column(
        f"|{_HEAD} rpm|rotationspeed|rotationalspeed|rotatingspeed|rotaryspeed|rotationrate, "
        f"{_HEAD} speed|spd|rotation, rpm|speed {_HEAD}, crs, |刀盘 转速, 刀盘 回转|旋转 速度, "
        "カッター|カッタ 回転数|回転速度, schneidrad drehzahl",
        units=TURNING, usual=(0.1, 20), possible=(-50, 50), with_unit="speed, rotation, drehzahl",
    ),
    "advance_rate": Column(
        "advance|advancing|adv|thrust|tunneling|tunnelling|excavation|boring|propulsion|driving "
        "rate|speed|spd|velocity, advance, rateofadvance, ar, 推进|掘进 速度|速率, "
        "掘進|ジャッキ 速度|スピード, vortriebsgeschwindigkeit",
        units=SPEED, usual=(1, 300), possible=(-1000, 1000),
        with_unit="penetration |rate|speed, rateofpenetration, rop, pr, speed",
    ),
    "upper_pressure": Column(
        f"upper|top|crown {_PRESSURE}, {_PRESSURE} upper|top|crown, uep, "
        f"上|上部|顶部 {_CHAMBER}, {_CHAMBER} 上",
        units=PRESSURE, usual=(-0.05, 1), possible=(-0.09, 3),
    ),
    "lower_pressure": Column(
        f"lower|bottom|invert {_PRESSURE}, {_PRESSURE} lower|bottom|invert, lep, "
        f"下|下部|底部 {_CHAMBER}, {_CHAMBER} 下",
        units=PRESSURE, usual=(-0.05, 1), possible=(-0.09, 3),
    ),
    # Features that a file may hold ready-made. They are read only where its sensors fall short.
    "PR": Column(
        "pr, penetration, |刀盘 贯入度",
        units=DEPTH, usual=(0.2, 150), possible=(0, 200), with_unit="penetrationrate, advance, p",
    ),
    "MF": Column("mf, F/A |MF", units={"kN/m2 kPa": 1, "MPa": 1e3}, possible=(0, inf)),
    "MT": Column("mt, T/D3 |MT", units={"kN/m2 kPa": 1, "MPa": 1e3}, possible=(0, inf)),
    "FPI": Column("fpi, field penetration index", units={"kN/mm kN/mm/r kN/mm/rev": 1}),
    "TPI": Column("tpi, torque penetration index", units={"kN·m/mm kN·m/mm/r kN·m/mm/rev": 1}),
    "SE": Column("se, specific energy, 比能", units={"kW·h/m3": 1, "MJ/m3": 1 / 3.6}),
    # A historian's rows, and a unit that has a column of its own.
    "tag": Column(
        "tag|channel|signal|parameter|variable|sensor|point|item |name, "
        "测点|参数|变量|标签 |名|名称",
        "text", fallback="name, tag|channel|signal|sensor|point id",
    ),
    "value": Column("|tag value, val, reading, wert, messwert, 值, 数值, 参数值"),
    "quality": Column("quality, status, 质量", "text"),
    "unit": Column("|eng|engineering unit|units, uom, einheit, 单位, 単位", "text"),
    # Tables of labels.
    "row": Column("row |no|number", "place"),
    "from_row": Column("from|start|first row", "place"),
    "to_row": Column("to|end|last row", "place"),
    "from": Column("from, start, 起点", "place", LENGTH),
    "to": Column("to, end, 终点", "place", LENGTH),
    "from_ring": Column("from|start|first ring, ring from|start, 起始|开始 环|环号", "place"),
    "to_ring": Column("to|end|last ring, ring to|end, 终止|结束 环|环号", "place"),
    "from_chainage": Column(
        f"from|start {_ALONG}, {_ALONG} from|start, 起始|起点|开始 里程|桩号", "place", LENGTH
    ),
    "to_chainage": Column(
        f"to|end {_ALONG}, {_ALONG} to|end, 终止|终点|结束 里程|桩号", "place", LENGTH
    ),
    "radius": Column("radius, 半径", units=LENGTH | {"rings ring 环": 1}),
}  # fmt: skip

# Words that leave a header's meaning as it is, and words that make it another quantity.
_NEUTRAL = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:mean|avg|average|actual|act|measured|value|pv)"
    r"(?![a-z])|平均值?|均值|实际值?|实测值?"
)
_LIKE_A_UNIT = re.compile(
    r"[A-Za-z]{1,3}([/·*][A-Za-z]{1,3}[23]?)+|(da|[kKM])N\w{0,2}|\w{0,3}(Nm|Pa|bar|lbs?|tons?)"
)
_POSITION = re.compile(  # of a sensor, in brackets where a unit might be
    r"(?i)[(\[【]((?:[左右上下中顶底部侧#号 -]|left|right|top|bottom|upper|lower|crown|invert"
    r"|cent(?:re|er)|middle|no\.? ?\d+|\d+(?=[#号]))+)[)\]】]"
)
OTHER_PART = re.compile(
    r"(?i)screw|auger|conveyor|belt|motor|pump|erector|agitator|crusher|gripper|fan\b|schnecke"
    r"|螺旋|螺机|皮带|电机|泵|拼装|撑靴"
)
OTHER_VALUE = re.compile(
    r"(?i)(?<![a-z])(set|setpoint|sp|target|limit|max|min|maximum|minimum|std|index|ratio|rated)"
    r"(?![a-z])|设定|给定|目标|限|最大|最小|指数|额定|方差"
)


class Meaning(NamedTuple):
    name: str = ""  # ours, or none
    unit: str = ""  # as stated, which may be no unit of that column
    rank: int = 0  # where two headers have one name, the lower wins


def plain(text: str) -> str:
    """Without case, spaces or punctuation, but with a per cent sign, which changes the meaning."""
    return re.sub(r"[^\w%]|_", "", unicodedata.normalize("NFKC", text).casefold())


def _unit_key(unit: str) -> str:
    return plain(re.sub(r"/|\bper\b", "per", unicodedata.normalize("NFKC", unit)))


def _spellings(patterns: str) -> set[str]:
    choices = ([word.split("|") for word in pattern.split()] for pattern in patterns.split(","))
    return {plain("".join(words)) for each in choices for words in product(*each)} - {""}


_HEADERS = {text: name for name, column in COLUMNS.items() for text in _spellings(column.headers)}
_FALLBACKS = {text: name for name, each in COLUMNS.items() for text in _spellings(each.fallback)}
_WITH_UNIT = {name: _spellings(column.with_unit) for name, column in COLUMNS.items()}
_UNITS = {
    name: {_unit_key(unit): size for units, size in column.units.items() for unit in units.split()}
    for name, column in COLUMNS.items()
}
_ANY_UNIT = {"%", "mm", *(unit for name in _UNITS if name != "radius" for unit in _UNITS[name])}


def kind_of(name: str) -> str:
    """The kind of a column of ours, of one in `extra=`, or of one that holds another's unit."""
    return COLUMNS[name].kind if name in COLUMNS else "text" if "unit" in name else "number"


def units_of(name: str) -> dict[str, float]:
    """One spelling of each of a column's units, with its size. The first is ours."""
    return {units.split()[0]: size for units, size in COLUMNS[name].units.items()}


def unit_size(name: str, unit: str) -> float | None:
    """What one `unit` of a column is in our unit, or None if it is no unit of that column."""
    if not COLUMNS[name].units:  # anything may stand beside a ring or a time, except a length
        return None if _unit_key(unit) in {"mm", *_UNITS["chainage"]} else 1.0
    return _UNITS[name].get(_unit_key(unit)) if _unit_key(unit) else 1.0


@lru_cache(4096)
def is_known_unit(text: str) -> bool:
    return _unit_key(text) in _ANY_UNIT


@lru_cache(4096)
def is_unit(text: str) -> bool:
    """Whether it is a unit that we know, or is written like one."""
    bracketed = re.fullmatch(r"[(\[\uff08].*[)\]\uff09]", text)
    return bool(bracketed or _LIKE_A_UNIT.fullmatch(text)) or is_known_unit(text)


@lru_cache(4096)
def meaning(header: str, beside: str = "") -> Meaning:
    """What a header says. It is one of ours only if all of it, but for a unit, is.

    `beside` is a unit from another row.
    """
    text = unicodedata.normalize("NFKC", header).strip()
    text = re.sub(r"(?i)^\[\d+\]|\d+bit$", "", text)  # a logger's channel number and word size
    if _HEADERS.get(plain(text)) == "value" or plain(text) in _FALLBACKS:
        return Meaning(_FALLBACKS.get(plain(text), "value"), beside.strip("()[]"), 5)
    if position := _POSITION.search(text):
        text = f"{position[1]} {text.replace(position[0], '')}"
    text, rank = _NEUTRAL.subn("", text)
    text = re.sub(r"[(\[]\s*[)\]]", "", text).strip(" _")
    beside = unicodedata.normalize("NFKC", beside).strip("()[]")
    if plain(text) in _HEADERS and text != "Pr":  # hard-rock sites' symbol for the advance rate
        cuts = [(text, beside)]
    elif bracket := re.fullmatch(r"(?s)(.*?)[(\[【](.*)[)\]】]", text):
        cuts = [(bracket[1], bracket[2])]
    else:
        cuts = [(text[: m.start()], text[m.end() :]) for m in re.finditer(r"[\s_/,]", text[:80])]
        # A lone capital after an unknown word, as in "Total T", is a symbol and not tonnes.
        cuts = [(stem, unit) for stem, unit in cuts if unit not in "TNM" or plain(stem) in _HEADERS]
        cuts = [cut for cut in cuts if is_known_unit(cut[1]) or _LIKE_A_UNIT.fullmatch(cut[1])]
        cuts += [(text, beside)] * bool(beside)
    for stem, unit in cuts:
        name = _HEADERS.get(plain(stem), "")
        if name and unit_size(name, unit):
            return Meaning(name, unit, rank)
        for other, stems in _WITH_UNIT.items():
            if plain(stem) in stems and _unit_key(unit) in _UNITS[other]:
                return Meaning(other, unit, rank + 2)
        if name and not is_other(unit) and (name, unit) != ("advance_rate", "mm"):  # a stroke
            return Meaning(name, unit, 9)  # to be refused, unless another column serves
    return Meaning("", cuts[0][1] if cuts and not is_other(cuts[0][1]) else beside)


def is_other(text: str) -> bool:
    """Whether it speaks of another part of the machine, or of a set-point or a statistic."""
    return bool(OTHER_PART.search(text) or OTHER_VALUE.search(re.sub(r"(?i)/ ?min", "", text)))


def likeness(name: str, header: str) -> int:
    """2 if a header that we do not know is nearly `name`, and 1 if it only mentions it."""
    if header.isdigit():  # a logger's number for the channel
        return 0
    unit = meaning(header).unit
    stem = unicodedata.normalize("NFKC", header).rsplit(unit or "\0", 1)[0]
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stem).casefold())
    phrases = {*words, *map("".join, pairwise(words))}
    known = [text for text, ours in _HEADERS.items() if ours == name and text != "ar"]
    mentions = any(text in (phrases if text.isascii() else stem) for text in known)
    mistyped = get_close_matches(plain(stem), known, 1, 0.83 if stem.isascii() else 0.75)
    unsure = name == "advance_rate" and plain(stem) in _WITH_UNIT[name] - {"speed"}
    if not (mentions or mistyped or unsure):
        return 0
    other = is_other(header) or re.search(r"(?i)\d|%|pres|stroke|time|压|程|量|间", stem)
    return 1 if other or (is_unit(unit) and not unit_size(name, unit)) else 2
