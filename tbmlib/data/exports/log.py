"""A machine's readings, from the files that it exports."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tbmlib.data.exports.account import Naming, Options
from tbmlib.data.exports.header import Job
from tbmlib.data.exports.numbering import are_fractions, followed
from tbmlib.data.exports.physics import check_readings
from tbmlib.data.exports.plausibility import check_one_machine
from tbmlib.data.exports.rows import Table, has_clock
from tbmlib.data.exports.table import Source, read_table
from tbmlib.data.mechanics import CHANNELS

OPTIONAL = ("chainage", "upper_pressure", "lower_pressure")
LOG = Job(
    CHANNELS,
    ("time", "date", "ring"),
    [["torque"], ["time", "date"]],
    [*CHANNELS, "ring", *OPTIONAL],
    optional=(*OPTIONAL, "drive", "machine"),
)


def read_log(
    path: Source,
    columns: Naming | None = None,
    units: Mapping[str, str] | None = None,
    *,
    extra: Sequence[str] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    dayfirst: bool | None = None,
    yearfirst: bool | None = None,
    decimal: str | None = None,
    timezone: str | None = None,
    changes_only: bool | None = None,
    check_order: bool = True,
) -> pd.DataFrame:
    """Read a machine's log: its readings in time order, with the standstills left in.

    Parameters
    ----------
    path : path, list of paths or DataFrame
        A path may be a file, a folder or a glob.
    columns : dict, optional
        Our names, each to the file's header, to a list of headers, or to None to leave it out.
    units : dict, optional
        Our names to the file's units.
    extra : list of str, optional
        The headers of other numeric columns to keep, in their own units.
    sheet, encoding, dayfirst, yearfirst, decimal : optional
        These settle what a file leaves in doubt. An error asks for one when it is needed.
    timezone : str, optional
        The site's zone. Times that state none are in it, and the others are brought to it.
    changes_only : bool, optional
        Whether a blank means "unchanged", and not "missing".
    check_order : bool, default True
        Whether to refuse what cannot be one machine moving forward.

    Returns
    -------
    DataFrame
        Indexed by time: `torque` (kN·m) and, where logged, `thrust` (kN), `rpm`, `advance_rate`
        (mm/min), `ring`, `chainage` (m), `upper_pressure` and `lower_pressure` (MPa). Its `attrs`
        account for the input: `counts` for rows, `headers` for the columns used, and `unused`.

    Examples
    --------
    >>> export = pd.DataFrame(
    ...     {
    ...         "Time": ["25.03.2024 08:00:10", "25.03.2024 08:00:00"],
    ...         "CH load": ["2,5", "2,4"],
    ...         "Operator": ["day shift", "day shift"],
    ...     }
    ... )
    >>> log = read_log(export, columns={"torque": "CH load"}, units={"torque": "MN*m"})
    >>> log["torque"].tolist()
    [2400.0, 2500.0]
    >>> log.attrs["unused"]
    {'column Operator': 'not a header that we know'}
    """
    doubts = sheet, encoding, dayfirst, yearfirst, decimal, timezone, changes_only, check_order
    options = Options(columns or {}, units or {}, extra or (), *doubts)
    table = read_table(path, LOG, options)
    table.drop(table.rows["time"].isna(), "no readable time")
    if len(table.rows) > 1 and not has_clock(table.rows):
        headers = table.account.headers
        raise ValueError(
            f"{headers.get('time', headers.get('date'))!r} has no time of day. Name the column "
            f"that has, with {options.advice('columns', 'time')}. If each row is a ring, use "
            "read_rings."
        )
    for name, wild in check_readings(table).items():
        table.blank(name, wild, f"impossible {name}")
    table.drop(table.rows["torque"].isna(), "no torque")
    if table.rows.empty:
        raise ValueError(
            f"No row has both a time and a torque: {dict(+table.account.counts)}. If torque is in "
            f"another column, name it with {options.advice('columns', 'torque')}."
        )
    table.drop_empty_columns()
    check_one_machine(table, readings=True)
    channels = [n for n in (*CHANNELS, "ring", *OPTIONAL, *options.extras) if n in table.rows]
    table.rows = _one_row_for_each_time(table, channels)
    if "ring" in table.rows:
        _check_counter(table)
    if {"chainage", "advance_rate"} <= set(table.rows):
        _check_chainage(table)
    return table.account.attach(table.rows, options.extras)


def _one_row_for_each_time(table: Table, channels: list[str]) -> pd.DataFrame:
    """Loggers and spreadsheets cut off seconds, so rows that share a time may be real readings."""
    log, counts = table.rows.set_index("time"), table.account.counts
    if not (tie := log.index[1:] == log.index[:-1]).any():
        return log[channels]
    shared = np.append(tie, False) | np.append(False, tie)
    twins = log[shared].reset_index().drop_duplicates(["time", *channels])
    counts["dropped: repeated"] = shared.sum() - len(twins)
    counts["merged: same time, other values"] = len(twins) - twins["time"].nunique()
    twins = twins[twins["boring"] | ~twins.groupby("time")["boring"].transform("any")]
    merged = twins.groupby("time").agg({c: "last" if c == "ring" else "mean" for c in channels})
    return pd.concat([log.loc[~shared, channels], merged]).sort_index(kind="stable")


def _check_counter(table: Table) -> None:
    """The numbers stay as they were logged, but for those that name no ring."""
    if are_fractions(table.rows["ring"]):
        advice = table.options.advice("columns", "ring")
        table.leave_out("ring", f"is not whole numbers, and so counts no rings: see {advice}")
        return
    counter = followed(table.rows, table)
    table.blank("ring", counter.ring.isna() & table.rows["ring"].notna(), "false ring number")
    if counter.ring.isna().all():
        table.leave_out("ring", "the ring counter was never set")


def _check_chainage(table: Table) -> None:
    """One in kilometres or millimetres that does not say so moves far from the advance's pace."""
    log = table.rows[["chainage", "advance_rate"]].dropna()
    minutes = np.diff(log.index.to_numpy()) / np.timedelta64(1, "m")
    logged = minutes <= 15
    moved = abs(np.diff(log["chainage"])[logged].sum())
    bored = (minutes * log["advance_rate"][1:])[logged].sum() / 1000
    if bored > 1 and moved and not 1 / 200 < moved / bored < 200:
        advice = table.options.advice("units", "chainage")
        table.leave_out(
            "chainage", f"moves {moved:.3g} m in {bored:.3g} m of advance: see {advice}"
        )
