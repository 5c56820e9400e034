"""Figures of the classifier, and of how honestly it is scored."""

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
    SKY,
    class_colours,
    legend_above,
    subplots,
)

COLOURS = {PAPER: ORANGE, OURS: GREEN, f"{OURS}, sensors alone": SKY}
INTERVAL = "95% interval"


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


def plot_gains(gains: pd.DataFrame) -> Figure:
    """A panel for each protocol, with each model's gain in accuracy over the paper's pipeline."""
    protocols, models = gains.groupby("protocol", sort=False), gains["model"].unique()
    size = (3.5 + 2.1 * len(protocols), 1.4 + 0.36 * len(models))
    figure, axes = subplots(1, len(protocols), size=size, sharex=True, sharey=True, squeeze=False)
    for ax, (protocol, table) in zip(axes.flat, protocols, strict=True):
        shades = [COLOURS.get(model, GREY) for model in table["model"]]
        base = (table["accuracy"] - table["gain"]).iloc[0]
        ax.axvline(base, color=ORANGE, ls="--", lw=1, label=PAPER)
        ends = base + table["low"], base + table["high"]
        ax.hlines(table["model"], *ends, shades, label=f"{INTERVAL} of the gain over it")
        ax.scatter(table["accuracy"], table["model"], color=shades, zorder=3)
        ax.set(title=protocol.capitalize(), xlabel="Accuracy")
        ax.locator_params("x", nbins=4)
    axes[0, 0].set_ylim(len(models) - 0.5, -0.5)
    legend_above(figure, axes[0, 0])
    return figure


def plot_ladder(scores: pd.DataFrame) -> Figure:
    """Accuracy and Brier score on each tunnel, from the shuffled split to the logged labels."""
    tunnels, protocols = scores.groupby("tunnel", sort=False), pd.Index(scores["protocol"].unique())
    size = (max(1 + 3 * len(tunnels), 6.5), 5.6)
    figure, axes = subplots(2, len(tunnels), size=size, sharex=True, sharey="row", squeeze=False)
    metrics = {"accuracy": "Accuracy", "brier": "Brier score (lower is better)"}
    for column, (tunnel, table) in zip(axes.T, tunnels, strict=True):
        for ax, metric in zip(column, metrics, strict=True):
            models = table[table["metric"] == metric].groupby("model", sort=False)
            for n, (model, rows) in enumerate(models):
                x, shade = (
                    protocols.get_indexer(rows["protocol"]) + 0.13 * (n - 1),
                    COLOURS.get(model, GREY),
                )
                ax.vlines(x, rows["low"], rows["high"], shade, lw=1)
                ax.plot(x, rows["value"], "o-", color=shade, lw=1, ms=5, label=model)
        column[0].set_title(tunnel)
        column[1].set_xticks(range(len(protocols)), protocols)
    for ax, label in zip(axes[:, 0], metrics.values(), strict=True):
        ax.set_ylabel(label)
    figure.supxlabel(f"How the rings are held out (bars: {INTERVAL})")
    legend_above(figure, *axes.flat)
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
        shades = [class_colours(names)[name] for name in names]
        ax.stackplot(part["ring"], layers, colors=shades, alpha=0.6, lw=0, step="mid")
        for name, shade, height in (("ambiguous", PINK, 1.05), ("unfamiliar", BLACK, 1.12)):
            marked = part["ring"][part["regime"] == name]
            ax.plot(marked, np.full(len(marked), height), "|", color=shade, ms=6, label=name)
        ax.set(title=title, xlabel="Ring", ylabel="Probability", xmargin=0, ylim=(-0.18, 1.18))
        ax.set_yticks([-0.125, 0, 0.5, 1], ["known", "0", "0.5", "1"])
        ax.grid(False)
    legend_above(figure, *axes.flat, columns=5)
    return figure


def plot_lateness(changes: pd.DataFrame, most: int = 15) -> Figure:
    """On each tunnel, the share of the new strata that each model has called, by ring."""
    tunnels, rings = changes.groupby("tunnel", sort=False), np.arange(most + 1)
    size = (max(1 + 3 * len(tunnels), 7.5), 3.4)
    figure, axes = subplots(1, len(tunnels), size=size, sharey=True, squeeze=False)
    for ax, (tunnel, table) in zip(axes.flat, tunnels, strict=True):
        for n, (model, late) in enumerate(table.groupby("model", sort=False)["late"]):
            called = [100 * (late <= k).mean() for k in rings]
            shade, width = COLOURS.get(model, GREY), 4.5 * 0.68**n  # so that none hides another
            ax.step(rings, called, where="post", color=shade, lw=width, label=model)
        ax.set(title=f"{tunnel}: {len(late)} new strata", xlabel="Rings after the change")
        ax.locator_params("x", integer=True)
    axes[0, 0].set(ylabel="New strata called so far (%)", ylim=(0, 102))
    legend_above(figure, axes[0, 0])
    return figure


def plot_labelled_share(scores: pd.DataFrame) -> Figure:
    """Each model's `accuracy`, `low` and `high`, against the per cent of labels in the index."""
    figure, ax = subplots(size=(7.5, 3.4))
    for n, (name, rows) in enumerate(scores.groupby("model", sort=False)):
        x, shade = rows.index * 1.05 ** (n - 1), COLOURS.get(name, GREY)  # so that no bar hides
        ax.vlines(x, rows["low"], rows["high"], shade, lw=1)
        ax.plot(x, rows["accuracy"], "o-", color=shade, label=name)
    ax.set_xlabel(f"Training rings that keep their label, in per cent (bars: {INTERVAL})")
    ax.set(ylabel="Blocked accuracy", xscale="log")
    ax.set_xticks(scores.index.unique(), [f"{share:.3g}" for share in scores.index.unique()])
    ax.minorticks_off()
    legend_above(figure, ax)
    return figure


def plot_losses(table: pd.DataFrame, noise: float) -> Figure:
    """The change in accuracy without each input, its interval, and whether the loss is `clear`."""
    figure, ax = subplots(size=(7.5, 1.5 + 0.33 * len(table)))
    ax.axvspan(-100 * noise, 100 * noise, color=GREY, alpha=0.15, lw=0, label="noise")
    ax.axvline(0, color=BLACK, lw=1)
    shades = np.where(table["clear"], RED, BLUE)
    ax.hlines(table.index, 100 * table["low"], 100 * table["high"], shades)
    for clear, rows in table.groupby("clear"):
        shade, label = (RED, "a clear loss") if clear else (BLUE, "no clear loss")
        ax.scatter(100 * rows["gain"], rows.index, color=shade, zorder=3, label=label)
    ax.set_xlabel(f"Change in blocked accuracy (points), with its {INTERVAL}")
    ax.invert_yaxis()
    legend_above(figure, ax)
    return figure


def plot_precision_recall(answers: pd.DataFrame, scores: pd.DataFrame) -> Figure:
    """For the second of two classes, with each curve's area and its interval in the key."""
    from sklearn.metrics import precision_recall_curve

    figure, ax = subplots(size=(7.5, 4))
    areas = scores[scores["metric"] == "average_precision"].set_index("model")
    for name, rows in answers.groupby("model", sort=False):
        precision, recall, _ = precision_recall_curve(rows["truth"], rows["p1"])
        area = "area {value:.2f} ({low:.2f} to {high:.2f})".format(**areas.loc[name])
        ax.plot(recall[:-1], precision[:-1], color=COLOURS.get(name, GREY), label=f"{name}\n{area}")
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
    shades = probabilities.index.map(class_colours(probabilities.index)).tolist()
    ax.bar_label(ax.barh(probabilities.index, probabilities, color=shades), fmt="%.2f", padding=3)
    title = "{regime}, with a flip rate of {flip_rate:.0%}".format(**assessment).capitalize()
    ax.set(title=title, xlabel="Probability (simulated data)", xlim=(0, 1.08))
    ax.invert_yaxis()
    return figure
