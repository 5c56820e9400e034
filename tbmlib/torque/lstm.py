"""The torque paper's network and its training."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Settings:
    """Table 1, and our choices where it is silent."""

    n_inputs: int = 6
    layers: int = 3
    neurons: int = 64
    learning_rate: float = 0.001
    epochs: int = 400
    batch_size: int = 64
    patience: int = 20
    device: str = "cpu"  # any other, such as "cuda" or "cpu:0", is handed to torch


@dataclass(frozen=True)
class Training:
    forecast: np.ndarray  # from the weights with the lowest validation loss
    validation_loss: np.ndarray  # after each epoch


def build_network(settings: Settings, rng: np.random.Generator) -> Any:
    """An untrained network, with weights from torch's own initial range.

    A layer's weights have a row for each neuron of the gates i, f, g and o in turn. The columns
    multiply its last output, its inputs, and two ones, since torch has two biases.
    """
    n = settings.neurons
    shapes = [(4 * n, n + (n if layer else 1) + 2) for layer in range(settings.layers)]
    initial = [rng.uniform(-1, 1, shape) / np.sqrt(n) for shape in (*shapes, (n + 1,))]
    if settings.device == "cpu":
        from tbmlib.torque.lstm_numba import Network

        return Network(initial, settings.n_inputs, settings.batch_size, settings.learning_rate)
    from tbmlib.torque.lstm_torch import TorchNetwork

    return TorchNetwork(initial, settings.learning_rate, settings.device)


def train_lstm(
    fit: np.ndarray, validation: np.ndarray, inputs: np.ndarray, settings: Settings, seed: int
) -> Training:
    """Learn from windows whose last value is the target, and forecast from `inputs`."""
    rng, size = np.random.default_rng(seed), min(settings.batch_size, len(fit))
    network = build_network(replace(settings, batch_size=size), rng)

    def batches(rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows.astype(np.float32), range(size, len(rows), size))

    def predict(rows: np.ndarray) -> np.ndarray:
        return np.concatenate([network.predict(batch) for batch in batches(rows)])

    losses: list[float] = []
    for epoch in range(settings.epochs):
        for batch in batches(rng.permutation(fit)):
            network.learn(batch)
        losses.append(float(np.square(predict(validation[:, :-1]) - validation[:, -1]).mean()))
        best_epoch = int(np.nanargmin(losses))
        if best_epoch == epoch:
            network.keep()
        elif epoch - best_epoch >= settings.patience:
            break
    network.restore()
    return Training(predict(inputs), np.array(losses))
