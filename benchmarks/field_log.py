"""The slurry shield's log as a user would have it: a folder of CSV files with 129 columns."""

from expert import LOG_COLUMNS

import tbmlib
from tbmlib.data.download import fetch, unpack
from tbmlib.data.sources import SLURRY

READING = {
    "columns": {ours: theirs for theirs, ours in LOG_COLUMNS.items()},
    "units": {"torque": "MN*m"},
}


def write(folder, most=None):
    folder.mkdir()
    for name, content in list(unpack(fetch(SLURRY), SLURRY).items())[:most]:
        (folder / name).write_bytes(content)
    return folder


def read(folder):
    return tbmlib.read_log(folder, **READING)
