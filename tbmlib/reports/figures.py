"""A report's pictures. They are narrow, so that a phone can show them, and share one axis."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator

from tbmlib.data.mechanics import UNITS
from tbmlib.notebook.style import BLACK, BLUE, GREY, SKY, colour, subplots
from tbmlib.reports import words
from tbmlib.reports.time import STATES

WIDTH = 5.6  # inches
MOST_POINTS = 600
INK, EVENT, PALE = "#333333", "#F7D4D4", "#E4E4E4"


def plot_drive(
    steps: pd.DataFrame, columns: Sequence[str], strips: Sequence[str], classes: Sequence[Any]
) -> Figure:
    """Sensors along the drive, shaded where `event` is true, under strips of `zone` or of ground.

    A class's colour is its position in `classes`.
    """
    heights = [0.24] * len(strips) + [0.95] * len(columns)
    figure, axes = subplots(
        len(heights), size=(WIDTH, sum(heights) + 1.1), sharex=True, height_ratios=heights,
        squeeze=False,
    )  # fmt: skip
    axes, steps = axes[:, 0], steps.reset_index(drop=True)
    colours = {ground: colour(position) for position, ground in enumerate(classes)}
    legend = {}
    for ax, strip in zip(axes, strips, strict=False):
        ax.set(yticks=[0.5], yticklabels=[words.capital(strip)], ylim=(0, 1))
        ax.tick_params(length=0)
        ax.grid(False)
        ax.spines[:].set_visible(False)
        for value, bars in _bars(steps[strip]).items():
            if strip == "zone":
                ax.broken_barh(bars, (0, 1), fc=PALE if value % 2 else "#C4C4C4")
                start, width = max(bars, key=lambda bar: bar[1])
                if width > len(steps) * len(f"{value:.0f}") / 48:
                    middle = start + width / 2
                    ax.text(middle, 0.45, f"{value:.0f}", ha="center", va="center", size=8)
            else:
                ax.broken_barh(bars, (0, 1), fc=colours[value])
                legend[value] = colours[value]
    # Medians of neighbours keep a long drive legible, and quick to draw.
    stride = -(-len(steps) // MOST_POINTS)
    points = steps[columns].assign(x=steps.index).groupby(steps.index // stride).median()
    shaded = _bars(steps["event"]).get(True, [])
    for ax, column in zip(axes[len(strips) :], columns, strict=True):
        ax.plot(points["x"], points[column], color=INK, lw=0.8, marker="." * (len(steps) < 50))
        ax.broken_barh(shaded, (0, 1), color=EVENT, lw=0.6, transform=ax.get_xaxis_transform())
        label = words.capital(words.name(column)) if len(words.name(column)) < 17 else column
        ax.set_ylabel(f"{label}\n({UNITS[column]})", size=9)
        ax.set_ylim(0, 1.1 * points[column].fillna(0).quantile(0.995) or 1)
        ax.yaxis.set_major_formatter("{x:,g}")
    handles = [Patch(color=legend[c], label=str(c)[:24]) for c in classes if c in legend]
    handles += [Patch(color=EVENT, label="event")] * bool(shaded)
    if handles:
        across = 6 if all(len(str(c)) < 6 for c in legend) else 4
        figure.legend(handles=handles, loc="outside upper center", ncols=across, fontsize=9)  # type: ignore[call-overload]
    figure.align_ylabels(axes[len(strips) :])
    _along(axes, steps)
    return figure


def plot_hours(parts: pd.DataFrame) -> Figure:
    """Each day's or week's hours, as they divide, and the `ring` reached by its end."""
    figure, ax = subplots(size=(WIDTH, 2.9))
    below = np.zeros(len(parts))
    for state, shade in zip(STATES, (BLUE, SKY, PALE), strict=True):
        label = state.removesuffix("_hours")
        ax.bar(range(len(parts)), parts[state], bottom=below, color=shade, label=label)
        below += parts[state].to_numpy()
    ticks = parts[:: -(-len(parts) // 7)]
    rings = ["" if pd.isna(ring) else f"\n{ring:.10g}" for ring in ticks["ring"]]
    dates = [f"{start.day} {start:%b}\n{start:%Y}" for start in ticks["start"]]
    ax.set_xticks(ticks.index, np.char.add(dates, rings), size=9)
    ax.set(ylabel="Hours", xlabel="Date, and the ring reached" if parts["ring"].any() else "Date")
    ax.grid(False, axis="x")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return figure


def plot_ring_times(rings: pd.DataFrame, columns: Mapping[str, str]) -> Figure:
    """Hours for each ring. `columns` gives each one's label."""
    figure, ax = subplots(size=(WIDTH, 2.8))
    rings = rings.reset_index(drop=True)
    size = 4 if len(rings) < 200 else 1.5
    for column, label in columns.items():
        # A ring with no stop has both at one place, so the grey one is a hoop around the blue.
        hoop = {"color": GREY, "mfc": "none", "ms": 1.7 * size, "mew": 0.7}
        mark = {"color": BLUE, "ms": size} if column == "boring_hours" else hoop
        ax.plot(rings[column].where(rings[column] > 0.1), "o", label=label, **mark)
    ax.set(yscale="log", ylabel="Hours")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.yaxis.set(major_formatter="{x:g}", minor_formatter="")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, markerscale=5 / size)
    _along([ax], rings)
    return figure


def plot_forecast(minutes: pd.DataFrame) -> Figure:
    """Torque beside its forecast, over consecutive minutes of boring."""
    figure, ax = subplots(size=(WIDTH, 2.8))
    minutes = minutes.reset_index(drop=True)
    band = minutes.index, minutes["lower"], minutes["upper"]
    ax.fill_between(*band, color=SKY, alpha=0.45, lw=0, label="expected range")
    ax.plot(minutes["forecast"], color=BLUE, lw=1, label="forecast")
    ax.plot(minutes["torque"], color=BLACK, lw=0.8, label="measured")
    ax.set(ylabel=words.heading("torque"), ylim=(0, 1.3 * minutes["torque"].max()))
    ax.yaxis.set_major_formatter("{x:,g}")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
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


def _along(axes: Any, steps: pd.DataFrame) -> None:
    """Mark an axis of rows with rings, chainages and dates, and part one drive from the next."""
    ticks = np.unique(np.linspace(0.04, 0.92, 5) * len(steps) // 1).astype(int)
    lines = {}
    if steps["drive"].nunique() > 1:
        lines["drive"] = steps["drive"][ticks].str[:10]
        for ax in axes:
            for start in np.flatnonzero(steps["drive"] != steps["drive"].shift())[1:]:
                ax.axvline(start - 0.5, color=BLACK, lw=1.2)
    for place, form in (("ring", "{:.10g}"), ("chainage", "{:,.0f}")):
        if place in steps:
            lines[place] = steps[place].ffill().bfill()[ticks].map(form.format)
    if "time" in steps:
        times = steps["time"][ticks]
        span = steps["time"].max() - steps["time"].min()
        year = " %y" if span > pd.Timedelta(days=180) else ""
        lines["date"] = times.map(lambda time: f"{time.day} {time:%b{year}}")
        if span < pd.Timedelta(days=4) and (times != times.dt.normalize()).any():
            lines["time"] = times.dt.strftime("%H:%M")
    ax = axes[-1]
    ax.set_xticks(ticks, ["\n".join(parts) for parts in zip(*lines.values(), strict=True)], size=9)
    ax.set_xlim(-0.5, len(steps) - 0.5)
    names = "\n".join(map(words.capital, lines))
    ax.annotate(
        names, (0, 0), (-22, -7), "axes fraction", "offset points", ha="right", va="top", size=9
    )
