"""The papers' costly steps as an expert would script them, with the same libraries and budgets.

There is one process for each core, with one thread. Nothing here comes from tbmlib.
"""

from functools import partial

import numpy as np
import pandas as pd

LOG_COLUMNS = {
    "t": "time",
    "100001": "ring",
    "100002": "advance_rate",
    "100003": "rpm",
    "100004": "torque",
    "100005": "thrust",
}


def network():
    from torch import nn

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm = nn.LSTM(1, 64, 3, batch_first=True)
            self.output = nn.Linear(64, 1)

        def forward(self, x):
            return self.output(self.lstm(x.unsqueeze(-1))[0][:, -1].relu()).squeeze(-1)

    return Network()


def lstm(fit, validation, seed, epochs):
    """The lowest validation loss, and its weights. Batches are indexed, with no DataLoader."""
    import torch
    from torch.nn.functional import mse_loss

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    fit, validation = (torch.tensor(part, dtype=torch.float32) for part in (fit, validation))
    model, lowest = network(), np.inf
    optimiser = torch.optim.Adam(model.parameters(), 0.001)
    for _ in range(epochs):
        for rows in torch.randperm(len(fit)).split(64):
            optimiser.zero_grad()
            mse_loss(model(fit[rows, :-1]), fit[rows, -1]).backward()
            optimiser.step()
        with torch.no_grad():
            loss = mse_loss(model(validation[:, :-1]), validation[:, -1]).item()
        if loss < lowest:
            lowest, best = loss, {k: v.numpy().copy() for k, v in model.state_dict().items()}
    return lowest, best


def fold_accuracy(features, truth, held_out, settings, threads=1):
    """One fold of one trial."""
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(
        **settings, thread_count=threads, verbose=False, allow_writing_files=False
    )
    model.fit(features[~held_out], truth[~held_out])
    predicted = model.predict(features[held_out], thread_count=threads).ravel()
    return np.mean(predicted == truth[held_out])


def bincount_matrix(truth, predicted, classes):
    return np.bincount(classes * truth + predicted, minlength=classes**2).reshape(classes, classes)


def bootstrap(truth, predicted, draws, confusion=bincount_matrix):
    """The 95% interval of accuracy, macro precision and macro recall."""
    rng = np.random.default_rng(0)
    classes = [np.flatnonzero(truth == k) for k in np.unique(truth)]
    redrawn = np.hstack([rng.choice(own, (draws, len(own))) for own in classes])
    counts = np.array([confusion(truth[rows], predicted[rows], len(classes)) for rows in redrawn])
    right = counts.diagonal(axis1=1, axis2=2)
    precision, recall = ((right / counts.sum(axis).clip(1)).mean(axis=1) for axis in (1, 2))
    return np.quantile([right.sum(axis=1) / len(truth), precision, recall], [0.025, 0.975], axis=1)


def monte_carlo(model, components, amplitude, draws):
    """One prediction for all the draws."""
    rng = np.random.default_rng(0)
    factors = rng.uniform(1 - amplitude, 1 + amplitude, (draws, *components.shape))
    probabilities = model.predict_proba((components * factors).reshape(-1, components.shape[1]))
    return probabilities.reshape(draws, len(components), -1)


def read_log(folder, each):
    """Only the six columns, with their dates, in order. `each` maps a function over the files."""
    files = sorted(folder.glob("*.csv"))
    log = pd.concat(each(partial(pd.read_csv, usecols=list(LOG_COLUMNS)), files))
    log = log.rename(columns=LOG_COLUMNS)
    log["time"] = pd.to_datetime(log["time"], format="%Y/%m/%d %H:%M:%S")
    log["torque"] *= 1000
    return log.set_index("time").sort_index()
