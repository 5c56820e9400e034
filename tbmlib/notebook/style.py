"""One look for every figure, and the drawing that both papers' schematics share."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from noto_cjk_sans_otc import FONT_PATH as CJK_FONT

from tbmlib.data.classes import class_key

# Okabe and Ito's palette, which stays distinct under the common colour-blindnesses.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442", "#000000")
BLUE, ORANGE, GREEN, RED, PINK, SKY, YELLOW, BLACK = PALETTE
GREY = "#808080"
# Classes of ground that have an order of their own. Any others are coloured alphabetically.
SCALES = (("soft soil", "mixed", "hard rock"), ("II", "III", "IV", "V"), ("stable", "collapse"))

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 11,
    "figure.labelsize": 10,
    "font.family": ["DejaVu Sans", "Noto Sans CJK SC"],  # the second for Chinese labels
    "font.size": 10,
    "grid.color": "#E8E8E8",
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a dollar sign in a user's label is a dollar sign
}


@cache
def _use_style() -> None:
    font_manager.fontManager.addfont(str(CJK_FONT))
    # That font has one weight, and matplotlib would say so for each bold label.
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    mpl.rcParams.update(STYLE)


def subplots(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (7.5, 4), **options: Any
) -> tuple[Figure, Any]:
    """A figure in the house style that pyplot does not hold, so nothing shows it twice."""
    _use_style()
    figure = Figure(size, layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def colour(position: int) -> str:
    return PALETTE[position % len(PALETTE)]


def class_colours(classes: Iterable[Any]) -> dict[Any, str]:
    """One colour for each class of ground, in the legend's order, in whatever order they come.

    The classes of a published scale keep their colours even where some of them are absent.

    >>> class_colours(["hard rock", "Soft soil"]) == {"Soft soil": BLUE, "hard rock": GREEN}
    True
    """
    labels = {class_key(label): label for label in classes}
    scales = ([*map(class_key, scale)] for scale in SCALES)
    order = next((scale for scale in scales if set(labels) <= set(scale)), sorted(labels))
    return {labels[key]: colour(k) for k, key in enumerate(order) if key in labels}


def legend_above(figure: Figure, *axes: Any, columns: int = 6) -> None:
    """One legend for these axes, where it cannot cover data."""
    entries: dict[str, Any] = {}
    for ax in axes:
        handles, labels = ax.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    place: Any = "outside upper center"  # missing from matplotlib's own list of types
    figure.legend(entries.values(), entries, loc=place, ncols=columns)


def log_scale(axis: Any) -> None:
    """A logarithmic axis whose ticks read 1, 2, 5, 10."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    axis.set_major_locator(mpl.ticker.LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(mpl.ticker.NullFormatter())


def flowchart(
    boxes: Mapping[str, tuple[float, float, str, str]],
    arrows: Sequence[tuple[str, ...]],
    size: tuple[float, float],
) -> Figure:
    """Boxes are (column, row, text, colour); arrows are (from, to) or (from, to, label)."""
    figure, ax = subplots(size=size)
    columns, rows = zip(*(box[:2] for box in boxes.values()), strict=True)
    ax.set(xlim=(-0.5, max(columns) + 0.5), ylim=(max(rows) + 0.5, -0.5))
    ax.set_axis_off()
    drawn = {}
    for name, (x, y, text, edge) in boxes.items():
        frame = {"boxstyle": "round,pad=0.55", "fc": (edge, 0.13), "ec": edge}
        drawn[name] = ax.text(x, y, text, ha="center", va="center", bbox=frame, fontsize=9.5)
    for start, end, *label in arrows:
        (x0, y0), (x1, y1) = boxes[start][:2], boxes[end][:2]
        ends = {"patchA": drawn[start].get_bbox_patch(), "patchB": drawn[end].get_bbox_patch()}
        line = {"arrowstyle": "-|>", "color": "#404040", **ends}
        ax.annotate("", (x1, y1), (x0, y0), arrowprops=line, zorder=4)
        for text in label:
            blank = {"fc": "white", "ec": "none", "pad": 1.5}
            middle = (x0 + x1) / 2, (y0 + y1) / 2
            ax.text(*middle, text, ha="center", va="center", bbox=blank, zorder=5)
    return figure
