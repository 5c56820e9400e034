"""The plain classifiers that a new one has to beat."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from tbmlib.cache.parcels import apart
from tbmlib.ground.boosting import catboost
from tbmlib.ground.components import fit_components


class PaperPipeline:
    """The ground paper's method, untuned: principal components, and then CatBoost."""

    def __init__(self, n_trees: int = 300, n_components: int = 5, seed: int = 0) -> None:
        self.n_trees, self.n_components, self.seed = n_trees, n_components, seed

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        self.classes_, numbers = np.unique(y, return_inverse=True)
        self.components_ = fit_components(X, self.n_components)
        trees = catboost(self.seed, iterations=self.n_trees, depth=5)
        self.trees_ = trees.fit(self.components_.transform(X), numbers)
        return self

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.trees_.predict_proba(self.components_.transform(X), thread_count=1)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class XGBoost:
    """XGBoost at its defaults, in a process of its own, where it cannot meet torch.

    Those defaults sample neither rings nor features, so it needs no seed.
    """

    def __init__(self, n_trees: int = 100) -> None:
        self.n_trees = n_trees

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        self.classes_, numbers = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("XGBoost needs two classes.")
        self.trees_ = apart(partial(_grow, X.to_numpy(), numbers, self.n_trees))
        return self

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return apart(partial(_consult, self.trees_, X.to_numpy()))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def _grow(features: np.ndarray, numbers: np.ndarray, n_trees: int) -> bytearray:
    return _xgboost(n_estimators=n_trees).fit(features, numbers).get_booster().save_raw()


def _consult(trees: bytearray, features: np.ndarray) -> np.ndarray:
    model = _xgboost()
    model.load_model(trees)
    return model.predict_proba(features)


def _xgboost(**settings: Any) -> Any:
    from xgboost import XGBClassifier

    return XGBClassifier(random_state=0, n_jobs=1, **settings)
