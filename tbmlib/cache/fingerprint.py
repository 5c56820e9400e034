"""What a result depends on besides its inputs: the library's code and the packages under it."""

import ast
import hashlib
import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tbmlib.cache.paths import PACKAGE

COMPUTING_PACKAGES = (
    "catboost", "imbalanced-learn", "imodels", "mealpy", "nevergrad", "numpy",
    "optuna", "pandas", "pyarrow", "scikit-learn", "scipy", "statsmodels", "torch", "xgboost",
)  # fmt: skip

_FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}
# Python runs the code that it read at import, whatever has happened to the files since.
_AT_IMPORT = {module: path.read_bytes() for module, path in _FILES.items()}


@cache
def versions(packages: tuple[str, ...] = COMPUTING_PACKAGES) -> tuple[str, ...]:
    return platform.python_version(), *(version(name) for name in packages)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _parse(source: bytes) -> tuple[str, frozenset[str]]:
    """A digest of the code without its comments and docstrings, and the modules it imports."""
    tree = ast.parse(source)
    imported: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            imported.add(str(node.module))
            imported.update(f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[1:] if ast.get_docstring(node) else node.body
    return hashlib.sha256(ast.unparse(tree).encode()).hexdigest(), frozenset(imported & set(_FILES))


def code_digests(module: str) -> dict[str, str]:
    """The digest of a library module, and of each one that it imports, directly or not."""
    if module not in _FILES:
        raise ValueError(f"Only tbmlib's own functions can be cached, and not those of {module}.")
    digests: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        digests[name], imported = _parse(_AT_IMPORT[name])
        waiting.extend(imported - set(digests))
    return dict(sorted(digests.items()))


def check_unedited(module: str) -> None:
    """Refuse to go on where old code in memory and new code on disk could be mistaken."""
    for name, imported in code_digests(module).items():
        if _parse(_FILES[name].read_bytes())[0] != imported:
            raise RuntimeError(f"{name} was edited after it was imported. Restart the kernel.")
