"""What goes on learning along the drive. Each forecast uses only outcomes that are already past.

`settled` says how many those are: at row i, the outcomes of the rows before `settled[i]`.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve


@dataclass
class RecursiveRidge:
    """Recursive least squares with forgetting (Ljung and Söderström, 1983), as a robust ridge."""

    gram: np.ndarray
    moment: np.ndarray
    penalties: np.ndarray
    half_life: float  # in rows

    def follow(
        self, x: np.ndarray, y: np.ndarray, weight: np.ndarray, settled: np.ndarray, every: int
    ) -> np.ndarray:
        """Forecast each row of `y`, and refit after `every` rows. A NaN teaches nothing."""
        weight, y = weight * np.isfinite(y), np.nan_to_num(y)
        forecast, learned, slopes = np.empty(len(x)), 0, self.slopes()
        for start in range(0, len(x), every):
            new, learned = slice(learned, settled[start]), settled[start]
            if weight[new].any():
                self.learn(x[new].astype(float), y[new], weight[new], slopes)
                slopes = self.slopes()
            forecast[start : start + every] = x[start : start + every] @ slopes
        self.learn(x[learned:].astype(float), y[learned:], weight[learned:], slopes)
        return forecast

    def learn(self, x: np.ndarray, y: np.ndarray, weight: np.ndarray, slopes: np.ndarray) -> None:
        """Huber's weights discount a large error, and Mallows' a row of extreme inputs."""
        huber = 1 / np.abs(y - x @ slopes).clip(1)
        mallows = 1 / np.sqrt(1 + np.mean(x**2, axis=1) / 16)
        weighted, kept = x.T * (weight * huber * mallows), 0.5 ** (len(x) / self.half_life)
        self.gram = kept * self.gram + weighted @ x
        self.moment = kept * self.moment + weighted @ y

    def slopes(self) -> np.ndarray:
        system = self.gram + np.diag(self.penalties)
        return cho_solve(cho_factor(system, check_finite=False), self.moment, check_finite=False)


def combine(
    forecasts: np.ndarray, y: np.ndarray, settled: np.ndarray, power: float = 10
) -> np.ndarray:
    """Weight each column by a power of its recent absolute error (Bates and Granger, 1969).

    They start equal. One whose errors are 7% larger gets half the weight of another.
    """
    errors = pd.DataFrame(np.abs(forecasts - y[:, None]))
    past = errors.ewm(halflife=200, ignore_na=True).sum().fillna(0)
    loss = 20 + np.vstack([np.zeros(errors.shape[1]), past])[settled]  # as if 20 ties came first
    weights = (loss / loss.min(axis=1, keepdims=True)) ** -power
    return np.average(forecasts, axis=1, weights=weights)


def shrinkage(change: np.ndarray, actual: np.ndarray, settled: np.ndarray) -> np.ndarray:
    """1, unless the last 30 forecasts were clearly worse than repeating the last minute.

    That happens when a sensor or the logger changes its ways. It then falls towards 0.
    """
    errors = pd.DataFrame(np.abs([actual, actual - change]).T).fillna(0)
    naive, ours = errors.rolling(30, min_periods=1).sum().to_numpy().T
    ratio = np.append(1, (1.1 * naive + 0.1) / (ours + 0.1))
    return ratio[settled].clip(max=1) ** 3


def conformal_factors(
    scores: np.ndarray, settled: np.ndarray, coverage: float, first_step: float, step: float = 0.04
) -> np.ndarray:
    """Adaptive conformal inference (Gibbs and Candès, 2021), on the logarithm of the width.

    A score is the factor by which an interval had to be widened to hold its outcome. The steps
    decay from `first_step` to `step`, so that a short log gets its coverage too.
    """
    steps = (step + (first_step - step) / (1 + np.isfinite(scores).cumsum() / 300)).tolist()
    factors, outcomes, level, seen = [1.0] * len(scores), scores.tolist(), 0.0, 0
    for row, known in enumerate(settled.tolist()):
        for earlier in range(seen, known):
            if not math.isnan(outcomes[earlier]):
                level += steps[earlier] * ((outcomes[earlier] > factors[earlier]) - (1 - coverage))
        # Bounded, so that it recovers soon from a stuck or a wild sensor.
        level, seen = min(max(level, -2.5), 4), known
        factors[row] = math.exp(level)
    return np.array(factors)


def with_interval(
    change: np.ndarray,
    actual: np.ndarray,
    widths: np.ndarray,
    settled: np.ndarray,
    coverage: float = 0.9,
    first_step: float = 0.2,
) -> np.ndarray:
    """The forecast change and the two ends of its interval, from the widths below and above."""
    change = change * shrinkage(change, actual, settled)
    factor = conformal_factors(conformity(actual - change, widths), settled, coverage, first_step)
    return np.array([change, change - factor * widths[0], change + factor * widths[1]])


def conformity(error: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The factor on the widths that would just have held each outcome."""
    return np.maximum(-error / widths[0], error / widths[1])
