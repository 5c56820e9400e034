import re
import subprocess
import sys
import tomllib

import yaml
from conftest import ROOT
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


PROJECT = tomllib.loads(read("pyproject.toml"))["project"]
LOCK = [Requirement(line) for line in read("requirements.lock").splitlines()]


def test_the_conda_environment_is_in_step():
    python, pip, *conda, nested = yaml.safe_load(read("environment.yml"))["dependencies"]
    assert (python, pip) == ("python=3.11", "pip")
    assert sorted(conda + nested["pip"][:-1]) == sorted(PROJECT["dependencies"])
    assert nested["pip"][-1] == f"--editable=.[{','.join(PROJECT['optional-dependencies'])}]"


def test_the_lock_meets_every_requirement():
    extras = [line for lines in PROJECT["optional-dependencies"].values() for line in lines]
    for wanted in map(Requirement, PROJECT["dependencies"] + extras):
        pins = [pin for pin in LOCK if pin.name == canonicalize_name(wanted.name)]
        assert pins, wanted
        assert all(str(pin.specifier)[2:] in wanted.specifier for pin in pins), wanted


def test_the_lock_asks_nothing_of_linux_elsewhere():
    for system in ("win32", "darwin"):
        needed = [
            p.name for p in LOCK if not p.marker or p.marker.evaluate({"sys_platform": system})
        ]
        assert not [name for name in needed if re.match("nvidia|triton|cuda", name)]


def test_heavy_packages_load_only_when_they_fit():
    script = (
        "import sys, tbmlib.workflow.cli, tbmlib.torque.experiment, tbmlib.ground.models;"
        "print({'torch', 'catboost', 'xgboost'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"set()"


def test_a_saved_model_opens_where_compiled_code_cannot_be_kept(monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_LOCATOR_CLASSES", "IPythonCacheLocator")  # suits no file
    script = "import sys, tbmlib; print(type(tbmlib.load(sys.argv[1])).__name__)"
    model = ROOT / "tests/format1/ground.tbm"
    assert subprocess.check_output([sys.executable, "-c", script, model]).split() == [
        b"GroundClassifier"
    ]
