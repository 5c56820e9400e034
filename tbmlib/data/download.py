"""Fetching the field files, checking them, and the choice between field and simulated data."""

import os
from pathlib import Path
from urllib.parse import quote

from tbmlib.cache.fingerprint import file_digest
from tbmlib.data.sources import SOURCES, Source

CHOICES = ("auto", "field", "simulated")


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
    """The checked file, from `TBMLIB_DATA` if that is set, and otherwise from the downloads."""
    given = os.environ.get("TBMLIB_DATA")
    folder = Path(given).expanduser() if given else download_folder()
    path = next((folder / name for name in source.names if (folder / name).is_file()), None)
    if path is None and given:
        raise DataUnavailableError(f"TBMLIB_DATA has no {' or '.join(source.names)}")
    if path is None:
        return _download(source, folder)
    if source.sha256 and file_digest(path) != source.sha256:
        raise DamagedDataError(path)
    return path


def download_folder() -> Path:
    """Laid out so that a copy of it serves as `TBMLIB_DATA` on another machine."""
    import pooch

    return Path(os.environ.get("TBMLIB_DOWNLOADS") or pooch.os_cache("tbmlib"))


def _download(source: Source, folder: Path) -> Path:
    import pooch
    import requests

    mirror = os.environ.get("TBMLIB_MIRROR", "").rstrip("/")
    for name in source.names if mirror else source.names[:1]:
        address = f"{mirror}/{quote(name)}" if mirror else source.address
        path = folder / name
        downloader = pooch.HTTPDownloader(timeout=(5, source.patience), chunk_size=1 << 16)
        pooch.get_logger().setLevel("WARNING")
        try:
            pooch.retrieve(address, source.sha256, path.name, path.parent, downloader=downloader)
        except requests.RequestException as error:
            reason = type(error).__name__
        except ValueError as error:
            raise ValueError(
                f"The download of {name} from {address} does not match its published checksum, "
                "and was discarded. Try again, or set TBMLIB_MIRROR or TBMLIB_DATA to a good copy."
            ) from error
        else:
            return path
    raise DataUnavailableError(f"{name} could not be downloaded from {address} ({reason})")
