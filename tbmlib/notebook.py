"""What every notebook calls: to begin, to save a figure or a table, and to state a result."""

import io
import os
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd
from IPython import get_ipython
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from tbmlib.data.load import choose_data
from tbmlib.paths import build_folder, write_whole
from tbmlib.style import RED
from tbmlib.workflow.parameters import check_budget, check_names, is_reduced, parameters_in

DPI = 150


@dataclass
class _Output:
    folder: Path
    caveat: str  # stamped on each figure and table; empty for field data at the full budget


_output: _Output | None = None


def begin(namespace: dict[str, Any]) -> str:
    """Check a notebook's parameters, settle where it writes, and return the data that it uses."""
    global _output
    # papermill only warns of an unknown name, in the cell that it puts after ours.
    for defaults, injected in pairwise(namespace.get("In", [])):
        if injected.startswith("# Parameters\n"):
            check_names(parameters_in(injected), parameters_in(defaults))
    check_budget(namespace)
    data, reduced = choose_data(namespace["data"]), is_reduced(namespace)
    caveats = {"simulated data": data == "simulated", "reduced budget": reduced}
    caveat = ", ".join(text for text, applies in caveats.items() if applies).capitalize()
    folder = build_folder() / f"{data}-{'reduced' if reduced else 'full'}"
    _output = _Output(Path(os.environ.get("TBMLIB_OUT") or folder), caveat)
    _format_tables()
    if caveat:
        say(f"**{caveat}: nothing below is a test of the papers' claims.**")
    return data


def _format_tables() -> None:
    """Four significant digits, and a blank where there is no value."""
    pd.set_option("display.float_format", lambda x: f"{x:.0f}" if abs(x) > 1e3 else f"{x:.4g}")
    if shell := get_ipython():
        html = shell.display_formatter.formatters["text/html"]
        html.for_type(pd.DataFrame, lambda table: table.to_html(na_rep="", max_rows=40, border=0))


def say(text: str) -> None:
    """Prose whose numbers and verdicts are computed, so that it stays true."""
    display(Markdown(text))


def listed(items: Any) -> str:
    """Items as in a sentence: "1, 2 and 3"."""
    *first, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


def save_figure(figure: Figure, name: str) -> None:
    """Show a figure, and write it as PNG and as vector PDF."""
    output = _begun()
    if output.caveat:
        figure.text(1, 0, output.caveat, ha="right", va="top", color=RED, weight="bold")
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=DPI, bbox_inches="tight" if output.caveat else None)
    figure.set_layout_engine("none")  # laying it out again would take as long as drawing it
    page = "tight" if output.caveat else None
    figure.savefig(pdf, format="pdf", dpi=200, bbox_inches=page, metadata={"CreationDate": None})
    write_whole(output.folder / "figures" / f"{name}.png", png.getvalue())
    write_whole(output.folder / "pdf" / f"{name}.pdf", pdf.getvalue())
    display(Image(png.getvalue(), width=round(96 * figure.get_figwidth())))


def save_table(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Write a table as CSV and as LaTeX, and return it to be shown. A named index is kept."""
    output = _begun()
    flat = table.reset_index(drop=not any(table.index.names)).rename_axis(columns=None)
    if output.caveat:
        flat = flat.assign(caveat=output.caveat)
    text = flat.to_csv(index=False, float_format="%.6g", lineterminator="\n")
    latex = flat.to_latex(index=False, float_format="%.4g", escape=True, na_rep="")
    write_whole(output.folder / "tables" / f"{name}.csv", text.encode("utf-8"))
    write_whole(output.folder / "latex" / f"{name}.tex", latex.encode("utf-8"))
    return table


def _begun() -> _Output:
    if _output is None:
        raise RuntimeError("Run the cell that calls begin() before saving anything.")
    return _output
