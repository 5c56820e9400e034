"""The paper's pipeline again on many random splits, to tell a difference from luck."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tbmlib.ground.boosting import Candidate, catboost
from tbmlib.ground.models import UNTUNED, untuned
from tbmlib.leaderboard.protocols import on_components


def paper_models(
    rings: pd.DataFrame, tuned: Mapping[str, Candidate], borders: int, n_components: int, seed: int
) -> dict[str, np.ndarray]:
    """The paper's classifiers but RuleFit, as a method for `held_out_answers`."""
    models = {
        f"{optimiser}-CatBoost": catboost(seed, border_count=borders, **candidate._asdict())
        for optimiser, candidate in tuned.items()
    }
    models |= {name: untuned(name, seed) for name in UNTUNED if name != "RuleFit"}
    return on_components(rings, models, n_components, seed)
