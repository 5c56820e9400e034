"""The torque paper's network and its training loop."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn


class Network(nn.Module):
    """Stacked LSTM layers (Hochreiter and Schmidhuber, 1997), a ReLU and one linear output."""

    def __init__(self, layers: int, neurons: int, generator: torch.Generator) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_size=1, hidden_size=neurons, num_layers=layers)
        self.output = nn.Linear(neurons, 1)
        for weights in self.parameters():  # torch's own range, but drawn from our seed
            nn.init.uniform_(weights, -(neurons**-0.5), neurons**-0.5, generator)

    def forward(self, inputs: Tensor) -> Tensor:
        """From a row of inputs for each window to a forecast for each."""
        outputs, _ = self.lstm(inputs.T.unsqueeze(-1))  # (minute, window, neuron)
        return self.output(outputs[-1].relu()).squeeze(-1)


def train(
    network: nn.Module,
    fit: Tensor,
    validation: Tensor,
    generator: torch.Generator,
    *,
    learning_rate: float,
    epochs: int,
    batch_size: int,
    patience: int,
) -> np.ndarray:
    """Learn each window's last value from the others. Return each epoch's validation loss."""
    optimiser = torch.optim.Adam(network.parameters(), learning_rate, fused=True)
    losses: list[float] = []
    for epoch in range(epochs):
        shuffled = fit[torch.randperm(len(fit), generator=generator)]
        for batch in shuffled.split(batch_size):
            loss = nn.functional.mse_loss(network(batch[:, :-1]), batch[:, -1])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

        forecast = predict(network, validation[:, :-1])
        losses.append(nn.functional.mse_loss(forecast, validation[:, -1]).item())
        best_epoch = np.nanargmin(losses)
        if epoch == best_epoch:
            best_weights = deepcopy(network.state_dict())
        elif epoch - best_epoch >= patience:  # early stopping
            break
    network.load_state_dict(best_weights)
    return np.array(losses)


@torch.inference_mode()
def predict(network: nn.Module, inputs: Tensor) -> Tensor:
    """In batches, so that a long drive needs no more memory than a short one."""
    return torch.cat([network(batch) for batch in inputs.split(256)])
