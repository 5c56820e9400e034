"""The experiments as a competent user would write them from each library's tutorial."""

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, precision_score, recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_score


def lstm(fit, validation, inputs, epochs, initial, rng):
    """`initial` and `rng` give it our first weights and our shuffles, so that scores compare."""
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm = nn.LSTM(1, 64, 3, batch_first=True)
            self.output = nn.Linear(64, 1)

        def forward(self, x):
            return self.output(self.lstm(x.unsqueeze(-1))[0][:, -1].relu()).squeeze(-1)

    def loader(windows):
        windows = torch.tensor(windows, dtype=torch.float32)
        return DataLoader(TensorDataset(windows[:, :-1], windows[:, -1]), 64)

    model, loss = Network(), nn.MSELoss()
    model.load_state_dict(initial)
    optimiser = torch.optim.Adam(model.parameters(), 0.001)
    checking, lowest = loader(validation), np.inf
    for _ in range(epochs):
        for x, y in loader(rng.permutation(fit)):
            optimiser.zero_grad()
            loss(model(x), y).backward()
            optimiser.step()
        with torch.no_grad():
            total = sum(loss(model(x), y).item() * len(y) for x, y in checking)
        if total < lowest:
            lowest, best = total, {k: v.clone() for k, v in model.state_dict().items()}
    model.load_state_dict(best)
    with torch.no_grad():
        return model(torch.tensor(inputs, dtype=torch.float32)).numpy()


def trial(train, candidate):
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(**candidate._asdict(), verbose=False, allow_writing_files=False)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return cross_val_score(model, train.components, train.truth, cv=folds).mean()


def bootstrap(truth, predicted, draws):
    """The 95% interval of accuracy, macro precision and macro recall."""
    rng = np.random.default_rng(0)
    classes, scores = [np.flatnonzero(truth == k) for k in np.unique(truth)], []
    for _ in range(draws):
        rows = np.concatenate([rng.choice(own, len(own)) for own in classes])
        pair = truth[rows], predicted[rows]
        macro = [score(*pair, average="macro") for score in (precision_score, recall_score)]
        scores.append([accuracy_score(*pair), *macro])
    return np.quantile(scores, [0.025, 0.975], axis=0)


def monte_carlo(model, components, amplitude, draws):
    rng = np.random.default_rng(0)
    factors = (rng.uniform(1 - amplitude, 1 + amplitude, components.shape) for _ in range(draws))
    return np.array([model.predict_proba(components * factor) for factor in factors])


def read_log(folder):
    return pd.concat([pd.read_csv(path) for path in sorted(folder.glob("*.csv"))])
