"""Monte Carlo perturbation of a model's inputs, and the decisions that rest on it."""

from typing import Any

import numpy as np
import pandas as pd

from tbmlib.ground.components import Part
from tbmlib.ground.metrics import percentile_bands

CONFIDENT, AMBIGUOUS = "high confidence", "ambiguous"


def perturb(model: Any, part: Part, amplitude: float, draws: int, seed: int = 0) -> np.ndarray:
    """Monte Carlo: probabilities (draw, ring, class) with each component scaled by 1 ± amplitude.

    Every amplitude gets the same random numbers, so only their size differs between them.
    """
    components = part.components
    factors = 1 + amplitude * np.random.default_rng(seed).uniform(-1, 1, (draws, *components.shape))
    inputs = (components * factors).reshape(-1, components.shape[1])
    # One call for all draws, in the column-major floats that CatBoost would otherwise copy to.
    probabilities = model.predict_proba(np.asfortranarray(inputs, dtype=np.float32))
    return probabilities.reshape(draws, len(components), -1)


def ring_stability(baseline: np.ndarray, perturbed: np.ndarray, follow: np.ndarray) -> pd.DataFrame:
    """How each ring's probability of one class, given by `follow`, moves under perturbation.

    A flip is a draw on the other side of 0.5 from the unperturbed probability.
    """
    rings = np.arange(len(follow))
    before, draws = baseline[rings, follow], perturbed[:, rings, follow]
    bands = percentile_bands(draws, (95, 50))
    return pd.DataFrame(
        {
            "probability": before,
            "mean": draws.mean(axis=0),
            "sd": draws.std(axis=0),
            **bands,
            "piw95": bands["high95"] - bands["low95"],
            "flip_rate": ((draws >= 0.5) != (before >= 0.5)).mean(axis=0),
        }
    )


def true_class_stability(baseline: np.ndarray, perturbed: np.ndarray, part: Part) -> pd.DataFrame:
    """The paper's view, which follows each ring's true class."""
    ground = pd.Categorical.from_codes(part.truth, part.classes)
    return ring_stability(baseline, perturbed, part.truth).assign(ground=ground)


def regimes(
    stability: pd.DataFrame, min_probability: float, max_width: float, max_flip_rate: float
) -> pd.Series:
    """High confidence takes a dominant class, a narrow interval and hardly any flips."""
    sure = (
        (stability["probability"] >= min_probability)
        & (stability["piw95"] <= max_width)
        & (stability["flip_rate"] <= max_flip_rate)
    )
    return sure.map({True: CONFIDENT, False: AMBIGUOUS})


def triggered(
    gentle: pd.DataFrame, rough: pd.DataFrame, flip_rise: float, widening: float
) -> pd.Series:
    """The warning: flips rise and the interval widens together as the perturbation grows."""
    growth = rough - gentle
    return (growth["flip_rate"] >= flip_rise) & (growth["piw95"] >= widening)


def error_rates(
    wrong: pd.Series, groups: pd.Series | list[pd.Series], alpha: float = 0.05
) -> pd.DataFrame:
    """Rings, errors and error rate in each group, with Wilson's (1927) 1 - `alpha` interval."""
    from statsmodels.stats.proportion import proportion_confint

    table = wrong.groupby(groups).agg(rings="size", errors="sum")
    low, high = proportion_confint(table["errors"], table["rings"], alpha, method="wilson")
    rate = table["errors"] / table["rings"]
    return table.assign(share=table["rings"] / len(wrong), error_rate=rate, low=low, high=high)
