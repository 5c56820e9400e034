"""The plain forecasters that a new one has to beat."""

import warnings
from typing import Self

import numpy as np
import pandas as pd
from sklearn.linear_model import HuberRegressor

from tbmlib.data.mechanics import clock_minutes, is_boring, minute_means


def for_the_next_minute(forecasts: pd.Series) -> pd.DataFrame:
    """What `predict` gives, from forecasts indexed by the minute in which they were made."""
    return forecasts.shift(freq="min").to_frame("forecast")


class LastSeconds:
    """Repeats the mean of the last `seconds` of the minute, or of all of it if those are blank."""

    def __init__(self, seconds: int = 60) -> None:
        self.seconds = seconds

    def fit(self, log: pd.DataFrame, target: str = "torque") -> Self:
        self.target_ = target
        return self

    def predict(self, log: pd.DataFrame) -> pd.DataFrame:
        late = minute_means(log[log.index.second >= 60 - self.seconds])[self.target_]
        return for_the_next_minute(late.combine_first(minute_means(log)[self.target_]))


class RobustLine:
    """A Huber regression on the last minute's twelve five-second slots of the target and advance.

    Inputs and output are log ratios to that minute's mean. For advance, torque is the other input.
    """

    def fit(self, log: pd.DataFrame, target: str = "torque") -> Self:
        self.target_ = target
        level, slots = self._slots(log)
        change = (level.shift(-1, freq="min").reindex(level.index) - level).dropna()
        self.line_ = HuberRegressor(max_iter=1000).fit(slots.loc[change.index].to_numpy(), change)
        return self

    def predict(self, log: pd.DataFrame) -> pd.DataFrame:
        level, slots = self._slots(log)
        return for_the_next_minute(np.exp(level + self.line_.predict(slots.to_numpy())))

    def _slots(self, log: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
        other = "torque" if self.target_ == "advance_rate" else "advance_rate"
        boring = log[is_boring(log)].filter([self.target_, other]).where(lambda x: x > 0)
        slots = np.log(
            boring.groupby([clock_minutes(boring.index), boring.index.second // 5]).mean()
        )
        level = np.log(minute_means(log).dropna(subset=self.target_))
        wide = {
            name: slots[name].unstack().reindex(level.index, columns=range(12)) for name in boring
        }
        ratios = [slot.ffill(axis=1).sub(level[name], axis=0) for name, slot in wide.items()]
        return level[self.target_], pd.concat(ratios, axis=1).fillna(0)


class Arima:
    """statsmodels' ARIMA (Box and Jenkins, 1970) on the log of the boring minutes, end to end."""

    def __init__(self, order: tuple[int, int, int] = (1, 1, 1)) -> None:
        self.order = order

    def fit(self, log: pd.DataFrame, target: str = "torque") -> Self:
        from statsmodels.tsa.arima.model import ARIMA

        self.target_ = target
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Non-(stationary|invertible) starting|Maximum Likel")
            model = ARIMA(self._level(log).to_numpy(), order=self.order)
            self.weights_ = model.fit(return_params=True)
        return self

    def predict(self, log: pd.DataFrame) -> pd.DataFrame:
        from statsmodels.tsa.arima.model import ARIMA

        level = self._level(log)
        filtered = ARIMA(level.to_numpy(), order=self.order).filter(self.weights_, cov_type="none")
        return for_the_next_minute(pd.Series(np.exp(filtered.predict(1, len(level))), level.index))

    def _level(self, log: pd.DataFrame) -> pd.Series:
        return np.log(minute_means(log)[self.target_].dropna())
