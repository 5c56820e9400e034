"""A report's pictures, each from one table. They are narrow, so that a phone can show them."""

from collections.abc import Sequence
from textwrap import shorten, wrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tbmlib.data.mechanics import UNITS
from tbmlib.notebook.style import BLACK, BLUE, GREY, SKY, class_colours, log_scale, subplots
from tbmlib.reports.rendering import words

WIDTH = 5.6  # inches
INK, ALARM, PALE = "#333333", "#F7D4D4", "#E4E4E4"
ZONES = ("#CFC6AE", "#EAE4D4")  # by turns
STATES = {"boring_hours": BLUE, "standstill_hours": SKY, "unlogged_hours": PALE}
STRIPS = ["zone", "logged", "model"]
NOT_CHANNELS = ["drive", "ring", "chainage", "time", "alarm", "broken", *STRIPS, *STATES]
ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3}


def plot_drive(points: pd.DataFrame, first: bool, ring: str = "ring") -> Figure | None:
    """The `first` three channels along the drive, under its zones and ground; or else the rest.

    `ring` is what the numbers on the axis are called.
    """
    channels = [name for name in points if name not in NOT_CHANNELS]
    channels = channels[:3] if first else channels[3:]
    if points.empty or not channels:
        return None
    strips = [name for name in STRIPS if first and name in points and points[name].count()]
    timed = "boring_hours" in points
    strips += ["log"] if timed else ["gaps"] * bool(points["broken"].any())
    heights = [0.24] * len(strips) + [0.95] * len(channels)
    figure, axes = subplots(
        len(heights), size=(WIDTH, sum(heights) + 1.2), sharex=True, height_ratios=heights,
        squeeze=False,
    )  # fmt: skip
    axes, legend = axes[:, 0], dict[str, str]()
    for ax, strip in zip(axes, strips, strict=False):
        legend |= _strip(ax, strip, points)
    shaded = _bars(points["alarm"]).get(True, [])
    for ax, channel in zip(axes[len(strips) :], channels, strict=True):
        values = points[channel].astype(float)
        _line(ax, values, points["broken"], color=INK, lw=0.8)
        ax.broken_barh(shaded, (0, 1), color=ALARM, lw=0.6, transform=ax.get_xaxis_transform())
        name = (
            words.name(channel)
            if len(words.name(channel)) < 22 or channel not in UNITS
            else channel
        )
        lines = wrap(shorten(words.capital(name) if channel in UNITS else name, 36), 13)
        ax.set_ylabel(
            "\n".join([*lines, *[f"({UNITS.get(channel)})"] * (channel in UNITS)]), size=9
        )
        ends = 1.1 * values.fillna(0).min(), 1.1 * values.fillna(0).max()
        low, high = min(ends[0], 0), max(ends[1], 0) if any(ends) else 1
        ax.set_ylim(low - 0.04 * (high - low), high)  # so that a zero shows above the axis
        ax.yaxis.set_major_formatter("{x:,g}")
    legend |= {"alarm": ALARM} if shaded else {}
    if legend:
        handles = [Patch(color=shade, label=name[:24]) for name, shade in legend.items()]
        across = 6 if max(map(len, legend)) < 6 else 4
        figure.legend(handles=handles, loc="outside upper center", ncols=across, fontsize=9)  # type: ignore[call-overload]
    figure.align_ylabels(axes[len(strips) :])
    _along(axes, points, ring)
    return figure


def _strip(ax: Any, strip: str, points: pd.DataFrame) -> dict[str, str]:
    """Draw a band above the channels, and give its entries for the legend."""
    ax.set(yticks=[0.5], yticklabels=[words.capital(strip)], ylim=(0, 1))
    ax.tick_params(length=0)
    ax.grid(False)
    ax.spines[:].set_visible(False)
    if strip == "gaps":
        ax.vlines(np.flatnonzero(points["broken"]) - 0.5, 0.1, 0.9, color=INK, lw=0.6)
        return {}
    if strip == "log":
        shares = points[list(STATES)].div(points[list(STATES)].sum(axis=1), axis=0)
        edges, tops = np.arange(len(points) + 1) - 0.5, shares.cumsum(axis=1)
        for state, shade in reversed(STATES.items()):
            ax.stairs(tops[state], edges, fill=True, color=shade, antialiased=False)
        return {n.removesuffix("_hours"): shade for n, shade in STATES.items() if shares[n].any()}
    if strip == "zone":
        for zone, bars in _bars(points[strip]).items():
            ax.broken_barh(bars, (0, 1), fc=ZONES[int(zone) % 2])
            start, width = max(bars, key=lambda bar: bar[1])
            if width > len(points) * len(words.label(zone)) / 48:
                ax.text(
                    start + width / 2, 0.45, words.label(zone), ha="center", va="center", size=8
                )
        return {}
    colours, met = class_colours(points[strip].cat.categories), _bars(points[strip])
    for ground, bars in met.items():
        ax.broken_barh(bars, (0, 1), fc=colours[ground])
    return {str(ground): shade for ground, shade in colours.items() if ground in met}


def _line(ax: Any, values: pd.Series, broken: pd.Series, **style: Any) -> None:
    """A line that is lifted before each `broken` point. A point left alone gets a dot."""
    breaks = np.flatnonzero(broken)
    x, y = (np.insert(np.asarray(v, float), breaks, np.nan) for v in (range(len(values)), values))
    blank = np.pad(np.isnan(y), 1, constant_values=True)
    alone = (blank[:-2] & blank[2:]) | (len(values) < 50)
    ax.plot(x, y, marker=".", markevery=alone, ms=4 if len(values) < 50 else 1.5, **style)


def plot_hours(parts: pd.DataFrame) -> Figure:
    """Each day's or week's hours, as they divide."""
    figure, ax = subplots(size=(WIDTH, 2.7))
    below = np.zeros(len(parts))
    for state, shade in STATES.items():
        label = state.removesuffix("_hours")
        ax.bar(parts.index, parts[state], bottom=below, color=shade, label=label)
        below += parts[state].to_numpy()
    ax.set(ylabel="Hours")
    ax.legend(**ABOVE)
    _by_date(ax, parts)
    return figure


def plot_metres(parts: pd.DataFrame) -> Figure:
    """Each day's or week's advance."""
    figure, ax = subplots(size=(WIDTH, 2.2))
    ax.bar(parts.index, parts["metres"], color=BLUE)
    ax.set(ylabel="Advance (m)")
    _by_date(ax, parts)
    return figure


def _by_date(ax: Any, parts: pd.DataFrame) -> None:
    ticks = parts["start"][:: -(-len(parts) // 7)]
    ax.set_xticks(ticks.index, [f"{day.day} {day:%b}\n{day:%Y}" for day in ticks], size=9)
    ax.grid(False, axis="x")


def plot_ring_times(rings: pd.DataFrame, estimated: bool) -> Figure:
    """Each ring's hours of boring, and its hours since the ring before."""
    figure, ax = subplots(size=(WIDTH, 2.8))
    size = 4 if len(rings) < 200 else 1.5
    # A ring with no stop has both at one place, so the grey one is a hoop around the blue.
    hoop = {"color": GREY, "mfc": "none", "ms": 1.7 * size, "mew": 0.7}
    marks: dict[str, Any] = {
        "boring_hours": {"color": BLUE, "ms": size, "label": "boring" + ", estimated" * estimated},
        "cycle_hours": hoop | {"label": "since the ring before"},
    }
    for column, hours in rings.filter(list(marks)).dropna(axis=1, how="all").items():
        ax.plot(hours.where(hours > 0), "o", **marks[column])
    ax.set(ylabel="Hours", ymargin=0.1)
    log_scale(ax.yaxis)
    ax.autoscale(axis="y")
    ax.legend(markerscale=5 / size, **ABOVE)
    _along([ax], rings)
    return figure


def plot_forecast(forecasts: pd.DataFrame) -> Figure:
    """Torque beside its forecast, over the last two hours of boring. A grey line is a stop."""
    figure, ax = subplots(size=(WIDTH, 2.8))
    minutes = forecasts[forecasts["unseen"]].dropna(subset=["torque", "forecast"]).tail(120)
    minutes = minutes.reset_index(drop=True)
    stops = minutes["time"].diff() > pd.Timedelta(minutes=1)
    spread = minutes["upper"] - minutes["lower"]
    band = {"color": SKY, "alpha": 0.45, "lw": 0, "label": "expected range"}
    ax.bar(minutes.index, spread, 1, minutes["lower"], **band)
    _line(ax, minutes["forecast"], stops, color=BLUE, lw=1, label="forecast")
    _line(ax, minutes["torque"], stops, color=BLACK, lw=0.8, label="measured")
    for stop in np.flatnonzero(stops):
        ax.axvline(stop - 0.5, color=GREY, lw=0.8, ls=":")
    ax.set(ylabel=words.heading("torque"), ylim=(0, 1.3 * minutes["torque"].max()))
    ax.yaxis.set_major_formatter("{x:,g}")
    ax.legend(**ABOVE)
    _along([ax], minutes)
    return figure


def _bars(values: pd.Series) -> dict[Any, list[tuple[float, int]]]:
    """For each value, the left edge and the width of each run of it."""
    codes, names = pd.factorize(values)
    starts = np.flatnonzero(np.diff(codes, prepend=-2))
    bars: dict[Any, list[tuple[float, int]]] = {}
    for start, width in zip(starts, np.diff(starts, append=len(codes)), strict=True):
        if codes[start] >= 0:
            bars.setdefault(names[codes[start]], []).append((start - 0.5, width))
    return bars


def _along(axes: Sequence[Any], points: pd.DataFrame, ring: str = "ring") -> None:
    """Mark an axis of rows with rings, chainages and dates, and part one drive from the next."""
    ticks = np.unique(np.linspace(0.04, 0.92, 5) * len(points) // 1).astype(int)
    lines = {}
    if "drive" in points and points["drive"].nunique() > 1:
        lines["drive"] = points["drive"][ticks].str[:10]
        for ax in axes:
            for start in np.flatnonzero(points["drive"] != points["drive"].shift())[1:]:
                ax.axvline(start - 0.5, color=BLACK, lw=1.2)
    if "ring" in points:
        lines[ring] = points["ring"].ffill()[ticks].map(words.label)
    if "chainage" in points:
        lines["chainage (m)"] = points["chainage"].ffill()[ticks].map(lambda m: words.fixed(m, 0))
    if "time" in points:
        times = points["time"][ticks]
        span = points["time"].max() - points["time"].min()
        year = " %y" if span > pd.Timedelta(days=180) else ""
        lines["date"] = times.map(lambda time: f"{time.day} {time:%b{year}}")
        if span < pd.Timedelta(days=8) and (times != times.dt.normalize()).any():
            lines["time"] = times.dt.strftime("%H:%M")
    ax = axes[-1]
    ax.set_xticks(ticks, ["\n".join(parts) for parts in zip(*lines.values(), strict=True)], size=9)
    ax.set_xlim(-0.5, len(points) - 0.5)
    names = "\n".join(map(words.capital, lines))
    ax.annotate(
        names, (0, 0), (-22, -7), "axes fraction", "offset points", ha="right", va="top", size=9
    )
