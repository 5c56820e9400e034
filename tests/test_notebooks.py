import os
import re
from pathlib import Path

import pytest
from conftest import ROOT, command

from tbmlib.notebook.parameters import BUDGETS
from tbmlib.workflow.notebooks import Notebook

PATHS = sorted(ROOT.glob("notebooks/*.ipynb"))
each_notebook = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)


def noise_in(path):
    """Warnings and errors among a notebook's outputs."""
    outputs = [o for cell in Notebook.read(path).content["cells"] for o in cell.get("outputs", [])]
    text = "".join("".join(o["text"]) for o in outputs if o.get("name") == "stderr")
    return [line for line in text.splitlines() if line.strip() and "%|" not in line]


@each_notebook
def test_it_runs_on_simulated_data(path):
    done = command("run", path.name, "--data", "simulated", "--budget", "tiny")
    assert done.returncode == 0, done.stderr
    assert not noise_in(Path(os.environ["TBMLIB_BUILD"], "simulated-tiny/notebooks", path.name))


@pytest.mark.slow
def test_field_tables_do_not_depend_on_the_workers(field, tmp_path):
    tables = []
    for workers in (1, 3):
        build = tmp_path / str(workers)
        done = command("run", "--budget", "tiny", "--workers", workers, TBMLIB_BUILD=build)
        assert done.returncode == 0, done.stderr
        tables.append({p.relative_to(build): p.read_bytes() for p in build.rglob("*.csv")})
    assert len(tables[0]) > 30
    assert tables[0] == tables[1]


@each_notebook
def test_it_holds_the_papers_budget_with_a_comment_on_each_value(path):
    notebook = Notebook.read(path)
    [cell] = [source for _, tags, source in notebook.sources if "parameters" in tags]
    assert all("  # " in line for line in cell.splitlines())
    for name, full in BUDGETS["full"].items():
        assert notebook.defaults.get(name, full) == full


@each_notebook
def test_it_ends_with_a_recap_and_leads_on(path):
    recap = Notebook.read(path).sources[-1][2]
    assert "## Recap" in recap
    assert "**Try it:**" in recap or not 11 <= int(path.name[:2]) <= 29
    links = re.findall(r"\]\((\w+\.ipynb)\)", recap)
    assert links and all((path.parent / link).exists() for link in links)


@each_notebook
def test_what_is_committed_is_clean(path):
    text = path.read_text(encoding="utf-8")
    assert not noise_in(path)
    assert not re.search(r'injected-parameters|"papermill": |iopub|%\||/tmp/|/home/|/Users/', text)


@pytest.mark.parametrize(
    ("paper", "figures", "tables"), [("torque", 10, 4), ("ground", 16, 5)], ids=str
)
def test_every_numbered_figure_and_table_is_committed(paper, figures, tables):
    def numbers(pattern):
        return sorted(int(re.search(r"\d+", path.name)[0]) for path in ROOT.glob(pattern))

    assert numbers(f"figures/{paper}/fig*.png") == list(range(1, figures + 1))
    assert numbers(f"tables/{paper}/table*.csv") == list(range(1, tables + 1))


def test_no_two_notebooks_write_the_same_file():
    """If they did, each would put the other out of date for ever."""
    saved = r'save_(figure|table)\((?:(?!save_).)*?"((?:torque|ground|own|overview)/\w+)"'
    sources = ["".join(cell[2] for cell in Notebook.read(path).sources) for path in PATHS]
    names = [name for source in sources for name in set(re.findall(saved, source, re.DOTALL))]
    assert len(names) > 80
    assert sorted(names) == sorted(set(names))
