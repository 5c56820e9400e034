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

import pandas as pd
from IPython import get_ipython
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from tbmlib.cache.paths import build_folder, write_whole
from tbmlib.data.download import choose_data
from tbmlib.notebook import parameters
from tbmlib.notebook.spreadsheet import csv_bytes
from tbmlib.notebook.style import RED

DPI = 150


@dataclass
class _Output:
    folder: Path
    caveat: str  # stamped on each figure and table; empty for real data at the full budget


_output: _Output | None = None


def begin(namespace: dict[str, Any]) -> str:
    """Check a notebook's parameters, settle where it writes, and return the data that it uses."""
    global _output
    # papermill only warns of an unknown name, in the cell that it puts after ours.
    for defaults, injected in pairwise(namespace.get("In", [])):
        if injected.startswith("# Parameters\n"):
            parameters.check_names(*map(parameters.parameters_in, (injected, defaults)))
    parameters.check_budget(namespace)
    data = "own" if namespace.get("path") else choose_data(namespace.get("data", "simulated"))
    reduced = parameters.is_reduced(namespace)
    caveats = {"simulated data": data == "simulated", "reduced budget": reduced}
    caveat = ", ".join(text for text, applies in caveats.items() if applies).capitalize()
    if caveat:
        say(f"**{caveat}: what follows shows how the method works, and is no evidence for it.**")

    folder = build_folder() / f"{data}-{'reduced' if reduced else 'full'}"
    if "TBMLIB_OUT" in os.environ:
        folder = Path(os.environ["TBMLIB_OUT"])
    elif data == "own":  # each drive and week gets its own folder
        plain = str | int | float | list | dict
        given = {
            k: v for k, v in namespace.items() if isinstance(v, plain) and re.match("[a-z]", k)
        }
        folder = folder.with_name(f"{folder.name}-{parameters.parameter_digest(given)[:8]}")
        print(f"The results go to {folder}")
    _output = _Output(folder, caveat)
    _format_tables()
    logging.getLogger("tbmlib").setLevel(logging.ERROR)  # notebooks show the readers' counts
    return data


def _format_tables() -> None:
    """Four significant digits, and a blank where there is no value."""
    pd.set_option("display.float_format", lambda x: f"{x:.0f}" if abs(x) > 1e3 else f"{x:.4g}")
    if shell := get_ipython():
        pages = shell.display_formatter.formatters["text/html"]
        pages.for_type(pd.DataFrame, lambda table: table.to_html(na_rep="", max_rows=60, border=0))


def say(text: str) -> None:
    """Prose whose numbers and verdicts are computed, so that it stays true.

    It may quote a user's labels, so nothing in it can become a tag, a link or mathematics.
    """
    text = html.escape(text, quote=False).replace("[", "&#91;").replace("$", "<span>$</span>")
    display(Markdown(text))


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
    output, page = _begun(), None
    if output.caveat:
        figure.text(1, 0, output.caveat, ha="right", va="top", color=RED, weight="bold")
        page = "tight"  # makes room for the stamp below the figure
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=DPI, bbox_inches=page)
    figure.set_layout_engine(None)  # laying it out again would take as long as drawing it
    figure.savefig(pdf, format="pdf", dpi=200, bbox_inches=page, metadata={"CreationDate": None})
    write_whole(output.folder / "figures" / f"{name}.png", png.getvalue())
    write_whole(output.folder / "pdf" / f"{name}.pdf", pdf.getvalue())
    about = re.sub(r"^fig\d+ ", "", Path(name).name.replace("_", " "))
    display(Image(png.getvalue(), width=round(96 * figure.get_figwidth()), alt=f"Figure: {about}"))


def save_table(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Write a table as CSV and as LaTeX, and return it to be shown. A named index is kept."""
    flat, folder = _flat(table), _begun().folder
    latex = flat.to_latex(index=False, float_format="%.4g", escape=True, na_rep="")
    write_whole(folder / "tables" / f"{name}.csv", csv_bytes(flat))
    write_whole(folder / "latex" / f"{name}.tex", latex.encode("utf-8"))
    return table


def save_results(results: pd.DataFrame, name: str) -> None:
    """Write a row for each minute or ring as `name`.csv."""
    write_whole(output_file(f"{name}.csv"), csv_bytes(_flat(results), digits=10))


def output_file(name: str) -> Path:
    return _begun().folder / name


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    flat = table.reset_index(drop=not any(table.index.names)).rename_axis(columns=None)
    return flat.assign(caveat=_begun().caveat) if _begun().caveat else flat


def _begun() -> _Output:
    if _output is None:
        raise RuntimeError("Run the cell that calls begin() before saving anything.")
    return _output
