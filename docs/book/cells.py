"""A Sphinx extension that fits a notebook's cells to a book's page."""

import ast
import json
import re
from typing import Any

Cell = dict[str, Any]

# A browser would break these at the hyphen or at a space.
UNBROKEN = re.compile(r"(?:\bp (?:=|&lt;|&gt;) )?\d[\d.]*e[-+]\d+|\bp (?:=|&lt;|&gt;) [\d.]*\d")
NOTICE = "This notebook's files go to"


def says(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and ast.unparse(node).startswith("say(")


def is_wording(node: ast.stmt, source: str) -> bool:
    """Whether a statement does nothing but put results into words."""
    if isinstance(node, ast.For | ast.If):
        return all(is_wording(inner, source) for inner in node.body + node.orelse)
    if isinstance(node, ast.FunctionDef):
        return is_wording(node.body[-1], source)
    if isinstance(node, ast.Assign | ast.Return) and node.value:
        return (ast.get_source_segment(source, node.value) or "").startswith(('"""', 'f"""'))
    return says(node)


def without_wording(source: str) -> str:
    """The code that computes. A sentence in the midst of it is cut to `say(...)`."""
    lines: list[str | None] = list(source.splitlines())
    for statement in ast.parse(source).body:
        whole = is_wording(statement, source)
        for node in [statement] if whole else filter(says, ast.walk(statement)):
            assert isinstance(node, ast.stmt) and node.end_lineno
            lines[node.lineno - 1 : node.end_lineno] = [None] * (node.end_lineno - node.lineno + 1)
            if not whole:
                lines[node.lineno - 1] = " " * node.col_offset + "say(...)"
    return re.sub(r"\n{4,}", "\n\n\n", "\n".join(x for x in lines if x is not None)).strip()


def folded(cell: Cell) -> list[Cell]:
    """The cell with its wording or its imports folded away. What it computes stays in view."""
    source, tags = "".join(cell["source"]), cell["metadata"].get("tags", [])
    hidden = cell | {"metadata": {"tags": [*tags, "hide-input"]}}
    if "begin(globals())" in source:
        return [hidden]
    if "say(" not in source or "hide-input" in tags:
        return [cell]
    method = cell | {"id": f"{cell['id']}-method", "source": without_wording(source), "outputs": []}
    return [method, hidden] if method["source"] else [hidden]


def tidied(output: Cell) -> Cell:
    """An output whose numbers stay on one line, and whose long column names need not."""
    data = output.get("data", {})
    for kind in data.keys() & {"text/markdown", "text/html"}:
        text = "".join(data[kind])
        if not text.startswith("```"):
            text = UNBROKEN.sub(r'<span class="unbroken">\g<0></span>', text)
            data[kind] = re.sub(r"<th>[^<]*", lambda head: head[0].replace("_", "_<wbr>"), text)
    if "application/vnd.jupyter.widget-view+json" in data:
        output["data"] = {"text/markdown": "*The sliders need a running notebook: `make lab`.*"}
    return output


def fit_cells(app: Any, name: str, source: list[str]) -> None:
    if app.env.doc2path(name).suffix != ".ipynb":
        return
    notebook, cells = json.loads(source[0]), []
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            kept = (o for o in cell["outputs"] if not "".join(o.get("text", "")).startswith(NOTICE))
            cells += folded(cell | {"outputs": [tidied(output) for output in kept]})
        else:
            cells.append(cell)
    source[0] = json.dumps(notebook | {"cells": cells})


def setup(app: Any) -> dict[str, bool]:
    app.connect("source-read", fit_cells)
    return {"parallel_read_safe": True}
