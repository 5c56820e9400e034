"""The rings and labels that a user hands to the classifier, checked."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tbmlib.data.classes import class_key
from tbmlib.data.ring_numbers import direction

MIN_TO_LEARN = 5  # labelled rings of one class
MAX_CLASSES = 20


def as_rings(X: pd.DataFrame | ArrayLike) -> pd.DataFrame:
    rings = (X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)).rename(columns=str)
    if rings.empty:
        raise ValueError("There are no rings.")
    if rings.columns.has_duplicates:
        raise ValueError(f"Two columns are called {rings.columns[rings.columns.duplicated()][0]}.")
    return rings


def numbers(rings: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    if missing := [name for name in names if name not in rings]:
        raise ValueError(f"The rings lack {', '.join(missing)}, which this classifier needs.")
    try:
        return rings[list(names)].astype(float).replace([np.inf, -np.inf], np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"A feature holds text ({error}). Use tbmlib.read_rings.") from error


def encode(y: ArrayLike, count: int, classes: Sequence[Any] = ()) -> tuple[np.ndarray, np.ndarray]:
    """`classes` and then the labels' other classes, and each ring's place among them, or -1.

    A class keeps the spelling that it was first given.

    >>> encode(["Clay", None, "sand ", "CLAY", ""], 5, classes=["Sand"])
    (array(['Sand', 'Clay'], dtype=object), array([ 1, -1,  0,  1, -1]))
    """
    if np.ndim(y) != 1:
        raise ValueError("The labels must be one column, with a value or a blank for each ring.")
    codes, spellings = pd.factorize(pd.Series(y, dtype=object))
    if len(codes) != count:
        raise ValueError(f"There are {count} rings but {len(codes)} labels.")
    keys, old = [class_key(each) for each in spellings], {"", *map(class_key, classes)}
    first = pd.Series(spellings, keys).loc[
        lambda new: ~new.index.duplicated() & ~new.index.isin(old)
    ]
    names = [*classes, *pd.factorize(first, sort=True)[1]]  # which sorts numbers among text too
    if len(names) > MAX_CLASSES:
        raise ValueError(f"The labels hold {len(names)} classes; {MAX_CLASSES} is the most.")
    places = {class_key(name): place for place, name in enumerate(names)}
    return pd.Series(names).to_numpy(), np.array([places.get(k, -1) for k in [*keys, ""]])[codes]


def check_classes(classes: np.ndarray, truth: np.ndarray) -> None:
    """One class will do for a drive that is still being logged, as `known` may bring more."""
    if len(classes) < 2 - (truth < 0).any():
        raise ValueError(f"The labels hold {len(classes)} classes; 2 to {MAX_CLASSES} are needed.")
    for name, rings in zip(classes.tolist(), np.bincount(truth[truth >= 0]), strict=True):
        if rings < MIN_TO_LEARN:
            warnings.warn(
                f"The class {name!r} is too rare to learn: it has {rings} of the {MIN_TO_LEARN} "
                "labelled rings needed. The sensors alone will seldom or never predict it.",
                stacklevel=3,
            )


def refuse_leaks(features: pd.DataFrame, classes: np.ndarray, truth: np.ndarray) -> None:
    """A column that equals the labels, or numbers them, would be read in place of the sensors."""
    values = pd.to_numeric(pd.Series(classes), errors="coerce").to_numpy(float)
    for name, column in features.items():
        both = (truth >= 0) & column.notna().to_numpy()
        readings, labels = column.to_numpy()[both], truth[both]
        changes = np.diff(labels) != 0
        # A sensor may well step at a few changes of ground, and any sensor between sparse labels.
        telling = changes.sum() >= 4 and (~changes).sum() >= 20
        numbered = telling and np.array_equal(changes, np.diff(readings) != 0)
        if numbered or (changes.any() and np.array_equal(readings, values[labels])):
            raise ValueError(f"The column {name} equals the labels. Drop it from the rings.")


def names_of(rings: pd.DataFrame, drive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each ring's drive (NaN if there is no such column) and number (or else its count from 1)."""
    drives = rings.get("drive", pd.Series(np.nan, rings.index))
    counted = pd.Series(drive).groupby(drive).cumcount() + 1
    ring = pd.to_numeric(rings.get("ring", counted), errors="coerce").to_numpy(float)
    numbered = drives.dtype.kind in "iuf" or drives.isna().all()
    return drives.to_numpy(float if numbered else str), ring


def summary(rings: pd.DataFrame) -> dict[str, Any]:
    """Where the rings came from, as far as the table says."""
    found = {"source": str(rings.attrs.get("source", "")), "rings": len(rings)}
    ring = pd.to_numeric(rings.get("ring", pd.Series()), errors="coerce").dropna()
    time = rings.select_dtypes(["datetime", "datetimetz"]).get("time", pd.Series()).dropna()
    way = direction(ring)
    for end, pick in (("first", min), ("last", max)):
        found[f"{end}_ring"] = int(way * pick(way * ring)) if len(ring) else None
        found[f"{end}_time"] = pick(time).isoformat() if len(time) else None
    return found
