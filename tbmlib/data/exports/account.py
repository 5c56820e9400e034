"""What a user can say about the files, and the rows with the account of what befell them."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from tbmlib.data.exports.header import Plan


@dataclass(frozen=True)
class Options:
    """The arguments of `read_log`."""

    columns: Mapping[str, str | None]
    units: Mapping[str, str]
    sheet: str | int | None
    encoding: str | None
    dayfirst: bool | None
    yearfirst: bool | None
    decimal: str | None
    timezone: str | None
    prefix: str = ""  # of the first three's names, which is "label_" for a table of labels

    def advice(self, argument: str, name: str, value: str | None = "...") -> str:
        """An argument as the user would type it."""
        return f"{self.prefix}{argument}={{{name!r}: {value if value == '...' else repr(value)}}}"


@dataclass
class Account:
    counts: Counter[str] = field(default_factory=Counter)  # of rows or cells, by what befell them
    headers: dict[str, str] = field(default_factory=dict)  # our names to the files'
    unused: dict[str, str] = field(default_factory=dict)  # files, sheets and columns, and why
    alarming: list[str] = field(default_factory=list)  # those of them that may have been wanted

    def leave_out(self, what: str, reason: str) -> None:
        self.unused[what] = reason
        self.alarming.append(what)

    def add(self, other: "Account", prefix: str = "") -> None:
        self.counts.update({prefix + what: count for what, count in other.counts.items()})
        self.unused |= {prefix + what: reason for what, reason in other.unused.items()}
        self.alarming += [prefix + what for what in other.alarming]

    def attach(self, result: pd.DataFrame) -> pd.DataFrame:
        """Put the account in a result's `attrs`, and log it if anything was lost or changed."""
        counts = {what: int(count) for what, count in self.counts.items() if count}
        counts = {"rows read": 0, **counts, "rows kept": len(result)}
        result.attrs = {"counts": counts, "headers": self.headers, "unused": self.unused}
        alarming = list(dict.fromkeys(self.alarming))
        if alarming or any(not what.endswith(("rows read", "rows kept")) for what in counts):
            told = [f"{what} ({count:,})" for what, count in counts.items()]
            told += [f"left out {what}: {self.unused[what]}" for what in alarming[:5]]
            told += [f"and {len(alarming) - 5} more, in attrs['unused']"] * (len(alarming) > 5)
            logging.getLogger("tbmlib").warning("; ".join(told))
        return result


@dataclass
class Table:
    rows: pd.DataFrame  # with `sheet`, the number of the one that each came from
    sheets: Sequence[str]
    plans: Sequence["Plan"]  # of each sheet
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
