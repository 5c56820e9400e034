"""The report as one file of HTML, which holds no code and opens offline."""

import base64
import io
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import pandas as pd
from IPython.display import HTML, Image, display
from jinja2 import Environment
from matplotlib.figure import Figure

from tbmlib.cache.paths import write_whole
from tbmlib.notebook.style import RED

SIMULATED = "the simulated example"  # as a model records it
# A paragraph, paragraphs under their headings, a table or a picture.
Block: TypeAlias = str | dict[str, str] | pd.DataFrame | Figure

_PARTS = """
{%- macro show(block) -%}
{% if block.png %}<img alt="{{ block.alt }}" src="data:image/png;base64,{{ block.png }}">
{% elif block.rows %}<table class="{{ 'cards' if block.wide }}"><thead><tr>
{%- for name in block.names %}<th class="{{ block.kinds[loop.index0] }}">{{ name }}</th>{% endfor %}</tr></thead>
{% for row in block.rows %}<tr>{% for cell in row %}<td class="{{ block.kinds[loop.index0] }}"
{%- if block.wide %} data-name="{{ block.names[loop.index0] }}"{% endif %}>{{ cell }}</td>{% endfor %}</tr>
{% endfor %}</table>
{% else %}{% for head, text in block.paragraphs %}<p>{% if head %}<b>{{ head }}.</b> {% endif %}{{ text }}</p>
{% endfor %}{% endif %}
{%- endmacro -%}
"""  # noqa: E501
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{ page.name }}: {{ page.period }}</title>
<style>
body { font: 16px/1.45 system-ui, sans-serif; color: #1c1c1c; background: white; max-width: 70rem;
  margin: 1.2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { margin: 0; font-size: 1.6em; line-height: 1.2 }
h2 { margin: 1.8em 0 .4em; padding-top: .5em; font-size: 1.25em; border-top: 1px solid #bbb }
p { margin: .6em 0; max-width: 50rem } .period { margin: .1em 0 .6em; font-size: 1.1em; color: #555 }
.stamp { padding: .3em .7em; border-left: .3em solid #b3410a; background: #fdf0e8; max-width: none }
.about { font-size: .85em; color: #555; max-width: none }
img { display: block; width: 100%; max-width: 36rem; margin: .6em 0 }
table { border-collapse: collapse; margin: .8em 0; font-size: .92em }
th, td { padding: .25em .6em; text-align: left; vertical-align: top; border-bottom: 1px solid #ddd }
th { vertical-align: bottom } .number { text-align: right } td.number, td.short { white-space: nowrap }
td.text { min-width: 9.5em }
@media screen and (min-width: 60rem) { header > div { display: grid; grid-template-columns: 1fr 1fr; gap: 2rem } }
@media screen and (max-width: 45rem) {
  body { font-size: 15px } th, td { padding: .25em .35em } td.short { white-space: normal }
  td.text { min-width: 0; overflow-wrap: anywhere } .cards thead, .cards td:empty { display: none }
  .cards tr { display: block; padding: .4em 0; border-bottom: 1px solid #ddd }
  .cards td { display: inline-block; padding: 0 .9em 0 0; border: 0 }
  .cards td::before { content: attr(data-name) ": "; color: #666 }
}
@page { margin: 15mm }
@media print {
  body { font-size: 10pt; margin: 0; padding: 0 } img { max-width: 125mm } header { break-after: page }
  table { font-size: 8.5pt } h2, p:has(+ table) { break-after: avoid } tr, img { break-inside: avoid }
}
</style></head><body>
<header><h1>{{ page.name }}</h1><p class="period">{{ page.period }}</p>
{% for stamp in page.stamps %}<p class="stamp">{{ stamp }}</p>{% endfor %}
<div>{% for block in page.first_screen %}<div>{{ show(block) }}</div>{% endfor %}</div>
{% if page.about %}<p class="about">{{ page.about }}</p>{% endif %}</header>
{% for title, blocks in page.sections.items() %}<section><h2>{{ title }}</h2>
{% for block in blocks %}{{ show(block) }}{% endfor %}</section>
{% endfor %}</body></html>
"""  # noqa: E501
_JINJA = Environment(autoescape=True)


@dataclass
class Page:
    """Gathers a report's parts, and shows each in the notebook as it is added."""

    name: str
    period: str
    about: str | None = None
    simulated: bool = False
    stamps: list[str] = field(default_factory=list)  # what the reader must know before all else
    first_screen: list[dict] = field(default_factory=list)
    sections: dict[str, list[dict]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.simulated:
            self.stamps.append("This is the simulated example. No machine bored it.")

    def add(self, title: str, blocks: list[Block]) -> None:
        self.sections[title] = self._shown(blocks, title)

    def open_with(self, blocks: list[Block]) -> None:
        self._shown([*self.stamps], "")
        self.first_screen = self._shown(blocks, "The drive")

    def save(self, path: Path) -> None:
        write_whole(path, _JINJA.from_string(_PARTS + _PAGE).render(page=self).encode())

    def _shown(self, blocks: list[Block], title: str) -> list[dict]:
        shown = []
        for block in blocks:
            if isinstance(block, Figure):
                png, alt = self._png(block), f"Picture: {title}"
                shown.append({"png": base64.b64encode(png).decode(), "alt": alt})
                display(Image(png, width=round(96 * block.get_figwidth()), alt=alt))
            elif len(block):
                shown.append(_table(block) if isinstance(block, pd.DataFrame) else _prose(block))
                # The classes keep a user's dollar signs from becoming mathematics.
                part = '<div class="tex2jax_ignore mathjax_ignore">{{ show(block) }}</div>'
                display(HTML(_JINJA.from_string(_PARTS + part).render(block=shown[-1])))
        return shown

    def _png(self, figure: Figure) -> bytes:
        if self.simulated:
            figure.supxlabel("Simulated data", x=0.99, ha="right", color=RED, weight="bold")
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=170)
        return png.getvalue()


def _prose(block: str | dict[str, str]) -> dict:
    return {"paragraphs": block.items() if isinstance(block, dict) else [("", block)]}


def _table(table: pd.DataFrame) -> dict:
    """Without its empty columns. One that is too wide for a phone becomes a card for each row."""
    cells = table.astype(object).fillna("").astype(str)
    cells = cells.loc[:, (cells != "").any()]
    widths = cells.map(len).max()
    numbers = cells.map(lambda cell: bool(re.fullmatch(r"[-\d.,%]*", cell))).all()
    kinds = ["number" if numbers[c] else "short" if widths[c] <= 16 else "text" for c in cells]
    wide = len(kinds) > 4 or (len(kinds) > 2 and widths.sum() > 45)
    return {"names": list(cells), "rows": cells.to_numpy().tolist(), "kinds": kinds, "wide": wide}
