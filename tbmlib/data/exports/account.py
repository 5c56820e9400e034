"""What a user can say about the files, and the account of what befell their contents."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

Naming = Mapping[str, str | Sequence[str] | None]  # our names to one header, several or none


@dataclass(frozen=True)
class Options:
    """The arguments of `read_log`."""

    columns: Naming
    units: Mapping[str, str]
    extra: Sequence[str]
    sheet: str | int | None
    encoding: str | None
    dayfirst: bool | None
    yearfirst: bool | None
    decimal: str | None
    timezone: str | None
    changes_only: bool | None
    check_order: bool
    prefix: str = ""  # "label_" for a table of labels, before columns, units and sheet

    @property
    def extras(self) -> dict[str, str]:
        """The headers in `extra`, under names that none of ours can clash with."""
        headers = [self.extra] if isinstance(self.extra, str) else dict.fromkeys(self.extra)
        return {f"extra {number}": str(header) for number, header in enumerate(headers, 1)}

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

    def set_aside(self, name: str, reason: str, alarming: bool = False) -> None:
        """Strike a column that was read, but does not reach the result, from the `headers`."""
        if name in self.headers:
            self.unused[what := f"column {self.headers.pop(name)}"] = reason
            self.alarming += [what] * alarming

    def attach(self, result: pd.DataFrame, extras: Mapping[str, str]) -> pd.DataFrame:
        """Put the account in a result's `attrs`, and log it if anything was lost or changed."""
        if clash := ({*result, *self.headers} - set(extras)) & set(extras.values()):
            raise ValueError(f"{clash.pop()!r} is one of our own columns. Take it out of extra=.")
        result = result.rename(columns=extras)
        self.headers = {extras.get(name, name): text for name, text in self.headers.items()}
        counts = {
            re.sub(r"extra \d+", lambda name: extras[name[0]], what): int(count)
            for what, count in self.counts.items()
            if count
        }
        counts = {"rows read": 0, **counts, "rows kept": len(result)}
        result.attrs = {"counts": counts, "headers": self.headers, "unused": self.unused}
        alarming = list(dict.fromkeys(self.alarming))
        if alarming or any(not what.endswith(("rows read", "rows kept")) for what in counts):
            told = [f"{what} ({count:,})" for what, count in counts.items()]
            told += [f"left out {what}: {self.unused[what]}" for what in alarming[:5]]
            told += [f"and {len(alarming) - 5} more, in attrs['unused']"] * (len(alarming) > 5)
            logging.getLogger("tbmlib").warning("; ".join(told))
        return result
