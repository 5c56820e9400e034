"""Who is on the leaderboard."""

from typing import Any

from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier

from tbmlib.ground.classifier.model import GroundClassifier
from tbmlib.ground.models import PAPER
from tbmlib.leaderboard.asking import LastLabel
from tbmlib.leaderboard.classifiers import PaperPipeline, XGBoost
from tbmlib.leaderboard.forecasters import Arima, LastSeconds, RobustLine
from tbmlib.leaderboard.lstms import PaperLSTM
from tbmlib.torque.balancing import BALANCED, IMBALANCED
from tbmlib.torque.experiment import PERSISTENCE
from tbmlib.torque.forecaster.model import TorqueForecaster
from tbmlib.torque.training import Settings

LAST_30, LINE, CHRONOS = "Last 30 seconds", "Robust line", "Chronos-2"
MAJORITY, COPY = "Majority class", "Last logged label"
OURS = {"forecast": "TorqueForecaster", "ground": "GroundClassifier"}
BASELINES = {"forecast": PERSISTENCE, "ground": COPY}


def forecasters(effort: int = 100, seed: int = 0) -> dict[str, Any]:
    return {
        PERSISTENCE: LastSeconds(60),
        LAST_30: LastSeconds(30),
        LINE: RobustLine(),
        "ARIMA(1,1,1)": Arima(),
        OURS["forecast"]: TorqueForecaster(effort=effort, seed=seed, threads=1),
    }


def paper_lstms(epochs: int = 400, seed: int = 0) -> dict[str, Any]:
    arms = IMBALANCED, BALANCED
    return {f"LSTM, {arm.lower()}": PaperLSTM(arm, Settings(epochs=epochs), seed) for arm in arms}


def classifiers(n_trees: int = 300, seed: int = 0) -> dict[str, Any]:
    return {
        MAJORITY: DummyClassifier(),  # whose probabilities are the classes' shares so far
        COPY: LastLabel(),
        PAPER: PaperPipeline(n_trees, seed=seed),
        "XGBoost": XGBoost(min(n_trees, 100)),
        "Extra trees": ExtraTreesClassifier(n_trees, min_samples_leaf=2, random_state=seed),
        OURS["ground"]: GroundClassifier(n_trees, seed),
    }
