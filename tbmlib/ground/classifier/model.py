"""A ground classifier for stretches that nobody has labelled, which says when it is unsure."""

import warnings
from itertools import compress
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from tbmlib.data.mechanics import feature_names
from tbmlib.ground.classifier import calibration, committee
from tbmlib.ground.classifier.context import (
    context,
    drive_numbers,
    knees,
    miscalibrated,
    sensors_behind,
    stale,
)
from tbmlib.storage import write_model

OURS = "GroundClassifier"  # in tables and figures
MIN_TO_CALIBRATE = 60  # labelled rings
MIN_TO_LEARN = 5  # labelled rings of one class
MAX_CLASSES = 20
MAX_FLIP_RATE = 0.05  # of a confident ring


class GroundClassifier(ClassifierMixin, BaseEstimator):
    """Classifies each ring from its own sensors and those of the rings before it.

    Give it whole drives in order, with a missing label where the ground is not known. It weighs
    its models, and calibrates its answers, on stretches held out from its own training rings.
    """

    def __init__(self, n_trees: int = 300, random_state: int = 0) -> None:
        self.n_trees = n_trees
        self.random_state = random_state

    def fit(self, X: pd.DataFrame | ArrayLike, y: ArrayLike) -> Self:
        rings = _as_rings(X)
        classes, truth = _classes(y, len(rings))
        # A column of numeric labels must not be read back as a sensor.
        names = [name for name in feature_names(rings) if name != getattr(y, "name", None)]
        features = _numbers(rings, names).dropna(axis=1, how="all")
        learned = (truth >= 0) & features.notna().any(axis=1).to_numpy()
        if not learned.any():
            raise ValueError("No labelled ring has a numeric column to learn from.")
        drive = drive_numbers(rings)
        arrays = {"knee": knees(features), "usual": features.median().to_numpy()}
        everything = context(features, drive, arrays["knee"], arrays["usual"])
        arrays["reach"] = committee.lookalike_reach(everything, drive)
        order = np.argsort(drive, kind="stable")
        rows = order[learned[order]]
        known, truth = everything[rows], truth[rows]

        self.classes_, self.feature_names_in_ = classes, features.columns.to_numpy(object)
        self.n_features_in_ = features.shape[1]
        self.arrays_ = arrays | self._voices(known, truth, self.n_trees)
        self.calibrated_ = len(truth) >= MIN_TO_CALIBRATE
        if self.calibrated_:
            self._calibrate(known, truth)
        else:
            self._do_without_calibration(everything, len(truth))
        return self

    def predict_proba(self, X: pd.DataFrame | ArrayLike) -> np.ndarray:
        """A column for each of `classes_`."""
        return self._probabilities(*self._read(X))

    def predict(self, X: pd.DataFrame | ArrayLike) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on the rings that have a label."""
        labels = _labels(y)
        known = labels.notna().to_numpy()
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(
            np.average(self.predict(X)[known] == labels[known].to_numpy(), weights=weights)
        )

    def assess(
        self, X: pd.DataFrame | ArrayLike, amplitude: float = 0.1, draws: int = 40
    ) -> pd.DataFrame:
        """Each ring's `ground`, `probability`, `plausible` classes, `flip_rate` and `regime`.

        In each draw every sensor reads wrong, all along the drive, by up to `amplitude`.
        """
        if not 0 <= amplitude < 1 or draws < 1:
            raise ValueError("amplitude must be from 0 to below 1, and draws 1 or more.")
        features, drive = self._read(X)
        probabilities = self._probabilities(features, drive)
        best = probabilities.argmax(axis=1)
        sensors = sensors_behind(list(features))
        rng = np.random.default_rng(self.random_state)
        flips = np.zeros(len(best))
        for factors in rng.uniform(1 - amplitude, 1 + amplitude, (draws, len(sensors))):
            read = miscalibrated(features, dict(zip(sensors, factors, strict=True)))
            flips += self._probabilities(read, drive).argmax(axis=1) != best

        plausible = probabilities >= self.arrays_["plausible_from"]
        plausible[np.arange(len(best)), best] = True
        sureness = probabilities.max(axis=1)
        confident = (sureness >= self.limits_["confident_from"]) & (flips / draws <= MAX_FLIP_RATE)
        strangeness = committee.strangeness(self.arrays_, self._context(features, drive))
        unfamiliar = (strangeness > self.limits_["unfamiliar_from"]) | features.isna().all(axis=1)
        confident &= (plausible.sum(axis=1) == 1) & ~stale(features, drive)
        regime = np.where(confident, "confident", "ambiguous")
        return pd.DataFrame(
            {
                "ground": self.classes_[best],
                "probability": sureness,
                "plausible": [frozenset(compress(self.classes_.tolist(), p)) for p in plausible],
                "flip_rate": flips / draws,
                "regime": np.where(unfamiliar, "unfamiliar", regime),
            },
            features.index,
        )

    def opinions(self, X: pd.DataFrame | ArrayLike) -> dict[str, np.ndarray]:
        """The probabilities of the trees, of the line, and of both weighted, for studying them."""
        rings = self._context(*self._read(X))
        trees, line, votes = self._opinions(self.arrays_, rings)
        both = committee.blend(trees, line, 0 * votes, self.limits_["tree_weight"])
        return {"trees": trees, "line": line, "weighted": both}

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file that `tbmlib.load` opens."""
        check_is_fitted(self)
        settings = {
            "parameters": self.get_params(),
            "classes": self.classes_,
            "features": self.feature_names_in_,
            "calibrated": self.calibrated_,
            "limits": self.limits_,
        }
        write_model(path, "GroundClassifier", settings, self.arrays_)

    @classmethod
    def _restore(cls, settings: dict[str, Any], parts: dict[str, Any]) -> Self:
        self = cls(**settings["parameters"])
        self.classes_ = pd.Series(settings["classes"]).to_numpy()
        self.feature_names_in_ = np.array(settings["features"], dtype=object)
        self.n_features_in_ = len(self.feature_names_in_)
        self.calibrated_, self.limits_ = settings["calibrated"], settings["limits"]
        self.arrays_ = {name: part for name, part in parts.items() if name != "model.json"}
        # One ring through every part shows that none is missing.
        self.assess(pd.DataFrame([self.arrays_["usual"]], columns=self.feature_names_in_), draws=1)
        return self

    def _voices(self, known: np.ndarray, truth: np.ndarray, trees: int) -> committee.Arrays:
        return committee.fit_voices(known, truth, len(self.classes_), trees, self.random_state)

    def _opinions(self, voices: committee.Arrays, rings: np.ndarray) -> list[np.ndarray]:
        return [
            committee.tree_probabilities(voices, rings),
            committee.line_probabilities(voices, rings),
            committee.lookalike_votes(voices, rings, self.arrays_["reach"]),
        ]

    def _calibrate(self, known: np.ndarray, truth: np.ndarray) -> None:
        fold = calibration.block_numbers(len(truth)) % calibration.FOLDS
        opinions, strangeness = np.empty((3, len(truth), len(self.classes_))), np.empty(len(truth))
        for out in fold == np.arange(calibration.FOLDS)[:, None]:
            voices = self._voices(known[~out], truth[~out], self.n_trees // 3)
            opinions[:, out] = self._opinions(voices, known[out])
            strangeness[out] = committee.strangeness(voices, known[out])
        trees, line, votes = opinions
        weight = calibration.tree_weight(trees, line, truth, self.random_state)
        blended = committee.blend(trees, line, votes, weight)
        power = calibration.best_power(blended, truth)
        held_out = calibration.sharpen(blended, power)
        self.arrays_["plausible_from"] = calibration.plausible_from(held_out, truth)
        self.limits_ = {
            "tree_weight": weight,
            "power": power,
            "confident_from": calibration.confident_from(held_out, truth),
            "unfamiliar_from": _far(strangeness),
        }

    def _do_without_calibration(self, everything: np.ndarray, labelled: int) -> None:
        warnings.warn(
            f"The classifier is uncalibrated: it has {labelled} labelled rings and needs "
            f"{MIN_TO_CALIBRATE}. It will call no ring confident, and rule out no class.",
            stacklevel=3,
        )
        # A few boreholes cannot show what is usual, but the rings between them can.
        self.arrays_ |= committee.fit_usual(everything)
        self.arrays_["plausible_from"] = np.zeros(len(self.classes_))
        self.limits_ = {
            "tree_weight": calibration.TREE_ODDS / (calibration.TREE_ODDS + 1),
            "power": 1.0,
            "confident_from": 2.0,
            "unfamiliar_from": _far(committee.strangeness(self.arrays_, everything)),
        }

    def _read(self, X: pd.DataFrame | ArrayLike) -> tuple[pd.DataFrame, np.ndarray]:
        check_is_fitted(self)
        rings = _as_rings(X)
        if missing := [name for name in self.feature_names_in_ if name not in rings]:
            raise ValueError(f"The rings lack {', '.join(missing)}, which this classifier needs.")
        return _numbers(rings, list(self.feature_names_in_)), drive_numbers(rings)

    def _context(self, features: pd.DataFrame, drive: np.ndarray) -> np.ndarray:
        return context(features, drive, self.arrays_["knee"], self.arrays_["usual"])

    def _probabilities(self, features: pd.DataFrame, drive: np.ndarray) -> np.ndarray:
        trees, line, votes = self._opinions(self.arrays_, self._context(features, drive))
        blended = committee.blend(trees, line, votes, self.limits_["tree_weight"])
        return calibration.sharpen(blended, self.limits_["power"])


def _far(strangeness: np.ndarray) -> float:
    return float(np.quantile(strangeness, 0.98))


def _as_rings(X: pd.DataFrame | ArrayLike) -> pd.DataFrame:
    rings = pd.DataFrame(X).rename(columns=str)
    if rings.empty:
        raise ValueError("There are no rings.")
    if rings.columns.has_duplicates:
        raise ValueError(f"Two columns are called {rings.columns[rings.columns.duplicated()][0]}.")
    return rings


def _numbers(rings: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    try:
        return rings[names].astype(float).replace([np.inf, -np.inf], np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"A feature holds text ({error}). Use tbmlib.read_rings.") from error


def _labels(y: ArrayLike) -> pd.Series:
    labels = pd.Series(y, dtype=object).reset_index(drop=True)
    return labels.mask(labels.map(lambda label: isinstance(label, str) and not label.strip()))


def _classes(y: ArrayLike, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each ring's position among them, or -1 where it has no label."""
    labels = _labels(y)
    if len(labels) != count:
        raise ValueError(f"There are {count} rings but {len(labels)} labels.")
    truth, classes = pd.factorize(labels, sort=True)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise ValueError(f"The labels hold {len(classes)} classes; 2 to {MAX_CLASSES} are needed.")
    for name, rings in labels.value_counts().loc[lambda n: n < MIN_TO_LEARN].items():
        warnings.warn(
            f"The class {name!r} is too rare to learn: it has {rings} of the {MIN_TO_LEARN} "
            "labelled rings needed. It will seldom or never be predicted.",
            stacklevel=3,
        )
    return pd.Series(classes.tolist()).to_numpy(), truth
