"""The torque paper's LSTM as a forecaster that answers after every boring minute."""

from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from tbmlib.cache.jobs import cached, seconds_saved
from tbmlib.data.mechanics import MINUTE, minute_means, run_numbers
from tbmlib.leaderboard.forecasters import for_the_next_minute
from tbmlib.torque.balancing import training_windows
from tbmlib.torque.subseries import cut_subseries, steady_minutes
from tbmlib.torque.training import Settings, forecast, train_lstm


class PaperLSTM:
    """Learns from steady boring, as the paper does. A young run repeats its first minute."""

    def __init__(self, arm: str, settings: Settings, seed: int = 0) -> None:
        self.arm, self.settings, self.seed = arm, settings, seed

    def fit(self, log: pd.DataFrame, target: str = "torque") -> Self:
        means = minute_means(log)[target].dropna()
        # The log's end is no shut-down, so its last minute must not be dropped as one.
        means[means.index[-1] + MINUTE] = means.iloc[-1]
        train = cut_subseries(steady_minutes(means))
        self.target_, self.unit_ = target, float(train.torque.max())
        train = train.with_torque(train.torque / self.unit_)
        windows = training_windows(train, self.arm, self.settings.n_inputs, self.seed)
        # On the slurry log this is the very fit that notebook 15 makes with its first seed.
        job = partial(train_lstm, *windows, self.settings, self.seed)
        self.seconds_saved_, self.training_ = seconds_saved(job), cached(job)
        return self

    def predict(self, log: pd.DataFrame, scored_minutes: pd.DatetimeIndex) -> pd.DataFrame:
        means = minute_means(log)[self.target_].dropna()
        runs = run_numbers(means.index)
        last = np.flatnonzero((means.index + MINUTE).isin(scored_minutes))
        first = np.searchsorted(runs, runs[last])
        rows = np.maximum(last[:, None] + np.arange(1 - self.settings.n_inputs, 1), first[:, None])
        scaled = forecast(self.training_, means.to_numpy()[rows] / self.unit_, self.settings)
        return for_the_next_minute(pd.Series(self.unit_ * scaled, means.index[last]))
