"""Independent jobs, run on every core or on a cluster, and cached on disk one by one.

A job is a `functools.partial` of a library function. Its key covers its arguments, the code
that it can reach and the packages' versions. The caller stores each result as it arrives, so
a killed run resumes, and a cluster needs no shared disk.
"""

import io
import os
import pickle
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import joblib
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from tbmlib.cache.fingerprint import check_unedited, code_digests, versions
from tbmlib.cache.parcels import Parcel, modules_in, parcels
from tbmlib.cache.paths import build_folder, write_whole

Result = TypeVar("Result")
_ONE_THREAD = Lock()

# joblib takes a worker that grows by importing torch for a leak, and replaces it. No job is lost.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")


def worker_count() -> int:
    """`TBMLIB_WORKERS`, or else the cores that affinity and container limits leave us."""
    return int(os.environ.get("TBMLIB_WORKERS") or joblib.cpu_count())


def progress(title: str | None, total: int, delay: float = 0) -> tqdm:
    return tqdm(desc=title, total=total, disable=not title, mininterval=1, ncols=80, delay=delay)


def run_jobs(jobs: Sequence[partial[Result]], title: str | None = None) -> list[Result]:
    """The result of each job, in order. Only those that the cache lacks are computed."""
    folder = build_folder()
    files = [_cache_file(folder, job) for job in jobs]
    results = _stored(files)
    missing = {f: job for f, job in zip(files, jobs, strict=True) if f not in results}
    for file, content in _as_finished(missing, title):
        results[file] = _store(file, missing[file], content)
    return [results[file] for file in files]


def run_afresh(jobs: Sequence[partial[Result]], title: str | None = None) -> list[Result]:
    """The same without the cache, for a user's code, which no key can follow."""
    here = worker_count() == 1 and not os.environ.get("TBMLIB_DASK")
    sent = None
    if jobs and not here:
        for module in {module for job in jobs for module in _homes(job)}:
            check_unedited(module)
        # What cannot be sent, such as a module that holds a connection, is run where it is.
        with suppress(TypeError, pickle.PicklingError):
            sent = dict(enumerate(parcels(jobs)))
    if sent is None:
        with threadpool_limits(1):
            return [job() for job in jobs]
    results = dict(_as_finished(dict(enumerate(jobs)), title, sent))
    return [pickle.loads(results[number]) for number in range(len(jobs))]


def cached(job: partial[Result], **controls: Any) -> Result:
    """The result of one job, computed in this process: for reading files or steering other jobs.

    `controls`, such as a progress bar, are passed on to it, and must not change its result.
    """
    file = _cache_file(build_folder(), job)
    results = _stored([file])
    return results[file] if results else _store(file, job, _timed(partial(job, **controls)))


def seconds_saved(job: partial[Any]) -> float:
    """How long a job took when it was cached, or 0 if it is not there."""
    with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
        content = io.BytesIO(_cache_file(build_folder(), job).read_bytes())
        pickle.load(content)
        return pickle.load(content)
    return 0


def _timed(job: Callable[[], Any]) -> bytes:
    """The pickled result, and after it the seconds taken, which `pickle.loads` passes over."""
    started = time.perf_counter()
    return pickle.dumps(job()) + pickle.dumps(time.perf_counter() - started)


def _as_finished(
    jobs: Mapping[Any, partial[Result]], title: str | None, sent: Mapping[Any, Parcel] | None = None
) -> Iterator[tuple[Any, bytes]]:
    if not jobs:
        return
    # The largest go first, so that no core is left with a long job at the end.
    tags = sorted(jobs, key=lambda tag: -sum(getattr(a, "size", 0) for a in jobs[tag].args[:1]))
    work = (
        joblib.delayed(_work)(i, (sent or jobs)[tag], homes := _homes(jobs[tag]), _code(homes))
        for i, tag in enumerate(tags)
    )
    with _pool() as pool, progress(title, len(jobs)) as bar:
        for number, result in pool(work):
            yield tags[number], result
            bar.update()


def _homes(job: partial[Any]) -> list[str]:
    """The module of the job's function, and the library's modules behind any model that it gets."""
    given = {module for module in modules_in(job) if module.startswith("tbmlib.")}
    return sorted({job.func.__module__, *given})


def _code(homes: Sequence[str]) -> dict[str, str]:
    return {name: digest for home in homes for name, digest in code_digests(home).items()}


def _work(
    number: int, job: Callable[[], Any], homes: Sequence[str], code: dict[str, str]
) -> tuple[int, bytes]:
    if _code(homes) != code:
        raise RuntimeError(
            "A worker has other tbmlib code. Restart the kernel, or update the cluster's copy."
        )
    # As bytes, so that no model is rebuilt on the pool's thread while ours is using its library.
    return number, _timed(job)


def _cache_file(folder: Path, job: partial[Any]) -> Path:
    arguments, code = tuple(map(_content, job.args)), _code(_homes(job))
    key = joblib.hash((arguments, job.keywords, code, versions()), hash_name="sha1")
    return folder / "cache" / job.func.__name__.strip("_") / f"{key}.pkl"


def _content(argument: Any) -> Any:
    """Equal frames can differ in their inner layout, which must not change a key."""
    if not isinstance(argument, pd.DataFrame):
        return argument
    types = [list(getattr(dtype, "categories", [str(dtype)])) for dtype in argument.dtypes]
    return list(argument), types, pd.util.hash_pandas_object(argument).to_numpy()


def _stored(files: Sequence[Path]) -> dict[Path, Any]:
    results = {}
    for file in files:
        try:
            results[file] = pickle.loads(file.read_bytes())
        except (FileNotFoundError, EOFError, pickle.UnpicklingError):
            continue  # never stored, or cut short by a power failure
    return results


def _store(file: Path, job: partial[Result], content: bytes) -> Result:
    for module in _homes(job):
        check_unedited(module)
    write_whole(file, content)
    # Hand back what a later run will read, down to the memory layout that enters other keys.
    return pickle.loads(content)


@contextmanager
def _pool() -> Iterator[joblib.Parallel]:
    """Each job gets one thread, so that its result does not depend on the number of workers."""
    # A short queue lets searches that share the workers advance at a like pace.
    parallel = partial(
        joblib.Parallel, return_as="generator_unordered", batch_size=1, pre_dispatch="n_jobs"
    )
    if address := os.environ.get("TBMLIB_DASK"):
        with _ONE_THREAD:  # searches that start together must share one client
            client = _dask_client(address)
        with joblib.parallel_config("dask", client=client):
            yield parallel(n_jobs=-1)
    elif worker_count() == 1:
        with threadpool_limits(1):
            yield parallel(n_jobs=1)
    else:
        with joblib.parallel_config("loky", inner_max_num_threads=1, max_nbytes=None):
            yield parallel(n_jobs=worker_count())


@cache
def _dask_client(address: str) -> Any:
    from distributed import Client

    return Client(address, timeout=10)
