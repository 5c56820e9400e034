"""A slurry shield's log, October 2020 to June 2021.

Published with "Prediction and Optimization of Slurry Pressure in the Shield Tunneling by
Ensemble Learning Algorithms and Greedy Search Strategy".
"""

from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from tbmlib.cache.fingerprint import file_digest
from tbmlib.cache.jobs import cached
from tbmlib.data.download import fetch, unpack
from tbmlib.data.sources import SLURRY, Source

CHANNELS = {
    "100004": "torque",
    "100005": "thrust",
    "100003": "rpm",
    "100002": "advance_rate",
    "100001": "ring",
}


def slurry_log() -> pd.DataFrame:
    """The readings in time order."""
    archive = fetch(SLURRY)
    return cached(partial(_read_archive, str(archive), file_digest(archive), SLURRY))


def _read_archive(archive: str, _archive_digest: str, source: Source) -> pd.DataFrame:
    """The archive's digest is only here to be part of the cache's key."""
    types = {"t": pa.string(), **dict.fromkeys(CHANNELS, pa.float64())}
    options = csv.ConvertOptions(include_columns=list(types), column_types=types)
    tables = [
        csv.read_csv(pa.BufferReader(content), convert_options=options)
        for content in unpack(Path(archive), source).values()
    ]
    log = pa.concat_tables(tables).to_pandas().rename(columns=CHANNELS)
    log.index = pd.DatetimeIndex(
        pd.to_datetime(log.pop("t"), format="%Y/%m/%d %H:%M:%S"), name="time"
    )
    log["torque"] *= 1000  # logged in MN·m
    return log.sort_index(kind="stable")
