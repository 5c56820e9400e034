"""The ground paper's figures of uncertainty (Figs 11–16), and of the decisions it supports."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tbmlib.ground.figures import drives, shade_ground
from tbmlib.ground.perturbation import AMBIGUOUS, CONFIDENT
from tbmlib.notebook.style import (
    BLACK,
    GREY,
    PINK,
    RED,
    class_colours,
    colour,
    legend_above,
    subplots,
)


def plot_bootstrap(bands: pd.DataFrame) -> Figure:
    """Figs 11 and 12: a panel for each value of `ground`, with training beside test."""
    panels = bands.groupby("ground", sort=False)
    size = (max(7.5, 3.2 * len(panels)), 3.9)
    figure, axes = subplots(1, len(panels), size=size, sharey=True, squeeze=False)
    for ax, (ground, panel) in zip(axes.flat, panels, strict=True):
        for k, (part, rows) in enumerate(panel.groupby("part", sort=False)):
            x = np.arange(len(rows)) + (0.3 * k - 0.15)
            ax.vlines(x, rows["low95"], rows["high95"], colour(k), label=f"{part}, 95%")
            ax.vlines(x, rows["low50"], rows["high50"], colour(k), lw=9, label=f"{part}, 50%")
            ax.plot(x, rows["estimate"], "o", mfc="white", mec=BLACK, ms=5, label="estimate")
        ax.set(title=ground.capitalize(), xlim=(-0.5, len(rows) - 0.5))
        ax.set_xticks(range(len(rows)), rows["metric"])
    axes[0, 0].set_ylabel("Score (0 to 1)")
    legend_above(figure, *axes.flat)
    return figure


def plot_class_stability(stability: pd.DataFrame, ground: str) -> Figure:
    """Figs 13–15: each test ring of one class under perturbation, least sure first."""
    rings = stability[stability["ground"] == ground].sort_values("probability", kind="stable")
    shade = class_colours(stability["ground"].cat.categories)[ground]
    figure, (top, bottom) = subplots(2, size=(8.5, 4.8), sharex=True, height_ratios=[3, 1])
    x = np.arange(1, len(rings) + 1)
    for band, alpha in (("95", 0.35), ("50", 1)):
        low, high = rings[f"low{band}"], rings[f"high{band}"]
        top.bar(x, high - low, 0.7, low, color=shade, alpha=alpha, label=f"{band}% of draws")
    top.plot(x, rings["probability"], ".", color=BLACK, ms=4, label="unperturbed")
    top.axhline(0.5, color=GREY, ls="--", lw=1, label="decision threshold")
    top.set(ylabel=f"Probability of {ground}", ylim=(-0.02, 1.02))
    bottom.bar(x, 100 * rings["flip_rate"], 0.7, color=shade)
    bottom.set(xlabel=f"Test rings that are truly {ground}, least sure first", xmargin=0.01)
    bottom.set(ylabel="Flips (%)", ylim=(0, max(55, 105 * rings["flip_rate"].max())))
    legend_above(figure, top)
    return figure


def plot_amplitudes(means: pd.DataFrame) -> Figure:
    """Fig. 16: `flip_rate` and `piw95` of each `ground` against `amplitude`."""
    figure, (flips, widths) = subplots(1, 2, size=(8.5, 3.6))
    colours = class_colours(means["ground"])
    for k, (name, rows) in enumerate(means.groupby("ground")):
        line = {"marker": "os^Dv"[k % 5], "color": colours[name], "label": name}
        flips.plot(100 * rows["amplitude"], 100 * rows["flip_rate"], **line)
        widths.plot(100 * rows["amplitude"], rows["piw95"], **line)
    labels = {flips: "Mean flip rate (%)", widths: "Mean PIW95 (probability)"}
    for ax, label in labels.items():
        ax.set(xlabel="Perturbation (± %)", ylabel=label, ylim=(0, None))
        ax.set_xticks(100 * means["amplitude"].unique())
    legend_above(figure, flips)
    return figure


def plot_reliability(curves: Mapping[str, pd.DataFrame]) -> Figure:
    """A panel for each class, and a curve for each named set of probabilities.

    A bin's interval runs from `low` to `high`.
    """
    classes = next(iter(curves.values()))["ground"].unique()
    figure, axes = subplots(1, len(classes), size=(9.5, 3.8), sharey=True, squeeze=False)
    for ax, name in zip(axes.flat, classes, strict=True):
        ax.plot([0, 1], [0, 1], color=GREY, ls="--", lw=1, label="perfect")
        for shade, (label, table) in zip((BLACK, PINK), curves.items(), strict=False):
            bins = table[table["ground"] == name]
            points = bins["probability"], bins["frequency"]
            ax.plot(*points, color=shade, lw=1, label=label)
            ax.vlines(points[0], bins["low"], bins["high"], shade, lw=2.5, alpha=0.3)
            ax.scatter(*points, 8 * np.sqrt(bins["rings"]), shade, alpha=0.7, clip_on=False)
        ax.set(title=name, xlabel="Predicted probability")
    axes[0, 0].set_ylabel("Observed frequency, with 95% interval")
    legend_above(figure, *axes.flat)
    return figure


def plot_regimes(rings: pd.DataFrame, decisions: pd.DataFrame) -> Figure:
    """The test rings along each drive, with their regime, errors and warnings."""
    parts = drives(rings.filter(["drive", "ring", "ground"]).join(decisions))
    figure, axes = subplots(len(parts), size=(9, 0.8 + 2.6 * len(parts)), squeeze=False)
    for ax, (title, part) in zip(axes.flat, parts, strict=True):
        shade_ground(ax, part, top=0.07, alpha=1)
        tested = part.dropna(subset="regime")
        ax.vlines(tested["ring"], tested["low95"], tested["high95"], GREY, lw=0.8)
        marks: list[tuple[str, pd.Series, dict[str, Any]]] = [
            (CONFIDENT, tested["regime"] == CONFIDENT, {"marker": ".", "color": BLACK}),
            (AMBIGUOUS, tested["regime"] == AMBIGUOUS, {"marker": "o", "color": PINK, "ms": 5}),
            ("warning", tested["warning"], {"marker": "s", "mfc": "none", "mec": BLACK, "ms": 10}),
            ("wrong", tested["wrong"], {"marker": "x", "color": RED, "ms": 8, "mew": 1.5}),
        ]
        for label, chosen, mark in marks:
            rows = tested[chosen.astype(bool)]
            ax.plot(rows["ring"], rows["probability"], ls="", label=label, **mark)
        ax.set(title=title, xlabel="Ring", xmargin=0.01, ylim=(-0.1, 1.06))
        ax.set_ylabel("Probability of the\npredicted ground")
    legend_above(figure, *axes.flat, columns=4)
    return figure
