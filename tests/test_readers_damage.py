"""An export that is damaged at random gives the right frame or an error, and never another frame.

The right frame may lack the rows and cells that were harmed, if the account shows it.
"""

import numpy as np
import pandas as pd
import pytest

from tbmlib import read_log, read_rings

ROWS = 48
HEADER = ["Time", "Ring", "Torque (kNm)", "Thrust", "RPM", "Advance rate", "Note"]
TIMES = ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%y/%m/%d %H:%M:%S"]


def original(rng, step):
    values = (rng.uniform(0.8, 1.2, (ROWS, 4)) * [2700, 21000, 1.8, 35]).round(2)
    table = pd.DataFrame(values, columns=["torque", "thrust", "rpm", "advance_rate"])
    start = pd.Timestamp("2022-01-01 07:00") + pd.Timedelta(days=rng.integers(700))
    table.index = pd.date_range(start, periods=ROWS, freq=step)
    return table.assign(ring=np.arange(ROWS) + 101)


def damage(rng, lines, k, mark):
    """Do one thing to the line of row k. Says whether any of its readings were harmed."""
    cells, at = lines[k], rng.integers(2, 6)
    harmless = {
        "blank line": lambda: cells.__setitem__(-1, cells[-1] + "\n"),
        "remark on a line": lambda: cells.__setitem__(-1, cells[-1] + "\nShift change"),
        "header again": lambda: cells.__setitem__(-1, cells[-1] + "\n" + mark.join(HEADER)),
        "row twice": lambda: cells.__setitem__(-1, cells[-1] + "\n" + mark.join(cells)),
        "quote opens": lambda: cells.__setitem__(rng.integers(7), None),
        "quote closes": lambda: cells.__setitem__(-1, 'pipe 6"'),
        "remark left off": cells.pop,
        "separator added": lambda: cells.append(""),
        "separator in a remark": lambda: cells.append("and more"),
        "spaces": lambda: cells.__setitem__(at, f"  {cells[at]} "),
        "other way": lambda: cells.__setitem__(4, "-" + cells[4]),
    }
    harmful = {
        "cell lost": lambda: cells.pop(rng.integers(6)),
        "cell split": lambda: cells.insert(at, cells[at][:1]),
        "cut": lambda: cells.__setitem__(slice(min(at, 4), None), [cells[min(at, 4)][:2]]),
        "word": lambda: cells.__setitem__(rng.integers(6), rng.choice(["", "#REF!", "Bad", "n/a"])),
        "code": lambda: cells.__setitem__(at, rng.choice(["65535", "-9999", "-32768", "1e30"])),
    }
    before, ways = list(cells), harmless | harmful
    way = rng.choice(list(ways))
    ways[way]()
    if None in cells:
        cells[cells.index(None)] = '"' + before[cells.index(None)]
    return way in harmful


def export(rng, table, folder):
    """Write the table to one file or two. Returns how many rows were harmed."""
    mark, point = [(",", "."), (";", ","), ("\t", "."), ("|", ".")][rng.integers(4)]
    form, end = rng.choice(TIMES, p=[0.5, 0.2, 0.2, 0.1]), rng.choice(["\n", "\r\n"])
    lines = [
        [
            f"{time:{form}}",
            f"{row[4]:.0f}",
            *(f"{x:.2f}".replace(".", point) for x in row[:4]),
            "ok",
        ]
        for time, row in zip(table.index, table.to_numpy(), strict=True)
    ]
    harmed = sum(damage(rng, lines, k, mark) for k in rng.choice(ROWS - 1, 3, replace=False))
    split = rng.choice([ROWS, ROWS, 20])
    for name, part in {"a.csv": lines[:split], "b.csv": lines[split:]}.items():
        text = rng.choice(["", "Süd tunnel\n\n"]) + "".join(
            mark.join(c) + "\n" for c in [HEADER, *part]
        )
        if part and part[-1] is lines[-1] and rng.random() < 0.3:
            text, harmed = text[: -rng.integers(1, 40)], harmed + 1
        encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
        (folder / name).write_bytes(text.replace("\n", end).encode(encoding))
    return harmed


def check(seed, folder):
    """Whether the export was read. It fails if it was read wrongly."""
    rng, as_log = np.random.default_rng(seed), seed % 2
    table = original(rng, "20s" if as_log else "7h")
    harmed = export(rng, table, folder)
    try:
        result = read_log(folder) if as_log else read_rings(folder)
    except ValueError as error:
        assert any(word in str(error) for word in ("Pass", "Put", "Name", "Split")), seed
        return False
    counts = result.attrs["counts"]
    gone = sum(n for what, n in counts.items() if what.startswith(("dropped", "merged")))
    assert counts["rows read"] - gone == counts["rows kept"] == len(result), seed
    if not as_log:
        table = table.assign(time=table.index, CRS=table["rpm"], AR=table["advance_rate"])
        table = table.eval("TPI = torque * rpm / AR\nFPI = thrust * rpm / AR").set_index("ring")
        result = result.set_index("ring").drop(columns="PR")
    assert result.index.is_monotonic_increasing and result.index.isin(table.index).all(), seed
    for name, found in result.items():
        found = found.dropna()
        wanted = table[name][found.index]
        assert (found == wanted).all() if name == "time" else np.allclose(found, wanted), seed
    assert len(result.dropna()) >= ROWS - harmed, seed
    assert len(result) == ROWS or gone, seed
    return True


@pytest.mark.parametrize(
    "seeds", [range(100), pytest.param(range(100, 1000), marks=pytest.mark.slow)], ids=str
)
def test_damage_gives_the_right_frame_or_an_error(seeds, tmp_path):
    read = [check(seed, tmp_path) for seed in seeds]
    assert np.mean(read) > 0.5  # refusing everything would be no reader
