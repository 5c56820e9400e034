"""The torque paper's network and its training."""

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
    device: str = "cpu"


@dataclass(frozen=True)
class Training:
    forecast: np.ndarray  # from the weights with the lowest validation loss
    validation_loss: np.ndarray  # after each epoch


def train_lstm(
    fit: np.ndarray, validation: np.ndarray, inputs: np.ndarray, settings: Settings, seed: int
) -> Training:
    """Learn from windows whose last value is the target, and forecast from `inputs`."""
    import torch

    torch.set_num_threads(1)
    generator = torch.Generator().manual_seed(seed)
    lstm = torch.nn.LSTM(1, settings.neurons, settings.layers, batch_first=True)
    output = torch.nn.Linear(settings.neurons, 1)
    network = torch.nn.ModuleList([lstm, output])
    # torch's own initial range, drawn from a generator that no other job shares.
    bound = settings.neurons**-0.5
    for weights in network.parameters():
        torch.nn.init.uniform_(weights, -bound, bound, generator=generator)
    network.to(settings.device)
    optimiser = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)

    def tensor(array: np.ndarray) -> Any:
        return torch.tensor(array, dtype=torch.float32, device=settings.device)

    def forward(batch: Any) -> Any:
        return output(lstm(batch[:, :, None])[0][:, -1].relu())[:, 0]

    @torch.no_grad()
    def predict(rows: Any) -> Any:
        return torch.cat([forward(batch) for batch in rows.split(256)])

    windows, held_out = tensor(fit), tensor(validation)
    losses: list[float] = []
    for epoch in range(settings.epochs):
        shuffled = windows[torch.randperm(len(windows), generator=generator)]
        for batch in shuffled.split(settings.batch_size):
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(forward(batch[:, :-1]), batch[:, -1]).backward()
            optimiser.step()
        losses.append(float((predict(held_out[:, :-1]) - held_out[:, -1]).square().mean()))
        best_epoch = int(np.nanargmin(losses))
        if best_epoch == epoch:
            best = {name: value.clone() for name, value in network.state_dict().items()}
        elif epoch - best_epoch >= settings.patience:
            break
    network.load_state_dict(best)
    return Training(predict(tensor(inputs)).cpu().numpy(), np.array(losses))
