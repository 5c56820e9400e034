"""The tasks: what a model may learn from, and which minutes or rings it must answer for."""

import hashlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from tbmlib.data import tunnels
from tbmlib.data.download import DataUnavailableError, choose_data
from tbmlib.data.mechanics import CHANNELS, feature_names, minute_means
from tbmlib.data.simulate import simulate_log, simulate_rings
from tbmlib.data.slurry import slurry_log
from tbmlib.ground.classifier.context import drive_numbers
from tbmlib.ground.components import split_rings
from tbmlib.torque.subseries import subseries_of

TARGETS = ("torque", "thrust", "advance_rate")
SCORED_MINUTES = 2000
DELAY = 10  # rings by which the geologist's log trails the face
SPLITS = ("forward", "shuffled", "blocked", "cross-drive")
FEWEST = 20  # scored minutes or rings, below which a score says nothing


@dataclass(frozen=True, eq=False)
class ForecastTask:
    """Learn from the readings before `cut`, and forecast later minutes, one minute ahead."""

    name: str
    log: pd.DataFrame
    target: str = "torque"
    cut: pd.Timestamp | None = None  # by default, the middle boring minute
    minutes: pd.DatetimeIndex | None = None  # by default 2000, evenly spaced from the cut on
    block: int = 50  # scored minutes that the bootstrap draws together

    @cached_property
    def _means(self) -> pd.Series:
        times = self.log.index
        if not isinstance(times, pd.DatetimeIndex) or not times.is_monotonic_increasing:
            raise ValueError("A log's index is its times, in order, as tbmlib.read_log gives.")
        if missing := {"torque", self.target} - set(self.log.select_dtypes("number")):
            raise ValueError(f"The log has no column of numbers called {missing.pop()}.")
        means = minute_means(self.log)[self.target]
        if means.nunique() < 2:
            raise ValueError(f"The log's {self.target} never changes while the machine bores.")
        return means

    @property
    def start(self) -> pd.Timestamp:
        return self._means.index[len(self._means) // 2] if self.cut is None else self.cut

    @cached_property
    def scored(self) -> pd.DataFrame:
        """Each scored minute's mean, and that of the minute before it."""
        pairs = self._means.to_frame("actual").assign(last=self._means.shift(freq="min"))
        pairs = pairs[pairs.index >= self.start].dropna()
        if len(pairs) < FEWEST:
            raise ValueError(
                f"{self.name} has {len(pairs)} boring minutes to score that follow another, and "
                f"{FEWEST} are needed. The log must have at least one reading a minute."
            )
        if self.minutes is not None:
            return pairs.loc[self.minutes]
        count = min(SCORED_MINUTES, len(pairs))
        return pairs.iloc[np.linspace(0, len(pairs) - 1, count).round().astype(int)]

    @cached_property
    def fingerprint(self) -> str:
        times = (index.as_unit("s").asi8 for index in (self.log.index, self.scored.index))
        return _fingerprint(*times, self.log.filter(CHANNELS), self.scored)


@dataclass(frozen=True, eq=False)
class GroundTask:
    """Learn from some rings' labels, and classify the others.

    With a `delay`, each ring's label also arrives that many rings later. Only the "forward" split
    is what a site meets: in the others a model learns from rings further along the drive.
    """

    name: str
    rings: pd.DataFrame
    split: str = "forward"
    delay: int | None = None
    block: int = 40  # rings that the bootstrap draws together, and in a stretch of "blocked"
    n_splits: int = 20  # of "shuffled"
    every: int = 1  # only every so-manyth ring's label is there to learn from
    seed: int = 0  # of the first shuffled split; the others count on from it

    def __post_init__(self) -> None:
        if self.split not in SPLITS:
            raise ValueError(f"split is {self.split!r}. Choose from {', '.join(SPLITS)}.")
        if self.delay is not None and (self.split != "forward" or self.delay < 1):
            raise ValueError("A delay is 1 ring or more, and goes with the forward split.")
        if "ground" not in self.rings or not feature_names(self.rings):
            raise ValueError("Rings need a `ground` column of labels, and a column of numbers.")

    @cached_property
    def table(self) -> pd.DataFrame:
        """The features, `drive` if there are several, and `ground`, with rows counted from 0."""
        rings = self.rings.reset_index(drop=True)
        table = rings[feature_names(rings)].astype(float).replace([np.inf, -np.inf], np.nan)
        if (drive := drive_numbers(rings)).any():
            table["drive"] = drive + 1
        return table.assign(ground=rings["ground"].astype("category"))

    @property
    def truth(self) -> np.ndarray:
        """Each ring's class, as a position among the categories, or -1 where it has no label."""
        return self.table["ground"].cat.codes.to_numpy(int)

    @cached_property
    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each fit: which of the rings that it sees show their label, and the rows scored."""
        rows, labelled = np.arange(len(self.table)), self.truth >= 0
        shown = labelled & (rows % self.every == 0)
        if self.split == "forward":
            edges = np.linspace(0.2 * len(rows), len(rows), 9).round().astype(int)
            blank = max(self.delay or 0, DELAY)
            folds = [(shown[:a] & (rows[:a] < a - blank), rows[a:b]) for a, b in pairwise(edges)]
        else:
            folds = [(shown & ~out, rows[out]) for out in self._held_out()]
        folds = [(shown, out[labelled[out]]) for shown, out in folds]
        folds = [(shown, out) for shown, out in folds if shown.any() and len(out)]
        if (count := sum(len(out) for _, out in folds)) < FEWEST:
            raise ValueError(
                f"{self.name} has {count} labelled rings to score with other labels to learn "
                f"from, and {FEWEST} are needed."
            )
        return folds

    def _held_out(self) -> list[np.ndarray]:
        table = self.table
        if self.split == "shuffled":
            labelled = table.dropna(subset="ground")
            tests = (split_rings(labelled, self.seed + n)[1] for n in range(self.n_splits))
            return [table.index.isin(test.index) for test in tests]
        if self.split == "blocked":  # stretches are shorter only where there are too few rings
            part = np.arange(len(table)) // max(min(self.block, len(table) // 10), 1) % 5
        elif "drive" in table:
            part = table["drive"].to_numpy()
        else:
            raise ValueError(f"{self.name} needs a `drive` column with more than one drive.")
        return [part == each for each in np.unique(part)]

    @cached_property
    def fingerprint(self) -> str:
        folds = (part for fold in self.folds for part in fold)
        return _fingerprint(self.table.drop(columns="ground"), self.truth, self.delay or 0, *folds)


Task = ForecastTask | GroundTask
Tasks: TypeAlias = str | Task | pd.DataFrame | Mapping[str, pd.DataFrame] | Sequence["Tasks"]


def _fingerprint(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in map(np.asarray, parts):
        # Single precision, since the last bits of a mean differ between processors.
        values = np.nan_to_num(part).astype("<f4") if part.dtype.kind == "f" else part.astype("<i8")
        digest.update(values.tobytes())
    return digest.hexdigest()


def tasks_of(site: str, table: pd.DataFrame, **options: Any) -> list[Task]:
    """A log's task for each target that it holds, or the two tasks of labelled rings."""
    if "ground" in table:
        delays = {"sensors": None, "logged": DELAY}
        return [GroundTask(f"{site}/{n}", table, delay=d, **options) for n, d in delays.items()]
    if "torque" not in table or not isinstance(table.index, pd.DatetimeIndex):
        raise ValueError(
            "A task is a log, with times as its index and a `torque` column, or rings with a "
            "`ground` column of labels. See tbmlib.read_log and tbmlib.read_rings."
        )
    targets = [t for t in TARGETS if t == "torque" or (t in table and table[t].nunique() > 1)]
    return [ForecastTask(f"{site}/{target}", table, target, **options) for target in targets]


def _slurry() -> list[Task]:
    log = slurry_log()
    return tasks_of("slurry", log, cut=pd.Timestamp(subseries_of(log).minutes[150, 0]))


def _rings(site: str, rings: pd.DataFrame, block: int) -> list[Task]:
    others = [GroundTask(f"{site}/{split}", rings, split, block=block) for split in SPLITS[1:]]
    return [*tasks_of(site, rings, block=block), *others]


_SITES: dict[str, Callable[[], list[Task]]] = {
    "slurry": _slurry,
    "minute-shield": lambda: tasks_of("minute-shield", tunnels.minute_shield_log()),
    "guangzhou": lambda: _rings("guangzhou", tunnels.guangzhou_rings(), 40),
    "yinsong": lambda: _rings("yinsong", tunnels.yinsong_classes(), 100),
    "yinchao": lambda: _rings("yinchao", tunnels.yinchao_cycles(), 100),
    "yinsong-collapses": lambda: _rings("yinsong-collapses", tunnels.yinsong_cycles(), 100),
    "simulated": lambda: [
        *tasks_of("simulated", simulate_log(16, interval=10)),
        *_rings("simulated", simulate_rings(), 40),
    ],
}
_ENDINGS = {"forecast": TARGETS, "ground": ("sensors", "logged")}
_RANKED_SITES = {
    "forecast": ("slurry", "minute-shield"),
    "ground": ("guangzhou", "yinsong", "yinchao"),
}
RANKED = {
    kind: [f"{site}/{ending}" for site in sites for ending in _ENDINGS[kind]]
    for kind, sites in _RANKED_SITES.items()
}


def available(kind: str, data: str = "auto") -> tuple[list[Task], dict[str, str]]:
    """The ranked tasks of a kind that can be had, and why each of the others cannot."""
    found: list[Task] = []
    skipped: dict[str, str] = {}
    for site in _RANKED_SITES[kind] if choose_data(data) == "field" else ["simulated"]:
        names = [f"{site}/{ending}" for ending in _ENDINGS[kind]]
        try:
            found += [task for task in _SITES[site]() if task.name in names]
        except DataUnavailableError as error:
            skipped |= dict.fromkeys(names, str(error))
    return found, skipped


def find(tasks: Tasks, data: str = "auto") -> list[Task]:
    """Tasks from their kind ("forecast" or "ground"), their names, or the user's own tables."""
    sites: dict[str, list[Task]] = {}  # loaded once, so that a tunnel's tasks share their fits

    def named(name: str) -> list[Task]:
        if name in RANKED:
            found, skipped = available(name, data)
            for task, reason in skipped.items():
                warnings.warn(f"{task} is skipped: {reason}.", stacklevel=2)
            return found
        site = name.partition("/")[0]
        if site in _SITES and site not in sites:
            sites[site] = _SITES[site]()
        if found := [task for task in sites.get(site, []) if task.name == name]:
            return found
        choices = [task.name for task in sites.get(site, [])] or [
            choice for kind, names in RANKED.items() for choice in (kind, *names)
        ]
        raise ValueError(f"There is no task {name!r}. Choose from {', '.join(choices)}.")

    def each(given: Tasks) -> list[Task]:
        if isinstance(given, str):
            return named(given)
        if isinstance(given, Task):
            return [given]
        if isinstance(given, pd.DataFrame):
            return tasks_of("own", given)
        if isinstance(given, Mapping):
            return [task for site, table in given.items() for task in tasks_of(site, table)]
        return [task for part in given for task in each(part)]

    found = each(tasks)
    if not found or len({task.name for task in found}) < len(found):
        raise ValueError("Give one task or more, each once. Name your own as in {'north': rings}.")
    return found
