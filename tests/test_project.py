import re
import subprocess
import sys
import tomllib
from importlib.metadata import distributions

import pytest
import yaml
from conftest import ROOT
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


PROJECT = tomllib.loads(read("pyproject.toml"))["project"]
EXTRAS = ("book", "cluster", "dev")  # those that are always installed
LOCK = [Requirement(line) for line in read("requirements.lock").splitlines()]


def test_the_conda_environment_is_in_step():
    python, pip, *conda, nested = yaml.safe_load(read("environment.yml"))["dependencies"]
    assert (python, pip) == ("python>=3.11,<3.14", "pip")
    assert sorted(conda + nested["pip"][:-1]) == sorted(PROJECT["dependencies"])
    assert nested["pip"][-1] == f"--editable=.[{','.join(EXTRAS)}]"


def test_the_lock_meets_every_requirement():
    extras = [line for extra in EXTRAS for line in PROJECT["optional-dependencies"][extra]]
    for wanted in map(Requirement, PROJECT["dependencies"] + extras):
        pins = [pin for pin in LOCK if pin.name == canonicalize_name(wanted.name)]
        assert pins, wanted
        assert all(str(pin.specifier)[2:] in wanted.specifier for pin in pins), wanted


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])
def test_no_locked_package_refuses_a_supported_python(python):
    """pip heeds an upper limit on Python, but uv, which makes the lock, does not."""
    here = {(canonicalize_name(d.name), f"=={d.version}"): d.metadata for d in distributions()}
    there = {"python_version": python, "python_full_version": f"{python}.0"}
    for pin in (pin for pin in LOCK if not pin.marker or pin.marker.evaluate(there)):
        allowed = here.get((pin.name, str(pin.specifier)), {}).get("Requires-Python", "")
        assert f"{python}.0" in SpecifierSet(allowed), pin


def test_the_lock_leaves_cuda_to_torch():
    assert not [pin.name for pin in LOCK if re.match("nvidia|triton|cuda", pin.name)]


@pytest.mark.slow
@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])
@pytest.mark.parametrize(
    "platform",
    ["x86_64-manylinux_2_28", "aarch64-manylinux_2_28", "aarch64-apple-darwin", "windows"],
)
def test_the_lock_has_wheels_that_agree_with_pypis_torch(platform, python, monkeypatch):
    """Asks the package index for each platform's own metadata, and installs nothing."""
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    resolve = [sys.executable, "-m", "uv", "pip", "compile", ROOT / "requirements.lock"]
    target = ["--python-platform", platform, "--python-version", python, "--only-binary", ":all:"]
    done = subprocess.run([*resolve, "--no-config", *target], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ("nvidia-cudnn" in done.stdout) == ("linux" in platform)


def test_heavy_packages_load_only_when_they_fit():
    script = (
        "import sys, tbmlib.workflow.cli, tbmlib.torque.experiment, tbmlib.ground.models;"
        "print({'torch', 'catboost', 'xgboost'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"set()"
