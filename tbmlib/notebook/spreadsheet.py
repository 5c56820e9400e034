"""CSV that a spreadsheet opens as it was meant."""

import re
from typing import Any

import pandas as pd


def csv_bytes(table: pd.DataFrame, digits: int = 6) -> bytes:
    """Text never becomes a formula, and a byte-order mark announces any letters beyond ASCII."""
    texts = table.select_dtypes(exclude=["number", "bool", "datetime"])
    table = table.copy()
    for name in texts:
        table[name] = texts[name].astype(object).map(_inert)
    text = table.rename(columns=_inert).to_csv(
        index=False, float_format=f"%.{digits}g", lineterminator="\n"
    )
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[-=+@]|[\t\r]", cell) else cell
