"""Why a ring was called as it was: the sensors that decided it, and the rings most like it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from tbmlib.data.mechanics import UNITS
from tbmlib.ground.classifier import inference
from tbmlib.ground.classifier.ensemble import Arrays
from tbmlib.ground.classifier.inference import Table

Name = tuple[Any, Any, Any]  # a labelled ring's drive, number and ground
SHOWN = 3  # sensors, and similar rings
LATEST = 500  # rings of the drive, among which similar ones are also sought
WORDS = {
    "CRS": "cutterhead speed",
    "rpm": "cutterhead speed",
    "AR": "advance rate",
    "MF": "thrust per face area",
    "MT": "torque per diameter cubed",
    "UEP": "upper earth pressure",
    "LEP": "lower earth pressure",
    "PR": "penetration",
    "FPI": "field penetration index",
    "TPI": "torque penetration index",
    "SE": "specific energy",
}


def explain(
    model: Arrays, table: Table, rows: np.ndarray, names: tuple[np.ndarray, np.ndarray]
) -> pd.DataFrame:
    """A row for each of `rows`. `names` are each ring's drive and number."""
    vote = np.zeros((len(table.truth), model["leaf"].shape[1]))
    vote[rows] = inference.vote(model, table.context[rows])
    chances, gap = inference.chances(model, table, vote)
    best, fitted = chances[rows].argmax(axis=1), np.unique(model["example_truth"])
    rival = fitted[np.where(fitted == best[:, None], -1, chances[rows][:, fitted]).argmax(axis=1)]
    typical = pd.DataFrame(model["examples"]).groupby(model["example_truth"]).median().loc[rival]

    def log_odds(chances: np.ndarray) -> np.ndarray:
        return np.log((chances[rows, best] + 1e-3) / (chances[rows, rival] + 1e-3))

    # Occlusion (Zeiler and Fergus, 2014): what is lost if one feature reads as in the rival class?
    support = pd.DataFrame(0.0, range(len(rows)), table.features.columns)
    for column, name in enumerate(support):
        now = table.context.copy()
        now[rows, :-1, column] = typical[[column]]  # the ring, and its running means
        vote[rows] = inference.vote(model, now[rows])
        support[name] = log_odds(chances) - log_odds(inference.chances(model, table, vote, now)[0])
    support = support.where(table.features.notna().to_numpy()[rows], 0)  # a gap is no reason
    in_units = (np.sinh(typical) * model["knee"]).set_axis(support.columns, axis=1)

    answers, last_label = [], pd.Series(table.truth).where(table.truth >= 0)
    last_label = last_label.groupby(table.drive).ffill().groupby(table.drive).shift(table.delay)
    for n, (row, similar) in enumerate(zip(rows, _similar(model, table, rows, names), strict=True)):
        ground, gains = table.classes[best[n]], support.iloc[n].nlargest(SHOWN)
        sensors = list(gains.index[gains > max(gains.max() / 10, 1e-3)])
        readings = table.features.iloc[row][sensors]
        reason = _reason(ground, table.classes[rival[n]], readings, in_units.iloc[n])
        if np.isfinite(gap[row]):
            back = f"{gap[row]:.0f} ring{'s' * int(gap[row] > 1)} back"
            reason += f" The last label, {back}, is {table.classes[int(last_label[row])]}."
        answers.append(
            (ground, chances[row].max(), reason, _likeness(similar), tuple(sensors), similar)
        )
    columns = ["ground", "probability", "reason", "similar", "sensors", "similar_rings"]
    return pd.DataFrame(answers, table.features.index[rows], columns)


def _reason(ground: Any, rival: Any, readings: pd.Series, typical: pd.Series) -> str:
    """
    >>> print(_reason("rock", "clay", pd.Series({"PR": 6.043}), pd.Series({"PR": 31.0})))
    Called rock rather than clay, for its penetration of 6.04 mm/rev (31 is typical of clay).
    """
    call = f"Called {ground}" + (f" rather than {rival}" if rival != ground else "")
    clauses = [
        f"{WORDS.get(name, 'column ' * name.isdigit() + name.replace('_', ' '))} of "
        + f"{_rounded(value)} {UNITS.get(name, '')}".strip()
        + f" ({_rounded(typical[name])} is typical of {rival})"
        for name, value in readings.items()
    ]
    return f"{call}, for its {', '.join(clauses)}." if clauses else f"{call}, on no one sensor."


def _rounded(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def _similar(
    model: Arrays, table: Table, rows: np.ndarray, names: tuple[np.ndarray, np.ndarray]
) -> list[tuple[Name, ...]]:
    """The nearest of the training rings and of the drive's latest labels, but never itself."""
    examples, own = model["examples"] @ model["metric"], table.context[:, 0] @ model["metric"]
    nearest = KDTree(examples).query(own[rows], np.arange(min(SHOWN + 1, len(examples))) + 1)
    usable, found = (table.truth >= 0) & inference.unseen(model, table), []
    drives, classes = table.drives, table.classes.tolist()
    for row, distances, which in zip(rows, *nearest, strict=True):
        drive = drives[table.drive[row]]
        behind = drive[: max(np.searchsorted(drive, row) + 1 - table.delay, 0)][-LATEST:]
        behind = behind[usable[behind]]
        candidates = [
            *zip(
                distances,
                *(model[f"example_{x}"][which] for x in ("drive", "ring", "truth")),
                strict=True,
            ),
            *zip(
                np.linalg.norm(own[behind] - own[row], axis=1),
                names[0][behind],
                names[1][behind],
                table.truth[behind],
                strict=True,
            ),
        ]
        closest = sorted((each for each in candidates if each[0] > 1e-9), key=lambda each: each[0])
        found.append(tuple((_plain(d), _plain(r), classes[k]) for _, d, r, k in closest[:SHOWN]))
    return found


def _plain(name: Any) -> Any:
    """A drive or a ring as it was written, or None if it is not known."""
    if isinstance(name, str):
        return str(name)
    return None if np.isnan(name) else int(name) if name.is_integer() else float(name)


def _likeness(similar: tuple[Name, ...]) -> str:
    names = [
        ("a training ring" if ring is None else f"ring {ring}")
        + ("" if drive is None else f" of drive {drive}")
        + f" ({ground})"
        for drive, ring, ground in similar
    ]
    return f"Most like {', '.join(names) or 'no other labelled ring'}."
