"""The same steps as each library's tutorial has them: one process, with default threads."""

from copy import deepcopy
from functools import partial

import expert
import numpy as np
from sklearn.metrics import confusion_matrix


def lstm(fit, validation, seed, epochs):
    import torch
    from torch.nn.functional import mse_loss
    from torch.utils.data import DataLoader, TensorDataset

    def loader(windows, shuffle):
        windows = torch.tensor(windows, dtype=torch.float32)
        return DataLoader(TensorDataset(windows[:, :-1], windows[:, -1]), 64, shuffle)

    torch.manual_seed(seed)
    model, lowest = expert.network(), np.inf
    optimiser = torch.optim.Adam(model.parameters(), 0.001)
    fitting, checking = loader(fit, shuffle=True), loader(validation, shuffle=False)
    for _ in range(epochs):
        for x, y in fitting:
            optimiser.zero_grad()
            mse_loss(model(x), y).backward()
            optimiser.step()
        with torch.no_grad():
            loss = sum(mse_loss(model(x), y).item() * len(y) for x, y in checking) / len(validation)
        if loss < lowest:
            lowest, best = loss, deepcopy(model.state_dict())
    return lowest, best


def monte_carlo(model, components, amplitude, draws):
    rng = np.random.default_rng(0)
    factors = (rng.uniform(1 - amplitude, 1 + amplitude, components.shape) for _ in range(draws))
    return np.array([model.predict_proba(components * factor) for factor in factors])


fold_accuracy = partial(expert.fold_accuracy, threads=-1)
bootstrap = partial(expert.bootstrap, confusion=lambda *pair: confusion_matrix(*pair[:2]))
read_log = partial(expert.read_log, each=map)
