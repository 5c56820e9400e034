"""Time and peak memory at the usual size and at ten times it, written to scaling.csv."""

import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

import tbmlib

HERE = Path(__file__).resolve().parent


def write_inputs(scratch):
    """The field log, and ten copies of it in later years. Rings likewise, as more drives."""
    from compare import unpack_field_log

    from tbmlib.data.simulate import simulate_rings
    from tbmlib.notebook.inputs import load_log

    files = list(unpack_field_log(scratch / "log1").iterdir())
    (scratch / "log10").mkdir()
    for path in files:
        content = path.read_bytes()
        for k in range(10):
            moved = content.replace(b",2021/", b",%d/" % (2031 + 4 * k))
            moved = moved.replace(b",2020/", b",%d/" % (2030 + 4 * k))
            (scratch / "log10" / f"{k}-{path.name}").write_bytes(moved)
    training = load_log("field")[:"2021-03-02 05:04"]
    for size in (1, 10):
        log = pd.concat(training.shift(365 * k, freq="D") for k in range(size))
        rings = pd.concat(simulate_rings(k).eval(f"drive = drive + {2 * k}") for k in range(size))
        log.to_parquet(scratch / f"log{size}.parquet")
        rings.to_csv(scratch / f"rings{size}.csv", index=False)


def clock(case, rows, call):
    began = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )
    return result, {"case": case, "rows": rows or len(result), "seconds": seconds, "peak_mb": peak}


def read_log(scratch, size):
    columns = {"time": "t", "ring": 100001, "advance_rate": 100002, "rpm": 100003}
    columns |= {"torque": 100004, "thrust": 100005}
    read = tbmlib.read_log
    return [
        clock("read_log", 0, lambda: read(scratch / f"log{size}", columns, {"torque": "MN*m"}))[1]
    ]


def forecaster(scratch, size):
    log, model = pd.read_parquet(scratch / f"log{size}.parquet"), tbmlib.TorqueForecaster()
    hour = log[log.index[-1] - pd.Timedelta(hours=1) :]
    return [
        clock("forecaster.fit", len(log), lambda: model.fit(log))[1],
        clock("forecaster.predict", len(log), lambda: model.predict(log))[1],
        clock("forecaster.predict, last hour", len(hour), lambda: model.predict(hour))[1],
    ]


def classifier(scratch, size):
    read, model = tbmlib.read_rings, tbmlib.GroundClassifier()
    rings, reading = clock("read_rings", 0, lambda: read(scratch / f"rings{size}.csv"))
    usual = read(scratch / "rings1.csv")
    small = tbmlib.GroundClassifier().fit(usual, usual["ground"])  # this also compiles, once
    return [
        reading,
        clock("classifier.fit", len(rings), lambda: model.fit(rings, rings["ground"]))[1],
        clock("classifier.predict", len(rings), lambda: model.predict(rings))[1],
        clock("classifier.assess", len(rings), lambda: model.assess(rings))[1],
        clock("classifier.assess, usual model", len(rings), lambda: small.assess(rings))[1],
    ]


def start_up(case, *arguments):
    def once():
        return subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    return {
        "case": case,
        "size": 1,
        "seconds": min(clock(case, 1, once)[1]["seconds"] for _ in range(3)),
    }


if __name__ == "__main__":
    # Each part runs in a new process, so that the peak memory is its own.
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        pool.submit(write_inputs, Path(folder)).result()
        results = [
            {**row, "size": size}
            for part in (read_log, forecaster, classifier)
            for size in (1, 10)
            for row in pool.submit(part, Path(folder), size).result()
        ]
    results += [start_up(f"import {name}", "-c", f"import {name}") for name in ("pandas", "tbmlib")]
    results.append(start_up("tbmlib --help", "-m", "tbmlib", "--help"))
    table = pd.DataFrame(results)[["case", "size", "rows", "seconds", "peak_mb"]]
    table = table.round({"seconds": 3, "peak_mb": 0}).convert_dtypes()
    table.to_csv(HERE / "scaling.csv", index=False, lineterminator="\n")
    print(table.to_string(index=False))
