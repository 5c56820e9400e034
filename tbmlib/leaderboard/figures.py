"""The leaderboard's pictures: a dot for each score, and a bar for its interval."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from tbmlib.leaderboard.entrants import BASELINES, OURS
from tbmlib.leaderboard.latex import heading
from tbmlib.leaderboard.scores import HEADLINES, METRICS
from tbmlib.notebook.style import BLUE, GREY, ORANGE, subplots

BARS = "(bars: 95% interval)"


def _dots(ax: Any, rows: pd.DataFrame, order: list[str], kind: str, yours: str | None) -> None:
    colours = {OURS[kind]: BLUE, yours: ORANGE}
    for row in rows.itertuples():
        y, colour = order.index(row.model), colours.get(row.model, GREY)
        ax.hlines(y, row.low, row.high, colour, linewidth=2, alpha=0.6)
        ax.plot(row.value, y, "o", color=colour, markersize=5)
    for value in rows.loc[rows["model"] == BASELINES[kind], "value"]:
        ax.axvline(value, color=GREY, linestyle="--", linewidth=0.8)
    ax.set_yticks(range(len(order)), order)
    ax.set_ylim(len(order) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=5)


def plot_tasks(scores: pd.DataFrame, kind: str, yours: str | None = None) -> Figure:
    """The headline score on each task of a kind, with a row of panels for each tunnel."""
    rows = scores[scores["metric"] == HEADLINES[kind]]
    order = list(rows["model"].unique())
    sites = rows["task"].str.rpartition("/")[0]
    shape = sites.nunique(), rows["task"].nunique() // sites.nunique()
    size = 9, 0.4 + shape[0] * (0.7 + 0.22 * len(order))
    figure, axes = subplots(*shape, size, sharex="row", sharey=True, squeeze=False)
    for ax, (task, of_task) in zip(axes.flat, rows.groupby("task", sort=False), strict=True):
        _dots(ax, of_task, order, kind, yours)
        ax.set_title(": ".join(map(heading, task.rsplit("/", 1))))
    figure.set_layout_engine("constrained", wspace=0.06, hspace=0.06)
    figure.supxlabel(f"{METRICS[HEADLINES[kind]]}: lower is better {BARS}")
    return figure


def plot_rank(rank: pd.DataFrame) -> Figure:
    """The overall scores, with a line under each model whose lead over the next is real."""
    kinds = rank.groupby("kind", sort=False)
    size = 7.5, 1.0 * len(kinds) + 0.27 * len(rank)
    figure, axes = subplots(len(kinds), 1, size, squeeze=False, height_ratios=kinds.size())
    for ax, (kind, rows) in zip(axes.flat, kinds, strict=True):
        _dots(ax, rows, list(rows["model"]), kind, None)
        places = [
            f"{best}" if best == worst else f"{best} to {worst}"
            for best, worst in zip(rows["best"], rows["worst"], strict=True)
        ]
        right = ax.secondary_yaxis("right")
        right.set_yticks(range(len(rows)), places)
        right.set_ylabel("Place")
        for y in rows["lead_is_real"].to_numpy().nonzero()[0]:
            ax.axhline(y + 0.5, color="black", linewidth=0.7)
        ax.grid(False, axis="y")
        ax.set(
            title=f"{heading(kind)} tasks",
            xlabel=f"{METRICS[HEADLINES[kind]]}, geometric mean over the tasks {BARS}",
        )
    return figure
