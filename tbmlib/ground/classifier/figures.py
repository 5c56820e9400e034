"""Figures of the classifier, and of how honestly it is scored."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tbmlib.ground.classifier.model import OURS
from tbmlib.ground.figures import drives, shade_ground
from tbmlib.ground.models import PAPER
from tbmlib.notebook.style import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    RED,
    colour,
    legend_above,
    subplots,
)

COLOURS = {PAPER: ORANGE, OURS: GREEN}


def plot_splits(accuracy: pd.DataFrame, headline: float) -> Figure:
    """A dot for each split and model, against the paper's headline."""
    figure, ax = subplots(size=(7.5, 1.4 + 0.7 * accuracy.shape[1]))
    for place, (name, scores) in enumerate(accuracy.items()):
        stacked = (
            scores.groupby(scores).cumcount() - (scores.groupby(scores).transform("size") - 1) / 2
        )
        ax.plot(scores, place + 0.13 * stacked, "o", ms=5, color=COLOURS.get(name, GREY))
    ax.axvline(headline, color=BLACK, ls="--", lw=1, label=f"the paper's headline, {headline}")
    ax.set(xlabel="Test accuracy of one random split", ylim=(accuracy.shape[1] - 0.5, -0.5))
    ax.set_yticks(range(accuracy.shape[1]), accuracy.columns)
    legend_above(figure, ax)
    return figure


def plot_gains(tables: Mapping[str, pd.DataFrame], reference: str = PAPER) -> Figure:
    """A panel for each protocol. A bar is the 95% interval of the gain over the reference."""
    models = next(iter(tables.values())).index
    size = (3.5 + 2.1 * len(tables), 1.4 + 0.36 * len(models))
    figure, axes = subplots(1, len(tables), size=size, sharey=True, squeeze=False)
    for ax, (protocol, table) in zip(axes.flat, tables.items(), strict=True):
        base, shades = table["accuracy"][reference], [COLOURS.get(m, GREY) for m in table.index]
        ax.axvline(base, color=ORANGE, ls="--", lw=1, label=reference)
        ax.hlines(
            table.index,
            base + table["low"],
            base + table["high"],
            shades,
            label="95% interval of the gain",
        )
        ax.scatter(table["accuracy"], table.index, color=shades, zorder=3)
        ax.set(title=protocol.capitalize(), xlabel="Accuracy")
        ax.locator_params("x", nbins=4)
    axes[0, 0].set_ylim(len(models) - 0.5, -0.5)
    legend_above(figure, axes[0, 0])
    return figure


def plot_probabilities(rings: pd.DataFrame, probabilities: np.ndarray, regime: pd.Series) -> Figure:
    """Each class's probability along each drive, over the known ground and the regime."""
    names = rings["ground"].cat.categories
    table = rings.filter(["drive", "ring", "ground"]).assign(regime=regime, row=range(len(rings)))
    parts = drives(table)
    figure, axes = subplots(len(parts), size=(9, 0.9 + 2.4 * len(parts)), squeeze=False)
    for ax, (title, part) in zip(axes.flat, parts, strict=True):
        shade_ground(ax, part, top=0.08, alpha=1)
        layers = probabilities[part["row"]].T
        shades = [colour(k) for k in range(len(names))]
        ax.stackplot(part["ring"], layers, colors=shades, alpha=0.6, lw=0, step="mid")
        for name, shade, height in (("ambiguous", PINK, 1.05), ("unfamiliar", BLACK, 1.12)):
            marked = part["ring"][part["regime"] == name]
            ax.plot(marked, np.full(len(marked), height), "|", color=shade, ms=6, label=name)
        ax.set(title=title, xlabel="Ring", ylabel="Probability", xmargin=0, ylim=(-0.18, 1.18))
        ax.set_yticks([-0.125, 0, 0.5, 1], ["known", "0", "0.5", "1"])
        ax.grid(False)
    legend_above(figure, *axes.flat, columns=5)
    return figure


def plot_lateness(late: pd.DataFrame) -> Figure:
    """How many changes of ground each model has seen, ring by ring."""
    figure, ax = subplots(size=(7.5, 3.2))
    rings = np.arange(11)
    for name, delays in late.items():
        ax.plot(rings, [(delays <= k).sum() for k in rings], "o-", color=COLOURS[name], label=name)
    ax.axhline(len(late), color=BLACK, ls="--", lw=1, label="all the changes")
    ax.set(xlabel="Rings after the change", ylabel="Changes of ground seen", xticks=rings)
    ax.set_ylim(0, 1.08 * len(late) + 0.1)
    ax.locator_params("y", integer=True)
    legend_above(figure, ax)
    return figure


def plot_labelled_share(accuracy: pd.DataFrame) -> Figure:
    figure, ax = subplots(size=(7.5, 3.4))
    for name in accuracy:
        ax.plot(accuracy.index, accuracy[name], "o-", color=COLOURS.get(name, GREY), label=name)
    ax.set(
        xlabel="Training rings that keep their label (%)", ylabel="Blocked accuracy", xscale="log"
    )
    ax.set_xticks(accuracy.index, [f"{share:.3g}" for share in accuracy.index])
    ax.minorticks_off()
    legend_above(figure, ax)
    return figure


def plot_losses(table: pd.DataFrame) -> Figure:
    """The change in accuracy without each input, with its 95% interval."""
    figure, ax = subplots(size=(7.5, 1.2 + 0.33 * len(table)))
    shades = np.where(table["high"] < 0, RED, BLUE)
    ax.axvline(0, color=BLACK, lw=1)
    ax.hlines(table.index, 100 * table["low"], 100 * table["high"], shades)
    ax.scatter(100 * table["gain"], table.index, color=shades, zorder=3)
    ax.set_xlabel("Change in blocked accuracy (points)")
    ax.invert_yaxis()
    return figure


def plot_precision_recall(answers: pd.DataFrame) -> Figure:
    """For the second of two classes."""
    from sklearn.metrics import precision_recall_curve

    figure, ax = subplots(size=(7.5, 3.8))
    for name, rows in answers.groupby("model", sort=False):
        precision, recall, _ = precision_recall_curve(rows["truth"], rows["p1"])
        ax.plot(recall[:-1], precision[:-1], color=COLOURS.get(name, GREY), label=name)
    ax.axhline(answers["truth"].mean(), color=BLACK, ls="--", lw=1, label="guessing")
    ax.set(
        xlabel="Share of collapse cycles found",
        ylabel="Share of alarms that are right",
        ylim=(0, 1),
    )
    legend_above(figure, ax)
    return figure


def plot_ring(probabilities: pd.Series, assessment: pd.Series) -> Figure:
    """One simulated ring's probabilities and regime, for the class."""
    figure, ax = subplots(size=(6.5, 2.4))
    shades = [colour(k) for k in range(len(probabilities))]
    ax.bar_label(ax.barh(probabilities.index, probabilities, color=shades), fmt="%.2f", padding=3)
    title = "{regime}, with a flip rate of {flip_rate:.0%}".format(**assessment).capitalize()
    ax.set(title=title, xlabel="Probability (simulated data)", xlim=(0, 1.08))
    ax.invert_yaxis()
    return figure
