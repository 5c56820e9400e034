"""The command, on small projects of one or two notebooks."""

import json
import subprocess
import sys

import nbformat
import pytest
from conftest import command
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tbmlib.data import download
from tbmlib.workflow.cli import main

BEGIN = """
import pandas as pd
from tbmlib.notebook import outputs as notebook
notebook.choose_data = lambda data: data  # these notebooks read no files
data = notebook.begin(globals())
"""
SAVE = """
from tbmlib.cache.jobs import progress
for _ in range(2):
    with progress("Fits", 1) as bar:
        print("fitted", flush=True)
        bar.update()
notebook.save_table(pd.DataFrame({"epochs": [epochs]}), "torque/result")
"""
READ = """
from tbmlib.workflow.results import results_of
notebook.save_table(2 * results_of(globals())("torque/result"), "doubled")
"""


def write(project, *cells, epochs=400, number=11, more=""):
    parameters = new_code_cell(
        f'data = "auto"\nepochs = {epochs}\n{more}', metadata={"tags": ["parameters"]}
    )
    cells = [new_markdown_cell("# Title"), parameters, *map(new_code_cell, [BEGIN, *cells])]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    path = project / f"notebooks/{number}_test.ipynb"
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


@pytest.fixture
def project(tmp_path, monkeypatch, empty_cache):
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(download, "choose_data", lambda data: "field" if data == "auto" else data)
    return tmp_path


def test_a_full_field_run_publishes_the_same_bytes_each_time(project, capsys):
    path = write(project, SAVE)
    assert main(["run"]) == 0
    assert "Fits" in capsys.readouterr().err
    first = path.read_bytes()
    nbformat.validate(json.loads(first))
    assert (project / "tables/torque/result.csv").read_bytes() == b"epochs\n400\n"
    said, table = nbformat.reads(first.decode(), 4).cells[-1].outputs
    assert b"files go to build/field-full" in first
    assert (said.text, table.output_type) == ("fitted\nfitted\n", "execute_result")
    for trace in (b"stderr", b"injected", b"papermill", b"iopub", b"it/s", str(project).encode()):
        assert trace not in first

    assert main(["run"]) == 0
    assert "Running" not in capsys.readouterr().out
    (project / "build/field-full/tables/torque/result.csv").write_bytes(b"from JupyterLab")
    assert main(["run"]) == 0
    assert "Running" in capsys.readouterr().out
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    ("arguments", "epochs", "result"),
    [
        ("--data simulated", 400, "400,Simulated data"),
        ("--budget tiny", 400, "1,Reduced budget"),
        ("", 7, "7,Reduced budget"),
        ("-p epochs 500", 400, "500"),
    ],
)
def test_no_other_run_publishes(project, arguments, epochs, result):
    path = write(project, SAVE, epochs=epochs)
    before = path.read_bytes()
    assert main(["run", *arguments.split()]) == 0
    [table] = project.glob("build/*/tables/torque/result.csv")
    assert table.read_text(encoding="utf-8").splitlines()[1] == result
    assert path.read_bytes() == before
    assert not (project / "tables").exists()


def test_a_failure_shows_its_cell_and_keeps_the_last_good_results(project, capsys):
    write(project, SAVE)
    main(["run"])
    good = {p: p.read_bytes() for p in project.glob("build/*/[nt]*/**/*.*")}
    path = write(project, SAVE, "torque = 1 / 0", epochs=401)
    source = path.read_bytes()
    assert main(["run"]) == 1
    assert "torque = 1 / 0\n\nZeroDivisionError" in capsys.readouterr().err
    assert len(good) == 2 and all(p.read_bytes() == content for p, content in good.items())
    assert path.read_bytes() == source


def test_a_file_that_is_no_longer_made_is_removed(project):
    for cell in (SAVE, "pass"):
        write(project, cell)
        assert main(["run", "--data", "simulated"]) == 0
        assert bool(list(project.glob("build/*/tables/torque/*"))) == (cell == SAVE)


def test_a_notebook_reads_the_current_results_of_earlier_ones(project, capsys):
    write(project, READ, number=10, more='reads = ["11"]')
    for epochs in (401, 402):
        write(project, SAVE, epochs=epochs)
        assert main(["run", "10"]) == 0
        doubled = project / "build/field-full/tables/doubled.csv"
        assert doubled.read_bytes() == b"epochs\n%d\n" % (2 * epochs)
    capsys.readouterr()
    assert main(["run"]) == 0
    assert "Running" not in capsys.readouterr().out


def test_one_that_reads_others_also_runs_alone(project):
    write(project, SAVE)
    path = write(project, READ, number=90, more='reads = ["11"]')
    options = ["-p", "data", "simulated", "-p", "epochs", "3"]
    run = [sys.executable, "-m", "papermill", path, "out.ipynb", *options]
    subprocess.run(run, check=True, capture_output=True)
    doubled = project / "build/simulated-reduced/tables/doubled.csv"
    assert doubled.read_bytes().splitlines()[1].startswith(b"6,")


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_an_interrupt_stops_the_kernel(project):
    interrupt = "import os, signal, time; os.kill(os.getppid(), signal.SIGTERM)"
    write(project, f"{interrupt}; time.sleep(60); open('late', 'w')")
    done = command("run", "--data", "simulated", cwd=project)
    assert done.returncode == 130 and "Finished fits are kept" in done.stderr
    assert not (project / "late").exists()
    assert not list(project.glob("build/*/.*"))


def test_a_dead_kernel_is_reported(project, capsys):
    write(project, "import os; os._exit(1)")
    assert main(["run"]) == 1
    assert "ran out of memory" in capsys.readouterr().err


def test_a_notebook_edited_during_the_run_is_left_alone(project):
    edit = (
        "p = Path('notebooks/11_test.ipynb'); p.write_bytes(p.read_bytes().replace(b'# T', b'# Y'))"
    )
    path = write(project, "from pathlib import Path", edit, SAVE)
    assert main(["run"]) == 0
    notebook = nbformat.read(path, 4)
    assert notebook.cells[0].source == "# Yitle"
    assert not notebook.cells[-1].outputs


def test_a_misspelt_parameter_is_an_error(project, capsys):
    path = write(project, SAVE)
    assert main(["run", "-p", "epoch", "3"]) == 1
    assert "Did you mean 'epochs'?" in capsys.readouterr().err
    plain = [sys.executable, "-m", "papermill", path, "out.ipynb", "-p", "epoch", "3"]
    done = subprocess.run(plain, capture_output=True)
    assert done.returncode and b"Did you mean 'epochs'?" in done.stderr


def test_a_registered_kernel_of_another_environment_is_ignored(project):
    write(project, SAVE)
    (project / "kernels/python3").mkdir(parents=True)
    spec = {"argv": ["no-such-python"], "display_name": "Other", "language": "python"}
    (project / "kernels/python3/kernel.json").write_text(json.dumps(spec), encoding="utf-8")
    done = command("run", "--data", "simulated", cwd=project, JUPYTER_PATH=project)
    assert done.returncode == 0, done.stderr
