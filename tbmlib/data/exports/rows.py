"""The rows that were read, from which nothing is dropped or blanked without an account."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from tbmlib.data.exports.account import Account, Options
from tbmlib.data.exports.header import Job, Plan, Row
from tbmlib.data.exports.names import kind_of


class Part(NamedTuple):
    """A sheet that has been read."""

    name: str
    plan: Plan
    semicolons: bool
    titles: Sequence[Row]  # the rows above its header
    cells: pa.Table


@dataclass
class Table:
    rows: pd.DataFrame  # with each one's `sheet`, and indexed by its place in the files
    sheets: Sequence[str]
    plans: Sequence[Plan]  # of each sheet
    job: Job
    options: Options
    account: Account
    typed: np.ndarray | None = None  # by place in the files: whether a time was typed, not text
    row_sizes: dict[str, np.ndarray] = field(default_factory=dict)  # likewise, from a unit's column

    @property
    def sheet(self) -> np.ndarray:
        return self.rows["sheet"].to_numpy()

    @property
    def measured(self) -> list[str]:
        return [name for name in self.account.headers if kind_of(name) == "number"]

    def stated_units(self, name: str) -> set[str]:
        """The units that the user or the sheets give for a column, with "" for none."""
        if name in self.options.units or name in self.row_sizes:
            return {self.options.units.get(name, "by row")}
        return {plan.heading(name).meaning.unit for plan in self.plans if name in plan.positions}

    def sizes(self, name: str) -> np.ndarray:
        """The size of each row's unit in ours. It is one number if all the sheets agree."""
        if name in self.row_sizes:
            return self.row_sizes[name][self.rows.index]
        sizes = np.array([plan.sizes.get(name, 1) for plan in self.plans])
        return sizes[self.sheet] if np.ptp(sizes) else sizes[:1]

    def drop(self, unwanted: pd.Series | np.ndarray, reason: str, how: str = "dropped") -> None:
        if unwanted.any():
            self.account.counts[f"{how}: {reason}"] += int(unwanted.sum())
            self.rows = self.rows[~unwanted]

    def blank(self, name: str, unwanted: pd.Series | np.ndarray, reason: str) -> None:
        if unwanted.any():
            self.account.counts[f"blanked: {reason}"] += int(unwanted.sum())
            self.rows[name] = self.rows[name].mask(unwanted)

    def leave_out(self, name: str, reason: str) -> None:
        self.rows = self.rows.drop(columns=name, errors="ignore")
        for ours in (name, "date") if name == "time" else (name,):
            self.account.set_aside(ours, reason, alarming=True)

    def drop_empty_columns(self) -> None:
        for name in [name for name in self.rows if self.rows[name].isna().all()]:
            self.leave_out(name, f"has no {self.options.extras.get(name, name)}")

    @contextmanager
    def doubting(self, name: str) -> Iterator[None]:
        """What would refuse the files only leaves out a column, if that one is optional."""
        try:
            yield
        except ValueError as doubt:
            if name not in self.job.optional:
                raise
            advice = f" See {self.options.advice('columns', name)}." * ("=" not in str(doubt))
            self.leave_out(name, f"{doubt}{advice}")


def drives_in(rows: pd.DataFrame) -> list[pd.DataFrame]:
    return [own for _, own in rows.groupby("drive", dropna=False)] if "drive" in rows else [rows]


def has_clock(rows: pd.DataFrame) -> bool:
    """Whether there are times of day, and not only dates."""
    times = rows["time"].dropna().to_numpy() if "time" in rows else np.array([], "M8[D]")
    return any((some != some.astype("M8[D]")).any() for some in (times[:100], times))


def sampled_median(values: np.ndarray) -> float:
    """One of the values, so never a point between two units. A large log is only sampled."""
    sample = values[:: len(values) // 20_000 + 1]
    sample = np.sort(sample[np.isfinite(sample)])
    return sample[len(sample) // 2] if len(sample) else np.nan
