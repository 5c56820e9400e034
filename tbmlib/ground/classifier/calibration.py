"""What may be promised, learned by walking forward through the labelled rings."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from tbmlib.ground.classifier.context import whitener

STRETCH = 20  # rings: labels closer than this repeat each other, and count as one
MIN_LABELS, MIN_EVIDENCE = 60, 12  # rings and stretches, for any promise
MIN_OF_CLASS = 4  # stretches of a class, which two classes must have
FOLDS, PURGE = 8, 10


def evidence(place: np.ndarray) -> int:
    """How many stretches it takes to cover these rings, whose places are in order.

    >>> evidence(np.r_[100:115, 300:315]), evidence(np.arange(200))
    (2, 10)
    """
    count = first = 0
    while first < len(place):
        count, first = count + 1, int(np.searchsorted(place, place[first] + STRETCH))
    return count


def enough_evidence(place: np.ndarray, truth: np.ndarray) -> bool:
    """A model that has met only one kind of ground has not learned where that kind ends."""
    known_classes = sum(evidence(place[truth == k]) >= MIN_OF_CLASS for k in np.unique(truth))
    return bool(len(place) >= MIN_LABELS and evidence(place) >= MIN_EVIDENCE and known_classes >= 2)


def forward_folds(place: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rings to learn from and rings to score, which come later, with a purged gap between."""
    for later in np.array_split(np.arange(len(place)), min(FOLDS, len(place)))[1:]:
        if len(earlier := np.flatnonzero(place < place[later[0]] - PURGE)):
            yield earlier, later


def temperature_scaled(probabilities: np.ndarray, temperature: float | np.ndarray) -> np.ndarray:
    """Temperature scaling (Guo and others, 2017) changes how sure an answer is, not the answer."""
    return softmax(np.log(probabilities + 1e-3) / temperature, axis=1)


def best_temperature(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """The one with the least Brier score, within bounds that a few stretches cannot move.

    It only ever softens an answer, since new ground is unlike the old.
    """
    wanted = np.eye(probabilities.shape[1])[truth]
    result = minimize_scalar(
        lambda temperature: ((temperature_scaled(probabilities, temperature) - wanted) ** 2).sum(),
        bounds=(1, 1.2),
    )
    return float(result.x)


def conformal_threshold(earned: np.ndarray, coverage: float) -> float:
    """The probability from which a class is plausible (Sadinle and others, 2019).

    `earned` is what held-out rings gave to their true class, and a share `coverage` of them reach
    the threshold. A class whose own chance exceeds the share left over is never ruled out.
    """
    rank = int((len(earned) + 1) * (1 - coverage) + 1e-9)
    return min(float(np.sort(earned)[rank - 1]), 1 - coverage) if rank else 0.0


def adaptive_factors(thresholds: np.ndarray, earned: np.ndarray, coverage: float) -> np.ndarray:
    """The factor on the threshold before each label arrives, and after the last.

    Adaptive conformal inference (Gibbs and Candès, 2021): a miss widens the sets, and each hit
    narrows them a little, though never past where they began.
    """
    factors = np.ones(len(earned) + 1)
    for label, (threshold, probability) in enumerate(zip(thresholds, earned, strict=True)):
        missed = probability < threshold * factors[label]
        factors[label + 1] = min(factors[label] * np.exp(0.2 * (1 - coverage - missed)), 1)
    return factors


def selective_threshold(
    sureness: np.ndarray, wrong: np.ndarray, place: np.ndarray, max_error: float, burst: int
) -> float:
    """How sure a confident ring must be (selective classification; Chow, 1970), or infinity.

    It is the lowest level at which held-out rings, from enough separate stretches, erred seldom
    enough. Errors come in bursts, and one more burst is assumed than was seen.
    """
    for threshold in 1 - max_error * np.array([2.8, 2, 1.5, 1, 0.5, 0.25]):
        taken = sureness >= threshold
        rate = (wrong[taken].sum() + burst) / (taken.sum() + burst)
        if rate <= max_error and evidence(place[taken]) >= MIN_EVIDENCE / 2:
            return float(threshold)
    return np.inf


def usual_shape(rings: np.ndarray) -> dict[str, np.ndarray]:
    return {"centre": rings.mean(axis=0), "whitener": whitener(rings, ridge=0.01)}


def mahalanobis(rings: np.ndarray, centre: np.ndarray, whitener: np.ndarray) -> np.ndarray:
    """The distance from the training rings. It sees odd combinations of usual readings too."""
    return np.linalg.norm((rings - centre) @ whitener, axis=1)
