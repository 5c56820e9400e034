"""The advance in metres, from a chainage that may rise or fall."""

import numpy as np
import pandas as pd
from scipy import ndimage

from tbmlib.reports.analysis.periods import DAY, LONG_GAP

FEW_METRES = 5  # more than one ring is wide
TOP_SPEED = 400  # metres a day, which is twice the record


def without_strays(chainage: pd.Series) -> pd.Series:
    """Blank where a value or two lie far out of line. One that only rises or falls is kept whole.

    >>> without_strays(pd.Series([900, 899, 0, 897, 896, 400])).tolist()
    [900.0, 899.0, nan, 897.0, 896.0, 400.0]
    """
    values = chainage.to_numpy(float, copy=True)
    known = np.flatnonzero(np.isfinite(values))
    in_line = ndimage.median_filter(values[known], 5, mode="nearest")
    # Beside a stray the median is a neighbour's value, which across a gap may be far off too.
    between = ndimage.median_filter(values[known], 3, mode="nearest") == values[known]
    values[known[~between & (np.abs(values[known] - in_line) > 4 * FEW_METRES)]] = np.nan
    return pd.Series(values, chainage.index)


def gains(rows: pd.DataFrame) -> pd.DataFrame:
    """For one drive's rows: the `metres` by which each passes the furthest point so far.

    So noise and a step back never count twice. Nobody knows on which day of a long gap its metres
    were bored, so they are `unlogged_metres`. A `jump` that no machine could make is neither.
    """
    known = rows.dropna(subset="chainage")
    times = known.get("time", pd.Series(pd.NaT, known.index, "M8[s]"))
    step, waited = known["chainage"].diff().fillna(0), times.diff()
    rounding = int((times == times.dt.normalize()).all())  # of dates with no time of day
    jump = step.abs() > 2 * FEW_METRES + TOP_SPEED * (waited.abs() / DAY + rounding)
    step = step.mask(jump, 0)
    gained = (np.sign(step.sum()) * step.cumsum()).cummax().diff().fillna(0)
    unlogged = gained.where((waited > LONG_GAP) & (gained > FEW_METRES), 0)
    table = pd.DataFrame({"metres": gained - unlogged, "unlogged_metres": unlogged, "jump": jump})
    return table.astype(float).reindex(rows.index, fill_value=0)
