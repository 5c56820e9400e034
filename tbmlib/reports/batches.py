"""A file of many drives: the parameters of each."""

import glob
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from tbmlib.notebook.parameters import FILES, TEXTS


class _Loader(yaml.SafeLoader):
    """Keeps names as they were typed, so that 1.1 and 1.10 differ, and refuses a repeated one."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for key, value in node.value:
            if names.count(key.value) > 1:
                line = key.start_mark.line + 1
                raise ValueError(f"{key.value!r}, on line {line}, is named twice. Rename one.")
            typed = [key, value] if key.value in TEXTS else [key]
            for text in (n for n in typed if isinstance(n, yaml.ScalarNode)):
                if not text.tag.endswith((":merge", ":null")):
                    text.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_mapping(node, deep)


def read_drives(file: Path) -> dict[str, dict[str, Any]]:
    """Each drive's parameters, over those that all share. Paths start at the file's folder."""
    # Through JSON, so that dates become text.
    shared = json.loads(json.dumps(yaml.load(file.read_bytes(), _Loader), default=str))
    drives = shared.pop("drives", None) if isinstance(shared, dict) else None
    if not (
        isinstance(drives, dict) and drives and all(isinstance(d, dict) for d in drives.values())
    ):
        raise ValueError(f"{file} needs `drives:`, with a name and the parameters of each drive.")
    return {name: _rooted(merged(shared, own), file.parent) for name, own in drives.items()}


def merged(shared: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """A drive's `units` or `columns` add to the shared ones, and overrule them name by name."""
    both = (n for n in own if isinstance(own[n], dict) and isinstance(shared.get(n), dict))
    return {**shared, **own, **{name: merged(shared[name], own[name]) for name in both}}


def _rooted(parameters: dict[str, Any], folder: Path) -> dict[str, Any]:
    def root(path: Any) -> Any:
        if isinstance(path, list):
            return [root(each) for each in path]
        path = Path(str(path)).expanduser()
        is_pattern = glob.has_magic(str(path)) and not (folder / path).exists()
        return str(Path(glob.escape(str(folder)) if is_pattern else folder) / path)

    result = parameters | {name: root(parameters[name]) for name in FILES if parameters.get(name)}
    if isinstance(reading := parameters.get("reading"), dict):
        result["reading"] = _rooted(reading, folder)
    return result
