"""Imports run one way, through every folder, whether at the top of a file or inside a function."""

import ast
from graphlib import TopologicalSorter

import pytest
from conftest import ROOT

# Each part may import itself, those that it names, and whatever those may import.
BUILDS_ON = {
    "cache": [],
    "stats": [],
    "published": [],
    "storage": ["cache"],
    "data": ["cache"],
    "data.exports": ["data"],
    "notebook": ["data.exports", "stats"],
    "torque": ["notebook"],
    "torque.forecaster": ["torque", "storage"],
    "ground": ["notebook"],
    "ground.classifier": ["ground", "storage"],
    "leaderboard": ["torque.forecaster", "ground.classifier", "published"],
    "reports.analysis": ["leaderboard"],
    "reports.rendering": ["notebook"],  # and so it can work out nothing of its own
    "reports": ["reports.analysis", "reports.rendering"],
    "workflow": ["reports"],
}
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "tbmlib").rglob("*.py")
}
INSIDE = sorted(set(FILES) - {"tbmlib", "tbmlib.__main__"})


def imports_of(module):
    for node in ast.walk(ast.parse(FILES[module].read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)


def part_of(module):
    """Its folder or, for the few modules that lie at the top, its own name."""
    folder = FILES[module].parent.relative_to(ROOT / "tbmlib")
    return ".".join(folder.parts) or module.removeprefix("tbmlib.")


def within_reach(part):
    return {part}.union(*map(within_reach, BUILDS_ON[part]))


@pytest.mark.parametrize("module", INSIDE)
def test_it_imports_only_what_its_folder_builds_on(module):
    used = {part_of(name) for name in imports_of(module) if name in FILES}
    assert used <= within_reach(part_of(module))


def test_no_modules_import_each_other():
    TopologicalSorter({module: set(imports_of(module)) for module in INSIDE}).prepare()


def test_code_that_computes_neither_plots_nor_displays():
    showing = ("matplotlib", "seaborn", "IPython", "tbmlib.notebook")
    for module in INSIDE:
        shows = part_of(module) in ("notebook", "reports", "reports.rendering", "workflow")
        if not shows and "figures" not in module:
            assert not [name for name in imports_of(module) if name.startswith(showing)], module
