"""Many drives from one parameter file: a folder and a report for each, and a summary."""

import html
import re
import tempfile
import time
from pathlib import Path
from typing import Any

from tbmlib.cache.paths import build_folder, bundled_notebooks, project_root, write_whole
from tbmlib.notebook.parameters import check_names, check_values
from tbmlib.reports.batches import merged, read_drives
from tbmlib.workflow.notebooks import find_notebooks
from tbmlib.workflow.runner import update

PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }}
img {{ max-width: 100%; height: auto }} .anchor-link {{ display: none }}
table {{ border-collapse: collapse; display: block; overflow-x: auto; margin: 1rem 0 }}
th, td {{ padding: .2rem .7rem; text-align: right; border-bottom: 1px solid #ddd }}
</style>
<p><b>{title}</b></p>
{body}
"""  # noqa: E501


def run_batch(file: Path, budget: dict[str, int], given: dict[str, Any], out: Path | None) -> None:
    """Run every drive, whatever becomes of the others. Raise an error at the end if any failed."""
    import pandas as pd

    from tbmlib.notebook.spreadsheet import csv_bytes

    drives = read_drives(file)
    if out is None:
        (build_folder() / "reports").mkdir(parents=True, exist_ok=True)
        out = Path(tempfile.mkdtemp("", time.strftime("%Y%m%d-%H%M-"), build_folder() / "reports"))
    elif out.exists():
        raise ValueError(
            f"{out} exists already. Name a new folder, so that nothing is overwritten."
        )
    else:
        out.mkdir(parents=True)

    rows = []
    for number, (name, parameters) in enumerate(drives.items(), start=1):
        # The number keeps apart names that differ only in case or punctuation.
        folder = (
            out.resolve() / f"{number}-{re.sub(r'[^0-9A-Za-z_一-鿿]+', '-', name)[:40].strip('-')}"
        )
        print(f"Drive {name}", flush=True)
        try:
            _report(name, merged(parameters, given), budget, folder)
            result, detail = "ok", f"{folder.name}/report.html"
        except Exception as error:  # whatever it is, the other drives still get their reports
            result, detail = "failed", getattr(error, "cause", str(error))
        rows.append({"drive": name, "result": result, "detail": detail})
    write_whole(out / "summary.csv", csv_bytes(pd.DataFrame(rows)))
    width = max(map(len, [*drives, "drive"]))
    for row in [{"drive": "drive", "result": "result", "detail": f"in {out}"}, *rows]:
        print(f"{row['drive']:{width}}  {row['result']:6}  {row['detail']}")
    if failed := sum(row["result"] == "failed" for row in rows):
        raise ValueError(f"{failed} of {len(rows)} drives failed.")


def _report(name: str, parameters: dict[str, Any], budget: dict[str, int], folder: Path) -> None:
    import nbformat
    from nbconvert import HTMLExporter

    # Without a path a notebook runs its example, which must not pass for a drive's report.
    if not parameters.get("path") or "notebook" not in parameters:
        raise ValueError("A drive needs a `path`, and a `notebook`: 31 for a log or 32 for rings.")
    own = project_root() / "notebooks"
    number = str(parameters.pop("notebook"))
    notebook, *others = find_notebooks(
        own if any(own.glob(f"{number}*")) else bundled_notebooks(), [number]
    )
    if others:
        raise ValueError(f"`notebook: {number}` names more than one notebook.")
    check_names(parameters, notebook.defaults)
    check_values(parameters)
    update(notebook.without_its_drive(), {"name": name} | budget | parameters, folder)
    if (folder / "report.html").exists():
        return
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input=True,
        exclude_output_prompt=True,
        exclude_input_prompt=True,
    )
    executed = nbformat.read(folder / "notebooks" / notebook.path.name, as_version=4)
    executed.cells = [
        cell for cell in executed.cells if "how-to" not in cell.metadata.get("tags", [])
    ]
    for cell in executed.cells:  # progress bars
        cell.get("outputs", [])[:] = [
            o for o in cell.get("outputs", []) if o.get("name") != "stderr"
        ]
    body, _ = exporter.from_notebook_node(executed)
    write_whole(folder / "report.html", PAGE.format(title=html.escape(name), body=body).encode())
