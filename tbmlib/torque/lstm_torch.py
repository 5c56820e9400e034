"""The paper's network in torch: for a GPU, and as the reference for `lstm_numba`."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch


class TorchNetwork(torch.nn.Module):
    def __init__(self, initial: Sequence[np.ndarray], rate: float, device: str) -> None:
        super().__init__()
        *layers, output = initial
        n = len(output) - 1
        self.lstm = torch.nn.LSTM(1, n, len(layers), batch_first=True)
        self.output = torch.nn.Linear(n, 1)
        parts = [part for w in layers for part in (w[:, n:-2], w[:, :n], w[:, -2], w[:, -1])]
        flat = torch.tensor(np.concatenate([*parts, output], axis=None, dtype=np.float32))
        torch.nn.utils.vector_to_parameters(flat, self.parameters())
        self.device = device
        self.optimiser = torch.optim.Adam(self.to(device).parameters(), rate, fused=True)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.output(self.lstm(inputs[:, :, None])[0][:, -1].relu())[:, 0]

    def learn(self, windows: np.ndarray) -> None:
        batch = torch.tensor(windows, device=self.device)
        self.optimiser.zero_grad()
        torch.nn.functional.mse_loss(self(batch[:, :-1]), batch[:, -1]).backward()
        self.optimiser.step()

    @torch.no_grad()
    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self(torch.tensor(inputs, device=self.device)).cpu().numpy()

    def keep(self) -> None:
        self.kept = deepcopy(self.state_dict())

    def restore(self) -> None:
        self.load_state_dict(self.kept)
