"""The paper's network as cached jobs: arrays in and out, and torch only while one runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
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
    device: str = "cpu"  # any of torch's, such as "cuda"


@dataclass(frozen=True)
class Training:
    weights: dict[str, np.ndarray]  # those with the lowest validation loss
    validation_loss: np.ndarray  # after each epoch


def train_lstm(fit: np.ndarray, validation: np.ndarray, settings: Settings, seed: int) -> Training:
    """Learn from windows whose last value is the target."""
    from tbmlib.torque import lstm

    with _torch_on_one_thread() as torch:
        generator = torch.Generator().manual_seed(seed)
        network = lstm.Network(settings.layers, settings.neurons, generator).to(settings.device)
        losses = lstm.train(
            network,
            torch.tensor(fit, dtype=torch.float32, device=settings.device),
            torch.tensor(validation, dtype=torch.float32, device=settings.device),
            generator,
            learning_rate=settings.learning_rate,
            epochs=settings.epochs,
            batch_size=settings.batch_size,
            patience=settings.patience,
        )
    return Training({name: w.cpu().numpy() for name, w in network.state_dict().items()}, losses)


def forecast(training: Training, inputs: np.ndarray, settings: Settings) -> np.ndarray:
    """The value that follows each row of `inputs`."""
    from tbmlib.torque import lstm

    with _torch_on_one_thread() as torch:
        network = lstm.Network(settings.layers, settings.neurons, torch.Generator())
        network.load_state_dict({name: torch.tensor(w) for name, w in training.weights.items()})
        rows = torch.tensor(inputs, dtype=torch.float32, device=settings.device)
        return lstm.predict(network.to(settings.device), rows).cpu().numpy()


@contextmanager
def _torch_on_one_thread() -> Iterator[Any]:
    """So that a result does not depend on the number of cores."""
    import torch

    # glibc hands torch's buffers back to the system after every batch, which costs a third of the
    # time, until it has seen a larger block freed (mallopt(3), the dynamic mmap threshold).
    np.empty(30_000_000, np.uint8)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield torch
    finally:
        torch.set_num_threads(threads)
