"""The paper's network on a processor: what `lstm_torch` computes, in less than half the time.

A network this small spends most of torch's time on allocating and rearranging. Here every array
is made once, and has the batch as its last axis, which keeps each gate in one piece.
"""

import math
from collections.abc import Sequence

import numpy as np

from tbmlib.cache.compiling import compiled

HALF, ONE = np.float32(0.5), np.float32(1)  # Python's floats would make the loops double precision
# The sigmoid of z is (1 + tanh(z / 2)) / 2, so one call of tanh serves all four gates.
HALVED_SIGMOIDS = np.array([[HALF], [HALF], [ONE], [HALF]])
_compiled = compiled(error_model="numpy")  # a check for division by zero would stop vectorising


def _zeros(*shape: int) -> np.ndarray:
    """An array that starts on a 64-byte cache line, so that no load straddles two."""
    spare = np.zeros(math.prod(shape) + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)


def _tiles(matrix: np.ndarray) -> np.ndarray:
    """A matrix as a stack of short ones, which OpenBLAS multiplies without first copying them."""
    *stack, rows, columns = matrix.shape
    height = math.gcd(32, rows)
    return matrix.reshape(*stack, rows // height, height, columns, copy=False)


@_compiled
def _next_cell(gates: np.ndarray, before: np.ndarray, cell: np.ndarray) -> None:
    """Finish the sigmoids of the input, forget and output gates, and update the cell."""
    i, f, g, o = gates[0], gates[1], gates[2], gates[3]
    for k in range(len(cell)):
        i[k], f[k], o[k] = HALF * (ONE + i[k]), HALF * (ONE + f[k]), HALF * (ONE + o[k])
        cell[k] = f[k] * before[k] + i[k] * g[k]


@_compiled
def _step_back(
    gates: np.ndarray,
    before: np.ndarray,
    squashed: np.ndarray,
    d_output: np.ndarray,
    d_cell: np.ndarray,
) -> None:
    """Replace each gate by the loss's derivative at its input, and move `d_cell` one step back."""
    for k in range(len(d_cell)):
        i, f, g, o = gates[0, k], gates[1, k], gates[2, k], gates[3, k]
        d = d_cell[k] + d_output[k] * o * (ONE - squashed[k] * squashed[k])
        gates[0, k] = d * g * i * (ONE - i)
        gates[1, k] = d * before[k] * f * (ONE - f)
        gates[2, k] = d * i * (ONE - g * g)
        gates[3, k] = d_output[k] * squashed[k] * o * (ONE - o)
        d_cell[k] = d * f


@_compiled
def _adam(
    weights: np.ndarray, gradient: np.ndarray, moments: np.ndarray, step: int, rate: float
) -> None:
    """One step of Adam, with torch's constants."""
    new, newer, tiny = np.float32(1 - 0.9), np.float32(1 - 0.999), np.float32(1e-8)
    pace, unbias = np.float32(rate / (1 - 0.9**step)), np.float32(1 / (1 - 0.999**step))
    mean, square = moments[0], moments[1]
    for k in range(len(weights)):
        mean[k] += new * (gradient[k] - mean[k])
        square[k] += newer * (gradient[k] * gradient[k] - square[k])
        weights[k] -= pace * mean[k] / (np.sqrt(square[k] * unbias) + tiny)


class _Layer:
    """One LSTM layer over a whole window. A name that starts with d_ is the loss's derivative."""

    def __init__(self, weights: np.ndarray, gradient: np.ndarray, steps: int, batch: int) -> None:
        self.weights, self.gradient = weights, gradient
        self.n, width = len(weights) // 4, weights.shape[1]
        # What the weights multiply at each step: the last output, the inputs, and ones for biases.
        self.fed, self.d_fed = _zeros(steps + 1, width, batch), _zeros(steps + 1, width - 2, batch)
        self.fed[:, -2:] = 1
        self.gates = _zeros(steps, 4, self.n * batch)
        self.cell, self.squashed = _zeros(steps + 1, self.n * batch), _zeros(steps, self.n * batch)
        self.d_cell, self.outputs_by_row = _zeros(self.n * batch), _zeros(steps, batch, self.n)

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        n, cell = self.n, self.cell
        self.fed[:-1, n:-2] = inputs
        outputs = self.fed[1:, :n].reshape(len(inputs), -1)
        weights = (self.weights.reshape(4, -1) * HALVED_SIGMOIDS).reshape(4, n, -1)
        for t, gates in enumerate(self.gates):
            first = 0 if t else n  # there is no output before the first step
            np.matmul(weights[:, :, first:], self.fed[t, first:], out=gates.reshape(4, n, -1))
            _next_cell(np.tanh(gates, out=gates), cell[t], cell[t + 1])
            np.multiply(gates[3], np.tanh(cell[t + 1], out=self.squashed[t]), out=outputs[t])
        return self.fed[1:, :n]

    def backward(self, d_outputs: np.ndarray, d_gates: np.ndarray) -> np.ndarray:
        """Go back through the window. Fill `d_gates`, and return the derivative at the inputs."""
        n, d_cell = self.n, self.d_cell
        self.d_fed[-1, :n] = d_cell[:] = 0
        to_output, to_inputs = _tiles(self.weights.T[:n]), _tiles(self.weights.T[n:-2])
        d_last_output, d_inputs = _tiles(self.d_fed[:, :n]), _tiles(self.d_fed[:, n:])
        for t in reversed(range(len(self.gates))):
            d_output = self.d_fed[t + 1, :n]
            d_output += d_outputs[t]
            _step_back(self.gates[t], self.cell[t], self.squashed[t], d_output.ravel(), d_cell)
            d_gates[:, t] = now = self.gates[t].reshape(4 * n, -1)
            np.matmul(to_inputs, now, out=d_inputs[t])
            if t:
                np.matmul(to_output, now, out=d_last_output[t])
        return self.d_fed[:-1, n:]

    def find_gradient(self, d_gates: np.ndarray, inputs_by_row: np.ndarray) -> None:
        """Sum over the steps and the batch, in one product for each part of the weights."""
        (rows, steps, batch), n, gradient = d_gates.shape, self.n, _tiles(self.gradient)
        d_gates, earlier = d_gates.reshape(rows, -1), self.outputs_by_row[:-1].reshape(-1, n)
        inputs = inputs_by_row.reshape(steps * batch, -1)
        np.matmul(_tiles(d_gates)[:, :, batch:], earlier, out=gradient[:, :, :n])
        np.matmul(_tiles(d_gates), inputs, out=gradient[:, :, n:-2])
        self.gradient[:, -2:] = (d_gates @ np.ones(steps * batch, np.float32))[:, None]


class Network:
    def __init__(self, initial: Sequence[np.ndarray], steps: int, batch: int, rate: float) -> None:
        self.batch, self.rate, self.updates = batch, rate, 0
        self.weights = np.concatenate(initial, axis=None, dtype=np.float32)
        self.gradient, self.moments = _zeros(len(self.weights)), _zeros(2, len(self.weights))
        ends = np.cumsum([part.size for part in initial[:-1]])
        *layers, (self.output, self.d_output) = (
            (weights.reshape(part.shape), gradient.reshape(part.shape))
            for part, weights, gradient in zip(
                initial, np.split(self.weights, ends), np.split(self.gradient, ends), strict=True
            )
        )
        self.layers = [_Layer(*layer, steps, batch) for layer in layers]
        self.inputs, self.d_gates = _zeros(steps, batch), _zeros(len(initial[0]), steps, batch)
        self.d_top = _zeros(steps, self.layers[-1].n, batch)

    def _forward(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last outputs after ReLU, and the forecasts. A short batch leaves columns unused."""
        self.inputs[:, : len(inputs)] = inputs.T
        signal = self.inputs[:, None]
        for layer in self.layers:
            signal = layer.forward(signal)
        active = np.maximum(signal[-1], 0)
        return active, (self.output[:-1] @ active + self.output[-1])[: len(inputs)]

    def learn(self, windows: np.ndarray) -> None:
        """One step of Adam on the mean squared error of one batch."""
        active, forecast = self._forward(windows[:, :-1])
        d_forecast = np.zeros(self.batch, np.float32)
        d_forecast[: len(windows)] = 2 * (forecast - windows[:, -1]) / len(windows)
        self.d_output[:-1], self.d_output[-1] = active @ d_forecast, d_forecast.sum()
        self.d_top[-1] = np.outer(self.output[:-1], d_forecast) * (active > 0)
        for layer in self.layers:
            layer.outputs_by_row[:] = layer.fed[1:, : layer.n].mT
        d_signal, below = self.d_top, [self.inputs, *(it.outputs_by_row for it in self.layers[:-1])]
        for layer, inputs_by_row in zip(self.layers[::-1], below[::-1], strict=True):
            d_signal = layer.backward(d_signal, self.d_gates)
            layer.find_gradient(self.d_gates, inputs_by_row)
        self.updates += 1
        _adam(self.weights, self.gradient, self.moments, self.updates, self.rate)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self._forward(inputs)[1]

    def keep(self) -> None:
        self.kept = self.weights.copy()

    def restore(self) -> None:
        self.weights[:] = self.kept
