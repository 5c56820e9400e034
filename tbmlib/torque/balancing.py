"""The paper's way to balance a training set, and the four that it is compared with."""

import warnings
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from tbmlib.cache.seeding import seeded
from tbmlib.torque.subseries import N_LABELS, Subseries, make_windows, pseudo_labels

IMBALANCED, BALANCED = "Imbalanced", "Balanced"
LIBRARY_ARMS = ("Random over-sampling", "SMOTE", "Random under-sampling", "Prototype generation")
ARMS = (IMBALANCED, *LIBRARY_ARMS, BALANCED)


@dataclass(frozen=True)
class Balanced:
    subseries: Subseries
    labels: np.ndarray  # the label that each was kept or made for
    synthetic: np.ndarray  # made by Eq. 4


def scale_factor(key: int | np.ndarray, random_key: int | np.ndarray) -> np.ndarray:
    """Eq. 4: what moves a subseries from label `random_key` towards label `key`."""
    return np.divide(key, random_key)


def balance(train: Subseries, labels: np.ndarray, seed: int = 0) -> Balanced:
    """Fig. 6: thin out the common labels, and fill the rare ones with scaled subseries."""
    rng = np.random.default_rng(seed)
    b_num = max(len(train) // N_LABELS, 1)  # an even share
    rows: list[int] = []
    for key in range(1, N_LABELS + 1):
        own, others = np.flatnonzero(labels == key), np.flatnonzero(labels != key)
        if len(own) >= b_num:  # a common label keeps a sample of its own
            rows.extend(rng.choice(own, b_num, replace=False))
        else:  # a rare one keeps them all, and borrows the rest
            rows.extend([*own, *rng.choice(others, b_num - len(own))])
    sources, keys = np.array(rows), np.repeat(np.arange(1, N_LABELS + 1), b_num)
    subseries = train[sources].scaled(scale_factor(keys, labels[sources]))  # by 1, if its own
    return Balanced(subseries, keys, keys != labels[sources])


def validation_minutes(train: Subseries, n_inputs: int, seed: int) -> np.ndarray:
    """The target minutes of a random fifth of the windows.

    A copy of a window keeps its minute, so it falls on the same side as its source.
    """
    minutes = make_windows(train, n_inputs).minute
    if len(minutes) < 5:
        raise ValueError(f"The training subseries hold {len(minutes)} windows; 5 are needed.")
    return np.random.default_rng(seed).permutation(minutes)[: len(minutes) // 5]


def training_windows(
    train: Subseries, arm: Any, n_inputs: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The windows that one arm fits and validates on: split 4:1, and only then resampled.

    An arm is one of ARMS, a function of (subseries, seed), or an object with `fit_resample`.
    """
    of_windows = hasattr(arm, "fit_resample") or arm in LIBRARY_ARMS
    if not (of_windows or callable(arm) or arm in ARMS):
        raise ValueError(f"{arm!r} is not an arm. Choose from {', '.join(ARMS)}.")
    labels, subseries = pseudo_labels(train), train
    if arm == BALANCED:
        subseries = balance(train, labels, seed).subseries
    elif callable(arm) and not of_windows:
        subseries = arm(deepcopy(train), seed)
        if not isinstance(subseries, Subseries):
            raise TypeError("Return subseries: made by indexing, `scaled` or `with_torque`.")
    windows = make_windows(subseries, n_inputs)
    held_out = np.isin(windows.minute, validation_minutes(train, n_inputs, seed))
    fit, validation = (
        resample_windows(windows.values[part], labels[windows.row[part]], arm, seed)
        if of_windows
        else windows.values[part]
        for part in (~held_out, held_out)
    )
    if not all(len(part) and np.isfinite(part).all() for part in (fit, validation)):
        raise ValueError("Resampling left no windows, or left values that are not finite.")
    return fit, validation


def library_samplers(labels: np.ndarray, seed: int) -> dict[str, Any]:
    """imbalanced-learn's sampler for each of LIBRARY_ARMS. SMOTE is Chawla et al.'s (2002)."""
    from imblearn.over_sampling import SMOTE, RandomOverSampler
    from imblearn.under_sampling import ClusterCentroids, RandomUnderSampler

    kinds, counts = np.unique(labels, return_counts=True)
    # SMOTE keeps its five neighbours unless a label has too few; a lone window has none.
    neighbours = int(min(5, counts[counts > 1].min() - 1))
    wanted = dict.fromkeys(kinds[counts > 1], counts.max())
    return {
        "Random over-sampling": RandomOverSampler(random_state=seed),
        "SMOTE": SMOTE(sampling_strategy=wanted, k_neighbors=neighbours, random_state=seed),
        "Random under-sampling": RandomUnderSampler(random_state=seed),
        "Prototype generation": ClusterCentroids(random_state=seed),
    }


def resample_windows(values: np.ndarray, labels: np.ndarray, arm: Any, seed: int) -> np.ndarray:
    """Run one of LIBRARY_ARMS, or a user's own sampler, with each window as a row."""
    if not isinstance(arm, str):
        return np.asarray(seeded(arm, seed).fit_resample(values, labels)[0], dtype=float)
    if len(set(labels)) in (1, len(labels)):  # even already
        return values
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "KMeans is known to have a memory leak on Windows")
        return library_samplers(labels, seed)[arm].fit_resample(values, labels)[0]
