"""Loops that numba turns into machine code."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator. The code is kept on disk for the next process, if there is anywhere to write."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return njit(function, cache=True, **options)
        except RuntimeError:  # a read-only install, for a user with no home folder
            return njit(function, **options)

    return decorate
