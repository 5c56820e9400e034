"""What the class in notebook 40 needs: marking its exercises, and a picture that sliders move."""

import io
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from IPython.display import Image, display
from matplotlib.figure import Figure

# Cases worked on paper, so that the marking gives no solution away.
CASES: dict[str, list[tuple[tuple[Any, ...], Any]]] = {
    "mape": [(([100, 200], [110, 150]), 17.5), (([50, 50, 10], [50, 25, 20]), 50)],
    "as_ratios": [
        (
            ([[1, 2, 3, 4, 5, 10, 20], [2, 2, 2, 2, 8, 4, 3]],),
            [[0.1, 0.2, 0.3, 0.4, 0.5, 1, 2], [0.5, 0.5, 0.5, 0.5, 2, 1, 0.75]],
        )
    ],
    "blocked_fold": [((13, 2), [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 0, 0, 1]), ((4, 3), [0, 0, 0, 1])],
    "overconfidence": [(([0.9, 0.7], [True, False]), 0.3), (([0.6, 0.8], [True, True]), -0.3)],
}


def check(answer: Callable[..., Any], works: Callable[[Any], bool] | None = None) -> None:
    """Say whether a student's function is right: on our cases, or by the test `works`."""
    print(_mark(answer, works))


def _mark(answer: Callable[..., Any], works: Callable[[Any], bool] | None) -> str:
    cases: list[tuple[tuple[Any, ...], Any]] = [((), None)] if works else CASES[answer.__name__]
    for given, expected in cases:
        result = answer(*(np.array(a) if isinstance(a, list) else a for a in given))
        if result is Ellipsis:
            return "Not answered yet."
        if works:
            return "Right." if works(result) else f"Not yet: {result} does not do it."
        fits = result is not None and np.shape(result) == np.shape(expected)
        if not (fits and np.allclose(result, expected)):
            return (
                f"Not yet: for {', '.join(map(str, given))} it gives {result}, and not {expected}."
            )
    return "Right."


def live_picture(draw: Callable[..., Figure], sliders: Mapping[str, Any]) -> None:
    """Show sliders and their picture. Where no kernel runs, the picture alone remains."""
    import ipywidgets

    def png() -> bytes:
        buffer = io.BytesIO()
        draw(**{name: slider.value for name, slider in sliders.items()}).savefig(buffer, dpi=100)
        return buffer.getvalue()

    display(ipywidgets.VBox(list(sliders.values())))
    shown = display(Image(png(), alt="One ring's probabilities"), display_id=True)
    for slider in sliders.values():
        slider.observe(lambda _: shown.update(Image(png())), "value")
