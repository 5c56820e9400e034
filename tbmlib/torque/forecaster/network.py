"""An ensemble of small networks, trained in torch and kept as plain arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

MEMBERS = 5
LAYERS = ("in", "in_bias", "out", "straight", "bias")
HORIZONS = range(1, 11)  # a network has an output for each
Weights = dict[str, np.ndarray]


def standardisation(features: np.ndarray) -> dict[str, np.ndarray]:
    centre, spread = np.median(features, axis=0), features.std(axis=0)
    # A signal that never moved in training must not be heard later.
    gain = np.divide(1, spread, where=np.ptp(features, axis=0) > 1e-4, out=0 * spread)
    seen = (np.array([features.min(axis=0), features.max(axis=0)]) - centre) * gain
    return {"centre": centre, "gain": gain, "seen": seen}


def standardised(features: np.ndarray, arrays: dict[str, np.ndarray]) -> np.ndarray:
    """Wild readings are tamed, and the networks are never asked to extrapolate."""
    standard = ((features - arrays["centre"]) * arrays["gain"]).clip(*arrays["seen"])
    return (2 * np.arcsinh(standard / 2)).astype(np.float32)


def forward(weights: Any, inputs: Any, sigmoid: Callable[[Any], Any]) -> Any:
    """Outputs (member, row, output): one hidden layer of SiLU, and a skip connection."""
    hidden = inputs @ weights["in"] + weights["in_bias"]
    skip = inputs @ weights["straight"] + weights["bias"]
    return (hidden * sigmoid(hidden)) @ weights["out"] + skip


def outputs(weights: Weights, inputs: np.ndarray, member: np.ndarray | None = None) -> np.ndarray:
    """The ensemble's mean or, for each row, the answer of the given member."""
    results = []
    for start in range(0, len(inputs), 4096):
        rows = slice(start, start + 4096)
        each = forward(weights, inputs[rows].astype(float), expit)
        chosen = None if member is None else (member[rows], np.arange(each.shape[1]))
        results.append(each.mean(axis=0) if chosen is None else each[chosen])
    return np.concatenate(results)


def part(arrays: dict[str, np.ndarray], prefix: str) -> Weights:
    """One ensemble's weights, out of a forecaster's arrays."""
    return {layer: arrays[f"{prefix}/{layer}"] for layer in LAYERS}


def widths(outputs: np.ndarray) -> np.ndarray:
    """An interval's (side, row, horizon), from outputs that are their logarithms."""
    return np.array(np.hsplit(np.exp(outputs.clip(-5, 5)), 2))


def absolute_loss(outputs: Any, targets: Any) -> Any:
    """The absolute error as a share of the level. The last column of `targets` converts it."""
    y, spread = targets[..., :-1], targets[..., -1:]
    error = (outputs - y.nan_to_num()).abs() * spread
    nearness = outputs.new_tensor(HORIZONS) ** -2  # the next minute matters most
    return (error * y.isfinite()) @ nearness


def pinball_loss(outputs: Any, errors: Any, coverage: float) -> Any:
    """Quantile regression (Koenker and Bassett, 1978) for the `widths` below and above."""
    errors = errors.repeat(1, 1, 2) * outputs.new_tensor([-1] * 10 + [1] * 10)
    width = outputs.clamp(-5, 5).exp()
    loss = (1 - coverage) / 2 * width + (errors.nan_to_num() - width).relu()
    return (loss * errors.isfinite()) @ outputs.new_tensor([*HORIZONS] * 2) ** -1.0


def train(
    inputs: np.ndarray,
    member: np.ndarray,
    importance: np.ndarray,
    targets: np.ndarray,
    loss: Callable[[Any, Any], Any],
    n_outputs: int,
    neurons: int,
    steps: int,
    seed: int,
) -> Weights:
    """A cross-validation ensemble (Krogh and Vedelsby, 1995), with early stopping.

    Each member never learns from its own rows, and keeps the weights that suit them best.
    `loss` maps outputs and targets to one value for each row. A short log therefore stops
    early, at worst with the untrained weights, whose outputs are all zero.
    """
    import torch
    from torch.optim.adamw import adamw

    rng = np.random.default_rng(seed)
    size = inputs.shape[1]
    start = {
        "in": rng.normal(0, 0.5 / np.sqrt(size), (MEMBERS, size, neurons)),
        "in_bias": np.zeros((MEMBERS, 1, neurons)),
        "out": np.zeros((MEMBERS, neurons, n_outputs)),
        "straight": np.zeros((MEMBERS, size, n_outputs)),
        "bias": np.zeros((MEMBERS, 1, n_outputs)),
    }
    weights = {
        k: torch.tensor(v, dtype=torch.float32, requires_grad=True) for k, v in start.items()
    }
    x, y = (torch.tensor(array, dtype=torch.float32) for array in (inputs, targets))

    def draw(allowed: np.ndarray, count: int) -> Any:
        chances = allowed * importance
        return torch.tensor(np.array([rng.choice(len(p), count, p=p / p.sum()) for p in chances]))

    mine = member == np.arange(MEMBERS)[:, None]
    own, others = draw(mine, min(len(inputs), 4096)), draw(~mine, 256 * steps)
    # AdamW as a function, since its class takes over a second to import torch's compiler.
    tensors = list(weights.values())
    means, squares = ([torch.zeros_like(each) for each in tensors] for _ in range(2))
    state = means, squares, list[Any](), [torch.zeros(()) for _ in tensors]
    adam = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
    best, lowest = start, np.full(MEMBERS, np.inf)
    checks = {0, *(round(steps / 2**k) for k in range(7))}
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as fast at this size, and the same bits on any number of cores
    try:
        for step in range(steps + 1):
            if step in checks:
                with torch.no_grad():
                    held_out = loss(forward(weights, x[own], torch.sigmoid), y[own]).mean(dim=1)
                better = held_out.numpy() < lowest
                lowest = np.minimum(lowest, held_out.numpy())
                for name, values in weights.items():
                    best[name][better] = values.detach().numpy()[better]
            if step < steps:
                batch = others[:, 256 * step : 256 * (step + 1)]
                # Several times as fast as x[batch].
                rows = x.index_select(0, batch.ravel()).unflatten(0, batch.shape)
                error = loss(forward(weights, rows, torch.sigmoid), y[batch]).mean()
                slopes, rate = list(torch.autograd.grad(error, tensors)), 0.01 * (1 - step / steps)
                with torch.no_grad():
                    adamw(tensors, slopes, *state, fused=True, lr=rate, weight_decay=1, **adam)
    finally:
        torch.set_num_threads(threads)
    return {name: values.astype(np.float32) for name, values in best.items()}
