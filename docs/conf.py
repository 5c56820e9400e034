"""Settings of `make book`. The source folder is the project's root."""

project = html_title = "tbmlib"
extensions = ["myst_nb", "sphinx-mathjax-offline"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "notebooks/*.ipynb"]
nb_execution_mode = "off"
nb_render_markdown_format = "myst"
nb_scroll_outputs = False
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
html_theme = "sphinx_book_theme"
html_context = {"default_mode": "light"}  # the figures have white backgrounds
html_static_path = ["book"]
html_css_files = ["book.css"]
html_extra_path = ["book/index.html"]

PARTS = {
    "Start": ["notebooks/0*"],
    "Forecasting torque": ["notebooks/1*"],
    "Classifying the ground": ["notebooks/2*"],
    "Your own drive or method": ["notebooks/3*"],
    "A class, and the scorecard": ["notebooks/[4-9]*"],
    "Manual": ["docs/*", "CHANGELOG"],
}


def add_contents(_app, name, source):
    """The README is the front page, but on its own it should hold no Sphinx syntax."""
    for caption, patterns in PARTS.items() if name == root_doc else ():
        lines = ["", "```{toctree}", ":hidden:", ":glob:", f":caption: {caption}", *patterns, "```"]
        source[0] += "\n".join(lines) + "\n"


def setup(app):
    app.connect("source-read", add_contents)
