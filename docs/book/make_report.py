"""Make the book's report and its first screen: `python docs/book/make_report.py`.

It needs the field data, and Chromium for the screenshot.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from tbmlib.data.tunnels import guangzhou_rings

HERE = Path(__file__).resolve().parent
NAME = "Guangzhou–Foshan railway"
ABOUT = (
    "Rings: Tao Yan, Data in Brief 45 (2022) 108726, CC BY 4.0. The logged ground is "
    "model-labelled, digitised from its Fig. 2. The two drives are inferred."
)

with tempfile.TemporaryDirectory() as folder:
    work = Path(folder)
    guangzhou_rings().to_csv(work / "rings.csv", index=False)
    drives = {"drives": {NAME: {"notebook": 32, "path": "rings.csv", "about": ABOUT}}}
    (work / "drives.yaml").write_text(yaml.safe_dump(drives), encoding="utf-8")
    batch = ["run", work / "drives.yaml", "--out", work / "out"]
    subprocess.run([sys.executable, "-m", "tbmlib", *batch], check=True)
    page = Path(shutil.copy(next(work.glob("out/*/report.html")), HERE))
    # The sandbox cannot start as root, and this page holds no code.
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking"
    screen = ["--hide-scrollbars", "--window-size=1200,690", f"--screenshot={HERE / 'report.png'}"]
    subprocess.run(["chromium", *options.split(), *screen, page.as_uri()], check=True)
