"""The ground paper's split, and its principal components."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from tbmlib.data.mechanics import feature_names


@dataclass(frozen=True)
class Part:
    """Rings as the paper's classifiers see them."""

    components: np.ndarray
    truth: np.ndarray  # each ring's class, as a position in `classes`
    classes: tuple[str, ...]
    rows: np.ndarray  # where they are in the table of rings


def split_rings(
    rings: pd.DataFrame, seed: int = 0, test_share: float = 0.2
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A random split that keeps the share of each class."""
    rings = rings.astype({"ground": "category"})
    strata = rings["ground"].cat.codes
    train, test = train_test_split(rings, test_size=test_share, stratify=strata, random_state=seed)
    return train.sort_index(), test.sort_index()


def fit_components(train: pd.DataFrame, n_components: int | None = None) -> Pipeline:
    """Standardisation and principal component analysis, learned from the training rings alone."""
    features = train[feature_names(train)]
    count = n_components and min(n_components, *features.shape)  # None keeps them all
    return make_pipeline(StandardScaler(), PCA(count, svd_solver="full")).fit(features)


def project(rings: pd.DataFrame, components: Pipeline) -> Part:
    """Any rings in terms of the fitted components."""
    scores = components.transform(rings[components.feature_names_in_])
    ground = rings["ground"].cat
    classes = tuple(str(name) for name in ground.categories)
    # The last bits vary with the BLAS threads, and would reach the cache's keys.
    return Part(scores.round(8), ground.codes.to_numpy(int), classes, rings.index.to_numpy())


def prepare(rings: pd.DataFrame, seed: int = 0, n_components: int = 5) -> tuple[Part, Part]:
    """The training part and the test part, as the classifiers see them."""
    train, test = split_rings(rings, seed)
    components = fit_components(train, n_components)
    return project(train, components), project(test, components)


def explained_variance(components: Pipeline) -> pd.Series:
    """Each component's share of the variance, in per cent."""
    shares = 100 * components[-1].explained_variance_ratio_
    return pd.Series(shares, loadings(components).index, name="share")


def loadings(components: Pipeline) -> pd.DataFrame:
    """The weight of each feature in each component."""
    weights = components[-1].components_
    names = pd.Index([f"PC{i + 1}" for i in range(len(weights))], name="component")
    return pd.DataFrame(weights, names, components.feature_names_in_)


def top_loadings(components: Pipeline, count: int = 3) -> pd.DataFrame:
    """Table 3: the features that weigh most in each component."""
    rows = {}
    for name, weights in loadings(components).abs().iterrows():
        ranked = enumerate(weights.nlargest(count).items(), start=1)
        rows[name] = {
            column: value
            for rank, (feature, weight) in ranked
            for column, value in ((f"feature {rank}", feature), (f"loading {rank}", weight))
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("component")
