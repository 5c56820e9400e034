"""The cache is tried on a copy of the library, with jobs that write down each time they run."""

import shutil
import subprocess
import sys

import pytest
from conftest import ROOT

JOB = """
import os
from tbmlib.helper import factor

def work(x):
    if os.environ.get("DIE_AT") == str(x):
        os._exit(9)
    with open("calls", "a") as calls:
        calls.write(f"{x} ")
    return factor() * x
"""
SCRIPT = """
from functools import partial
from tbmlib.cache.jobs import run_jobs
from tbmlib.job import work
{}
print(run_jobs([partial(work, x) for x in {}]))
"""


@pytest.fixture
def library(tmp_path, monkeypatch, empty_cache):
    shutil.copytree(ROOT / "tbmlib", tmp_path / "tbmlib")
    (tmp_path / "tbmlib/job.py").write_text(JOB, encoding="utf-8")
    (tmp_path / "tbmlib/helper.py").write_bytes(b"def factor():\n    return 2\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TBMLIB_WORKERS", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return tmp_path / "tbmlib"


def run(library, inputs, before=""):
    """What the script printed, and which jobs it really ran."""
    calls = library.parent / "calls"
    calls.write_bytes(b"")
    script = [sys.executable, "-c", SCRIPT.format(before, inputs)]
    done = subprocess.run(script, capture_output=True, encoding="utf-8")
    return (done.stdout + done.stderr).strip(), sorted(map(int, calls.read_bytes().split()))


def test_only_new_inputs_are_computed(library, monkeypatch):
    monkeypatch.setenv("TBMLIB_WORKERS", "2")
    assert run(library, [2, 1, 2]) == ("[4, 2, 4]", [1, 2])
    assert run(library, [3, 1]) == ("[6, 2]", [3])


def test_code_and_packages_count_but_prose_and_plots_do_not(library):
    run(library, [1])
    (library / "helper.py").write_bytes(b'def factor():\n    """Two."""\n    return 2  # why\n')
    (library / "torque/figures.py").write_bytes(b"changed = True\n")
    assert run(library, [1]) == ("[2]", [])
    (library / "helper.py").write_bytes(b"def factor():\n    return 5\n")
    assert run(library, [1]) == ("[5]", [1])
    upgrade = "import tbmlib.cache.fingerprint as f; f.version = lambda name: '99'"
    assert run(library, [1], upgrade) == ("[5]", [1])


def test_a_killed_run_resumes(library, monkeypatch):
    monkeypatch.setenv("DIE_AT", "3")
    assert run(library, [1, 2, 3, 4]) == ("", [1, 2])
    monkeypatch.delenv("DIE_AT")
    assert run(library, [1, 2, 3, 4]) == ("[2, 4, 6, 8]", [3, 4])


def test_a_cut_off_entry_is_computed_again(library, empty_cache):
    run(library, [1])
    [entry] = empty_cache.rglob("*.pkl")
    entry.write_bytes(entry.read_bytes()[:2])
    assert run(library, [1]) == ("[2]", [1])


def test_an_edit_under_a_live_kernel_cannot_poison_the_cache(library):
    edit = "open('tbmlib/helper.py', 'w').write('def factor(): return 7')"
    assert "Restart the kernel" in run(library, [1], edit)[0]
    assert run(library, [1]) == ("[7]", [1])
