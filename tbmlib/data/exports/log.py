"""A machine's readings, from the files that it exports."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tbmlib.data.exports.account import Options
from tbmlib.data.exports.header import Job
from tbmlib.data.exports.physics import check_readings
from tbmlib.data.exports.rows import Table
from tbmlib.data.exports.table import Source, read_table
from tbmlib.data.mechanics import CHANNELS, is_boring

LOG = Job(CHANNELS, ("time", "date", "ring"), [["torque"], ["time", "date"]], [*CHANNELS, "ring"])
HOUR = np.timedelta64(1, "h")


def read_log(
    path: Source,
    columns: Mapping[str, str | None] | None = None,
    units: Mapping[str, str] | None = None,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    dayfirst: bool | None = None,
    yearfirst: bool | None = None,
    decimal: str | None = None,
    timezone: str | None = None,
) -> pd.DataFrame:
    """Readings in time order, in kN·m, kN, rpm and mm/min, with the standstills left in.

    `path` is a file, a folder, a glob, a list of those, or a DataFrame. `columns` maps our names
    to the file's headers, and `units` to its units. The other arguments settle what a file leaves
    in doubt, and an error asks for one when it is needed. The result's `attrs` account for the
    input: `counts` for its rows, `headers` for the columns used, and `unused` for all else.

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
    options = Options(
        columns or {}, units or {}, sheet, encoding, dayfirst, yearfirst, decimal, timezone
    )
    table = read_table(path, LOG, options)
    _drop_untimed(table)
    for name, wild in check_readings(table)[1].items():
        table.blank(name, wild, f"impossible {name}")
    table.drop(table.rows["torque"].isna(), "no torque")
    if table.rows.empty:
        raise ValueError(
            f"No row has both a time and a torque: {dict(+table.account.counts)}. If torque is in "
            f"another column, name it with {options.advice('columns', 'torque')}."
        )
    table.drop_empty_columns()

    order = np.argsort(table.rows["time"].to_numpy().view(np.int64), kind="stable")
    _refuse_two_logs(table, order)
    channels = [name for name in (*CHANNELS, "ring") if name in table.rows]
    log = table.rows[["time", *channels]].take(order).set_index("time")
    if (log.index[1:] == log.index[:-1]).any():
        # Loggers and spreadsheets cut off seconds, so rows that share a time may be real readings.
        shared, counts = log.index.duplicated(keep=False), table.account.counts
        twins = log[shared].reset_index().drop_duplicates()
        counts["dropped: repeated"] = shared.sum() - len(twins)
        counts["merged: same time, other values"] = len(twins) - twins["time"].nunique()
        boring = is_boring(twins)
        twins = twins[boring | ~boring.groupby(twins["time"]).transform("any")]
        merged = twins.groupby("time").agg({c: "max" if c == "ring" else "mean" for c in channels})
        log = pd.concat([log[~shared], merged]).sort_index(kind="stable")
    return table.account.attach(log)


def _drop_untimed(table: Table) -> None:
    rows, headers = table.rows, table.account.headers
    header, advice = headers.get("time", headers.get("date")), table.options.advice
    untimed = rows["time"].isna()
    if untimed.any() or rows.empty:
        lost = untimed.groupby(rows["sheet"]).agg(["mean", "sum"]).query("mean > 0.5 and sum > 2")
        if len(lost) or not untimed.mean() <= 0.5:
            raise ValueError(
                f"{table.sheets[next(iter(lost.index), 0)]}: most of {header!r} is not a date and "
                f"time. Name the right column with {advice('columns', 'time')}, and if the date "
                f"stands apart, that with {advice('columns', 'date')}."
            )
        table.drop(untimed, "no readable time")
    times = table.rows["time"].to_numpy()
    if len(times) > 1 and all((t == t.astype("M8[D]")).all() for t in (times[:100], times)):
        raise ValueError(
            f"{header!r} has no time of day. Name the column that has, with "
            f"{advice('columns', 'time')}. If each row is a ring, use read_rings."
        )


def _refuse_two_logs(table: Table, order: np.ndarray) -> None:
    """Two machines, or one hour logged twice, must not be woven into one log."""
    time, torque = (table.rows[name].to_numpy() for name in ("time", "torque"))
    gaps = np.diff(time)
    steps = gaps.view(np.int64)
    backwards = np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0)
    turns = steps > 0 if backwards else steps < 0
    run = np.append(0, np.cumsum(turns, dtype=np.int32))  # stretches that are in order
    tie = np.append(False, np.diff(time[order]).view(np.int64) == 0)
    if tie.any():  # exports that overlap say the same again, perhaps rounded
        values = pd.Series(torque[order])
        firsts = values.where(~tie).ffill()
        seen = pd.DataFrame({"time": time[order], "torque": values}).duplicated()
        again = seen.to_numpy() | (tie & np.isclose(values, firsts, 0.01))
        order, tie = order[~again], tie[~again]
    time, run = time[order], run[order]

    # A late row fills a gap in its neighbours' rhythm. Another log's row comes where there is none.
    at = np.flatnonzero(run[1:-1] != run[:-2]) + 1
    rhythm = np.median(np.abs(gaps[:: len(gaps) // 1000 + 1])) if len(at) else 0 * HOUR
    between = (run[at - 1] == run[at + 1]) & (time[at + 1] - time[at - 1] <= 1.5 * rhythm)
    clash = time[at[between | tie[at]]] if turns.sum() < len(time) / 5 else time[:0]
    # Two logs clash again and again. A long one has its strays, but they lie far apart.
    close = np.flatnonzero(clash[2:] - clash[:-2] <= max(HOUR, 10 * rhythm))
    clash = clash[close[0] : close[-1] + 3] if len(close) else clash[:0]
    if len(clash) < 3 and tie.sum() >= 5:  # the same, once somebody has sorted it
        doubled = time[tie]
        one_hour = 0.7 < np.ptp(doubled) / HOUR < 1 and np.ptp(time) / HOUR > 1.5
        rings = table.rows["ring"].to_numpy()[order] if "ring" in table.rows else np.zeros(1)
        if one_hour or np.count_nonzero(np.diff(rings) < 0) > max(5, len(doubled) / 2):
            clash = doubled
    if len(clash) >= 3:
        start, end = (pd.Timestamp(clash[k]) for k in (0, -1))
        remedy = "If there are two machines or drives, read each one's files, or sheet=, alone."
        if clash[-1] - clash[0] <= HOUR and not table.options.timezone:
            remedy += " If the clocks went back, name the zone, as in timezone='Europe/Berlin'."
        raise ValueError(f"Two sets of readings overlap from {start} to {end}. {remedy}")
