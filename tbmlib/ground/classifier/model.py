"""A classifier of the ground at the face, which says when it is unsure and why it answers so."""

import warnings
from itertools import compress
from numbers import Integral
from os import PathLike
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from tbmlib.data.mechanics import feature_names
from tbmlib.ground.classifier import (
    assessment,
    calibration,
    context,
    ensemble,
    explanation,
    format1,
    inference,
    inputs,
    training,
)
from tbmlib.ground.classifier.inference import Table
from tbmlib.storage import write_model

OURS = "GroundClassifier"  # in tables and figures
MAX_FLIP_RATE = 0.05  # of a confident ring
Rings: TypeAlias = pd.DataFrame | ArrayLike


class GroundClassifier(ClassifierMixin, BaseEstimator):
    """Classifies each ring from its sensors, those of the rings before it, and the labels so far.

    Give it whole drives in order, with a missing label where the ground is not known. It learns
    what it may promise by walking forward through its own training rings: `plausible` is to hold
    the truth for a share `coverage` of the rings, and confident rings to err at most `max_error`.

    >>> from tbmlib.data.simulate import simulate_rings
    >>> rings = simulate_rings()
    >>> first, second = rings[rings["drive"] == 1], rings[rings["drive"] == 2]
    >>> classifier = GroundClassifier(n_trees=30).fit(first, first["ground"])
    >>> classifier.score(second, second["ground"]) > 0.8
    True
    >>> list(classifier.predict_proba(second, known=second["ground"], delay=10))
    ['hard rock', 'mixed', 'soft soil']
    >>> list(classifier.assess(second, draws=5))
    ['ground', 'probability', 'plausible', 'flip_rate', 'regime']
    >>> classifier.explain(second, 700)["reason"].item()  # doctest: +ELLIPSIS
    'Called ... rather than ..., for its ...'
    """

    def __init__(
        self,
        n_trees: int = 300,
        random_state: int = 0,
        coverage: float = 0.9,
        max_error: float = 0.03,
    ) -> None:
        self.n_trees = n_trees
        self.random_state = random_state
        self.coverage = coverage
        self.max_error = max_error

    def fit(self, X: Rings, y: ArrayLike) -> Self:
        if not (0.5 <= self.coverage < 1 and 0 < self.max_error <= 0.15):
            raise ValueError("coverage must be from 0.5 to below 1, and max_error from 0 to 0.15.")
        rings = inputs.as_rings(X)
        classes, truth = inputs.encode(y, len(rings))
        inputs.check_classes(classes, truth)
        names = [name for name in feature_names(rings) if name != getattr(y, "name", None)]
        features = inputs.numbers(rings, names).dropna(axis=1, how="all")
        truth = np.where(features.notna().any(axis=1), truth, -1)
        if (truth < 0).all():
            raise ValueError("No labelled ring has a numeric column to learn from.")
        inputs.refuse_leaks(features, classes, truth)
        drive = context.drive_numbers(rings)
        arrays = {"knee": context.knees(features), "usual": features.median().to_numpy()}
        around = context.context(features, drive, **arrays)
        table = Table(features, drive, around, classes, truth, delay=1)
        rows, place = training.labelled_rings(table)
        drives, numbers = inputs.names_of(rings, drive)
        arrays |= {"example_drive": drives[rows], "example_ring": numbers[rows]}
        learned, self.calibrated_ = training.learn(table, **self.get_params())

        self.classes_, self.feature_names_in_ = classes, features.columns.to_numpy(object)
        self.n_features_in_, self.arrays_ = features.shape[1], arrays | learned
        evidence = calibration.evidence(place)
        self.training_ = inputs.summary(rings) | {"labels": self._counts(), "evidence": evidence}
        if not self.calibrated_:
            warnings.warn(
                f"The classifier is uncalibrated: it has {len(rows)} labels in {evidence} "
                f"stretches of {calibration.STRETCH} rings. It needs {calibration.MIN_LABELS} in "
                f"{calibration.MIN_EVIDENCE}, with two classes met in {calibration.MIN_OF_CLASS} "
                "stretches each. It will call no ring confident, and rule out no class.",
                stacklevel=2,
            )
        return self

    def predict_proba(self, X: Rings, *, known: ArrayLike | None = None, delay: int = 1) -> Any:
        """An array with a column for each of `classes_`.

        `known` holds the labels logged so far, and a ring uses those `delay` or more rings behind
        it. The result is then a DataFrame, with further columns for classes that the fit never saw.
        """
        table = self._read(X, known, delay)
        chances = inference.chances(self.arrays_, table)[0]
        if known is None:
            return chances
        return pd.DataFrame(chances, table.features.index, table.classes)

    def predict(self, X: Rings, *, known: ArrayLike | None = None, delay: int = 1) -> np.ndarray:
        table = self._read(X, known, delay)
        return table.classes[inference.chances(self.arrays_, table)[0].argmax(axis=1)]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of the sensors alone, on the rings that have a label."""
        table = self._read(X, y, 1)
        labelled = table.truth >= 0
        right = self.predict_proba(X).argmax(axis=1) == table.truth
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        return float(np.average(right[labelled], weights=weights))

    def assess(
        self,
        X: Rings,
        amplitude: float = 0.1,
        draws: int = 40,
        *,
        known: ArrayLike | None = None,
        delay: int = 1,
    ) -> pd.DataFrame:
        """Each ring's `ground`, `probability`, `plausible` classes, `flip_rate` and `regime`.

        In each draw every sensor reads wrong, all along the drive, by up to `amplitude`.
        """
        if not 0 <= amplitude < 1 or draws < 1:
            raise ValueError("amplitude must be from 0 to below 1, and draws 1 or more.")
        table, model = self._read(X, known, delay), self.arrays_
        members = ensemble.members(model, table.context)
        vote = inference.vote(model, table.context, members)
        chances, gap = inference.chances(model, table, vote)
        best = chances.argmax(axis=1)
        flips = assessment.flip_rate(model, table, vote, best, amplitude, draws, self.random_state)
        unfamiliar = assessment.unfamiliar(model, table)
        plausible = assessment.plausible(model, table, chances, gap, unfamiliar, self.coverage)
        confident = assessment.sure(model, members, chances, gap) & assessment.sound(model, table)
        confident &= (flips <= MAX_FLIP_RATE) & (plausible.sum(axis=1) == 1)
        return pd.DataFrame(
            {
                "ground": table.classes[best],
                "probability": chances.max(axis=1),
                "plausible": [frozenset(compress(table.classes.tolist(), p)) for p in plausible],
                "flip_rate": flips,
                "regime": np.select(
                    [unfamiliar, confident], ["unfamiliar", "confident"], "ambiguous"
                ),
            },
            table.features.index,
        )

    def explain(
        self, X: Rings, rows: Any = None, *, known: ArrayLike | None = None, delay: int = 1
    ) -> pd.DataFrame:
        """Why each ring is called as it is. `rows` picks rings from `X` as `X.loc` would.

        `reason` and `similar` are sentences; `sensors` and `similar_rings` say the same as tuples.
        """
        table = self._read(X, known, delay)
        places = pd.Series(np.arange(len(table.truth)), table.features.index)
        chosen = np.atleast_1d(places if rows is None else places.loc[rows])
        names = inputs.names_of(inputs.as_rings(X), table.drive)
        return explanation.explain(self.arrays_, table, chosen, names)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file that `tbmlib.load` opens."""
        check_is_fitted(self)
        settings = {
            "parameters": self.get_params(),
            "classes": self.classes_,
            "features": self.feature_names_in_,
            "calibrated": self.calibrated_,
            "training": {key: value for key, value in self.training_.items() if key != "labels"},
        }
        write_model(path, "GroundClassifier", settings, self.arrays_)

    @classmethod
    def _restore(cls, settings: dict[str, Any], parts: dict[str, Any]) -> Self:
        arrays = {name: part for name, part in parts.items() if name != "model.json"}
        if settings["format"] == 1:
            settings, arrays = format1.migrate(settings, arrays)
        ensemble.check_trees(arrays)
        self = cls(**settings["parameters"])
        self.classes_ = pd.Series(settings["classes"]).to_numpy()
        self.feature_names_in_ = np.array(settings["features"], dtype=object)
        self.n_features_in_ = len(self.feature_names_in_)
        self.calibrated_, self.arrays_ = settings["calibrated"], arrays
        self.training_ = settings["training"] | {"labels": self._counts()}
        # Two rings through every part show that none is missing.
        rings = pd.DataFrame([arrays["usual"]] * 2, columns=self.feature_names_in_)
        self.assess(rings, draws=1, known=self.classes_[[0, 0]])
        self.explain(rings, 0)
        return self

    def _counts(self) -> dict[Any, int]:
        counts = np.bincount(self.arrays_["example_truth"], minlength=len(self.classes_))
        return dict(zip(self.classes_.tolist(), counts.tolist(), strict=True))

    def _read(self, X: Rings, known: ArrayLike | None, delay: int) -> Table:
        check_is_fitted(self)
        if not isinstance(delay, Integral) or delay < 1:
            raise ValueError(f"delay is {delay!r}; give a whole number of rings, 1 or more.")
        rings = inputs.as_rings(X)
        features = inputs.numbers(rings, list(self.feature_names_in_))
        classes, truth = self.classes_, np.full(len(rings), -1)
        if known is not None:
            classes, truth = inputs.encode(known, len(rings), classes.tolist())
        drive = context.drive_numbers(rings)
        around = context.context(features, drive, self.arrays_["knee"], self.arrays_["usual"])
        return Table(features, drive, around, classes, truth, delay)
