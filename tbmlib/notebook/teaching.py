"""What the class in notebook 40 needs: marking its exercises, and a picture that sliders move."""

import io
from collections.abc import Callable, Mapping
from copy import deepcopy
from numbers import Real
from typing import Any

import numpy as np
from IPython.display import Image, display
from matplotlib.figure import Figure

RIGHT, UNANSWERED = "Right.", "Not answered yet."


def _floats(*values: Any) -> np.ndarray:
    """In an array of integers, a loop that stores its answers would lose their fractions."""
    return np.array(values, dtype=float)


# Cases worked on paper, so that the marking gives no solution away. No mean is also a median.
CASES: dict[str, list[tuple[tuple[Any, ...], Any]]] = {
    "mape": [
        ((_floats(100, 200, 50), _floats(110, 160, 80)), 30),
        ((_floats(50, 50, 10, 20), _floats(50, 25, 20, 22)), 40),
    ],
    "as_ratios": [
        (
            (_floats([1, 2, 3, 4, 5, 10, 20], [2, 2, 2, 2, 8, 4, 3]),),
            [[0.1, 0.2, 0.3, 0.4, 0.5, 1, 2], [0.5, 0.5, 0.5, 0.5, 2, 1, 0.75]],
        )
    ],
    "blocked_fold": [((13, 2), [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 0, 0, 1]), ((4, 3), [0, 0, 0, 1])],
    "overconfidence": [
        ((_floats(1, 0.9, 0.9, 0.4), np.array([True, False, False, False])), 0.55),
        ((_floats(0.5, 0.6, 1), np.array([True, True, True])), -0.3),
    ],
}


class _NotYetError(Exception):
    """What a student is told in place of "Right."."""


def check(answer: Callable[..., Any]) -> None:
    """Say whether a student's function gives the right numbers on our cases."""
    _report(lambda: _mark_cases(answer))


def check_setting(
    answer: Callable[[], Any], works: Callable[[Any], bool], sliders: Mapping[str, Any]
) -> None:
    """Say whether the setting of the sliders that a student's function returns `works`."""
    _report(lambda: _mark_setting(_result(answer), works, sliders))


def _report(mark: Callable[[], None]) -> None:
    try:
        mark()
    except _NotYetError as verdict:
        print(verdict)
    else:
        print(RIGHT)


def _result(answer: Callable[..., Any], *given: Any) -> Any:
    try:
        result = answer(*deepcopy(given))  # it may write in them
    except Exception as error:
        raise _NotYetError(f"Not yet: it stops with {type(error).__name__}: {error}") from None
    if result is Ellipsis:
        raise _NotYetError(UNANSWERED)
    if result is None:
        raise _NotYetError("Not yet: it gives nothing. Is a `return` missing?")
    return result


def _mark_cases(answer: Callable[..., Any]) -> None:
    if (name := getattr(answer, "__name__", "")) not in CASES:
        raise _NotYetError(f"Give check the exercise's function, by its name: {', '.join(CASES)}.")
    for given, expected in CASES[name]:
        result = _result(answer, *given)
        if not _equal(result, expected):
            shown = repr(result) if isinstance(result, str) else result
            inputs = ", ".join(map(str, given))
            raise _NotYetError(f"Not yet: for {inputs} it gives {shown}, and not {expected}.")


def _equal(result: Any, expected: Any) -> bool:
    try:
        return np.shape(result) == np.shape(expected) and np.allclose(result, expected)
    except (TypeError, ValueError):  # text, or rows of unequal length
        return False


def _mark_setting(setting: Any, works: Callable[[Any], bool], sliders: Mapping[str, Any]) -> None:
    if not isinstance(setting, Mapping):
        raise _NotYetError(f"Not yet: give a dict of sliders' names and values, not {setting!r}.")
    labels = {slider.description: name for name, slider in sliders.items()}
    factors = {}
    for label, value in setting.items():
        if (name := labels.get(label, str(label))) not in sliders:
            raise _NotYetError(f"Not yet: {label!r} is none of the sliders, {', '.join(labels)}.")
        slider = sliders[name]
        low, high = slider.base**slider.min, slider.base**slider.max
        if not (isinstance(value, Real) and low <= value <= high):
            raise _NotYetError(f"Not yet: {label} goes from {low:g} to {high:g}, not to {value!r}.")
        factors[name] = float(value)
    if not works(factors):
        raise _NotYetError(f"Not yet: {setting} does not do it.")


def live_picture(draw: Callable[..., Figure], sliders: Mapping[str, Any]) -> None:
    """Show a picture as it starts, then sliders and a copy that follows them.

    The copy is a widget, which the kernel gives back to a page that is reloaded. Where no kernel
    runs, the first picture alone remains.
    """
    import ipywidgets

    def png() -> bytes:
        buffer = io.BytesIO()
        draw(**{name: slider.value for name, slider in sliders.items()}).savefig(buffer, dpi=100)
        return buffer.getvalue()

    def redraw(_change: Any) -> None:
        moving.value = png()

    first = png()
    moving = ipywidgets.Image(value=first, layout={"align_self": "flex-start", "max_width": "100%"})
    for slider in sliders.values():
        slider.observe(redraw, "value")
    display(Image(first, alt="One ring's probabilities"))
    display(ipywidgets.VBox([*sliders.values(), moving]))
