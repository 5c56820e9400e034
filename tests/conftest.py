import logging
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tbmlib.data.download import choose_data
from tbmlib.data.simulate import simulate_log, simulate_rings

ROOT = Path(__file__).parents[1]


def closed_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """Tests never download, and never touch the checkout's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TBMLIB_BUILD", str(tmp_path_factory.mktemp("build")))
        patch.setenv("TBMLIB_MIRROR", f"http://127.0.0.1:{closed_port()}")
        patch.setenv("NO_PROXY", "127.0.0.1")
        for name in ("TBMLIB_DASK", "TBMLIB_WORKERS", "TBMLIB_STAGING"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def as_before_begin():
    """`begin` sets how pandas prints and what is logged, which later tests must not inherit."""
    logging.getLogger("tbmlib").setLevel(logging.NOTSET)
    with pd.option_context("display.float_format", None):
        yield


@pytest.fixture(scope="session")
def field(isolated):
    if choose_data() != "field":
        pytest.skip("needs the field data")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TBMLIB_BUILD", str(tmp_path / "build"))
    return tmp_path / "build" / "cache"


@pytest.fixture(scope="session")
def log():
    return simulate_log(n_subseries=40)


@pytest.fixture(scope="session")
def rings():
    return simulate_rings()


@pytest.fixture
def put(tmp_path):
    """Save a table under a name, whose extension gives the form."""

    def put(table, name="a.csv", **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name == "frame":
            return table
        if isinstance(table, str):
            path.write_bytes(table.encode(options.get("encoding", "utf-8")))
        elif isinstance(table, dict):
            with pd.ExcelWriter(path) as book:
                for title, sheet in table.items():
                    sheet.to_excel(book, sheet_name=title, index=False)
        else:
            way = {".xlsx": table.to_excel, ".parquet": table.to_parquet}
            way.get(path.suffix, table.to_csv)(path, index=False, **options)
        return path

    return put


def minutes_of(values, start="2024-01-01 08:00"):
    index = pd.date_range(start, periods=len(values), freq="min", name="time")
    return pd.Series(np.asarray(values, dtype=float), index, name="torque")


def command(*arguments, cwd=ROOT, **environment):
    """Run `tbmlib` as a user would."""
    return subprocess.run(
        [sys.executable, "-m", "tbmlib", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONUTF8": "1", **{k: str(v) for k, v in environment.items()}},
        capture_output=True,
        encoding="utf-8",
    )
