"""Summaries and paired tests for scores that follow one another along a drive."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats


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


def block_interval(values: ArrayLike, block: int = 20, level: float = 0.95) -> tuple[float, float]:
    """A percentile interval for the mean of values in drive order."""
    values = np.asarray(values, dtype=float)
    means = values[block_draws(len(values), block)].mean(axis=1)
    low, high = np.quantile(means, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)


def split_interval(
    values: ArrayLike, test_share: float = 0.2, level: float = 0.95
) -> tuple[float, float]:
    """An interval for the mean of a score over random splits of the same rings.

    Splits share their rings, so more of them cannot shrink it to nothing: this is the corrected
    resampled t interval (Nadeau and Bengio, 2003). One split gives no interval.
    """
    values = np.asarray(values, dtype=float)
    if len(values) < 2:
        return np.nan, np.nan
    variance = values.var(ddof=1) * (1 / len(values) + test_share / (1 - test_share))
    reach = stats.t.ppf((1 + level) / 2, len(values) - 1) * math.sqrt(variance)
    return float(values.mean() - reach), float(values.mean() + reach)


def paired_test(
    before: ArrayLike, after: ArrayLike, block: int = 20, level: float = 0.95
) -> pd.Series:
    """How `after` differs from `before`: Wilcoxon's test, its effect size and a block interval.

    The effect size is the rank-biserial correlation: -1 if every pair fell, 1 if all rose.

    >>> paired_test([5, 6, 7], [4, 4, 4])[["change", "effect"]].tolist()
    [-2.0, -1.0]
    """
    change = np.asarray(after, dtype=float) - np.asarray(before, dtype=float)
    moved = change[change != 0]
    ranks = stats.rankdata(np.abs(moved))
    statistic, p = stats.wilcoxon(moved) if len(moved) else (0.0, 1.0)
    low, high = block_interval(change, block, level)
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
    scores: pd.DataFrame, reference: str, block: int = 20, level: float = 0.95
) -> pd.DataFrame:
    """A paired test of each other column against the reference, Holm-corrected."""
    others = scores.drop(columns=reference)
    tests = others.apply(lambda other: paired_test(scores[reference], other, block, level))
    return with_holm(tests.T)


def direction(low: float, high: float) -> str:
    """What an interval of a change allows one to say."""
    return "lower" if high < 0 else "higher" if low > 0 else "not clearly different"
