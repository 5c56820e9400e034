"""A drawing of a shield machine, for the overview."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from tbmlib.notebook.style import BLACK, BLUE, GREEN, GREY, ORANGE, RED, subplots


def plot_machine() -> Figure:
    """A side view, boring to the right, from soft soil towards rock."""
    figure, ax = subplots(size=(9.5, 4.3))
    ax.set(xlim=(0, 24), ylim=(-5.2, 5.2), aspect="equal")
    ax.set_axis_off()
    x = np.linspace(0, 24, 100)
    bedrock = -5.2 + 8.7 / (1 + np.exp(-(x - 17.5) / 1.3))
    ax.fill_between(x, bedrock, 5.2, color=BLUE, alpha=0.15, lw=0)
    ax.fill_between(x, -5.2, bedrock, color=GREEN, alpha=0.35, lw=0)

    def box(
        left: float, low: float, width: float, height: float, fill: str, edge: str = BLACK
    ) -> None:
        ax.add_patch(Rectangle((left, low), width, height, fc=fill, ec=edge, lw=0.8))

    box(-1, -2.6, 17.6, 5.2, "white", "white")
    for side in (-1, 1):
        for ring in range(7):
            box(1.5 * ring - 0.5, 2.25 * side - 0.25, 1.5, 0.5, ORANGE if ring == 6 else "#D0D0D0")
        box(9, 2.6 * side - 0.08, 7, 0.16, BLACK)
        box(10, 2.2 * side - 0.08, 1.8, 0.16, GREY)
        box(11.8, 2.2 * side - 0.22, 2.4, 0.44, GREY)
    box(8.5, -2, 1.5, 4, "#FBEBC8", ORANGE)
    box(14.2, -2.52, 1.8, 5.04, "#E6E6E6")
    box(13.4, -0.35, 2.6, 0.7, GREY)
    box(16, -2.7, 0.6, 5.4, RED)
    ax.plot(np.full(9, 16.72), np.linspace(-2.4, 2.4, 9), ">", color=BLACK, ms=6)

    arrow = {"arrowstyle": "-|>", "color": BLACK, "lw": 2}
    ax.annotate("", (13.4, 1.3), (10.6, 1.3), arrowprops=arrow)
    ax.annotate(
        "", (13.1, -1.2), (13.1, 0.8), arrowprops={**arrow, "connectionstyle": "arc3,rad=0.5"}
    )
    notes = {"thrust": (11.5, 0.8), "torque": (11.4, -0.9), "finished tunnel": (4.2, 0)}
    for text, place in {**notes, "soft soil": (2, 4.2), "hard rock": (21.7, -4.2)}.items():
        ax.text(*place, text, ha="center", va="center", style="italic")
    pointers = {
        "the newest ring": ((9.2, 2.4), (7.5, 4.2)),
        "jacks": ((12.8, 2.2), (12.3, 4.2)),
        "cutterhead": ((16.3, 2.6), (16.3, 4.2)),
        "concrete lining": ((4.6, -2.4), (4.6, -4.2)),
        "chamber, under pressure": ((15, -1.8), (11.3, -4.2)),
        "the face: here,\nmixed ground": ((17, -1.8), (21, -1.8)),
    }
    for text, (target, place) in pointers.items():
        ax.annotate(text, target, place, ha="center", va="center", arrowprops={"arrowstyle": "-"})
    return figure
