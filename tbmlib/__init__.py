"""Machine learning for tunnel boring machines: the thin layer under the notebooks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tbmlib.data.exports.log import read_log
    from tbmlib.data.exports.rings import read_rings
    from tbmlib.ground.classifier import GroundClassifier
    from tbmlib.storage import load
    from tbmlib.torque.forecaster import TorqueForecaster

__all__ = ["GroundClassifier", "TorqueForecaster", "load", "read_log", "read_rings"]

# Each name is imported when first used, so that `import tbmlib` costs nothing.
_HOMES = {
    "GroundClassifier": "tbmlib.ground.classifier",
    "TorqueForecaster": "tbmlib.torque.forecaster",
    "load": "tbmlib.storage",
    "read_log": "tbmlib.data.exports.log",
    "read_rings": "tbmlib.data.exports.rings",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tbmlib' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
