"""Time and peak memory at the usual size and at ten times it, written to scaling.csv.

`scaling.py tiny` only checks that it runs.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import field_log
import pandas as pd

import tbmlib
from tbmlib.notebook.parameters import BUDGETS

HERE = Path(__file__).resolve().parent
BUDGET = sys.argv[1] if sys.argv[1:] else "full"
SIZES, FILES = ((1, 10), None) if BUDGET == "full" else ((1,), 30)


def write_inputs(scratch):
    """The field log, and ten copies of it in later years. Rings likewise, as more drives."""
    from tbmlib.data.simulate import simulate_rings

    files = list(field_log.write(scratch / "log1", FILES).iterdir())
    whole = field_log.read(scratch / "log1")
    training = whole.head(len(whole) // 2)
    for size in SIZES:
        log = pd.concat(training.shift(365 * k, freq="D") for k in range(size))
        rings = pd.concat(simulate_rings(k).eval(f"drive = drive + {2 * k}") for k in range(size))
        log.to_parquet(scratch / f"log{size}.parquet")
        rings.to_csv(scratch / f"rings{size}.csv", index=False)
    (scratch / "log10").mkdir()
    for path in files:
        content = path.read_bytes()
        for k in range(10):
            moved = content.replace(b",2021/", b",%d/" % (2031 + 4 * k))
            moved = moved.replace(b",2020/", b",%d/" % (2030 + 4 * k))
            (scratch / "log10" / f"{k}-{path.name}").write_bytes(moved)


def clock(case, rows, call, who=resource.RUSAGE_SELF):
    """A row of the table. Where `rows` is 0, it is the length of what the call returns."""
    began = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - began
    peak = resource.getrusage(who).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return {"case": case, "rows": rows or len(result), "seconds": seconds, "peak_mb": peak}


def python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def read_log(scratch, size):
    return [clock("read_log", 0, lambda: field_log.read(scratch / f"log{size}"))]


def forecaster(scratch, size):
    log = pd.read_parquet(scratch / f"log{size}.parquet")
    model = tbmlib.TorqueForecaster(effort=BUDGETS[BUDGET]["effort"])
    hour = log[log.index[-1] - pd.Timedelta(hours=1) :]
    return [
        clock("forecaster.fit", len(log), lambda: model.fit(log)),
        clock("forecaster.predict", len(log), lambda: model.predict(log)),
        clock("forecaster.predict, last hour", len(hour), lambda: model.predict(hour)),
    ]


def classifier(scratch, size):
    usual, rings = (tbmlib.read_rings(scratch / f"rings{n}.csv") for n in (1, size))
    small, model = (tbmlib.GroundClassifier(BUDGETS[BUDGET]["n_trees"]) for _ in range(2))
    small.fit(usual, usual["ground"])
    calls = {
        "read_rings": lambda: tbmlib.read_rings(scratch / f"rings{size}.csv"),
        "classifier.fit": lambda: model.fit(rings, rings["ground"]),
        "classifier.predict": lambda: model.predict(rings),
        "classifier.predict, with known": lambda: model.predict(rings, known=rings["ground"]),
        "classifier.assess": lambda: model.assess(rings),
        "classifier.assess, usual model": lambda: small.assess(rings),
    }
    return [clock(case, len(rings), call) for case, call in calls.items()]


def evaluate(scratch, size):
    """With models that cost next to nothing, so that the time is the scoring's own."""
    from sklearn.naive_bayes import GaussianNB

    from tbmlib.leaderboard.forecasters import LastSeconds

    os.environ["TBMLIB_WORKERS"] = "1"  # keeps all the memory in this process
    tasks = {
        "evaluate, rings": (GaussianNB(), tbmlib.read_rings(scratch / f"rings{size}.csv")),
        "evaluate, log": (LastSeconds(30), pd.read_parquet(scratch / f"log{size}.parquet")),
    }
    return [
        clock(case, len(table), partial(tbmlib.evaluate, model, table))
        for case, (model, table) in tasks.items()
    ]


def report(case, rows, notebook, **parameters):
    """The whole command. Its peak memory is that of its largest process."""
    given = [part for name, value in parameters.items() for part in ("-p", name, value)]
    run = partial(python, "-m", "tbmlib", "run", notebook, "--budget", BUDGET, *given)
    return [clock(case, rows, run, resource.RUSAGE_CHILDREN)]


def log_report(scratch, size):
    folder = scratch / f"log{size}"
    rows = sum(path.read_bytes().count(b"\n") - 1 for path in folder.iterdir())
    reading = {name: json.dumps(value) for name, value in field_log.READING.items()}
    return report("report on a log", rows, 31, path=folder, **reading)


def rings_report(scratch, size):
    path = scratch / f"rings{size}.csv"
    return report("report on rings", len(pd.read_csv(path)), 32, path=path)


def start_up(scratch, size):
    commands = {f"import {name}": ("-c", f"import {name}") for name in ("pandas", "tbmlib")}
    commands["tbmlib --help"] = ("-m", "tbmlib", "--help")
    least = {
        case: min(clock(case, 1, partial(python, *command))["seconds"] for _ in range(3))
        for case, command in commands.items()
    }
    return [{"case": case, "seconds": seconds} for case, seconds in least.items()]


def main(scratch):
    os.environ["TBMLIB_BUILD"] = str(scratch / "build")
    growing = read_log, forecaster, classifier, evaluate, log_report
    parts = [(part, n) for part in growing for n in SIZES]
    parts += [(part, 1) for part in (rings_report, start_up)]
    results = []
    # Each part runs in a new process, so that the peak memory is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(write_inputs, scratch).result()
        for part, size in parts:
            print(f"Timing {part.__name__} at size {size}", flush=True)
            results += [{**row, "size": size} for row in pool.submit(part, scratch, size).result()]
    table = pd.DataFrame(results)[["case", "size", "rows", "seconds", "peak_mb"]]
    table = table.round({"seconds": 3, "peak_mb": 0}).convert_dtypes()
    print(table.to_string(index=False))
    if BUDGET == "full":
        table.to_csv(HERE / "scaling.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
