import io
import re
import subprocess

import pandas as pd
import pytest
from conftest import ROOT

from tbmlib.data.examples import example_log, example_rings
from tbmlib.leaderboard.tasks import TARGETS
from tbmlib.published import published

README = (ROOT / "README.md").read_text(encoding="utf-8")


def committed(name, **options):
    """The table that the README was written from. `make all` on another processor moves digits."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    table = subprocess.check_output(["git", "show", f"HEAD:tables/{name}.csv"], cwd=ROOT)
    return pd.read_csv(io.BytesIO(table), **options)


def row(*cells):
    return re.sub(" +", " ", f"| {' | '.join(cells)} |".replace("nan", ""))


def test_its_numbers_are_those_of_the_committed_tables():
    torque = committed("torque/leaderboard", index_col="model")["mape"]
    paper = published("torque", "table4")["mean"].rename(lambda arm: f"LSTM, {arm.lower()}")
    plain = ("Last minute", "Last 30 seconds", "Robust line")
    for model in ("LSTM, imbalanced", "LSTM, balanced", *plain, "TorqueForecaster"):
        assert row(model, str(paper.get(model, "")), f"{torque[model]:.2f}") in README

    board = committed("leaderboard", index_col=["model", "metric", "task"])["value"]
    for model in ("Chronos-2", "TorqueForecaster"):
        sites = (
            " / ".join(f"{board[model, 'relative_mae', f'{site}/{t}']:.3f}" for t in TARGETS)
            for site in ("slurry", "minute-shield")
        )
        assert row(model, *sites) in README

    ground = committed("ground/forward", index_col=["protocol", "model", "tunnel", "metric"])
    for title, protocol, model in [
        ("Paper's pipeline, untuned", "forward", "Paper's pipeline"),
        ("GroundClassifier, sensors alone", "forward", "GroundClassifier"),
        ("Copy the last logged label", "logged", "Last logged label"),
        ("GroundClassifier, with the log", "logged", "GroundClassifier"),
    ]:
        scores = ground["value"].unstack().loc[protocol, model]
        tunnels = (scores.loc[tunnel] for tunnel in ("Guangzhou", "Yinsong", "Yinchao"))
        assert row(title, *(f"{s['brier']:.3f} ({s['accuracy']:.3f})" for s in tunnels)) in README

    held_out = committed("ground/leaderboard").query("metric == 'accuracy'")
    held_out = held_out.set_index(["protocol", "model"])["value"]
    assert f"at all, scores {held_out['random', 'Nearest labelled ring']:.3f}" in README
    twin = held_out["cross-drive", "Twin drive's label"]
    assert f"twin drive's labels scores {twin:.3f}" in README

    card = committed("scorecard", index_col="claim")
    row_of = card.loc["Test accuracy of NGOpt-CatBoost"]
    ground = "{published} in the paper, and {obtained:.3f} here over 20 splits: {verdict}"
    assert ground.format(**row_of) in README
    row_of = card.loc["Balancing changes the mean MAPE (%)"]
    torque = "{obtained:+.0f}% (95% interval {low:+.0f}% to {high:+.0f}%): {verdict}"
    assert torque.format(**row_of) in README


def test_the_second_run_is_of_the_committed_scorecard_and_turns_no_verdict():
    both = pd.read_csv(ROOT / "benchmarks/other_seeds.csv", index_col="claim")
    assert both["verdict"].equals(committed("scorecard", index_col="claim")["verdict"])
    row_of = both.loc["Balancing changes the mean MAPE (%)"]
    assert "seeds give {other_obtained:+.0f}%: {other_verdict}".format(**row_of) in README
    sides = both[["verdict", "other_verdict"]].replace("same direction", "reproduced")
    assert not any(set(pair) == {"reproduced", "not reproduced"} for pair in sides.to_numpy())


def test_its_example_runs(tmp_path, monkeypatch):
    example_log(tmp_path / "drive.csv")
    example_rings(tmp_path / "rings.csv")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", README)[1], names)
    assert names["forecasts"].notna().all(axis=None)
    assert len(names["answers"]) == 597
    assert set(names["scores"]["task"]) == {"own/sensors", "own/logged"}


def test_the_scorecard_is_whole():
    card = pd.read_csv(ROOT / "tables/scorecard.csv")
    first = ["paper", "claim", "published", "obtained", "data", "verdict", "notebook"]
    assert list(card) == [*first, "low", "high", "margin", "share_agreeing", "runs"]
    assert len(card) >= 25 and set(card["data"]) == {
        "their sensors, digitised labels",
        "another tunnel",
    }
    assert (card["obtained"].isna() == (card["verdict"] == "not testable")).all()


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.ipynb")]:
        for target in re.findall(r"\]\(([\w./-]+\.(?:md|ipynb|png|csv))", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
