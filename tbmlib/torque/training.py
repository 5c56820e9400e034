"""One training of the paper's network as a job: arrays in and out, and torch only while it runs."""

from dataclasses import dataclass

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
    forecast: np.ndarray  # from the weights with the lowest validation loss
    validation_loss: np.ndarray  # after each epoch


def train_lstm(
    fit: np.ndarray, validation: np.ndarray, inputs: np.ndarray, settings: Settings, seed: int
) -> Training:
    """Learn from windows whose last value is the target, and forecast from `inputs`."""
    import torch

    from tbmlib.torque import lstm

    def tensor(rows: np.ndarray) -> torch.Tensor:
        return torch.tensor(rows, dtype=torch.float32, device=settings.device)

    # glibc hands torch's buffers back to the system after every batch, which costs a third of the
    # time, until it has seen a larger block freed (mallopt(3), the dynamic mmap threshold).
    np.empty(30_000_000, np.uint8)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # so that a result does not depend on the number of cores
    try:
        generator = torch.Generator().manual_seed(seed)
        network = lstm.Network(settings.layers, settings.neurons, generator).to(settings.device)
        losses = lstm.train(
            network,
            tensor(fit),
            tensor(validation),
            generator,
            learning_rate=settings.learning_rate,
            epochs=settings.epochs,
            batch_size=settings.batch_size,
            patience=settings.patience,
        )
        return Training(lstm.predict(network, tensor(inputs)).cpu().numpy(), losses)
    finally:
        torch.set_num_threads(threads)
