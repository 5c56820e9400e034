"""The HTML book, built afresh and read in a browser."""

import io
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import numpy as np
import pytest
from conftest import ROOT
from PIL import Image

from tbmlib.notebook import outputs

CELLS = runpy.run_path(str(ROOT / "docs/book/cells.py"))
PHONE, TABLET, DESKTOP = 375, 900, 1366

# What sticks out of the text's column with no way to scroll to it, and what needs scrolling.
MEASURE = """() => {
    const edge = document.querySelector("article").getBoundingClientRect().right + 1;
    const all = (selector) => [...document.querySelectorAll(`article :is(${selector})`)];
    const scrolls = (e) => e.tagName != "ARTICLE" && (e.scrollWidth > e.clientWidth + 1
        && getComputedStyle(e).overflowX == "auto" || scrolls(e.parentElement));
    const wide = all("table, img").filter((e) => e.getBoundingClientRect().right > edge);
    const named = (elements) => elements.map((e) => e.alt || e.innerText.slice(0, 60));
    const lines = (e) => new Set([...e.getClientRects()].map((box) => box.top)).size;
    return {
        overflow: document.documentElement.scrollWidth > innerWidth,
        clipped: named(wide.filter((e) => !scrolls(e))),
        scrolling: named(wide.filter(scrolls)),
        broken: named(all(".unbroken").filter((e) => lines(e) > 1)),
        crowded: named(all("td").filter((e) => parseFloat(getComputedStyle(e).paddingLeft) < 2)),
    };
}"""


def shown(source):
    cell = {"id": "1", "source": source, "metadata": {}, "outputs": ["its output"]}
    *method, last = CELLS["folded"](cell)
    assert (last["source"], last["outputs"]) == (source, ["its output"])
    in_view = method if "hide-input" in last["metadata"].get("tags", []) else [last]
    return "".join(cell["source"] for cell in in_view)


@pytest.mark.parametrize(
    ("source", "in_view"),
    [
        ("import numpy\n\ndata = begin(globals())", ""),
        ('say(f"""It is\n{x}.""")', ""),
        ('for x in xs:\n    say(f"It is {x}.")', ""),
        ('x = fit(y)  # why\nsay(f"""It is\n{x}.""")\nx', "x = fit(y)  # why\nx"),
        ('if y:\n    x = fit(y)\n    say(f"{x}")', "if y:\n    x = fit(y)\n    say(...)"),
        (
            'def f(x):\n    """Doc."""\n    return x\nsay(f(1))',
            'def f(x):\n    """Doc."""\n    return x',
        ),
        ("import numpy\nx = fit(y)", "import numpy\nx = fit(y)"),
    ],
)
def test_wording_is_folded_and_the_method_is_not(source, in_view):
    assert shown(source) == in_view


def test_p_values_are_kept_whole_in_prose_and_tables_but_code_is_untouched():
    def kept(kind, text):
        return re.findall(
            '"unbroken">(.*?)<', CELLS["tidied"]({"data": {kind: text}})["data"][kind]
        )

    assert kept("text/markdown", "So p = 1.2e-07, or p = 0.08.") == ["p = 1.2e-07", "p = 0.08"]
    assert kept("text/html", "<td>3e-05</td>") == ["3e-05"]
    assert kept("text/markdown", "```python\np = 1e-05\n```") == []


def test_a_number_at_the_start_of_a_line_opens_no_list(monkeypatch):
    said = []
    monkeypatch.setattr(outputs, "display", said.append)
    outputs.say("- Better:\n2.\n- Worse:\n3 and 4.")
    assert said[0].data == "- Better: 2.\n- Worse:\n3 and 4."


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the path")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def book(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("book")
    options = [
        "--quiet",
        "--fail-on-warning",
        "--conf-dir",
        "docs",
        "--doctree-dir",
        folder / "trees",
    ]
    build = [sys.executable, "-m", "sphinx", *options, ".", folder / "book"]
    done = subprocess.run(build, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder / "book"


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(offline=True, reduced_motion="reduce"), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@pytest.mark.slow
@pytest.mark.parametrize("width", [PHONE, TABLET])
def test_both_menus_open_and_lead_somewhere(book, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((book / "notebooks/90_scorecard.html").as_uri())
    page.locator(".secondary-toggle:visible").click()
    page.locator("dialog[open]").get_by_role("link", name="The rule").click(timeout=5000)
    assert page.url.endswith("#the-rule")
    page.reload()
    page.locator(".primary-toggle:visible").click()
    page.locator("dialog[open]").get_by_role("link", name="50 · The leaderboard").click(
        timeout=5000
    )
    page.wait_for_url("**/50_leaderboard.html")


@pytest.mark.slow
def test_the_example_report_opens_from_the_manual(book, page):
    page.goto((book / "index.html").as_uri())
    page.locator(".bd-sidebar-primary").get_by_role("link", name="Drive reports").click()
    page.locator("article a[href$='report.html']").first.click()
    page.wait_for_url("**/docs/book/report.html", timeout=5000)
    assert page.locator("h1").is_visible()


@pytest.mark.slow
def test_every_page_fits_and_every_link_leads_somewhere(book, page):
    pages = [book / "README.html", *book.glob("docs/*.html"), *book.glob("notebooks/*.html")]
    assert len(pages) > 30
    links, faults = set(), []
    for path in pages:
        page.goto(path.as_uri())
        links |= set(page.evaluate("[...document.links].map((link) => link.href)"))
        links |= set(page.evaluate("[...document.images].map((image) => image.src)"))
        assert "Author name not set" not in page.content()
        assert not page.locator("article li:empty").count(), path.name
        for width in (PHONE, TABLET, DESKTOP):
            page.set_viewport_size({"width": width, "height": 800})
            found = page.evaluate(MEASURE)
            if width < DESKTOP:
                del found["scrolling"]
            faults += [(path.name, width, *fault) for fault in found.items() if fault[1]]
    assert not faults

    anchors = {}
    for link in (urlsplit(link) for link in links if link.startswith("file:")):
        target = Path(url2pathname(link.path))
        assert target.is_file() and target.is_relative_to(book), link
        if link.fragment:
            if target not in anchors:
                anchors[target] = re.findall(r'id="([^"]+)"', target.read_text("utf-8"))
            assert unquote(link.fragment) in anchors[target], link


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["light", "dark"])
@pytest.mark.parametrize("name", ["31_your_log", "32_your_rings", "50_leaderboard"])
def test_each_line_of_an_output_shows_from_its_start(book, page, name, mode):
    """Judged by the pixels, since what hid it was a background of the text's own colour."""
    page.add_init_script(f"localStorage.mode = localStorage.theme = '{mode}'")
    page.goto((book / f"notebooks/{name}.html").as_uri())
    assert page.locator("html").get_attribute("data-theme") == mode
    blocks = page.locator(".text_html :is(p, table):visible").all()
    assert len(blocks) > 1
    for block in blocks[:12]:
        ink = block.evaluate("(e) => getComputedStyle(e.querySelector('td') ?? e).color")
        ink = np.mean([float(part) for part in re.findall(r"[\d.]+", ink)[:3]])
        pixels = np.asarray(Image.open(io.BytesIO(block.screenshot())).convert("L"), float)
        paper = np.median(pixels[:, :60], axis=0)  # of each column of pixels at the lines' start
        assert np.abs(paper - ink).min() > 100, block.inner_text()[:60]
