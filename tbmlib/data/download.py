"""Fetching the field files, checking them, and the choice between field and simulated data."""

import hashlib
import lzma
import os
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from tbmlib.cache.fingerprint import file_digest
from tbmlib.data.sources import SOURCES, Source

CHOICES = ("auto", "field", "simulated")
WAITS = (1, 2, 4, 8)  # seconds before each further try of a download
LONGEST_WAIT = 60  # that a server may ask for


class DataUnavailableError(OSError):
    """A field file is neither on disk nor to be had from the network."""


class DamagedDataError(ValueError):
    """A field file is not the published one."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is damaged or incomplete: it does not match its published checksum. "
            "Replace it with a good copy, or delete it and unset TBMLIB_DATA to download it again."
        )


def choose_data(data: str = "auto") -> str:
    """Settle on "field" or "simulated". A damaged file is an error, never a reason to simulate."""
    if data not in CHOICES:
        raise ValueError(f"data is {data!r}. Choose from {', '.join(CHOICES)}.")
    if data == "simulated":
        return data
    try:
        for source in SOURCES:
            fetch(source)
    except DataUnavailableError as error:
        if data == "field":
            raise DataUnavailableError(
                f"No field data: {error}. Set TBMLIB_DATA to a folder that holds it, "
                "or use simulated data."
            ) from error
        print(f"Using simulated data: {error}.")
        return "simulated"
    return "field"


def fetch(source: Source) -> Path:
    """The file, from `TBMLIB_DATA` if that is set, and otherwise from the downloads.

    It is checked, but for an archive that is here already: `unpack` checks that as it reads.
    """
    given = os.environ.get("TBMLIB_DATA")
    folder = Path(given).expanduser() if given else download_folder()
    path = next((folder / name for name in source.names if (folder / name).is_file()), None)
    if path is None and given:
        raise DataUnavailableError(f"TBMLIB_DATA has no {' or '.join(source.names)}")
    if path is None:
        return _download(source, folder)
    if not source.members and file_digest(path) != source.sha256:
        raise DamagedDataError(path)
    return path


def unpack(archive: Path, source: Source) -> dict[str, bytes]:
    """The checked content of an archive's members, in order of name."""
    files = {}
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                path = PurePosixPath(member.name)
                wanted = path.match(str(source.members)) and path.name not in source.left_out
                if wanted and (file := tar.extractfile(member)):
                    files[path.name] = file.read()
    except (tarfile.TarError, EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise DamagedDataError(archive) from error
    files = dict(sorted(files.items()))
    digest = hashlib.sha256()
    for content in files.values():
        digest.update(content)
    if digest.hexdigest() != source.sha256:
        raise DamagedDataError(archive)
    return files


def download_folder() -> Path:
    """Laid out so that a copy of it serves as `TBMLIB_DATA` on another machine."""
    import pooch

    return Path(os.environ.get("TBMLIB_DOWNLOADS") or pooch.os_cache("tbmlib"))


def _download(source: Source, folder: Path) -> Path:
    import pooch
    import requests
    from tenacity import Retrying

    def checked(address: str, temporary: str, _pooch: None) -> None:
        """pooch moves the temporary file into place only if this, and its own check, succeed."""
        retrying = Retrying(retry=_worth_another_try, wait=_wait, reraise=True)
        retrying(_stream, address, Path(temporary), source)
        if source.members:
            unpack(Path(temporary), source)

    pooch.get_logger().setLevel("WARNING")
    mirror = os.environ.get("TBMLIB_MIRROR", "").rstrip("/")
    sha256 = None if source.members else source.sha256
    for name in source.names if mirror else source.names[:1]:
        address, path = f"{mirror}/{quote(name)}" if mirror else source.address, folder / name
        try:
            pooch.retrieve(address, sha256, path.name, path.parent, downloader=checked)
        except requests.RequestException as error:
            reason = getattr(error.response, "status_code", type(error).__name__)
        except ValueError as error:
            raise ValueError(
                f"The download of {name} from {address} does not match its published checksum, "
                "and was discarded. Try again, or set TBMLIB_MIRROR or TBMLIB_DATA to a good copy."
            ) from error
        else:
            return path
    raise DataUnavailableError(f"{name} could not be downloaded from {address} ({reason})")


def _stream(address: str, file: Path, source: Source) -> None:
    import requests
    from tqdm import tqdm

    with requests.get(address, stream=True, timeout=(5, source.patience)) as response:
        response.raise_for_status()
        # GitHub gives no length for an archive that it packs on request.
        size = int(response.headers.get("Content-Length", 1e6 * source.megabytes))
        title = f"Downloading {source.names[0]} ({source.megabytes:g} MB)"
        with file.open("wb") as out, tqdm(desc=title, total=size, unit="B", unit_scale=True) as bar:
            for chunk in response.iter_content(2**16):
                bar.update(out.write(chunk))


def _worth_another_try(state: Any) -> bool:
    """A busy or stalling server gets every try. With no network, the answer comes in seconds."""
    import requests
    from urllib3.exceptions import MaxRetryError

    error = state.outcome.exception()
    if not isinstance(error, requests.RequestException) or state.attempt_number > len(WAITS):
        return False
    if error.response is not None:
        return error.response.status_code in (408, 429) or error.response.status_code >= 500
    never_connected = any(isinstance(cause, MaxRetryError) for cause in error.args)
    return state.attempt_number == 1 or not never_connected


def _wait(state: Any) -> float:
    asked = getattr(state.outcome.exception().response, "headers", {}).get("Retry-After", "")
    return min(int(asked), LONGEST_WAIT) if asked.isdigit() else WAITS[state.attempt_number - 1]
