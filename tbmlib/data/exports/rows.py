"""The rows that were read, from which nothing is dropped or blanked without an account."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tbmlib.data.exports.account import Account, Options
from tbmlib.data.exports.header import Plan


@dataclass
class Table:
    rows: pd.DataFrame  # with `sheet`, the number of the one that each came from
    sheets: Sequence[str]
    plans: Sequence[Plan]  # of each sheet
    options: Options
    account: Account

    @property
    def sheet(self) -> np.ndarray:
        return self.rows["sheet"].to_numpy()

    def sizes(self, name: str) -> np.ndarray:
        """The size of each row's unit in ours. It is one number if all the sheets agree."""
        sizes = np.array([plan.sizes.get(name, 1) for plan in self.plans])
        return sizes[self.sheet] if np.ptp(sizes) else sizes[:1]

    def drop(self, unwanted: pd.Series | np.ndarray, reason: str) -> None:
        if unwanted.any():
            self.account.counts[f"dropped: {reason}"] += int(unwanted.sum())
            self.rows = self.rows[~unwanted]

    def blank(self, name: str, unwanted: pd.Series | np.ndarray, reason: str) -> None:
        if unwanted.any():
            self.account.counts[f"blanked: {reason}"] += int(unwanted.sum())
            self.rows[name] = self.rows[name].mask(unwanted)

    def drop_empty_columns(self) -> None:
        for name in [name for name in self.rows if self.rows[name].isna().all()]:
            del self.rows[name]
            for ours in {name, "date" if name == "time" else name} & set(self.account.headers):
                self.account.leave_out(f"column {self.account.headers.pop(ours)}", f"has no {name}")
