"""Machine learning for tunnel boring machines: the thin layer under the notebooks."""

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tbmlib.data.exports.log import read_log
    from tbmlib.data.exports.rings import read_rings
    from tbmlib.ground.classifier.model import GroundClassifier
    from tbmlib.leaderboard.evaluation import evaluate
    from tbmlib.torque.forecaster.model import TorqueForecaster

__all__ = ["GroundClassifier", "TorqueForecaster", "evaluate", "load", "read_log", "read_rings"]

# Each name is imported when first used, so that `import tbmlib` costs nothing.
_HOMES = {
    "GroundClassifier": "tbmlib.ground.classifier.model",
    "TorqueForecaster": "tbmlib.torque.forecaster.model",
    "evaluate": "tbmlib.leaderboard.evaluation",
    "read_log": "tbmlib.data.exports.log",
    "read_rings": "tbmlib.data.exports.rings",
}


def load(path: str | PathLike[str]) -> Any:
    """Open a forecaster or a classifier that `save` wrote."""
    from tbmlib.storage import read_model

    return read_model(path, __getattr__)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tbmlib' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
