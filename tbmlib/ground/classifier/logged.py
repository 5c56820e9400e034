"""The ground at the face, from the labels logged behind it: a conditional logit (McFadden, 1974).

Each class is a candidate, and so is "a class not met yet". A candidate's score is a weighted sum
of terms such as "it was the last one logged". All classes share the weights, so few labels are
needed, and a class that is first logged after the fit is scored like any other.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

LAGS = (1, 3, 10, 30, 100)  # rings: the weights are learned for labels this far behind
RIDGE = 0.3  # of the Mahalanobis distance between rings
NEIGHBOURS = 10  # the latest labelled rings of each class, with which a ring is compared
# Each term's weight when the last label is ten rings back, and its change for ten times as far.
# Fitted on Guangzhou, on Yinsong and on excerpts of them, by tests/test_classifier_field.py.
TERMS = {
    "it was the last one logged": (1.06, -0.57),
    "its share of the latest labels": (0.31, -0.42),
    "rings since it was logged": (-0.32, 0.06),
    "how often it has followed the last one": (0.3, -0.16),
    "how often a change was a return": (1.05, -0.03),
    "distance from its usual sensors": (-0.77, 0.16),
    "distance from its latest rings": (-0.28, 0.21),
    "the sensors' move towards it": (0.47, -0.18),
    "the last one, by any jump of the sensors since": (-0.19, -0.06),
    "the sensors' vote": (0.34, 0.37),
    "that vote, by the changes learned from": (0.05, -0.06),
    "a new class": (-0.48, 0.34),
    "a new class, by the length of this stratum": (0.7, -0.22),
    "a new class, by the labels so far": (-1.0, 0.02),
}
PRIOR = np.array(list(TERMS.values()))


class Choices(NamedTuple):
    """What each ring chooses between. The last candidate is a class not met yet."""

    terms: np.ndarray  # ring, candidate, term
    met: np.ndarray  # ring, candidate: whether it may be chosen
    gap: np.ndarray  # rings since the last label that may be used; infinite if there is none

    def take(self, rows: np.ndarray) -> "Choices":
        return Choices(self.terms[rows], self.met[rows], self.gap[rows])


def choices(
    rings: np.ndarray,
    truth: np.ndarray,
    vote: np.ndarray,
    delay: int,
    learned: tuple[np.ndarray, np.ndarray],
    now: np.ndarray,
) -> Choices:
    """The terms for one drive, from the labels that lie `delay` rings or more behind each ring.

    `rings` is the whitened context, `truth` is -1 where there is no label, and `vote` is that of
    the sensors alone. `learned` holds the whitened rings and the classes that were met before
    this drive. `now` is `rings`, or else stands in for each ring while it is the one judged.
    """
    count, n_classes = vote.shape
    place, logged = np.arange(count), np.flatnonzero(truth >= 0)
    terms = np.zeros((count, n_classes + 1, len(TERMS)))
    met, gap = np.ones((count, n_classes + 1), bool), np.full(count, np.inf)
    latest = np.searchsorted(logged, place - delay, "right") - 1
    place, latest = place[latest >= 0], latest[latest >= 0]  # the others have no label to go by
    if not len(place):
        return Choices(terms, met, gap)
    gap[place] = place - logged[latest]
    own, recent, vote = now[place, 0], now[place, 1], vote[place]

    # What the labels of this drive say.
    labels = truth[logged]
    was = np.eye(n_classes)[labels]
    last, change = was[latest], np.diff(labels, prepend=labels[0]) != 0
    share = pd.DataFrame(was).ewm(halflife=4).mean().to_numpy()[latest]
    logged_at = np.maximum.accumulate(np.where(was, logged[:, None], -100))[latest]
    ago = np.log((place[:, None] - logged_at) / gap[place, None])
    began = np.maximum.accumulate(np.where(change, logged, logged[0]))
    thickness = (logged - began + 1)[latest]
    moves = (change[:, None] * np.roll(was, 1, axis=0))[..., None] * was[:, None]
    spent = (was * np.diff(logged, prepend=logged[0] - 1)[:, None]).cumsum(axis=0)
    in_last = latest, labels[latest]
    follows = (moves.cumsum(axis=0)[in_last] + 0.3) / (spent[in_last][:, None] + 30)

    # The largest step of the sensors since the last label, against their usual step before it.
    step = np.log(_squared(np.diff(rings[:, 0], axis=0, prepend=rings[:1, 0])) + 0.05)
    since = np.maximum(place[:, None] - np.arange(10), logged[latest, None] + 1)
    jump = (
        step[since].max(axis=1) - pd.Series(step).ewm(halflife=20).mean().to_numpy()[logged[latest]]
    )

    # How the ring compares with the labelled rings, those that were learned from included.
    examples, classes = np.vstack([learned[0], rings[logged, 0]]), np.append(learned[1], labels)
    seen = np.eye(n_classes, dtype=int)[classes].cumsum(axis=0)[len(learned[1]) + latest]
    usual, nearness = np.zeros((len(place), n_classes, own.shape[1])), np.zeros_like(last)
    for k in np.unique(classes):
        members = examples[classes == k]
        usual[:, k] = pd.DataFrame(members).ewm(halflife=60).mean().to_numpy()[seen[:, k] - 1]
        for back in range(1, NEIGHBOURS + 1):
            apart = _squared(own - members[(seen[:, k] - back).clip(0)])
            nearness[:, k] += (seen[:, k] >= back) / (apart + 0.05) ** 2
    nearness /= seen.clip(1, NEIGHBOURS)
    towards = usual - usual[np.arange(len(place)), labels[latest]][:, None]
    towards /= np.sqrt(_squared(towards) + 0.05)[..., None]
    move = np.einsum("rf,rcf->rc", recent - rings[logged[latest], 2], towards)

    # The table may hold the training rings again, so the two are compared and not added.
    changes = np.maximum(change.cumsum()[latest], np.count_nonzero(np.diff(learned[1])))
    returns = (changes + 1 - (seen > 0).sum(axis=1)).clip(0)
    odds = np.log(vote + 0.03)
    # A class that the sensors' model never met is held to be neither likely nor unlikely.
    odds = np.where(vote > 1e-9, odds - (vote * odds).sum(axis=1, keepdims=True), 0)
    of_classes = [
        last,
        share,
        ago,
        (1 - last) * np.log(100 * follows),
        (1 - last) * np.log((returns + 1) / (changes + 2))[:, None],
        np.log(_squared(recent[:, None] - usual) + 0.1),
        -np.log(nearness + 1e-6) / 2,
        np.arcsinh(3 * move / own.shape[1]),
        last * jump[:, None],
        odds,
        odds * np.log((changes + 1) / 20)[:, None],
    ]
    labelled = np.maximum(latest + 1, len(learned[1]))
    of_new = [np.ones(len(place)), np.log(thickness / 20), np.log((labelled + 10) / 100)]
    terms[place, :-1, : len(of_classes)] = np.stack(of_classes, axis=-1)
    terms[place, -1, len(of_classes) :] = np.stack(of_new, axis=-1)
    met[place, :-1] = seen > 0
    return Choices(terms, met, gap)


def _squared(differences: np.ndarray) -> np.ndarray:
    return np.einsum("...f,...f->...", differences, differences) / differences.shape[-1]


def _by_gap(gap: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(gap)), np.log10(gap.clip(max=LAGS[-1]) / 10)])


def scores(options: Choices, weights: np.ndarray) -> np.ndarray:
    """Each candidate's terms, by the weights for the ring's distance from the last label."""
    total = np.einsum("rct,rt->rc", options.terms, _by_gap(options.gap) @ weights.T)
    return np.where(options.met, total, -np.inf)


def probabilities(options: Choices, weights: np.ndarray) -> np.ndarray:
    """A new class cannot be named, so its chance is spread over the others, as doubt."""
    chance, met = softmax(scores(options, weights), axis=1), options.met[:, :-1]
    return chance[:, :-1] + chance[:, -1:] * met / met.sum(axis=1, keepdims=True)


def joined(parts: Iterable[Choices]) -> Choices:
    return Choices(*map(np.concatenate, zip(*parts, strict=True)))


def fit_weights(
    options: Choices, truth: np.ndarray, prior: np.ndarray = PRIOR, shrinkage: float = 400
) -> np.ndarray:
    """The likeliest weights, under a ridge penalty for leaving the prior.

    It is heavy because neighbouring rings repeat each other: a short drive keeps the prior.
    """
    rows, by_gap = np.arange(len(truth)), _by_gap(options.gap)
    chosen = np.where(options.met[rows, truth], truth, -1)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        shift = flat.reshape(prior.shape)
        log_chance = log_softmax(scores(options, prior + shift), axis=1)
        error = np.exp(log_chance)
        error[rows, chosen] -= 1
        slope = np.einsum("rc,rct->tr", error, options.terms) @ by_gap + shrinkage * shift
        return shrinkage * flat @ flat / 2 - log_chance[rows, chosen].sum(), slope.ravel()

    best = minimize(loss, np.zeros(prior.size), jac=True, method="L-BFGS-B", tol=1e-7)
    return prior + best.x.reshape(prior.shape)
