"""Which files a path stands for, and what is packed inside them. This imports nothing heavy."""

import glob
import gzip
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any
from urllib.parse import unquote

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
TABLES = {".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet"}


@dataclass(frozen=True)
class File:
    name: str
    size: int  # in bytes, unpacked
    open: Callable[[], IO[bytes] | Any]
    named: bool  # by the user, and not just met in a folder or an archive
    path: PurePath

    @property
    def partitions(self) -> dict[str, str]:
        """The columns that a Parquet data set keeps in its folders' names, as in ring=12."""
        pairs = (unquote(part).split("=", 1) for part in self.path.parts[:-1] if "=" in part)
        return {name: value.replace("__HIVE_DEFAULT_PARTITION__", "") for name, value in pairs}


def find_files(source: Paths) -> list[Path]:
    """Every file that a read of a path, a folder, a glob or a list of those may use."""
    return list(dict.fromkeys(path for path, _, reason in _walk(source) if not reason))


def unpack(source: Paths, unused: dict[str, str]) -> list[File]:
    """The files that may hold tables, with archives opened. The others are named in `unused`."""
    found = {path: (named, reason) for path, named, reason in _walk(source)}
    depth = 1  # a name takes in as many folders as tell it from the others
    while len({path.parts[-depth:] for path in found}) < len(found):
        depth += 1
    files: list[File] = []
    for path, (named, reason) in found.items():
        name = "/".join(path.parts[-depth:])
        if reason:
            unused[f"file {name}"] = reason
        elif path.suffix.lower() == ".zip":
            files += _members(path, name, unused)
        elif path.suffix.lower() == ".gz":
            size = 4 * path.stat().st_size  # a usual ratio: gzip's own figure stops at 4 GB
            files.append(File(name, size, partial(gzip.open, path), named, path))
        else:
            files.append(File(name, path.stat().st_size, partial(path.open, "rb"), named, path))
    return files


def _walk(source: Paths) -> Iterator[tuple[Path, bool, str]]:
    """Each path, whether the user named it, and any reason to leave it out."""
    if not isinstance(source, str | os.PathLike):
        for each in source:
            yield from _walk(each)
        return
    root = Path(source).expanduser()
    if root.is_file():
        yield root, True, ""
        return
    found = {}
    matches = [root] if root.is_dir() else map(Path, glob.glob(str(root), recursive=True))  # noqa: PTH207
    for match in matches:
        if match.is_file():  # a glob chooses its own extensions
            found[match] = _why_not(PurePath(match.name), {match.suffix.lower()})
        for path in match.rglob("*"):
            if path.is_file():
                found.setdefault(path, _why_not(path.relative_to(match), {*TABLES, ".zip", ".gz"}))
            elif path.is_symlink():
                found[path] = "a link to a folder, or to nothing"
    if all(found.values()):
        raise FileNotFoundError(
            f"There is no CSV, TSV, Excel or Parquet file at {root.absolute()}."
        )
    for path in sorted(found, key=_day_2_before_day_10):
        yield path, False, found[path]


def _day_2_before_day_10(path: object) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


def _why_not(path: PurePath, suffixes: set[str]) -> str:
    if any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts):
        return "hidden, or a spreadsheet's lock file"
    return "" if path.suffix.lower() in suffixes else "not a kind of file that is read here"


def _members(path: Path, name: str, unused: dict[str, str]) -> Iterator[File]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
    except zipfile.BadZipFile as error:
        raise ValueError(f"{name} is damaged ({error}). Copy it again.") from error
    for member in sorted(members, key=lambda member: _day_2_before_day_10(member.filename)):
        inside = f"{name}/{member.filename}"
        if member.flag_bits & 1:
            raise ValueError(f"{inside} needs a password. Unpack it first.")
        if len(members) > 1 and (reason := _why_not(PurePath(member.filename), TABLES)):
            unused[f"file {inside}"] = reason
        else:
            opener = partial(_open_member, path, member)
            yield File(inside, member.file_size, opener, False, path / member.filename)


def _open_member(path: Path, member: zipfile.ZipInfo) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        return archive.open(member)  # which keeps the file open
