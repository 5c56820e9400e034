"""Many drives: each gets its own parameters and its own folder, and nothing of another's."""

import json
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
from conftest import command
from nbformat.v4 import new_code_cell, new_notebook, new_output

from tbmlib.data.exports.files import find_files
from tbmlib.reports.batches import read_drives
from tbmlib.workflow.cli import main

CELL = """path = {path!r}
labels = {labels!r}
model = None
name = None
since = None
columns = {{}}
sizes = [1]"""
REPORT = """
import json
from tbmlib.notebook.outputs import begin, output_file
from tbmlib.cache.paths import write_whole
begin(globals())
given = dict(path=path, labels=labels, name=name, since=since, columns=columns, sizes=sizes)
write_whole(output_file("report.html"), json.dumps(given).encode())
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    folder = tmp_path / "site {0} {} [1]"
    (folder / "notebooks").mkdir(parents=True)
    for name in ("alpha", "beta", "boreholes"):
        (folder / f"{name}.csv").write_text(name, encoding="utf-8")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TBMLIB_BUILD", str(folder / "build"))
    return folder


def write(site, path=None, labels=None, number=32):
    """A report's notebook, as JupyterLab saves it after a run."""
    cell = new_code_cell(CELL.format(path=path, labels=labels), metadata={"tags": ["parameters"]})
    report = new_code_cell(REPORT, outputs=[new_output("stream", text="alpha's torque")])
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    metadata = {"kernelspec": kernel, "papermill": {"parameters": {"path": "alpha.csv"}}}
    file = site / f"notebooks/{number}_report.ipynb"
    nbformat.write(new_notebook(cells=[cell, report], metadata=metadata), file)
    return file


def drives_in(site, text):
    (site / "drives.yaml").write_text(text, encoding="utf-8")
    return read_drives(site / "drives.yaml")


def test_a_batch_carries_on_and_holds_nothing_of_an_earlier_drive(site, tmp_path):
    write(site, "alpha.csv", "boreholes.csv")
    drives_in(
        site,
        """notebook: 32
drives:
  bad: {path: absent.csv}
  ../<b>东线: {path: beta.csv}
  misspelt: {path: beta.csv, lables: boreholes.csv}
  =no model: {path: beta.csv, model: ground.tbm}
""",
    )
    long = tmp_path / ("long" * 40)
    long.mkdir()
    done = command(
        "run", "drives.yaml", "--out", "out", cwd=site, PYTHONIOENCODING="cp1252", TMPDIR=long
    )
    assert done.returncode == 1 and "3 of 4 drives failed" in done.stderr
    summary = pd.read_csv(site / "out/summary.csv").set_index("drive")
    assert summary["result"].to_dict() == {
        "bad": "failed", "../<b>东线": "ok", "misspelt": "failed", "'=no model": "failed",
    }  # fmt: skip
    absent, page, misspelt, no_model = summary["detail"]
    assert "absent.csv" in absent and "'labels'" in misspelt and "no saved model at" in no_model
    given = json.loads((site / "out" / page).read_bytes())
    assert (given["path"], given["labels"], given["name"]) == ("beta.csv", None, "../<b>东线")
    left = b"".join(file.read_bytes() for file in (site / "out").rglob("*") if file.is_file())
    assert b"beta" in left and b"alpha" not in left and b"boreholes" not in left
    assert main(["run", "drives.yaml", "--out", "out"]) == 1


def test_a_drives_settings_add_to_the_shared_ones(site):
    drives = drives_in(
        site,
        """units: {torque: MN*m, thrust: MN}
since: 2024-01-05
drives:
  1.1: &first {path: [alpha.csv, 'be*.csv'], units: {thrust: kN, rpm: Hz}}
  1.10: {<<: *first, reading: {labels: boreholes.csv}, model: 010}
""",
    )
    assert list(drives) == ["1.1", "1.10"]
    for drive in drives.values():
        assert drive["units"] == {"torque": "MN*m", "thrust": "kN", "rpm": "Hz"}
        assert drive["since"] == "2024-01-05"
        assert find_files(drive["path"]) == [site / "alpha.csv", site / "beta.csv"]
    assert drive["reading"] == {"labels": str(site / "boreholes.csv")}
    assert drive["model"] == str(site / "010")


def test_a_repeated_name_is_refused(site):
    with pytest.raises(ValueError, match="'east', on line 2, is named twice"):
        drives_in(site, "drives:\n  east: {path: alpha.csv}\n  east: {path: beta.csv}")


def test_each_drive_set_in_the_cell_has_its_own_folder(site, capsys):
    for path in ("alpha.csv", "beta.csv"):
        write(site, path)
        assert main(["run"]) == 0
        assert "Up to date: " in capsys.readouterr().out
    pages = [json.loads(page.read_bytes()) for page in site.glob("build/own-*/report.html")]
    assert sorted(page["path"] for page in pages) == ["alpha.csv", "beta.csv"]


def test_two_reports_on_one_file_do_not_share_a_folder(site):
    write(site, number=31)
    write(site, number=32)
    assert main(["run", "-p", "path", "[alpha.csv, beta.csv]"]) == 0
    pages = [json.loads(page.read_bytes()) for page in site.glob("build/own-*/report.html")]
    assert [page["path"] for page in pages] == [["alpha.csv", "beta.csv"]] * 2


def test_a_kernel_gives_one_folder_for_the_same_parameters_and_says_which(site):
    script = """
import sys
from IPython import InteractiveShell
cell, report = sys.argv[1:]
for source in (cell, report, "score = 0.9", cell, report, cell.replace("alpha", "beta"), report):
    InteractiveShell.instance().run_cell(source, store_history=True).raise_error()
"""
    cell = CELL.format(path="alpha.csv", labels=None)
    said = subprocess.check_output([sys.executable, "-c", script, cell, REPORT], text=True)
    first, again, other = [
        line.split(" go to ")[1] for line in said.splitlines() if " go to " in line
    ]
    assert first == again != other
    assert {first, other} == set(map(str, site.glob("build/own-*")))


def test_papermills_own_p_takes_lists_and_names(site):
    given = {
        "path": "[alpha.csv, beta.csv]",
        "columns": "{ground: Strata}",
        "sizes": "[5, 10]",
        "name": "7",
    }
    options = [word for pair in given.items() for word in ("-p", *pair)]
    run = [sys.executable, "-m", "papermill", write(site).relative_to(site), "out.ipynb"]
    subprocess.run([*run, *options], check=True, capture_output=True)
    [page] = site.glob("build/own-*/report.html")
    assert json.loads(page.read_bytes()) == {
        "path": ["alpha.csv", "beta.csv"], "labels": None, "name": "7", "since": None,
        "columns": {"ground": "Strata"}, "sizes": [5, 10],
    }  # fmt: skip
