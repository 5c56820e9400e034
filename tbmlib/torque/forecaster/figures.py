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


def plot_leaderboard(mape: pd.Series) -> Figure:
    """Mean MAPE by model, with the last minute as the line to beat."""
    figure, ax = subplots(size=(7.5, 1.3 + 0.33 * len(mape)))
    bars = ax.barh(mape.index, mape, color=[COLOURS.get(name, "#C8C8C8") for name in mape.index])
    ax.bar_label(bars, fmt="%.2f", padding=4, bbox={"fc": "white", "ec": "none", "pad": 1})
    ax.axvline(mape[PERSISTENCE], color=BLACK, ls="--", lw=1, label="repeating the last minute")
    ax.set(xlabel="Mean MAPE over the test subseries (%)", xmargin=0.1)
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
