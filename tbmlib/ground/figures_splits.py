"""Figures of the ground paper's results over many random splits."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tbmlib.ground.splits import over_splits
from tbmlib.notebook.style import BLACK, BLUE, GREY, ORANGE, SKY, legend_above, subplots


def _draw_splits(ax: Any, values: pd.DataFrame, paper: pd.Series) -> None:
    """A line for each column of `values`, which has a row for each split."""
    summary, y = over_splits(values), np.arange(values.shape[1])
    # Scores come in steps of one ring, so on one line the splits would hide each other.
    spread = np.add.outer(np.linspace(0.14, 0.5, len(values)), y)
    ax.plot(values.to_numpy().ravel(), spread.ravel(), ".", color=SKY, ms=4, label="one split")
    ax.hlines(y, summary["low"], summary["high"], BLUE, lw=2.5, label="95% interval of the mean")
    ax.plot(summary["mean"], y, "o", mfc="white", mec=BLACK, ms=6, label="mean")
    if (theirs := paper.reindex(values.columns)).notna().any():
        ax.plot(theirs, y, "D", color=ORANGE, ms=6, label="the paper's one split")
    ax.set(yticks=y, yticklabels=values.columns, ylim=(len(y) - 0.3, -0.5))


def plot_accuracies(accuracy: pd.DataFrame, paper: pd.Series, reference: str) -> Figure:
    """Each model's accuracy on each split, and its gain over `reference` on the same split."""
    figure, (left, right) = subplots(1, 2, size=(9, 5.2), sharey=True)
    _draw_splits(left, accuracy, paper)
    gains = accuracy.sub(accuracy[reference], axis=0).assign(**{reference: np.nan})
    _draw_splits(right, gains, paper.drop(reference) - paper[reference])
    right.axvline(0, color=GREY, lw=1, zorder=1)
    left.set(xlabel="Test accuracy")
    right.set(xlabel=f"Gain over untuned {reference}, on the same split")
    legend_above(figure, left)
    return figure


def plot_stability(stability: pd.DataFrame, paper: pd.DataFrame) -> Figure:
    """The `flip_rate` and `piw95` of each `ground` on each `split`, at one amplitude."""
    size = (9, 1.4 + 0.6 * len(stability.index.unique("ground")))
    figure, (flips, widths) = subplots(1, 2, size=size, sharey=True)
    wide = stability.unstack("ground")
    _draw_splits(flips, 100 * wide["flip_rate"], 100 * paper["flip_rate"])
    _draw_splits(widths, wide["piw95"], paper["piw95"])
    flips.set(xlabel="Mean flip rate (%)")
    widths.set(xlabel="Mean PIW95 (probability)")
    legend_above(figure, flips)
    return figure
