"""A slurry shield's log, October 2020 to June 2021.

Published with "Prediction and Optimization of Slurry Pressure in the Shield Tunneling by
Ensemble Learning Algorithms and Greedy Search Strategy".
"""

import hashlib
import lzma
import tarfile
import zlib
from functools import partial
from pathlib import Path, PurePosixPath

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from tbmlib.cache.fingerprint import file_digest
from tbmlib.cache.jobs import cached
from tbmlib.data.download import DamagedDataError, fetch
from tbmlib.data.sources import SLURRY

CHANNELS = {
    "100004": "torque",
    "100005": "thrust",
    "100003": "rpm",
    "100002": "advance_rate",
    "100001": "ring",
}
# GitHub may repack an archive, so the checksum is of the files, joined in order of name.
CONTENT_SHA256 = "eb881272aa1b49a0e0de548664ef778b26f0df0e56ce20b06c13c5b9bea27d9d"
LEFT_OUT = {"71.csv", "595.csv"}


def slurry_log() -> pd.DataFrame:
    """The readings in time order."""
    archive = fetch(SLURRY)
    return cached(partial(_read_archive, str(archive), file_digest(archive), CONTENT_SHA256))


def ring_files(archive: Path, sha256: str = CONTENT_SHA256) -> dict[str, bytes]:
    """The checked content of the archive's CSV files, by name."""
    files = {}
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                path = PurePosixPath(member.name)
                wanted = path.match("data_ring_extracted_by_day/*.csv")
                if wanted and path.name not in LEFT_OUT and (file := tar.extractfile(member)):
                    files[path.name] = file.read()
    except (tarfile.TarError, EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise DamagedDataError(archive) from error
    files = dict(sorted(files.items()))
    digest = hashlib.sha256()
    for content in files.values():
        digest.update(content)
    if digest.hexdigest() != sha256:
        raise DamagedDataError(archive)
    return files


def _read_archive(archive: str, _archive_digest: str, sha256: str) -> pd.DataFrame:
    """The archive's digest is only here to be part of the cache's key."""
    types = {"t": pa.string(), **dict.fromkeys(CHANNELS, pa.float64())}
    options = csv.ConvertOptions(include_columns=list(types), column_types=types)
    tables = [
        csv.read_csv(pa.BufferReader(content), convert_options=options)
        for content in ring_files(Path(archive), sha256).values()
    ]
    log = pa.concat_tables(tables).to_pandas().rename(columns=CHANNELS)
    log.index = pd.DatetimeIndex(
        pd.to_datetime(log.pop("t"), format="%Y/%m/%d %H:%M:%S"), name="time"
    )
    log["torque"] *= 1000  # logged in MN·m
    return log.sort_index(kind="stable")
