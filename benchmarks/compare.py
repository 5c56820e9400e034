"""Times each case beside its baseline, and writes results.csv. The method: docs/performance.md."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import baselines
import numpy as np
import pandas as pd

import tbmlib
from tbmlib.cache.jobs import run_jobs
from tbmlib.data import slurry
from tbmlib.data.download import fetch, unpack
from tbmlib.data.sources import SLURRY
from tbmlib.ground import metrics, perturbation
from tbmlib.ground.boosting import Candidate, fit_candidate, fold_accuracy
from tbmlib.ground.components import prepare
from tbmlib.ground.tuning import Search, best_candidates, fold_numbers, tune
from tbmlib.notebook.inputs import load_log, load_rings
from tbmlib.torque.balancing import ARMS, IMBALANCED, training_windows
from tbmlib.torque.experiment import train_cases
from tbmlib.torque.subseries import make_windows, mape, split_subseries, subseries_of
from tbmlib.torque.training import Settings, build_network, train_lstm

HERE = Path(__file__).resolve().parent
REPEATS, SEEDS, EPOCHS, EVERY_NTH_TRIAL, DRAWS = 2, 2, 25, 30, 1000
AMPLITUDES = (0.05, 0.1, 0.15, 0.2)
PAPER_NOTEBOOKS = [str(number) for number in (*range(11, 18), *range(21, 28))]
SLURRY_COLUMNS = {"time": "t", **{ours: theirs for theirs, ours in slurry.CHANNELS.items()}}


def unpack_field_log(folder):
    folder.mkdir()
    for name, content in unpack(fetch(SLURRY), SLURRY).items():
        (folder / name).write_bytes(content)
    return folder


def lstm_case(subseries, epochs=EPOCHS):
    train, test = split_subseries(subseries, 150)
    ahead, settings = make_windows(test), Settings(epochs=epochs, patience=epochs)
    parts = [training_windows(train, IMBALANCED, 6, seed) for seed in range(SEEDS)]

    def baseline():
        runs = []
        for seed, part in enumerate(parts):
            rng = np.random.default_rng(seed)
            initial = build_network(Settings(device="cpu:0"), rng).state_dict()
            runs.append(baselines.lstm(*part, ahead.inputs, epochs, initial, rng))
        return mape(ahead.target, np.array(runs))

    def ours():
        jobs = [partial(train_lstm, *p, ahead.inputs, settings, s) for s, p in enumerate(parts)]
        return mape(ahead.target, np.array([run.forecast for run in run_jobs(jobs)]))

    return baseline, ours


def tuning_case(train, candidates):
    fit, fold_of = partial(fold_accuracy, train.components, train.truth), fold_numbers(train.truth)

    def ours(borders):
        jobs = [partial(fit, fold_of == k, c, borders, 0) for c, k in product(candidates, range(5))]
        return np.mean(run_jobs(jobs))

    def baseline():
        return np.mean([baselines.trial(train, candidate) for candidate in candidates])

    return baseline, partial(ours, 32), partial(ours, 254)


def bootstrap_case(model, parts):
    def baseline():
        calls = [(part.truth, model.predict(part.components).ravel()) for part in parts]
        return [baselines.bootstrap(*pair, DRAWS) for pair in calls][-1][0, 0]

    def ours():
        bands = [metrics.bootstrap(metrics.confusion(model, part), DRAWS) for part in parts]
        return bands[-1]["low95"].iloc[0]

    return baseline, ours


def monte_carlo_case(model, test):
    def flip_rate(perturb):
        before = model.predict_proba(test.components).argmax(axis=1)
        return np.mean([perturb(size, DRAWS).argmax(axis=2) != before for size in AMPLITUDES])

    ways = (
        partial(baselines.monte_carlo, model, test.components),
        partial(perturbation.perturb, model, test),
    )
    return [partial(flip_rate, way) for way in ways]


def read_case(folder):
    return (
        lambda: 1000 * baselines.read_log(folder)["100004"].mean(),
        lambda: tbmlib.read_log(folder, SLURRY_COLUMNS, {"torque": "MN*m"})["torque"].mean(),
    )


def timed(ways, scratch, repeats=REPEATS):
    """The least time and the score of each way. They take turns, each from an empty cache."""
    seconds, scores = np.empty((repeats, len(ways))), [None] * len(ways)
    for repeat, (k, way) in product(range(repeats), enumerate(ways)):
        os.environ["TBMLIB_BUILD"] = tempfile.mkdtemp(dir=scratch)
        began = time.perf_counter()
        scores[k] = way()
        seconds[repeat, k] = time.perf_counter() - began
    return seconds.min(axis=0), scores


def run_seconds(notebooks):
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "tbmlib", "run", "--data", "field", *notebooks], check=True
    )
    return time.perf_counter() - began


def window_epochs(subseries):
    """The LSTM's work in the full run, read from its cache: windows fitted times epochs run."""
    sizes = product([IMBALANCED], (50, 100, 200, 250), range(5))
    cases = [*product(ARMS, [150], range(5)), *sizes]
    jobs = [
        partial(training_windows, split_subseries(subseries, n)[0], arm, 6, s)
        for arm, n, s in cases
    ]
    runs = zip(run_jobs(jobs), train_cases(subseries, cases, Settings()), strict=True)
    return sum(len(fit) * len(run.validation_loss) for (fit, _), run in runs)


def main(scratch):
    cold = scratch / "cold" / "field-full"
    os.environ["TBMLIB_BUILD"] = str(cold.parent)
    os.environ["NUMBA_CACHE_DIR"] = str(scratch / "compiled")  # so that compiling is timed too
    cold_seconds = run_seconds(PAPER_NOTEBOOKS)
    subseries, (train, test) = subseries_of(load_log("field")), prepare(load_rings("field"))
    first = training_windows(split_subseries(subseries, 150)[0], IMBALANCED, 6, 0)[0]
    slices = window_epochs(subseries) / (len(first) * SEEDS * EPOCHS)
    trials = pd.read_csv(cold / "tables/ground/tuning_trials.csv")
    sample = trials[list(Candidate._fields)][EVERY_NTH_TRIAL // 2 :: EVERY_NTH_TRIAL]
    candidates = [Candidate(*values) for values in sample.itertuples(index=False)]
    model = fit_candidate(train.components, train.truth, best_candidates(trials)["NGOpt"], 32, 0)

    # Imports and the start of the workers are left out of the slices, on both sides.
    timed([*lstm_case(subseries, 1), *tuning_case(train, [Candidate(2, 1, 0.1)])], scratch)
    cases = {
        "lstm": lstm_case(subseries),
        "tuning": tuning_case(train, candidates),
        "bootstrap": bootstrap_case(model, (train, test)),
        "monte_carlo": monte_carlo_case(model, test),
        "read_log": read_case(unpack_field_log(scratch / "log")),
    }
    rows = {}
    for case, ways in cases.items():
        print(f"Timing {case}", flush=True)
        seconds, scores = timed(ways, scratch)
        for k, name in enumerate([case, f"{case}_equal_settings"][: len(ways) - 1], start=1):
            rows[name] = [seconds[0], seconds[k], scores[0], scores[k]]
    times = dict.fromkeys(cases, 1) | {"lstm": slices, "tuning": len(trials) / len(candidates)}
    whole = sum(rows[case][0] * n for case, n in times.items())
    # The slice has no trial that repeats another or is pruned, so the real search is timed too.
    [search], _ = timed([partial(tune, train, Search())], scratch, repeats=1)
    rows["tuning_whole_search"] = [rows["tuning"][0] * times["tuning"], search, np.nan, np.nan]
    rows["full_run"] = [whole, cold_seconds, np.nan, np.nan]
    print("Slices in a full run:", {case: round(n, 1) for case, n in times.items()})

    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("case")
    table.columns = ["baseline_s", "tbmlib_s", "baseline_score", "tbmlib_score"]
    table.insert(2, "speedup", table["baseline_s"] / table["tbmlib_s"])
    table.to_csv(HERE / "results.csv", float_format="%.4g", lineterminator="\n")
    print(table.to_string(float_format="%.4g"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
