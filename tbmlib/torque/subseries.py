"""From a log to the torque paper's subseries, windows and pseudo-labels."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from tbmlib.data.mechanics import MINUTE, minute_means, run_numbers

N_LABELS = 10
START_UP, SHUT_DOWN = 3, 1  # minutes of each run that are not steady boring


@dataclass(frozen=True)
class Subseries:
    """Equal stretches of minute means, one to a row."""

    torque: np.ndarray
    minutes: np.ndarray  # the clock minute of each value
    number: np.ndarray  # place in the drive; a copy keeps the number of its source
    unit: float = 1.0  # the torque, in kN·m, that is written as 1

    def __len__(self) -> int:
        return len(self.torque)

    def __getitem__(self, rows: slice | np.ndarray) -> "Subseries":
        return Subseries(self.torque[rows], self.minutes[rows], self.number[rows], self.unit)

    def scaled(self, factors: ArrayLike) -> "Subseries":
        """Each subseries times its factor."""
        return self.with_torque(self.torque * np.reshape(factors, (-1, 1)))

    def with_torque(self, torque: ArrayLike) -> "Subseries":
        """The same minutes with other values."""
        return replace(self, torque=np.asarray(torque, dtype=float).reshape(self.torque.shape))


@dataclass(frozen=True)
class Windows:
    """Unbroken minutes inside a subseries: the inputs, and then the target."""

    values: np.ndarray
    row: np.ndarray  # which of the given subseries it lies in
    minute: np.ndarray  # the clock minute of the target

    def __len__(self) -> int:
        return len(self.values)

    @property
    def inputs(self) -> np.ndarray:
        return self.values[:, :-1]

    @property
    def target(self) -> np.ndarray:
        return self.values[:, -1]


def steady_minutes(minutes: pd.Series) -> pd.Series:
    """Drop the start-up and the shut-down of each run."""
    runs = minutes.groupby(run_numbers(minutes.index))
    return minutes[(runs.cumcount() >= START_UP) & (runs.cumcount(ascending=False) >= SHUT_DOWN)]


def cut_subseries(minutes: pd.Series, length: int = 60) -> Subseries:
    """Cut minutes, in order, into subseries. What is left over at the end is dropped."""
    count = len(minutes) // length
    whole = minutes.iloc[: count * length]
    shape = (count, length)
    times = whole.index.to_numpy("datetime64[m]")
    return Subseries(whole.to_numpy(float).reshape(shape), times.reshape(shape), np.arange(count))


def subseries_of(log: pd.DataFrame, length: int = 60) -> Subseries:
    """A log's steady minutes of torque, cut into subseries."""
    return cut_subseries(steady_minutes(minute_means(log)["torque"]), length)


def split_subseries(subseries: Subseries, n_train: int) -> tuple[Subseries, Subseries]:
    """The first `n_train` and the rest, both divided by the largest training minute."""
    if not 0 < n_train < len(subseries):
        raise ValueError(
            f"n_train is {n_train}, but the log gives {len(subseries)} subseries: "
            "at least one must train and one must be left to test."
        )
    peak = float(subseries.torque[:n_train].max())
    scaled = replace(subseries, torque=subseries.torque / peak, unit=subseries.unit * peak)
    return scaled[:n_train], scaled[n_train:]


def make_windows(subseries: Subseries, n_inputs: int = 6) -> Windows:
    """Every window that does not span a stop."""
    minutes = sliding_window_view(subseries.minutes, n_inputs + 1, axis=1)
    unbroken = minutes[..., -1] - minutes[..., 0] == n_inputs * MINUTE
    values = sliding_window_view(subseries.torque, n_inputs + 1, axis=1)
    return Windows(values[unbroken], np.nonzero(unbroken)[0], minutes[..., -1][unbroken])


def label_of(mean: ArrayLike) -> np.ndarray:
    """Eq. 3, clipped to 1–10.

    >>> label_of([0.38, 0.40, 0.41, 1.25]).tolist()
    [4, 4, 5, 10]
    """
    # Rounding first keeps a mean of 0.3, stored as 0.30000000000000004, in label 3.
    return np.ceil(np.round(np.multiply(mean, N_LABELS), 9)).clip(1, N_LABELS).astype(int)


def pseudo_labels(subseries: Subseries) -> np.ndarray:
    """Eq. 3 on each subseries' mean."""
    return label_of(subseries.torque.mean(axis=1))


def label_counts(labels: np.ndarray) -> pd.Series:
    """How many have each label, with zeros for those that none has."""
    counts = np.bincount(labels, minlength=N_LABELS + 1)[1:]
    return pd.Series(counts, pd.RangeIndex(1, N_LABELS + 1, name="label"), name="subseries")
