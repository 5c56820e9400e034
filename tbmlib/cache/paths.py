"""Where the notebooks are, and where runs write."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


def project_root() -> Path:
    """The nearest folder with numbered notebooks, else the checkout in use, else this folder."""
    here = Path.cwd()
    candidates = (here, *here.parents, PACKAGE.parent)
    return next((c for c in candidates if any(c.glob("notebooks/[0-9][0-9]_*.ipynb"))), here)


def bundled_notebooks() -> Path:
    """A wheel carries the notebooks inside the package, and a checkout beside it."""
    inside = PACKAGE / "notebooks"
    return inside if inside.is_dir() else PACKAGE.parent / "notebooks"


def notebook_folder() -> Path:
    """The user's own notebooks if there are any, and otherwise those that came with the package."""
    own = project_root() / "notebooks"
    return own if any(own.glob("[0-9][0-9]_*.ipynb")) else bundled_notebooks()


def build_folder() -> Path:
    """The folder for the cache and for everything that a run makes."""
    return Path(os.environ.get("TBMLIB_BUILD") or project_root() / "build").resolve()


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that a crash leaves the old one and never half of either."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(6).hex()}.part")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
