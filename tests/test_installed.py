"""The package as pip installs it, used from outside the checkout; and on a cluster."""

import os
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest
from conftest import ROOT, closed_port, command


def test_init_never_overwrites(tmp_path):
    mine = tmp_path / "notebooks/11_torque_data.ipynb"
    mine.parent.mkdir()
    mine.write_bytes(b"mine")
    assert command("init", tmp_path).returncode == 0
    assert mine.read_bytes() == b"mine"
    assert {p.name for p in mine.parent.iterdir()} == {
        p.name for p in ROOT.glob("notebooks/[0-9]*")
    }


@pytest.mark.slow
@pytest.mark.parametrize(("route", "notebooks"), [("wheel", []), ("git", ["21", "32"])])
def test_an_installed_copy_regenerates(route, notebooks, tmp_path):
    def run(*arguments, cwd=tmp_path):
        return subprocess.check_output(arguments, cwd=cwd, encoding="utf-8")

    # The new environment borrows this one's dependencies, but not its editable tbmlib.
    run(sys.executable, "-m", "venv", "env")
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    packages = Path(
        run(
            scripts / "python", "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"
        ).strip()
    )
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
    source = f"git+{ROOT.as_uri()}"
    if route == "wheel":
        run(scripts / "python", "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT)
        [source] = tmp_path.glob("*.whl")
    run(
        scripts / "python",
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--ignore-installed",
        source,
    )
    assert str(packages) in run(scripts / "python", "-c", "import tbmlib; print(tbmlib.__file__)")

    run(scripts / "tbmlib", "init", "work")
    options = ["--data", "simulated", "--budget", "tiny"]
    said = run(scripts / "tbmlib", "run", *notebooks, *options, cwd=tmp_path / "work")
    folder = Path(said.split("Up to date: ")[1].strip())
    assert (folder / "tables/ground/table2_features.csv").exists()
    assert notebooks or len(list(folder.glob("notebooks/*"))) == len(
        list(ROOT.glob("notebooks/*.ipynb"))
    )


@pytest.mark.slow
def test_a_cluster_gives_the_same_tables_and_survives_a_lost_worker(tmp_path):
    port = closed_port()
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    # The workers' folder and cache are their own: nothing is shared but the scheduler.
    apart = {
        "cwd": tmp_path,
        "env": {**os.environ, "TBMLIB_BUILD": "unused", "OMP_NUM_THREADS": "1"},
    }
    worker = [*dask, "worker", address, "--nthreads", "1", "--no-nanny", *private]
    cluster = [subprocess.Popen([*dask, "scheduler", "--port", str(port), *private], **apart)]
    cluster += [subprocess.Popen(worker, **apart) for _ in range(2)]
    arguments = ["run", "17", "24", "--data", "simulated", "--budget", "quick"]
    try:
        remote = subprocess.Popen(
            [sys.executable, "-m", "tbmlib", *arguments, "--dask", address],
            cwd=ROOT,
            env={**os.environ, "TBMLIB_BUILD": str(tmp_path / "remote")},
        )
        cluster.append(remote)
        while remote.poll() is None and not any(tmp_path.glob("remote/cache/train_lstm/*.pkl")):
            time.sleep(0.05)
        assert 0 < len(list(tmp_path.glob("remote/cache/train_lstm/*.pkl"))) < 6
        cluster[1].kill()
        assert remote.wait(600) == 0
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    assert command(*arguments, TBMLIB_BUILD=tmp_path / "local").returncode == 0
    local, remote = (
        {path.name: path.read_bytes() for path in (tmp_path / side).rglob("*.csv")}
        for side in ("local", "remote")
    )
    assert "table5_test_scores.csv" in local and remote == local
    assert not (tmp_path / "unused").exists()
