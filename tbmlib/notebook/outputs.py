"""What every notebook calls: to begin, to save a figure or a table, and to state a result."""

import html
import inspect
import io
import logging
import os
import re
import textwrap
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython import get_ipython
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from tbmlib.cache.paths import build_folder, write_whole
from tbmlib.data.download import choose_data
from tbmlib.notebook import parameters
from tbmlib.notebook.session import Session
from tbmlib.notebook.spreadsheet import csv_bytes
from tbmlib.notebook.style import RED
from tbmlib.stats import direction

DPI = 150


@dataclass(frozen=True)
class Run:
    data: str
    caveat: str  # stamped on each figure and table; empty for real data at the full budget
    folder: Path
    staging: Path | None  # where `tbmlib run` has the files wait until every cell has run


_run: Run | None = None
_session: Session | None = None


def begin(namespace: dict[str, Any]) -> str:
    """Check a notebook's parameters, settle where it writes, and return the data that it uses."""
    global _run, _session
    if _session is None or _session.namespace is not namespace:
        _session = Session(namespace)
    _run = None  # so that nothing is saved if a parameter is refused
    given = _parameters(namespace)
    data = "own" if given.get("path") else choose_data(given.get("data", "simulated"))
    reduced = parameters.is_reduced(given)
    caveats = {"simulated data": data == "simulated", "reduced budget": reduced}
    caveat = ", ".join(text for text, applies in caveats.items() if applies).capitalize()
    if caveat:
        say(f"**{caveat}: what follows shows how the method works, and is no evidence for it.**")

    if staging := os.environ.get("TBMLIB_STAGING"):
        _run = Run(data, caveat, Path(staging).parent, Path(staging))
    else:
        name = f"{data}-{'reduced' if reduced else 'full'}"
        if parameters.names_a_drive(given):  # each drive and week gets its own folder
            name += f"-{parameters.parameter_digest(given | {'data': data})[:8]}"
        _run = Run(data, caveat, build_folder() / name, None)
    _session.begin(_run.folder, given)
    print(f"This notebook's files go to {_run.folder}")
    _format_tables()
    logging.getLogger("tbmlib").setLevel(logging.ERROR)  # notebooks show the readers' counts
    return data


def _parameters(namespace: dict[str, Any]) -> dict[str, Any]:
    """The checked values of the parameters cell, and nothing else that the kernel holds."""
    cells = namespace.get("In", [])
    # papermill puts its cell after ours. It only warns of an unknown name, and -p gives only text.
    for cell, injected in pairwise(cells):
        if injected.startswith("# Parameters\n"):
            defaults, given = map(parameters.parameters_in, (cell, injected))
            parameters.check_names(given, defaults)
            for name in given:
                spelt = name in parameters.TEXTS or isinstance(defaults[name], list | dict)
                if spelt and isinstance(namespace[name], str | int | float):
                    namespace[name] = parameters.from_text(name, str(namespace[name]))
    ours = (c for c in cells if re.search(r"(?m)^(data|path) = ", c) and "begin(" not in c)
    names = {name for cell in ours for name in re.findall(r"(?m)^(\w+) = ", cell)}
    names = names or {"data", "path", *parameters.BUDGETS["full"]}  # a script has no cells
    values = {name: namespace[name] for name in names & namespace.keys()}
    parameters.check_values(values)
    return values


def _format_tables() -> None:
    """Four significant digits, and a blank where there is no value."""
    pd.set_option("display.float_format", lambda x: f"{x:.0f}" if abs(x) > 1e3 else f"{x:.4g}")
    if shell := get_ipython():
        pages = shell.display_formatter.formatters["text/html"]
        pages.for_type(pd.DataFrame, _html)
        pages.for_type(pd.Series, lambda row: _html(row.to_frame(), header=row.name is not None))
        pages.for_type(np.ndarray, _grid)


def _html(table: pd.DataFrame, **options: Any) -> str:
    return table.to_html(na_rep="", max_rows=60, border=0, **options)


def _grid(array: np.ndarray) -> str | None:
    """A small matrix as a bare table. Any other array keeps NumPy's own form."""
    small = array.ndim == 2 and 0 < array.size <= 100
    return _html(pd.DataFrame(array), header=False, index=False) if small else None


def say(text: str) -> None:
    """Prose whose numbers and verdicts are computed, so that it stays true.

    It may quote a user's labels, so nothing in it can become a tag, a link or mathematics.
    """
    text = html.escape(text, quote=False).replace("[", "&#91;").replace("$", "<span>$</span>")
    # A number that ends a sentence would open a numbered list if it began a line.
    display(Markdown(re.sub(r"(?<=\S)\n *(?=\d+[.)](\s|$))", " ", text)))


def told(test: pd.Series) -> str:
    """A paired test in a sentence. Only its direction is bold, since a small change may turn."""
    change, low, high = test[["change", "low", "high"]]
    return (
        f"**{direction(low, high)}** ({change:+.2f} points; 95% interval {low:+.2f} to {high:+.2f})"
    )


def show(*definitions: Any) -> None:
    """Put the library's own source on the page, so that the code read is the code that runs."""
    sources = (textwrap.dedent(inspect.getsource(each)) for each in definitions)
    display(Markdown("```python\n" + "\n\n".join(sources) + "```"))


def listed(items: Any) -> str:
    """Items as in a sentence: "1, 2 and 3"."""
    *first, last = [re.sub(r"[\\*_`]", r"\\\g<0>", str(item)) for item in items] or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


def save_figure(figure: Figure, name: str) -> None:
    """Show a figure, and write it as PNG and as vector PDF."""
    caveat, page = current_run().caveat, None
    if caveat:
        figure.text(1, 0, caveat, ha="right", va="top", color=RED, weight="bold")
        page = "tight"  # makes room for the stamp below the figure
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=DPI, bbox_inches=page)
    figure.set_layout_engine(None)  # laying it out again would take as long as drawing it
    figure.savefig(pdf, format="pdf", dpi=200, bbox_inches=page, metadata={"CreationDate": None})
    write_whole(output_file(f"figures/{name}.png"), png.getvalue())
    write_whole(output_file(f"pdf/{name}.pdf"), pdf.getvalue())
    about = re.sub(r"^fig\d+ ", "", Path(name).name.replace("_", " "))
    display(Image(png.getvalue(), width=round(96 * figure.get_figwidth()), alt=f"Figure: {about}"))


def save_table(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Write a table as CSV and as LaTeX, and return it to be shown. A named index is kept."""
    flat = _flat(table)
    latex = flat.to_latex(index=False, float_format="%.4g", escape=True, na_rep="")
    write_whole(output_file(f"tables/{name}.csv"), csv_bytes(flat))
    write_whole(output_file(f"latex/{name}.tex"), latex.encode("utf-8"))
    return table


def save_results(results: pd.DataFrame, name: str) -> None:
    """Write a row for each minute or ring as `name`.csv."""
    write_whole(output_file(f"{name}.csv"), csv_bytes(_flat(results), digits=10))


def output_file(name: str) -> Path:
    return (current_run().staging or current_run().folder) / name


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    flat = table.reset_index(drop=not any(table.index.names)).rename_axis(columns=None)
    return flat.assign(caveat=current_run().caveat) if current_run().caveat else flat


def current_run() -> Run:
    if _run is None or _session is None:
        raise RuntimeError("Run the cell that calls begin() before saving anything.")
    _session.check()
    return _run
