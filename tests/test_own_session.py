"""Cells run out of order, as in JupyterLab, never mix two drives or overwrite the last one."""

from contextlib import suppress

import pytest
from conftest import ROOT
from test_reports import readings

from tbmlib.notebook.parameters import check_values, parameter_digest
from tbmlib.workflow.notebooks import Notebook

REFUSAL = r"Run all the cells in order|Run the cell that calls begin"


class Lab:
    """A notebook in a kernel, whose cells can be run by their numbers."""

    def __init__(self, number):
        sources = Notebook.read(next(ROOT.glob(f"notebooks/{number}*"))).sources
        self.cells = [source for kind, _, source in sources if kind == "code"]
        self.names = {"In": []}

    def set(self, path):
        budget = "effort = 1\nn_trees = 2\nepochs = 1\nn_seeds = 1"
        self.execute(f"{self.cells[0]}\n{budget}\npath = {str(path)!r}")

    def execute(self, *sources):
        for source in sources:
            self.names["In"].append(source)
            exec(source, self.names)


@pytest.fixture
def files(tmp_path, empty_cache):
    for name, minutes in {"east": 60, "west": 90}.items():
        log = readings("2024", minutes, ring=[1 + k // 10 for k in range(minutes)])
        log.rename(columns={"advance_rate": "advance"}).to_csv(tmp_path / f"{name}.csv")
    (tmp_path / "bad.csv").write_text("no,readings\n1,2\n", encoding="utf-8")
    return tmp_path


def written(folder):
    return {path: path.read_bytes() for path in folder.glob("build/own-*/**/*.*")}


@pytest.mark.parametrize("number", [31, 32])
def test_a_report_is_only_saved_whole_and_under_its_own_name(files, number, capsys):
    lab = Lab(number)
    lab.set(files / "east.csv")
    begin, read, *later = lab.cells[1:]
    lab.execute(begin, read, *later)
    [page] = files.glob("build/own-*/report.html")
    assert capsys.readouterr().out.endswith(f"The report is {page}\n")
    east = written(files)

    # The new path, and then: no begin; no read; a read that fails; none of the parts between.
    cases = [("west", [read]), ("west", [begin]), ("bad", [begin, read]), ("absent", [begin, read])]
    for name, cells in [*cases, ("west", [begin, read])]:
        lab.set(files / f"{name}.csv")
        for cell in cells:
            with suppress(ValueError, FileNotFoundError, RuntimeError):
                lab.execute(cell)
        whole = (name, cells) not in cases
        for cell in (
            later[-2:] if whole else [c for c in later if "report.add" in c or "report.save" in c]
        ):
            with pytest.raises(RuntimeError, match=REFUSAL):
                lab.execute(cell)
        assert written(files) == east

    lab.execute(begin, read, *later)
    pages = [path.read_text("utf-8") for path in files.glob("build/own-*/report.html")]
    assert sorted("<h1>west" in page for page in pages) == [False, True]
    assert east.items() <= written(files).items()


@pytest.mark.parametrize("number", [33, 34, 35])
@pytest.mark.parametrize("with_begin", [False, True])
def test_the_last_drives_scores_are_never_saved_for_another(files, number, with_begin):
    lab = Lab(number)
    lab.set(files / "east.csv")
    lab.execute(lab.cells[1], "import pandas as pd; name, method = 'mine', object()")
    lab.execute("answers = board = rank = table = tests = pd.DataFrame({'model': ['east']})")
    lab.execute("scores = answers" if number == 33 else "chosen = []")
    method = lab.names["method"]
    lab.set(files / "west.csv")
    lab.execute(*lab.cells[1:2] * with_begin)
    saving = [cell for cell in lab.cells[2:] if "save" in cell]
    for cell in saving if with_begin else ['save_table(table, "own/scores")']:
        with pytest.raises(RuntimeError, match=REFUSAL):
            lab.execute(cell)
    assert not written(files) and lab.names["method"] is method


@pytest.mark.parametrize("diameter", ["6,3", (6, 3), 6300])
def test_a_diameter_that_is_no_number_of_metres_gets_a_sentence(diameter):
    with pytest.raises(ValueError, match=r"diameter is .*\. Give it in metres"):
        check_values({"diameter": diameter})


def test_a_missing_model_is_named_by_its_full_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileNotFoundError) as error:
        parameter_digest({"model": "ground.tbm"})
    assert str(tmp_path / "ground.tbm") in str(error.value)
