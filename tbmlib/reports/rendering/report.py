"""The report: one page of HTML, which holds no code and opens offline, and the tables behind it.

The templates see those tables and nothing else. So each figure on the page is in a CSV file.
"""

import base64
import io
import re
from collections import defaultdict
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import HTML, Image, display
from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup

from tbmlib.cache.paths import write_whole
from tbmlib.notebook.outputs import current_run, output_file, save_results
from tbmlib.notebook.style import RED
from tbmlib.reports.rendering import figures, words
from tbmlib.reports.rendering.reasons import with_reasons

SIMULATED = "the simulated example"  # as a model records it
IMAGE = '<img alt="{}" src="data:image/png;base64,{}">'
WORKING = ["first_row", "last_row", "in_period"]
# The two examples share one folder. Only these of their tables cannot clash.
UNSHARED = ("forecasts", "rings", "ground", "doubts")


class Report:
    """Gathers a report's tables, and shows each part in the notebook as it is added.

    Parameters
    ----------
    source : path, or list of paths
        The export that is reported on.
    name : str, optional
        The page's title. By default it is the file's name.
    about : str, optional
        A line for the foot of the first screen.
    """

    def __init__(self, source: Any, name: str | None = None, about: str | None = None) -> None:
        path = Path(source[0] if isinstance(source, list) else source).expanduser()
        self.simulated = False
        if path.is_file():
            with path.open("rb") as file:
                self.simulated = file.readline(40).startswith(b"Simulated export")
        stem = path.parent.resolve().name if set("*?") & set(path.name) else path.resolve().stem
        default = "Simulated example" if self.simulated else stem
        self.name, self.about = default if name is None else str(name), about
        self.reduced = "reduced" in current_run().caveat.lower()
        self.tables: dict[str, pd.DataFrame] = {}
        self.parts: dict[str, Markup] = {}

    @property
    def origin(self) -> str:
        """What a model that is fitted for this report should say that it learned from."""
        return SIMULATED if self.simulated else self.name

    def add(self, part: str, **tables: pd.DataFrame | None) -> None:
        """Keep the tables, and show the template `part`, which may draw on earlier tables too."""
        current_run()  # which refuses if the parameters now name another drive
        given = {name: table for name, table in tables.items() if table is not None}
        if "period" not in given | self.tables:
            raise RuntimeError("The report lacks its first part. Run all the cells in order.")
        if "events" in given:
            step = self.tables["period"]["step"].item()
            given["events"] = with_reasons(given["events"], given["changes"], step)
        self.tables |= {name: _tidy(table) for name, table in given.items()}
        self.parts[part] = self._render(part)
        _show(self.parts[part])

    def save(self, folder: str = "") -> None:
        """Write the page and its tables among the run's files, and say where the page is."""
        model = {"forecast", "ground"} & set(self.parts)
        if not model or {"time", "zones", "events", "data", "first_screen"} - set(self.parts):
            raise RuntimeError("A part of the report is missing. Run all the cells in order.")
        page = self._render("page")
        for name, table in self.tables.items():
            save_results(table, name if name in UNSHARED else folder + name)
        write_whole(output_file(f"{folder}report.html"), page.encode())
        print(f"The report is {current_run().folder / folder / 'report.html'}")

    def _render(self, template: str) -> Markup:
        tables = _Tables(self.tables)
        given = {"t": tables, "p": tables["period"][0], "report": self, "picture": self._picture}
        text = _JINJA.get_template(f"{template}.jinja").render(given, SIMULATED=SIMULATED)
        # A template breaks its lines anywhere, and the page only between its blocks.
        text = re.sub(r"\s+", " ", text).replace(" </p>", "</p>")
        return Markup(re.sub(r"(</(?:p|tr|table|h\d|li|style)>) ?", "\\1\n", text).strip())

    def _picture(self, kind: str, table: str, alt: str, **options: Any) -> Markup:
        figure, png = getattr(figures, f"plot_{kind}")(self.tables[table], **options), io.BytesIO()
        if figure is None:
            return Markup()
        if self.simulated:
            figure.supxlabel("Simulated data", x=0.99, ha="right", color=RED, weight="bold")
        figure.savefig(png, format="png", dpi=170)
        return Markup(IMAGE).format(alt, base64.b64encode(png.getvalue()).decode())


def _show(part: str) -> None:
    """In the notebook a picture is an output of its own, which every viewer can show."""
    pieces = re.split(IMAGE.format("(.*?)", "(.*?)"), re.sub("</?div>", "", str(part)))
    for text, alt, png in zip_longest(pieces[::3], pieces[1::3], pieces[2::3]):
        if text.strip():  # the classes keep a user's dollar signs from becoming mathematics
            display(HTML(f'<div class="report tex2jax_ignore mathjax_ignore">{text}</div>'))
        if png:
            display(Image(base64.b64decode(png), width=round(96 * figures.WIDTH), alt=alt))


def _tidy(table: pd.DataFrame) -> pd.DataFrame:
    """The period's rows, with times to the second, and without the analysis's working columns."""
    table = table[table["in_period"]] if "in_period" in table else table
    unnamed = ["drive"] if "drive" in table and (table["drive"] == "").all() else []
    table = table.drop(columns=[*WORKING, *unnamed], errors="ignore").reset_index(drop=True)
    return table.assign(**{n: table[n].dt.round("s") for n in table.select_dtypes("datetime")})


class _Tables(dict):
    """For a template: each table as a list of rows, in which whatever is lacking is None."""

    def __init__(self, tables: dict[str, pd.DataFrame]) -> None:
        self._tables = tables

    def __missing__(self, name: str) -> list[dict[str, Any]]:
        records = self._tables.get(name, pd.DataFrame()).to_dict("records")
        known = ({key: value for key, value in row.items() if pd.notna(value)} for row in records)
        return self.setdefault(name, [defaultdict(type(None), row) for row in known])


def _layout(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """A table without its empty columns. One too wide for a phone becomes a card for each row."""
    cells = pd.DataFrame(rows, dtype=object).fillna("").astype(str)
    cells = cells.loc[:, (cells != "").any()]
    widths = cells.map(len).max()
    numbers = cells.map(lambda cell: bool(re.fullmatch(r"[-\d.,%]*", cell))).all()
    kinds = ["number" if numbers[c] else "short" if widths[c] <= 16 else "text" for c in cells]
    wide = len(kinds) > 4 or (len(kinds) > 2 and widths.sum() > 45)
    return {"names": list(cells), "rows": cells.to_numpy().tolist(), "kinds": kinds, "wide": wide}


_JINJA = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    extensions=["jinja2.ext.do"],
)
_JINJA.globals.update(w=words, layout=_layout, MOST_ROWS=12)
