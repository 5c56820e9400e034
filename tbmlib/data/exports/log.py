"""A machine's readings, from the files that it exports."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from tbmlib.data.exports.files import Source
from tbmlib.data.exports.names import which_column
from tbmlib.data.exports.table import Options, blank, check_sizes, read_table
from tbmlib.data.mechanics import CHANNELS, is_boring

COLUMNS = (*CHANNELS, "ring")


def read_log(
    path: Source,
    columns: Mapping[str, str | None] | None = None,
    units: Mapping[str, str] | None = None,
    *,
    sheet: str | int = 0,
    encoding: str | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Readings in time order, in kN·m, kN, rpm and mm/min, with the standstills left in.

    `path` is a file, a folder or a glob. `columns` maps our names to the file's headers, and
    `units` to its units. `attrs["counts"]` of the result says what was dropped, and why.
    """
    options = Options(columns or {}, units or {}, sheet, encoding, dayfirst, decimal)
    table = read_table(path, ("time", "date", *COLUMNS), options, _select)
    untimed = table.rows["time"].isna()
    if untimed.mean() > 0.5:
        header = table.headers.get("time", table.headers.get("date"))
        raise which_column("time", f"Most of {header!r} is not a date and time.", table.all_headers)
    table.drop(untimed, "no readable time")
    blank(table, check_sizes(table, is_boring(table.rows), options))
    table.drop(table.rows["torque"].isna(), "no torque")
    if table.rows.empty:
        raise ValueError("No row has both a time and a torque.")

    channels = [name for name in COLUMNS if name in table.rows and table.rows[name].notna().any()]
    log = table.rows.set_index("time")[channels]
    table.rows = log = log.sort_index(kind="stable")
    shared = log.index.duplicated(keep=False)
    if shared.any():
        if (log.index == log.index.normalize()).all():
            raise which_column("time", "The dates have no time of day.", table.all_headers)
        # Loggers and spreadsheets cut off seconds, so rows that share a time may be real readings.
        twins = log[shared].reset_index().drop_duplicates()
        table.counts["dropped: repeated"] = shared.sum() - len(twins)
        table.counts["merged: same time, other values"] = len(twins) - twins["time"].nunique()
        boring = is_boring(twins)
        twins = twins[boring | ~boring.groupby(twins["time"]).transform("any")]
        merged = twins.groupby("time").agg({c: "max" if c == "ring" else "mean" for c in channels})
        log = pd.concat([log[~shared], merged]).sort_index(kind="stable")
    return table.report(log)


def _select(found: Collection[str], header: Sequence[str]) -> Collection[str]:
    if "torque" not in found:
        raise which_column("torque", "No column is the cutterhead's torque.", header)
    if "time" not in found and "date" not in found:
        raise which_column("time", "No column is the time.", header)
    return found
