"""Catching a model that looks ahead: an answer must not change with what comes after it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

TOLERANCE = 1e-4  # of a forecast's size, or of probability: well above single-precision noise
Asking = Callable[[], np.ndarray]  # gives a row of numbers for each answer, in drive order


def altered(table: pd.DataFrame, first: int, columns: list[str], seed: int) -> pd.DataFrame:
    """A decoy: from row `first` on, the readings are far too high or, by turns, far too low."""
    factors = np.ones((len(table), len(columns)))
    factors[first:] = np.random.default_rng(seed).uniform(1.3, 3, factors[first:].shape)
    return table.assign(**table[columns].astype(float) * factors ** (-1) ** seed)


def _distance(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """How far each answer moved. One that is missing moved without limit."""
    return np.nan_to_num(np.abs(ours - theirs).max(axis=-1), nan=np.inf)


@dataclass
class Check:
    """Compares a model's answers on the whole input with those on a cut or a decoy of it."""

    again: Asking  # on the whole input
    whole: list[np.ndarray] = field(default_factory=list)  # what that has given so far

    def cut_matters(self, rows: slice, cut: Asking, decoy: Asking) -> bool:
        """Whether the answers in `rows` depend on what a cut takes away.

        An honest model's random draws or rounding can change with the length of its input. That
        moves early answers as well as late ones, and then the decoy decides, being of full length.
        """
        if _distance(self.whole[0], self.whole[-1]).max() > TOLERANCE:  # it is known to be random
            return self.matters(rows, decoy)
        try:
            moved = _distance(self.whole[0][rows], cut())
        except Exception:  # it cannot do with less, which is not yet looking ahead
            return self.matters(rows, decoy)
        if moved.max() <= TOLERANCE:
            return False
        only_late = moved[: len(moved) // 2 + 1].max() <= TOLERANCE and np.isfinite(moved).all()
        return self.matters(rows, cut if only_late else decoy)

    def matters(self, rows: slice, changed: Asking) -> bool:
        """Whether a change moves the answers in `rows`, time after time, more than chance does."""
        answers: list[np.ndarray] = []
        for turn in range(1, 9):
            answers.append(changed())
            if _distance(self.whole[0][rows], answers[-1]).max() <= TOLERANCE:
                return False
            if len(self.whole) <= turn:
                self.whole.append(self.again())
            whole = np.array(self.whole)
            chance = _distance(whole[0], whole[1:])
            gap = _distance(whole[:, None, rows], np.array(answers)).min(axis=(0, 1))
            # The last answer is the likeliest to peek, so it is held to the usual noise.
            usual = max(3 * chance.mean(), chance[:, rows][:, -1].max())
            if gap.max() <= TOLERANCE + 1.5 * chance.max() and gap[-1] <= TOLERANCE + usual:
                return False
            if turn == 3 and chance.max() <= TOLERANCE:  # nothing in it is random
                break
        return True
