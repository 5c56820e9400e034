"""Times tbmlib beside an expert's script and the tutorials' loops, and writes results.csv.

The method is in docs/performance.md. `compare.py tiny` only checks that it runs.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import baselines
import expert
import field_log
import numpy as np
import pandas as pd

from tbmlib.cache.jobs import run_jobs, worker_count
from tbmlib.ground import boosting, components, metrics, models, perturbation, splits, tuning
from tbmlib.notebook.inputs import load_log, load_rings
from tbmlib.notebook.parameters import BUDGETS
from tbmlib.torque import balancing, experiment, subseries, training

HERE = Path(__file__).resolve().parent
PAPER_NOTEBOOKS = [str(number) for number in (*range(11, 18), *range(21, 28))]
SIDES = ("baseline", "expert", "tbmlib")
REPEATS, EPOCHS, FOLD_FITS_PER_CORE = 3, 15, 40
N_TRAIN, OTHER_SIZES, AMPLITUDES = 150, (50, 100, 200, 250), (0.05, 0.1, 0.15, 0.2)


def windows_of(drive, arm, size, seed):
    return balancing.training_windows(subseries.split_subseries(drive, size)[0], arm, 6, seed)


def lstm_work(drive, budget):
    """Windows fitted times epochs run, over the networks that the cold run left in its cache."""
    seeds = range(budget["n_seeds"])
    cases = [*product(experiment.MAIN_ARMS, [N_TRAIN], seeds)]
    cases += product(balancing.LIBRARY_ARMS, [N_TRAIN], experiment.half_of(seeds))
    cases += product([balancing.IMBALANCED], OTHER_SIZES, experiment.half_of(seeds))
    runs = experiment.train_cases(drive, cases, training.Settings(epochs=budget["epochs"]))
    sizes = [len(windows_of(drive, *case)[0]) for case in cases]
    return np.dot(sizes, [len(run.validation_loss) for run in runs])


def fold_fits(trials):
    """Each (candidate, fold) that the searches ask for, the costliest first.

    A pruned trial counts for its first fold alone, which is the least that it can have run.
    """
    trials = trials.iloc[np.argsort(-trials["iterations"] * 2 ** trials["depth"], kind="stable")]
    settings = trials[["pruned", *boosting.Candidate._fields]].itertuples(index=False)
    return [
        (boosting.Candidate(*values), fold)
        for pruned, *values in settings
        for fold in range(1 if pruned else 5)
    ]


def lstm_case(parts, epochs, pool):
    """Scored by the root of the lowest validation loss."""
    settings = training.Settings(epochs=epochs, patience=epochs)
    arguments = *zip(*parts, strict=True), range(len(parts))

    def theirs(each, lstm):
        return np.sqrt([loss for loss, _ in each(partial(lstm, epochs=epochs), *arguments)]).mean()

    def ours():
        jobs = [partial(training.train_lstm, *part, settings, s) for s, part in enumerate(parts)]
        return np.sqrt([run.validation_loss.min() for run in run_jobs(jobs)]).mean()

    return partial(theirs, map, baselines.lstm), partial(theirs, pool.map, expert.lstm), ours


def tuning_case(train, fits, borders, pool):
    """Scored by the mean accuracy. The fourth way is the expert's, with our borders."""
    rings, fold_of = (train.components, train.truth), tuning.fold_numbers(train.truth)
    held_out = [fold_of == fold for _, fold in fits]

    def theirs(each, fit, **more):
        settings = [candidate._asdict() | more for candidate, _ in fits]
        return np.mean(list(each(partial(fit, *rings), held_out, settings)))

    def ours():
        fit = partial(boosting.validation_curve, *rings)
        jobs = [partial(fit, fold_of == fold, candidate, borders, 0) for candidate, fold in fits]
        return np.mean([curve[-1] for curve in run_jobs(jobs)])

    experts = partial(theirs, pool.map, expert.fold_accuracy)
    tutorials = partial(theirs, map, baselines.fold_accuracy)
    return tutorials, experts, ours, partial(experts, border_count=borders)


def bootstrap_case(model, parts, draws):
    """Scored by the lower end of the test accuracy's interval."""

    def theirs(bootstrap):
        pairs = [(part.truth, model.predict(part.components).ravel()) for part in parts]
        return [bootstrap(*pair, draws) for pair in pairs][-1][0, 0]

    def ours():
        bands = [metrics.bootstrap(metrics.confusion(model, part), draws) for part in parts]
        return bands[-1]["low95"].iloc[0]

    return partial(theirs, baselines.bootstrap), partial(theirs, expert.bootstrap), ours


def monte_carlo_case(model, test, draws):
    """Scored by the share of answers that change."""

    def flip_rate(perturb, rings):
        before = model.predict_proba(test.components).argmax(axis=1)
        after = [perturb(model, rings, size, draws).argmax(axis=2) for size in AMPLITUDES]
        return np.mean(after != before)

    theirs = (partial(flip_rate, way.monte_carlo, test.components) for way in (baselines, expert))
    return *theirs, partial(flip_rate, perturbation.perturb, test)


def read_case(folder, pool):
    """Scored by the mean torque."""
    experts = partial(expert.read_log, each=partial(pool.map, chunksize=16))
    return [
        lambda read=read: read(folder)["torque"].mean()
        for read in (baselines.read_log, experts, field_log.read)
    ]


def timed(case, ways, scratch, repeats):
    """The least time and the score of each way. They take turns, each from an empty cache.

    The first turn also pays for imports and for starting the workers, so a later one counts.
    """
    seconds, scores = np.empty((repeats, len(ways))), [None] * len(ways)
    for turn in range(repeats):
        print(f"Timing {case}, turn {turn + 1} of {repeats}:", end="", flush=True)
        for k, way in enumerate(ways):
            os.environ["TBMLIB_BUILD"] = tempfile.mkdtemp(dir=scratch)
            began = time.perf_counter()
            scores[k] = way()
            seconds[turn, k] = time.perf_counter() - began
            print(f" {seconds[turn, k]:.3g} s", end="", flush=True)
        print()
    return seconds.min(axis=0), scores


def main(scratch, pool, budget_name="full"):
    budget, repeats = BUDGETS[budget_name], REPEATS if budget_name == "full" else 1
    log_folder = field_log.write(scratch / "log")  # first, so that no download is timed
    rings, n_splits = load_rings("field"), budget["n_splits"]
    train, test = components.prepare(rings)
    run = [sys.executable, "-m", "tbmlib", "run", "--data", "field", "--budget", budget_name]
    cold_run = partial(subprocess.run, run + PAPER_NOTEBOOKS, check=True)
    [cold_seconds], _ = timed("the papers' notebooks", [cold_run], scratch, repeats=1)

    # The cache is still that run's. It says how much work the whole holds.
    drive = subseries.subseries_of(load_log("field"))[: budget["n_subseries"]]
    search = tuning.Search(budget["trials"])
    trials, epochs = tuning.tune(train, search), min(EPOCHS, budget["epochs"])
    [model] = models.fit_models(train, search, ["NGOpt-CatBoost"]).values()
    parts = [windows_of(drive, balancing.IMBALANCED, N_TRAIN, s) for s in range(worker_count())]
    fits = fold_fits(trials)
    step = max(len(fits) // (FOLD_FITS_PER_CORE * worker_count()), 1)
    sample = fits[step // 2 :: step]
    slices = {
        "lstm": lstm_work(drive, budget) / (epochs * sum(len(fit) for fit, _ in parts)),
        # Each optimiser's best is then fitted on every split, which counts as a trial's fold.
        "tuning": (len(fits) + len(tuning.OPTIMISERS) * n_splits) / len(sample),
        "monte_carlo": n_splits,
    }

    cases = {
        "lstm": lstm_case(parts, epochs, pool),
        "tuning": tuning_case(train, sample, search.borders, pool),
        "bootstrap": bootstrap_case(model, (train, test), budget["draws"]),
        "monte_carlo": monte_carlo_case(model, test, budget["draws"]),
        "read_log": read_case(log_folder, pool),
    }
    seconds, scores = {}, {}
    for case, ways in cases.items():
        times, results = timed(case, ways, scratch, repeats)
        seconds[case], scores[case] = times[:3], results[:3]
        if case == "tuning":
            seconds["tuning_equal_settings"] = np.array([np.nan, times[3], times[2]])
            scores["tuning_equal_settings"] = [np.nan, results[3], results[2]]

    # Only the whole search shows what it gains by answering a trial from an earlier model.
    [whole], _ = timed("the whole search", [partial(tuning.tune, train, search)], scratch, 1)
    seconds["tuning_whole_search"] = [*len(fits) / len(sample) * seconds["tuning"][:2], whole]
    # The untuned models are their libraries' defaults on every side, so each is charged our time.
    fit_untuned = partial(splits.fit_splits, rings, search, n_splits, names=models.UNTUNED)
    [untuned], _ = timed("the untuned models", [fit_untuned], scratch, 1)
    rest = untuned + sum(slices.get(case, 1) * seconds[case] for case in cases if case != "tuning")
    for suffix in ("", "_equal_settings"):
        theirs = rest + slices["tuning"] * seconds[f"tuning{suffix}"]
        seconds[f"full_run{suffix}"] = [*theirs[:2], cold_seconds]

    table = pd.DataFrame(seconds, [f"{side}_s" for side in SIDES]).T.rename_axis("case")
    table["speedup_over_expert"] = table["expert_s"] / table["tbmlib_s"]
    table["speedup"] = table["baseline_s"] / table["tbmlib_s"]
    table = table.join(pd.DataFrame(scores, [f"{side}_score" for side in SIDES]).T)
    print("Slices in a full run:", ", ".join(f"{case} {n:.1f}" for case, n in slices.items()))
    print(table.to_string(float_format="%.4g", na_rep=""))
    if budget_name == "full":
        table.to_csv(HERE / "results.csv", float_format="%.4g", lineterminator="\n")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as temporary,
        ProcessPoolExecutor(worker_count(), get_context("spawn")) as processes,
    ):
        main(Path(temporary), processes, *sys.argv[1:])
