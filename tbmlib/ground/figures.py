"""The ground paper's figures of its data and its models (Figs 1–10)."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from textwrap import fill as fill_text
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from tbmlib.data.mechanics import with_unit
from tbmlib.ground.metrics import OVERALL, scores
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
    flowchart,
    legend_above,
    subplots,
)

COUNTS = LinearSegmentedColormap.from_list("counts", ["white", BLUE])


def drives(rings: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Each drive's title and rings, with `ring` counted from 1 where the table has none."""
    groups = rings.groupby("drive", sort=False) if "drive" in rings else [("", rings)]
    return [
        (
            f"Drive {name}" if name != "" else "",
            part if "ring" in part else part.assign(ring=np.arange(len(part)) + 1),
        )
        for name, part in groups
    ]


def shade_ground(ax: Any, rings: pd.DataFrame, top: float = 1, alpha: float = 0.45) -> None:
    """The true ground as a band behind the data, up to the share `top` of the axes."""
    colours = class_colours(rings["ground"].cat.categories)
    for name in rings["ground"].cat.categories:
        spans = [(ring - 0.5, 1) for ring in rings.loc[rings["ground"] == name, "ring"]]
        band = {"facecolor": colours[name], "alpha": alpha, "antialiased": False, "label": name}
        ax.broken_barh(spans, (0, top), transform=ax.get_xaxis_transform(), **band)


def plot_ground(rings: pd.DataFrame, feature: str) -> Figure:
    """Fig. 4: the ground along each drive, under one feature."""
    parts = drives(rings)
    figure, axes = subplots(
        len(parts), size=(8.5, 0.6 + 2 * len(parts)), squeeze=False, sharey=True
    )
    for ax, (title, part) in zip(axes.flat, parts, strict=True):
        shade_ground(ax, part)
        ax.plot(part["ring"], part[feature], color=BLACK, lw=0.7)
        ax.set(title=title, xlabel="Ring", ylabel=with_unit(feature), xmargin=0)
        ax.grid(False)
    legend_above(figure, *axes.flat)
    return figure


def plot_correlations(features: pd.DataFrame) -> Figure:
    """Fig. 5: histograms on the diagonal, scatter below it, and the coefficients above."""
    import seaborn as sns

    count = features.shape[1]
    figure, axes = subplots(count, count, size=(12, 11.5), squeeze=False)
    figure.set_layout_engine(None)  # a hundred panels would take seconds to lay out
    figure.subplots_adjust(0.1, 0.08, 0.99, 0.99, wspace=0.08, hspace=0.08)
    pearson, spearman = features.corr(), features.corr("spearman")
    labels = [with_unit(name, "\n").replace(" per ", " per\n") for name in features]
    signs = LinearSegmentedColormap.from_list("signs", [ORANGE, "white", SKY])
    for (i, j), ax in np.ndenumerate(axes):
        x, y = features.iloc[:, j], features.iloc[:, i]
        if i == j:
            ax.hist(x, bins=20, color=BLUE)
        elif i > j:
            dots = {"s": 3, "alpha": 0.3, "linewidths": 0, "rasterized": True}
            line = {"color": RED, "lw": 1.2}
            sns.regplot(x=x, y=y, ci=None, color=BLUE, scatter_kws=dots, line_kws=line, ax=ax)
            ax.set_ylim(y.min(), y.max())
        else:
            text = f"P. {pearson.iat[i, j]:.2f}\nS. {spearman.iat[i, j]:.2f}"
            ax.text(
                0.5,
                0.5,
                text.replace("-", "−"),
                ha="center",
                va="center",
                size=12,
                transform=ax.transAxes,
            )
            ax.set_facecolor(signs((pearson.iat[i, j] + 1) / 2))
            ax.spines[:].set_visible(False)
        ax.set(xlabel=labels[j] if i == count - 1 else "", ylabel=labels[i] if j == 0 else "")
        ax.locator_params(nbins=2, prune="upper")
        ax.tick_params(labelsize=8)
        ax.grid(False)
        if i < count - 1:
            ax.set_xticks([])
        if j > 0 or i == 0:
            ax.set_yticks([])
    figure.align_ylabels(axes[:, 0])
    return figure


def plot_variance(shares: pd.Series, kept: int) -> Figure:
    """Fig. 6."""
    figure, ax = subplots(size=(7.5, 3.8))
    for part, fill, label in ((shares[:kept], BLUE, "kept"), (shares[kept:], GREY, "dropped")):
        ax.bar(part.index, part, color=fill, label=label if len(part) else None)
    ax.plot(shares.index, shares.cumsum(), "o-", color=ORANGE, label="cumulative")
    for name, total in shares.cumsum().items():
        ax.annotate(f"{total:.1f}", (name, total), (-6, 7), textcoords="offset points", ha="center")
    ax.set(xlabel="Principal component", ylabel="Explained variance (%)", ylim=(0, 110))
    legend_above(figure, ax)
    return figure


def plot_tree(questions: pd.DataFrame, leaves: pd.DataFrame, classes: Sequence[str]) -> Figure:
    """Fig. 1: a real oblivious tree, with each leaf coloured by the class that it favours."""
    depth, boxes, arrows = len(questions), {}, []
    for level in range(depth + 1):
        width = 2 ** (depth - level)
        for node in range(2**level):
            if level < depth:
                asked = questions.iloc[level]
                text, fill = f"PC{asked['component']:.0f} > {asked['border']:.2f}?", GREY
            elif rings := int(leaves["rings"][node]):
                favoured = classes[int(leaves.drop(columns="rings").iloc[node].argmax())]
                text, fill = f"{favoured}\n{rings} rings", class_colours(classes)[favoured]
            else:
                text, fill = "no rings", GREY
            boxes[f"{level}.{node}"] = (node * width + (width - 1) / 2, level, text, fill)
            if level:
                answer = "yes" if node % 2 else "no"
                arrows.append((f"{level - 1}.{node // 2}", f"{level}.{node}", answer))
    return flowchart(boxes, arrows, (9, 4.6))


def plot_folds(fold_of: np.ndarray) -> Figure:
    """Fig. 2: the training rings that each fold holds out."""
    figure, ax = subplots(size=(8.5, 2.8))
    folds = np.unique(fold_of)
    extent = (0.5, len(fold_of) + 0.5, len(folds) + 0.5, 0.5)
    two = ListedColormap([SKY, RED])
    ax.imshow(fold_of == folds[:, None], two, aspect="auto", interpolation="none", extent=extent)
    ax.hlines(folds[1:] + 0.5, *extent[:2], "white", lw=5)
    ax.fill([], [], color=SKY, label="fits the model")
    ax.fill([], [], color=RED, label="scores it")
    ax.set(xlabel="Training ring, in drive order", ylabel="Fold", yticks=folds + 1)
    ax.grid(False)
    legend_above(figure, ax)
    return figure


def plot_workflow(n_train: int, n_test: int, n_components: int, trials: int) -> Figure:
    """Fig. 3, with the sizes in use."""
    boxes = {
        "rings": (0, 0, f"{n_train + n_test} labelled rings", GREY),
        "train": (1, 0, f"{n_train} training rings", BLUE),
        "pca": (2, 0, f"Standardise; keep\n{n_components} components", BLUE),
        "propose": (2, 1, "NGOpt, INFO or Optuna\nproposes settings", PINK),
        "score": (1, 1, "Five-fold accuracy\nof CatBoost (Eq. 10)", PINK),
        "done": (1, 2, f"{trials} trials run?", PINK),
        "fit": (1, 3, "Fit the best settings\non all training rings", BLUE),
        "test": (0, 1.5, f"{n_test} test rings, put\nthrough the same\ncomponents", ORANGE),
        "assess": (0, 3, "Scores, bootstrap\nand Monte Carlo", GREEN),
    }
    arrows: list[tuple[str, ...]] = [
        *pairwise(["rings", "train", "pca", "propose", "score", "done"])
    ]
    arrows += [("done", "propose", "no"), ("done", "fit", "yes"), ("fit", "assess")]
    return flowchart(boxes, [*arrows, ("rings", "test"), ("test", "assess")], (8, 4.8))


def plot_convergence(trials: pd.DataFrame, best: pd.DataFrame) -> Figure:
    """Fig. 8: each trial's fitness, and the best so far."""
    figure, axes = subplots(1, len(best), size=(9.5, 3.9), sharey=True, squeeze=False)
    complete = trials[~trials["pruned"]]
    for ax, (name, top) in zip(axes.flat, best.iterrows(), strict=True):
        own = complete[complete["optimiser"] == name].set_index("trial")["fitness"]
        so_far = own.reindex(range(1, trials["trial"].max() + 1)).cummax().ffill()
        ax.plot(own, ".", color=SKY, ms=4, label="a trial that ran all its folds")
        ax.plot(so_far, drawstyle="steps-post", color=BLUE, label="best so far")
        ax.plot(top["trial"], top["fitness"], "*", color=ORANGE, ms=13, label="chosen")
        settings = "{iterations:.0f} trees, depth {depth:.0f}, rate {learning_rate:.3f}"
        ax.set(title=f"{name}\n{settings.format(**top)}", xlabel="Trial")
    # A few hopeless trials would otherwise flatten the rest.
    lowest, highest = complete["fitness"].quantile([0.02, 1])
    axes[0, 0].set(ylabel="Five-fold accuracy", ylim=(lowest - 0.002, highest + 0.003))
    legend_above(figure, *axes.flat)
    return figure


def _draw_confusion(ax: Any, matrix: pd.DataFrame, title: str) -> None:
    ax.imshow(matrix, COUNTS, vmin=0, aspect="auto")
    for (i, j), count in np.ndenumerate(matrix):
        dark = count > 0.6 * matrix.max(axis=None)
        ax.text(j, i, count, ha="center", va="center", color="white" if dark else BLACK)
    ticks, names = (
        range(len(matrix)),
        [fill_text(name, 6, break_long_words=False) for name in matrix],
    )
    ax.set(title=title, xticks=ticks, yticks=ticks, xticklabels=names, yticklabels=names)
    ax.spines[:].set_visible(True)
    ax.grid(False)


def plot_metrics(matrix: pd.DataFrame) -> Figure:
    """Fig. 7: the cells that each metric counts, for the first class."""
    figure, axes = subplots(1, 3, size=(9.5, 3.9))
    size, name, table, counts = len(matrix), matrix.index[0], scores(matrix), matrix.to_numpy()
    panels = [
        ("Accuracy", np.trace(counts), counts.sum(), table.loc[OVERALL, "accuracy"], size, size),
        (f"Precision, {name}", counts[0, 0], counts[:, 0].sum(), table["precision"][name], 1, size),
        (f"Recall, {name}", counts[0, 0], counts[0].sum(), table["recall"][name], size, 1),
    ]
    for ax, (title, hits, total, value, width, height) in zip(axes, panels, strict=True):
        _draw_confusion(ax, matrix, f"{title}\n{hits} / {total} = {value:.3f}")
        outline: dict[str, Any] = {"fill": False, "lw": 3, "clip_on": False, "zorder": 3}
        ax.add_patch(Rectangle((-0.5, -0.5), width, height, ec=BLACK, label="out of", **outline))
        for k in range(min(width, height)):
            corner = (k - 0.42, k - 0.42)
            ax.add_patch(Rectangle(corner, 0.84, 0.84, ec=ORANGE, label="counted", **outline))
        ax.set(xlabel="Predicted ground")
    axes[0].set_ylabel("True ground")
    legend_above(figure, *axes)
    return figure


def plot_confusions(matrices: Mapping[str, pd.DataFrame]) -> Figure:
    """Fig. 9: counts of test rings."""
    rows = -(-len(matrices) // 3)
    figure, axes = subplots(rows, 3, size=(8.5, 2.8 * rows))
    for ax, (name, matrix) in zip(axes.flat, matrices.items(), strict=False):
        _draw_confusion(ax, matrix, f"{name}: {scores(matrix).loc[OVERALL, 'accuracy']:.3f}")
    figure.supxlabel("Predicted ground")
    figure.supylabel("True ground")
    return figure


def plot_roc(curves: pd.DataFrame) -> Figure:
    """Fig. 10, whole and with its corner enlarged."""
    figure, (whole, corner) = subplots(1, 2, size=(8.5, 4.6))
    dashes = {"macro average": "--", "micro average": ":"}
    colours = class_colours(set(curves["curve"]) - set(dashes))
    for name, curve in curves.groupby("curve", sort=False):
        line = {"ls": dashes.get(name, "-"), "color": colours.get(name, BLACK)}
        label = f"{name}: AUC {curve['auc'].iloc[0]:.3f}"
        for ax in (whole, corner):
            ax.plot(curve["fpr"], curve["tpr"], label=label, **line)
            ax.set(xlabel="False positive rate", ylabel="True positive rate")
    whole.plot([0, 1], [0, 1], color=GREY, lw=0.8, label="chance")
    whole.set_title("The whole curves")
    legend_above(figure, whole, columns=3)
    corner.set(xlim=(-0.005, 0.25), ylim=(0.75, 1.005), title="The top left corner")
    return figure
