"""A user's model is scored as it is now: never from the cache, nor by a worker's old copy."""

import importlib
import sys
import threading

import pytest
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tbmlib import evaluate
from tbmlib.cache.parcels import is_ours
from tbmlib.leaderboard import entrants
from tbmlib.leaderboard.evaluation import answers
from tbmlib.leaderboard.tasks import GroundTask

SOURCE = """
from tbmlib.leaderboard.asking import LastLabel

def answer():
    {}

class Mine(LastLabel):
    def predict(self, X):
        return [answer()] * len(X)
"""
CLASSES = ("soft soil", "mixed", "hard rock")


@pytest.fixture(params=["one worker", "two workers", "dask"])
def workers(request, monkeypatch):
    monkeypatch.setenv("TBMLIB_WORKERS", "1" if request.param == "one worker" else "2")
    if request.param != "dask":
        yield
        return
    distributed = pytest.importorskip("distributed")
    private = {"host": "127.0.0.1", "dashboard_address": None}
    private["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **private) as cluster:
        monkeypatch.setenv("TBMLIB_DASK", cluster.scheduler_address)
        yield
        distributed.default_client().close()


def test_an_edit_is_scored_at_once(rings, workers, tmp_path, monkeypatch):
    task = GroundTask("task", rings, "cross-drive")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)

    def called(model):
        return {CLASSES[k] for k in answers({"mine": model}, [task])["predicted"]}

    def imported(name, source):
        (tmp_path / f"{name}.py").write_text(source, encoding="utf-8")
        return importlib.reload(importlib.import_module(name))

    try:
        for ground in CLASSES:
            cell = {"__name__": "__main__"}
            exec(SOURCE.format(f"return {ground!r}"), cell)
            assert called(cell["Mine"]()) == {ground}
            assert called(imported("mine", SOURCE.format(f"return {ground!r}")).Mine()) == {ground}
        model = imported("mine", SOURCE.format("import late; return late.GROUND")).Mine()
        for ground in CLASSES:
            imported("late", f"GROUND = {ground!r}")
            assert called(model) == {ground}
    finally:
        for name in ("mine", "late"):
            sys.modules.pop(name, None)


def test_a_model_that_cannot_be_sent_is_run_here(rings, monkeypatch):
    monkeypatch.setenv("TBMLIB_WORKERS", "2")
    lock = threading.Lock()

    class Locked(DummyClassifier):
        def predict(self, X):
            with lock:
                return super().predict(X)

    task = GroundTask("task", rings, "cross-drive")
    assert evaluate(Locked(), task).equals(evaluate(DummyClassifier(), task))


def test_only_our_own_code_is_cached(rings, empty_cache, monkeypatch):
    monkeypatch.setenv("TBMLIB_WORKERS", "1")
    assert all(map(is_ours, [*entrants.classifiers().values(), *entrants.forecasters().values()]))
    assert not is_ours(make_pipeline(FunctionTransformer(lambda X: X), DummyClassifier()))

    sensors, logged = GroundTask("a", rings), GroundTask("b", rings.copy(), delay=10)
    copying = {"copy": entrants.LastLabel()}
    evaluate(entrants.LastLabel(), sensors)
    assert not empty_cache.exists()
    for task in (sensors, logged):  # which share their eight fits
        answers(copying, [task])
        assert len(list(empty_cache.glob("*/*"))) == 8
