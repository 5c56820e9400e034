"""Figures of the forecaster."""

import matplotlib.dates as mdates
import pandas as pd
from matplotlib.figure import Figure

from tbmlib.notebook.style import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    legend_above,
    log_scale,
    subplots,
)
from tbmlib.torque.experiment import PERSISTENCE
from tbmlib.torque.forecaster.model import OURS

COLOURS = {"LSTM, imbalanced": BLUE, "LSTM, balanced": ORANGE, PERSISTENCE: GREY, OURS: GREEN}


def plot_leaderboard(mape: pd.Series, changes: pd.DataFrame) -> Figure:
    """Mean MAPE by model, and the `low` and `high` of its paired change from the last minute."""
    figure, ax = subplots(size=(7.5, 1.3 + 0.33 * len(mape)))
    bounds = mape[PERSISTENCE] + changes.reindex(mape.index)
    ax.hlines(mape.index, bounds["low"], bounds["high"], BLACK, label="95% interval of the gap")
    faces = [COLOURS.get(name, "white") for name in mape.index]
    ax.scatter(mape, mape.index, 45, faces, edgecolors=BLACK, zorder=3)
    ax.axvline(mape[PERSISTENCE], color=GREY, ls="--", lw=1, label="repeating the last minute")
    ax.secondary_yaxis("right").set_yticks(range(len(mape)), mape.map("{:.2f}".format))
    ax.set_xlabel("Mean MAPE over the test subseries (%)")
    ax.invert_yaxis()
    legend_above(figure, ax)
    return figure


def plot_lines(panels: dict[str, pd.DataFrame], xlabel: str, logarithmic: bool = False) -> Figure:
    """In each panel, a line of MAPE for each model, against label or horizon."""
    figure, axes = subplots(1, len(panels), size=(7.5, 3.6), sharey=True, squeeze=False)
    for ax, (title, mape) in zip(axes.flat, panels.items(), strict=True):
        for name, marker in zip(mape, "os^D", strict=False):
            ax.plot(mape[name], marker=marker, color=COLOURS[name], label=name)
        ax.set(title=title, xlabel=xlabel, xticks=mape.index)
    axes[0, 0].set_ylabel("Mean MAPE (%)")
    if logarithmic:
        log_scale(ax.yaxis)
    else:
        ax.set_ylim(bottom=0)
    legend_above(figure, ax)
    return figure


def busiest(minutes: pd.DataFrame, hours: int) -> pd.DataFrame:
    """The hours with the most boring, chosen without a look at the errors."""
    end = minutes["torque"].rolling(f"{hours}h").count().idxmax()
    return minutes.loc[end - pd.Timedelta(hours=hours) : end]


def plot_band(minutes: pd.DataFrame) -> Figure:
    """`torque` and its `forecast`, between `lower` and `upper`, with stops left blank."""
    figure, ax = subplots(size=(9, 3.6))
    whole, missed = minutes.asfreq("min"), minutes["torque"][minutes["covered"] == 0]
    band = {"color": GREEN, "alpha": 0.25, "lw": 0, "label": "90% interval"}
    ax.fill_between(whole.index, whole["lower"], whole["upper"], **band)
    ax.plot(whole["forecast"], color=GREEN, lw=1, label="forecast")
    ax.plot(whole["torque"], ".", color=BLACK, ms=3, label="measured")
    ax.plot(missed, "x", color=RED, ms=5, label="outside the interval")
    ax.set(xlabel=f"Time, from {whole.index[0]:%d %B %Y}", ylabel="Torque (kN·m)", xmargin=0.01)
    ax.xaxis.set_major_formatter(mdates.DateFormatter("%H:%M"))
    legend_above(figure, ax)
    return figure


def plot_coverage(minutes: pd.DataFrame) -> Figure:
    """How often the interval held, and how wide it was, along the drive."""
    figure, (top, bottom) = subplots(2, size=(8, 4.2), sharex=True)
    span = min(500, len(minutes) // 4 + 1)
    width = 100 * (minutes["upper"] - minutes["lower"]) / minutes["forecast"]
    top.plot(100 * minutes["covered"].rolling(span).mean().to_numpy(), color=GREEN, lw=1)
    top.axhline(90, color=BLACK, ls="--", lw=1)
    top.set(ylabel="Coverage (%)", ylim=(70, 100), title=f"Running means over {span} minutes")
    bottom.plot(width.rolling(span).mean().to_numpy(), color=GREEN, lw=1)
    bottom.set(xlabel="Scored minute, in drive order", ylabel="Width (% of\nthe forecast)")
    bottom.set_ylim(bottom=0)
    return figure
