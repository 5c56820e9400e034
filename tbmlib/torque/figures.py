"""The torque paper's figures."""

from collections.abc import Hashable, Mapping
from itertools import pairwise
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import SymmetricalLogLocator

from tbmlib.notebook.style import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    RED,
    SKY,
    flowchart,
    legend_above,
    log_scale,
    subplots,
)
from tbmlib.stats import over_seeds, seed_means
from tbmlib.torque.balancing import BALANCED, IMBALANCED
from tbmlib.torque.experiment import MAIN_ARMS, PERSISTENCE
from tbmlib.torque.subseries import N_LABELS, label_counts

MAPE = "MAPE of a subseries (%)"
LABEL_ERRORS = {
    "mape": "Mean test MAPE (%)",
    "excess": "Mean test MAPE less that of\nthe last minute (points)",
}
COLOURS = {IMBALANCED: BLUE, BALANCED: ORANGE, PERSISTENCE: GREY}


def plot_workflow(counts: pd.Series) -> Figure:
    """Fig. 1, with the sizes of the data in use."""
    n = counts.map("{:,}".format)
    boxes = {
        "log": (0, 0, f"Machine log\n{n['readings']} readings", GREY),
        "minutes": (1, 0, f"Mean torque of\n{n['steady minutes']} steady minutes", GREY),
        "cut": (2, 0, f"{n['subseries']} subseries,\nin drive order", GREY),
        "train": (1, 1, f"Already bored:\nthe first {n['training subseries']}", BLUE),
        "windows": (0, 1, f"{n['training windows']} windows,\nsplit 4:1", BLUE),
        "lstm": (0, 2, "Train the LSTM,\nand stop early", BLUE),
        "test": (2, 1, f"Still ahead:\nthe other {n['test subseries']}", ORANGE),
        "forecast": (2, 2, f"Forecast\n{n['test windows']} windows", ORANGE),
        "mape": (2, 3, "MAPE of each\nsubseries (Eq. 2)", ORANGE),
        "summary": (1, 3, "Statistics and tests\nover the subseries", GREEN),
    }
    training = ["log", "minutes", "cut", "train", "windows", "lstm"]
    testing = ["cut", "test", "forecast", "mape", "summary"]
    arrows = [*pairwise(training), *pairwise(testing), ("lstm", "forecast", "trained model")]
    return flowchart(boxes, arrows, (7.5, 4.2))


def plot_windows(torque: np.ndarray, n_inputs: int, shown: int = 3) -> Figure:
    """Fig. 2: one subseries, and below it the first windows cut from it."""
    figure, (whole, *axes) = subplots(1 + shown, size=(7.5, 5.5), height_ratios=[2.5] + [1] * shown)
    minutes, span = np.arange(1, len(torque) + 1), n_inputs + shown + 1
    whole.plot(minutes, torque, ".-", color=GREY)
    whole.axvspan(0.5, span + 0.5, color=SKY, alpha=0.2, lw=0, label="enlarged below")
    whole.set(xlabel="Minute of the subseries", ylabel="Torque (kN·m)")
    for start, ax in enumerate(axes):
        inputs, target = slice(start, start + n_inputs), start + n_inputs
        ax.plot(minutes[:span], torque[:span], ".-", color=GREY, alpha=0.4)
        ax.plot(minutes[inputs], torque[inputs], "o-", color=BLUE, label="inputs")
        ax.plot(minutes[target], torque[target], "*", ms=13, color=ORANGE, label="target")
        ax.set(ylabel=f"Window {start + 1}\n(kN·m)", xticks=minutes[:span], ymargin=0.25)
        ax.tick_params(labelbottom=ax is axes[-1])
    axes[-1].set_xlabel("Minute of the subseries")
    legend_above(figure, whole, *axes)
    return figure


def plot_drive(means: np.ndarray, n_train: int) -> Figure:
    """Each subseries' mean torque, with the training stretch marked."""
    figure, ax = subplots(size=(7.5, 3))
    ax.plot(np.arange(n_train), means[:n_train], color=BLUE, lw=1, label="training")
    ax.plot(np.arange(n_train, len(means)), means[n_train:], color=ORANGE, lw=1, label="test")
    ax.set(xlabel="Subseries, in drive order", ylabel="Mean torque (kN·m)", ylim=(0, None))
    legend_above(figure, ax)
    return figure


def plot_learning_curve(losses: pd.DataFrame) -> Figure:
    """A row for each epoch, counted from 0, and a column for each seed."""
    figure, ax = subplots(size=(7.5, 3.3))
    ax.plot(losses.index + 1, losses, color=BLUE, lw=0.8, alpha=0.6, label="one seed")
    ax.plot(losses.idxmin() + 1, losses.min(), "*", ms=12, color=ORANGE, label="weights kept")
    ax.locator_params("x", integer=True)
    ax.set(xlabel="Epoch", ylabel="Validation loss\n(MSE of scaled torque)")
    log_scale(ax.yaxis)
    legend_above(figure, ax)
    return figure


def _boxes(ax: Any, values: list[pd.Series], places: Any, colours: list[str], width: float) -> None:
    """Boxes with the paper's marks: the mean, 1% and 99%, and the extremes."""
    line = {"color": BLACK}
    drawn = ax.boxplot(
        values, positions=places, widths=width, patch_artist=True, manage_ticks=False,
        showfliers=False, showcaps=False, medianprops=line,
    )  # fmt: skip
    for box, face in zip(drawn["boxes"], colours, strict=True):
        box.set_facecolor((face, 0.6))
    marks = [("s", "mean", [v.mean() for v in values])]
    marks += [("x", "1% and 99%", [v.quantile([0.01, 0.99]) for v in values])]
    marks += [("_", "minimum and maximum", [v.quantile([0, 1]) for v in values])]
    for marker, label, heights in marks:
        across = np.repeat(places, np.size(heights[0]))
        ax.plot(across, np.ravel(heights), marker, mec=BLACK, mfc="white", ms=5, label=label)
    ax.set_ylabel(MAPE)
    log_scale(ax.yaxis)


def _changes(
    ax: Any, scores: pd.DataFrame, tests: pd.DataFrame, reference: Hashable, colours: list[str]
) -> None:
    """Each arm's mean change from the reference, with its interval, and each seed's beside it."""
    seeds = seed_means(scores) - scores[reference].mean(axis=None)
    ax.axhline(0, color=BLACK, lw=0.8)
    for place, (arm, own) in enumerate(seeds.items()):
        own = own.dropna()
        if len(own) > 1:
            dots = {"color": GREY, "ms": 4, "alpha": 0.7, "label": "one seed"}
            ax.plot(place + np.linspace(0.1, 0.22, len(own)), own, ".", **dots)
        if arm != reference:
            change, low, high = tests.loc[arm, ["change", "low", "high"]]
            ax.vlines(place, low, high, BLACK, lw=1.5, label="95% interval")
            ax.plot(place, change, "o", mfc=colours[place], mec=BLACK, ms=7)


def _boxes_and_changes(
    scores: pd.DataFrame, tests: pd.DataFrame, colours: list[str], names: list[str]
) -> tuple[Figure, Any]:
    """Boxes hide small gaps, since the ground moves all arms alike. Pairing takes that out."""
    mape, places = over_seeds(scores), range(len(names))
    [reference] = mape.columns.difference(tests.index)
    size = max(7.5, 1.25 * len(names)), 6.2
    figure, (top, bottom) = subplots(2, size=size, sharex=True, height_ratios=[3, 2])
    _boxes(top, [mape[arm] for arm in mape], places, colours, 0.45)
    _changes(bottom, scores, tests, reference, colours)
    bottom.set(xticks=places, xticklabels=names, ylabel="Mean paired change\n(MAPE points)")
    bottom.set_title(f"Compared with {reference}, subseries by subseries")
    return figure, (top, bottom)


def plot_training_sizes(scores: pd.DataFrame, tests: pd.DataFrame) -> Figure:
    """Fig. 3: a column for each training size and seed, and the other sizes' tests against one."""
    medians = over_seeds(scores).median()
    figure, axes = _boxes_and_changes(scores, tests, [BLUE] * len(medians), list(medians.index))
    axes[0].plot(medians.to_numpy(), color=BLACK, ls=":", label="medians")
    axes[1].set_xlabel("Training subseries")
    legend_above(figure, *axes, columns=3)
    return figure


def plot_methods(scores: pd.DataFrame, tests: pd.DataFrame) -> Figure:
    """Figs 7 and 10: a column for each method and seed, and the others' tests against one."""
    means = over_seeds(scores).mean()
    names = [f"{fill(name, 11)}\nmean {mean:.2f}" for name, mean in means.items()]
    colours = [COLOURS.get(name, GREEN) for name in means.index]
    figure, axes = _boxes_and_changes(scores, tests, colours, names)
    legend_above(figure, *axes, columns=3)
    return figure


def plot_label_counts(labels: np.ndarray) -> Figure:
    """Fig. 4."""
    figure, ax = subplots(size=(7.5, 3.5))
    counts = label_counts(labels)
    ax.bar_label(
        ax.bar(counts.index, counts), padding=2, bbox={"fc": "white", "ec": "none", "pad": 1}
    )
    ax.axhline(len(labels) / N_LABELS, color=BLACK, ls="--", lw=1, label="if all were equal")
    ax.set(xlabel="Pseudo-label", ylabel="Training subseries", xticks=counts.index)
    ax.locator_params("y", integer=True)
    legend_above(figure, ax)
    return figure


def plot_count_against_mape(by_label: pd.DataFrame, error: str, fit: pd.DataFrame | None) -> Figure:
    """Fig. 5, of the column `error`. `fit` is statsmodels' summary frame, indexed by count."""
    figure, ax = subplots()
    if fit is not None:
        low, high = fit["mean_ci_lower"], fit["mean_ci_upper"]
        ax.fill_between(fit.index, low, high, color=ORANGE, alpha=0.2, lw=0, label="95% interval")
        ax.plot(fit.index, fit["mean"], color=ORANGE, label="least-squares line")
    for label, row in by_label.iterrows():
        ax.plot(row["count"], row[error], "o", ms=14, color=BLUE, label="pseudo-label")
        ax.text(row["count"], row[error], label, ha="center", va="center_baseline", color="white")
    ax.set(xlabel="Training subseries with that label", ylabel=LABEL_ERRORS.get(error, error))
    if by_label[error].min() > 0:
        ax.set_ylim(bottom=0)
    legend_above(figure, ax)
    return figure


def plot_balancing_flowchart(n_train: int) -> Figure:
    """Fig. 6."""
    b_num = n_train // N_LABELS
    boxes = {
        "input": (0, 0, f"N = {n_train} training\nsubseries", GREY),
        "label": (1, 0, f"Label each (Eq. 3)\nbNum = N / {N_LABELS} = {b_num}", GREY),
        "ask": (1, 1, f"For each label:\nat least {b_num}?", PINK),
        "thin": (0, 1, f"Keep {b_num}, drawn\nwithout replacement", BLUE),
        "keep": (2, 1, "Keep them all", BLUE),
        "draw": (2, 2, "Draw the rest from\nother labels", ORANGE),
        "scale": (2, 3, "Scale each by\nkey / randomKey (Eq. 4)", ORANGE),
        "output": (0, 3, f"Balanced set:\n{b_num} for each label", GREEN),
    }
    arrows = [("input", "label"), ("label", "ask"), ("ask", "thin", "yes"), ("ask", "keep", "no")]
    arrows += [("thin", "output"), *pairwise(["keep", "draw", "scale", "output"])]
    return flowchart(boxes, arrows, (8, 4.2))


def plot_balancing(before: np.ndarray, after: pd.DataFrame) -> Figure:
    """Counts before balancing, after it, and by where the new subseries really land."""
    figure, axes = subplots(1, 3, size=(9, 3.3), sharey=True)
    kept = label_counts(after.loc[~after["synthetic"], "intended"].to_numpy())
    axes[0].bar(kept.index, label_counts(before), label="measured")
    for ax, column in zip(axes[1:], ["intended", "landed"], strict=True):
        made = label_counts(after.loc[after["synthetic"], column].to_numpy())
        ax.bar(kept.index, kept)
        ax.bar(kept.index, made, bottom=kept, color=ORANGE, label="made by Eq. 4")
    for ax, title in zip(axes, ["Before", "After, as intended", "After, by Eq. 3"], strict=True):
        ax.set(title=title, xlabel="Pseudo-label", xticks=kept.index)
    axes[0].set_ylabel("Training subseries")
    legend_above(figure, *axes)
    return figure


def _change_axis(ax: Any, label: str) -> None:
    """Linear within a point of zero and logarithmic beyond, so that no change hides others."""
    ax.set_yscale("symlog", linthresh=1, linscale=1)
    ax.yaxis.set_major_locator(SymmetricalLogLocator(ax.yaxis.get_transform(), subs=[1, 3]))
    ax.yaxis.set_major_formatter(lambda value, _: f"{value:g}".replace("-", "−"))
    ax.axhline(0, color=BLACK, lw=0.8)
    ax.set_ylabel(f"{label}\n(MAPE points)")


def plot_by_subseries(mape: pd.DataFrame) -> Figure:
    """Fig. 8: each arm along the drive, in its own panel, and their difference."""
    figure, (*tops, bottom) = subplots(3, size=(8, 6.2), sharex=True, height_ratios=[2, 2, 3])
    place = mape.index.get_level_values("subseries")
    tops[1].sharey(tops[0])
    for ax, arm in zip(tops, MAIN_ARMS, strict=True):
        ax.plot(place, mape[arm], color=COLOURS[arm], lw=0.9)
        ax.set_ylabel(f"{arm}\n(MAPE, %)")
        log_scale(ax.yaxis)
    change = mape[BALANCED] - mape[IMBALANCED]
    for side, fill_colour, label in ((change < 0, GREEN, "better"), (change > 0, RED, "worse")):
        bottom.vlines(
            place[side], 0, change[side], fill_colour, lw=1, label=f"balancing is {label}"
        )
    _change_axis(bottom, "Balanced − imbalanced")
    bottom.set_xlabel("Subseries, in drive order")
    legend_above(figure, bottom)
    return figure


def plot_change_by_level(tunnels: Mapping[str, tuple[np.ndarray, pd.DataFrame]]) -> Figure:
    """For each tunnel: its training subseries' levels, and its test ones' `level` and `change`."""
    size = 8 if len(tunnels) > 1 else 6, 5
    shared = {"sharex": "col", "sharey": "row", "height_ratios": [3, 1], "squeeze": False}
    figure, axes = subplots(2, len(tunnels), size=size, **shared)
    for (top, bottom), (name, (seen, test)) in zip(axes.T, tunnels.items(), strict=True):
        top.axvspan(seen.min(), seen.max(), color=SKY, alpha=0.2, lw=0, label="training range")
        top.plot(test["level"], test["change"], ".", color=ORANGE, label="a test subseries")
        top.set_title(name)
        bottom.hist(seen, np.linspace(0, 1, 2 * N_LABELS + 1), color=BLUE)
        bottom.set_xlabel("Mean torque of a subseries\n(share of the largest training minute)")
        _change_axis(top, "Balanced − imbalanced")
        top.label_outer()
    axes[1, 0].set_ylabel("Training\nsubseries")
    legend_above(figure, axes[0, 0])
    return figure


def plot_changes(tests: pd.DataFrame) -> Figure:
    """`change`, `low` and `high` for each part of the test stretch, and in it for each arm."""
    parts = tests.groupby(level=0, sort=False)
    figure, axes = subplots(1, len(parts), size=(9, 3.8), sharey=True, squeeze=False)
    for ax, (part, rows) in zip(axes.flat, parts, strict=True):
        arms = list(rows.index.get_level_values(1))
        ax.axvline(0, color=BLACK, lw=0.8)
        ax.hlines(arms, rows["low"], rows["high"], BLACK, lw=1.5, label="95% interval")
        faces = [COLOURS.get(arm, GREEN) for arm in arms]
        ax.scatter(rows["change"], arms, 45, faces, edgecolors=BLACK, zorder=3)
        ax.set_title(f"{part}\n({rows['pairs'].iloc[0]:.0f} subseries)")
    axes[0, 0].invert_yaxis()
    figure.supxlabel(
        "Change from the imbalanced network (MAPE points; each panel has its own scale)"
    )
    legend_above(figure, axes[0, 0])
    return figure


def plot_by_label(mape: pd.DataFrame) -> Figure:
    """Fig. 9: both arms, side by side, in each pseudo-label."""
    figure, ax = subplots(size=(9, 4.3))
    groups = mape.groupby("label")
    labels = groups.size().index.to_numpy()
    shifts = {IMBALANCED: -0.19, BALANCED: 0.19}
    for arm in shifts:
        ax.fill([], [], color=COLOURS[arm], alpha=0.6, label=arm)
    for arm, shift in shifts.items():
        values = [group[arm] for _, group in groups]
        _boxes(ax, values, labels + shift, [COLOURS[arm]] * len(labels), 0.32)
    names = [f"{label}\n({size})" for label, size in groups.size().items()]
    ax.set(xlabel="Pseudo-label (test subseries)", xticks=labels, xticklabels=names)
    legend_above(figure, ax)
    return figure
