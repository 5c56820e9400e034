"""How far to trust each voice and each answer, learned from stretches that were held out."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

BLOCKS, FOLDS = 25, 5
TREE_ODDS = 4  # before any evidence: trees need no particular shape of boundary


def block_numbers(count: int) -> np.ndarray:
    return np.arange(count) * BLOCKS // count


def tree_weight(trees: np.ndarray, line: np.ndarray, truth: np.ndarray, seed: int) -> float:
    """The odds that the trees rank the classes better, as the blocks are reweighted at random.

    Average precision gives a rare class its say, where accuracy or log loss would not.
    """
    draws = np.random.default_rng(seed).exponential(size=(100, BLOCKS))
    weights = draws[:, block_numbers(len(truth))]
    of_trees, of_line = (
        sum(average_precision(scores[:, k], truth == k, weights) for k in np.unique(truth))
        for scores in (trees, line)
    )
    wins = np.mean(of_trees >= of_line)
    return float(TREE_ODDS * wins / (TREE_ODDS * wins + 1 - wins))


def average_precision(scores: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """scikit-learn's average precision, for many rows of weights from one sort."""
    order = np.argsort(-scores, kind="stable")
    ends = np.append(np.diff(scores[order]) != 0, True)  # ties share a threshold
    found = np.cumsum(weights[:, order] * wanted[order], axis=1)[:, ends]
    precision = found / np.cumsum(weights[:, order], axis=1)[:, ends]
    return (np.diff(found, prepend=0) * precision).sum(axis=1) / found[:, -1]


def sharpen(probabilities: np.ndarray, power: float) -> np.ndarray:
    return softmax(power * np.log(probabilities + 1e-3), axis=1)


def best_power(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """Temperature scaling, which changes how sure an answer is but never the answer."""
    rows = np.arange(len(truth))
    result = minimize_scalar(
        lambda power: -np.log(sharpen(probabilities, power)[rows, truth]).mean(), bounds=(0.3, 3)
    )
    return float(result.x)


def plausible_from(probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each class, the probability that nine in ten of its rings reach (conformal).

    A class with fewer than nine rings cannot promise that, and takes the level of all rings.
    """
    earned = probabilities[np.arange(len(truth)), truth]
    own = (earned[truth == k] for k in range(probabilities.shape[1]))
    samples = (np.sort(sample if len(sample) >= 9 else earned) for sample in own)
    return np.array([sample[(len(sample) + 1) // 10 - 1] for sample in samples])


def confident_from(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """The lowest probability, 0.9 or more, above which errors were a quarter as common.

    That aims past a third, since the next stretch will not be quite like these. Where the
    held-out rings show no such level, the surest half still count if 1 in 20 or fewer erred.
    """
    order = np.argsort(-probabilities.max(axis=1), kind="stable")
    sureness, wrong = (
        probabilities.max(axis=1)[order],
        (probabilities.argmax(axis=1) != truth)[order],
    )
    taken = np.arange(1, len(truth) + 1)
    rate = wrong.cumsum() / taken
    good = (rate <= wrong.mean() / 4) | (taken <= len(truth) / 2)
    good &= (rate <= 0.05) & (sureness >= 0.9) & (taken >= 20)
    return float(sureness[good].min()) if good.any() else 2.0  # out of any probability's reach
