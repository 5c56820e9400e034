"""Summaries and paired tests for scores that follow one another along a drive."""

import math
from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

FEWEST = 10  # rows from which a bootstrap's interval can be believed


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """One row for each column, with the torque paper's descriptive statistics."""
    names = {"mean": "mean", "min": "min", "25%": "q1", "50%": "median", "75%": "q3", "max": "max"}
    table = scores.describe().T[list(names)].rename(columns=names)
    return table.assign(iqr=table["q3"] - table["q1"])


def block_draws(count: int, block: int = 20, draws: int = 2000, seed: int = 0) -> np.ndarray:
    """The rows of each draw of a circular block bootstrap (Politis and Romano, 1992).

    Neighbours are alike, so they are drawn together. A draw has at least five blocks.
    """
    block = max(min(block, count // 5), 1)
    n_blocks = math.ceil(count / block)
    starts = np.random.default_rng(seed).integers(count, size=(draws, n_blocks, 1))
    rows = (starts + np.arange(block)) % count  # a block that passes the end wraps round
    return rows.reshape(draws, -1)[:, :count]


def redraw(*arms: ArrayLike, block: int = 20, draws: int = 2000) -> list[np.ndarray]:
    """Each arm's scores as they might have been, with other seeds and on other ground.

    An arm has a row for each place in the drive, and a column for each seed if it has several.
    All get the same blocks, so that they stay paired. Each comes back with a row for each draw.
    """
    arrays = [np.column_stack([np.asarray(arm, dtype=float)]) for arm in arms]
    rows, rng, redrawn = block_draws(len(arrays[0]), block, draws), np.random.default_rng(1), []
    for scores in arrays:
        n_seeds = scores.shape[1]
        # A few seeds understate their own spread. So draw one fewer, which is unbiased, and
        # stretch the draws as Student's t stretches the normal curve.
        size = max(n_seeds - 1, 1)
        shares = rng.multinomial(size, [1 / n_seeds] * n_seeds, draws) / size
        stretch = stats.t.ppf(0.975, size) / stats.norm.ppf(0.975)
        weights = 1 / n_seeds + stretch * (shares - 1 / n_seeds)
        redrawn.append(np.take_along_axis(weights @ scores.T, rows, axis=1))
    return redrawn


def middle(draws: ArrayLike, level: float = 0.95) -> tuple[float, float]:
    """The percentile interval of a bootstrap's draws."""
    low, high = np.quantile(np.asarray(draws, dtype=float), [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)


def over_seeds(scores: pd.DataFrame) -> pd.DataFrame:
    """From a column for each arm and seed to a column for each arm."""
    return scores.T.groupby(level=0, sort=False).mean().T


def seed_means(scores: pd.DataFrame) -> pd.DataFrame:
    """The mean that each seed would have reported alone, with a column for each arm."""
    return scores.mean().unstack(0)[scores.columns.unique(0)]


def split_interval(
    values: ArrayLike, test_share: float = 0.2, level: float = 0.95
) -> tuple[float, float]:
    """An interval for the mean of a score over random splits of the same rings.

    Splits share their rings, so more of them cannot shrink it to nothing: this is the corrected
    resampled t interval (Nadeau and Bengio, 2003). Two splits can tie, so it needs three.
    """
    values = np.asarray(values, dtype=float)
    if len(values) < 3:
        return np.nan, np.nan
    variance = values.var(ddof=1) * (1 / len(values) + test_share / (1 - test_share))
    reach = stats.t.ppf((1 + level) / 2, len(values) - 1) * math.sqrt(variance)
    return float(values.mean() - reach), float(values.mean() + reach)


def paired_test(
    before: ArrayLike, after: ArrayLike, block: int = 20, level: float = 0.95
) -> pd.Series:
    """How `after` differs from `before`: the mean change with its interval, and Wilcoxon's test.

    Either may have a column for each seed. The test sees only their mean, as if it were sure.
    Its effect size is the rank-biserial correlation: -1 if every pair fell, 1 if all rose.

    >>> paired_test([5, 6, 7], [4, 4, 4])[["change", "effect"]].tolist()
    [-2.0, -1.0]
    """
    old, new = (np.column_stack([np.asarray(arm, dtype=float)]) for arm in (before, after))
    change = new.mean(axis=1) - old.mean(axis=1)
    moved = change[change != 0]
    ranks = stats.rankdata(np.abs(moved))
    statistic, p = stats.wilcoxon(moved) if len(moved) else (0.0, 1.0)
    old_draws, new_draws = redraw(old, new, block=block)
    low, high = middle((new_draws - old_draws).mean(axis=1), level)
    return pd.Series(
        {
            "pairs": len(change),
            "change": change.mean(),
            "low": low,
            "high": high,
            "statistic": statistic,
            "p": p,
            "effect": np.sign(moved) @ ranks / max(ranks.sum(), 1),
        }
    )


def with_holm(tests: pd.DataFrame) -> pd.DataFrame:
    """Add `p_holm`, which allows for the number of tests in the table (Holm, 1979)."""
    from statsmodels.stats.multitest import multipletests

    return tests.assign(p_holm=multipletests(tests["p"], method="holm")[1])


def against(
    scores: pd.DataFrame, reference: Hashable, block: int = 20, level: float = 0.95
) -> pd.DataFrame:
    """A paired test of each other arm against the reference, Holm-corrected."""
    others = scores.columns.unique(0).drop(reference)
    tests = [paired_test(scores[reference], scores[arm], block, level) for arm in others]
    return with_holm(pd.DataFrame(tests, others))


def direction(low: float, high: float) -> str:
    """What an interval of a change allows one to say."""
    return "lower" if high < 0 else "higher" if low > 0 else "not clearly different"
