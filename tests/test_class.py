import ast
import json

import ipywidgets
import numpy as np
import pytest
from conftest import ROOT, command

from tbmlib.notebook import teaching
from tbmlib.notebook.style import subplots
from tbmlib.notebook.teaching import check, check_setting, live_picture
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


@pytest.fixture
def sliders():
    return {"advance_rate": ipywidgets.FloatLogSlider(1, min=-1, max=1, description="advance")}


def marked(name, answer, capsys):
    answer.__name__ = name
    check(answer)
    return capsys.readouterr().out.strip()


def test_a_loop_that_writes_in_its_input_is_right_every_time(capsys):
    def loop(windows):
        for row in windows:
            row[:] = [value / row[5] for value in row]
        return windows

    assert marked("as_ratios", loop, capsys) == "Right."
    assert marked("as_ratios", lambda windows: windows, capsys).startswith("Not yet")


@pytest.mark.parametrize(
    ("name", "answer", "told"),
    [
        ("mape", lambda s, f: abs(s - f).sum(), "it gives 80.0, and not 30"),
        ("mape", lambda s, f: 100 * np.median(abs(s - f) / s), "and not 30"),
        ("mape", lambda s, f: 100 * np.mean(abs(s - f) / f), "and not 30"),
        ("overconfidence", lambda p, right: np.median(p) - np.mean(right), "and not 0.55"),
        ("overconfidence", lambda p, right: np.median(p - right), "and not 0.55"),
        ("overconfidence", lambda p, right: abs(np.mean(p - right)), "and not -0.3"),
        ("mape", lambda s, f: "30", "it gives '30', and not 30"),
        ("mape", lambda s, f: {"mape": 30}, "and not 30"),
        ("as_ratios", lambda windows: [[1], [2, 3]], "it gives [[1], [2, 3]]"),
        ("mape", lambda s, f: None, "`return` missing"),
        ("mape", lambda s, f: s.average(), "it stops with AttributeError"),
        ("mape", lambda s, f: ..., "Not answered yet."),
        ("my_mape", lambda s, f: 30, "by its name: mape,"),
    ],
)
def test_a_wrong_answer_gets_a_sentence(name, answer, told, capsys):
    assert told in marked(name, answer, capsys)


@pytest.mark.parametrize(
    ("setting", "told"),
    [
        ({"advance": 0.1}, "Right."),
        ({"advance_rate": 0.1}, "Right."),
        ({"advance": 2}, "does not do it"),
        ({"speed": 0.1}, "'speed' is none of the sliders, advance."),
        ({"advance": 0}, "advance goes from 0.1 to 10"),
        ({"advance": "0.1"}, "not to '0.1'"),
        ({"advance", 0.1}, "give a dict"),
        (0.1, "give a dict"),
    ],
)
def test_a_setting_is_read_as_the_sliders_show_it(setting, told, sliders, capsys):
    check_setting(lambda: setting, lambda factors: factors["advance_rate"] < 0.5, sliders)
    assert told in capsys.readouterr().out


def test_the_moving_picture_is_part_of_the_widget_that_a_reloaded_page_gets(sliders, monkeypatch):
    def draw(advance_rate):
        figure, ax = subplots(size=(1, 1))
        ax.set_title(str(advance_rate))
        return figure

    shown = []
    monkeypatch.setattr(teaching, "display", shown.append)
    live_picture(draw, sliders)
    still, moving = shown[0], shown[1].children[-1]
    assert moving.value == still.data
    sliders["advance_rate"].value = 2
    assert moving.value != still.data
