"""The measures of notebooks 28 and 29: lateness, false alarms, lenses and promises."""

import numpy as np
import pandas as pd
import pytest

from tbmlib import GroundClassifier
from tbmlib.leaderboard import changes, evaluation, promises
from tbmlib.leaderboard.tasks import GroundTask


def test_changes_worked_on_paper():
    #        a lens, a return, a stratum, a missed one, and then another drive
    truth = "aaaaa" "bb" "aaaaa" "ccccc" "bbbbb" "aaaaa"  # fmt: skip
    calls = "acaaa" "ab" "aaaaa" "aaccc" "ccccc" "aaaaa"  # fmt: skip
    rows = pd.DataFrame({"truth": map(ord, truth), "predicted": map(ord, calls), "row": range(27)})
    rows["right"], drive = rows["truth"] == rows["predicted"], np.repeat([0, 1], [22, 5])
    table = changes.changes(rows[::-1], drive)
    assert table["kind"].tolist() == ["lens", "return", "stratum", "stratum"]
    assert table["late"].tolist() == [1, 0, 2, np.inf]
    assert changes.summary(rows, drive).to_dict() == {
        "changes": 4,
        "right_at_change": 0.25,
        "strata": 2,
        "median_rings_late": np.inf,
        "strata_missed": 1,
        "lenses": 1,
        "lenses_found": 1,
        "false_alarms_per_100": 100 / 27,  # the c at the second ring
    }


def test_assessed_rings_have_the_leaderboards_answers(rings):
    model, task = GroundClassifier(2), GroundTask("logged", rings[:400], delay=10)
    ours = promises.assessed(model, task, {"logged": promises.Case(delay=10)})
    theirs = evaluation.answers({"GroundClassifier": model}, [task]).drop(columns="seconds")
    pd.testing.assert_frame_equal(ours[theirs.columns], theirs)


def test_promises_worked_on_paper():
    rows = pd.DataFrame(
        {
            "cover": [1, 1, 0, np.nan],
            "plausible": [1, 2, 1, 2],
            "regime": ["confident", "ambiguous", "confident", "unfamiliar"],
            "right": [True, True, False, False],
        }
    )
    assert promises.kept(rows).tolist() == pytest.approx([2 / 3, 1.5, 0.5, 0.5])
