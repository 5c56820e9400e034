import ast
import json

from conftest import ROOT, command

from tbmlib.notebook.teaching import check
from tbmlib.workflow.runner import Notebook


def test_the_solutions_pass_every_exercise(tmp_path):
    text = (ROOT / "notebooks/40_solutions.py").read_text(encoding="utf-8")
    solutions = {n.name: ast.unparse(n) for n in ast.parse(text).body if hasattr(n, "name")}
    content = Notebook.read(ROOT / "notebooks/40_class.ipynb").content
    for cell in (c for c in content["cells"] if "exercise" in c["metadata"].get("tags", [])):
        question, marking = ast.parse("".join(cell["source"])).body
        cell["source"] = f"{solutions[question.name]}\n{ast.unparse(marking)}"
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks/40_solved.ipynb").write_text(json.dumps(content), encoding="utf-8")
    done = command("run", "--budget", "quick", cwd=tmp_path, TBMLIB_BUILD=tmp_path / "build")
    assert done.returncode == 0, done.stderr
    [solved] = tmp_path.glob("build/*/notebooks/*.ipynb")
    assert solved.read_bytes().count(b'"Right.\\n"') == len(solutions) == 5


def test_a_wrong_answer_is_told_what_was_expected(capsys):
    def mape(actual, forecast):
        return abs(actual - forecast).mean()

    check(mape)
    assert "it gives 30.0, and not 17.5" in capsys.readouterr().out
