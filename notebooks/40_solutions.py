"""Answers to the exercises of notebook 40."""

import numpy as np


def mape(actual, forecast):
    return 100 * np.mean(np.abs(actual - forecast) / actual)


def as_ratios(windows):
    return windows / windows[:, [5]]  # the brackets keep a column, so each row has its own divisor


def blocked_fold(count, block):
    return np.arange(count) // block % 5


def overconfidence(probability, right):
    return np.mean(probability) - np.mean(right)


def faulty_setting():
    return {"torque": 10}  # one of many: no ground takes so much torque and so little thrust
