"""Settings of `make book`. The source folder is the project's root."""

import re
import shutil
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent / "book"))

project = html_title = "tbmlib"
author = "the tbmlib developers"
extensions = ["myst_nb", "sphinx-mathjax-offline", "cells"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "notebooks/*.ipynb"]
nb_execution_mode = "off"
nb_render_markdown_format = "myst"
nb_scroll_outputs = False
nb_code_prompt_show = "Show the whole cell"
nb_code_prompt_hide = "Hide the cell"
myst_enable_extensions = ["attrs_inline", "dollarmath"]
myst_heading_anchors = 3
templates_path = ["book/templates"]
html_theme = "sphinx_book_theme"
html_context = {"default_mode": "light"}  # the figures have white backgrounds
html_show_copyright = False
html_static_path = ["book/book.css"]
html_css_files = ["book.css"]
html_extra_path = ["book/index.html"]

REPORT = "docs/book/report.html"
PARTS = {
    "Start": ["notebooks/0*", "notebooks/9*"],
    "Forecasting torque": ["notebooks/1*"],
    "Classifying the ground": ["notebooks/2*"],
    "Leaderboard": ["notebooks/5*", "Its rules, and how to enter <docs/leaderboard>"],
    "Your own drive or method": ["notebooks/3*"],
    "Teaching": ["notebooks/4*"],
    "Manual": [
        f"docs/{page}"
        for page in ("your-data", "reports", "running", "forecaster", "classifier", "api")
    ],
    "Background": [
        "docs/data",
        "docs/glossary",
        "docs/performance",
        "docs/architecture",
        "CHANGELOG",
    ],
}


def add_contents(_app, name, source):
    """The README is the front page, but on its own it should hold no Sphinx syntax."""
    for caption, patterns in PARTS.items() if name == root_doc else ():
        lines = ["", "```{toctree}", ":hidden:", ":glob:", f":caption: {caption}", *patterns, "```"]
        source[0] += "\n".join(lines) + "\n"


def link_report(_app, _name, source):
    """The example report opens as a page. Sphinx would offer it as a download."""
    source[0] = re.sub(r"\]\([\w./]*book/report\.html\)", r"\g<0>{.external}", source[0])


def copy_report(app):
    (app.outdir / REPORT).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(app.srcdir / REPORT, app.outdir / REPORT)


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("source-read", link_report)
    app.connect("builder-inited", copy_report)
