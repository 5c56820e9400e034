"""Saved models: one zip of JSON, plain arrays and CatBoost's own format. Nothing in it is code."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tbmlib.cache.paths import write_whole

FORMAT = 2
MAX_BYTES = 2**30  # unpacked; real models are a few megabytes
Parts = Mapping[str, np.ndarray | bytes]


def write_model(
    path: str | PathLike[str], kind: str, settings: Mapping[str, Any], parts: Parts
) -> None:
    """Write a model. If this fails, a file that was there before stays whole."""
    header = {"format": FORMAT, "kind": kind, "settings": settings}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open("model.json", "w") as file:
            file.write(json.dumps(header, indent=1, default=lambda x: x.tolist()).encode())
        for name, part in parts.items():
            with archive.open(name if isinstance(part, bytes) else f"{name}.npy", "w") as file:
                if isinstance(part, bytes):
                    file.write(part)
                else:
                    np.save(file, part, allow_pickle=False)
    write_whole(Path(path), buffer.getvalue())


def read_model(path: str | PathLike[str], class_of: Callable[[str], Any]) -> Any:
    """Open what `write_model` wrote. `class_of` gives the class for the kind that it names.

    That class's `_restore` finds the file's format among the settings, as `format`.
    """
    damage = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, AttributeError)
    with Path(path).open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError("it unpacks to more than 1 GiB")
            header = json.loads(archive.read("model.json"))
            if header["format"] <= FORMAT:
                parts = dict(_part(name, archive.read(name)) for name in archive.namelist())
                settings = header["settings"] | {"format": header["format"]}
                return class_of(header["kind"])._restore(settings, parts)
        except (*damage, ValueError, RuntimeError, OSError) as error:
            raise ValueError(f"{path} is damaged, or is not a tbmlib model: {error}") from error
    raise ValueError(
        f"{path} has format {header['format']}, and this tbmlib reads up to {FORMAT}. Upgrade it."
    )


def _part(name: str, content: bytes) -> tuple[str, np.ndarray | bytes]:
    if not name.endswith(".npy"):
        return name, content
    return name.removesuffix(".npy"), np.load(io.BytesIO(content), allow_pickle=False)
