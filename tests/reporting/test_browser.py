"""Pages as headless Chromium lays them out, each in a frame of a desktop's or a phone's width."""

import html
import json
import os
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")

WIDTHS = (1280, 360)
PAGES = ("intervals", "groups", "map", "slices", "sets", "risk")
FAULTY = '<img src="missing.png"><p style="width: 2000px; font-size: 6px">text</p>'
MEASURE = """
onload = () => document.body.textContent = JSON.stringify(Object.fromEntries(
  [...document.querySelectorAll("iframe")].map(({name, contentWindow: page}) => {
    const all = selector => [...page.document.querySelectorAll(selector)];
    const root = page.document.documentElement;
    return [name, {
      requests: page.performance.getEntriesByType("resource").map(entry => entry.name),
      overflow: root.scrollWidth - root.clientWidth,
      scrolling: all(".bqcp-table").filter(box => box.scrollWidth > box.clientWidth).length,
      hints: all(".bqcp-hint").filter(hint => hint.offsetHeight).length,
      pictures: all("img").map(picture => picture.naturalWidth && picture.width),
      smallest: Math.min(...all("p, td, dd, figcaption").map(
        text => parseFloat(page.getComputedStyle(text).fontSize))),
    }];
  })));
"""


@pytest.fixture(scope="module")
def measured(reports, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name in PAGES:
        reports[name].save(folder / f"{name}.html")
    (folder / "faulty.html").write_text(FAULTY)
    frames = [
        f'<iframe name="{name} {width}" src="{name}.html" width="{width}"></iframe>'
        for name in (*PAGES, "faulty")
        for width in WIDTHS
    ]
    (folder / "index.html").write_text(f"<script>{MEASURE}</script>{''.join(frames)}")

    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [
            CHROMIUM,
            *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
            *("--disable-background-networking", "--disable-component-update"),
            *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={tmp_path_factory.mktemp('profile')}",
            *("--dump-dom", f"http://127.0.0.1:{server.server_port}/"),
        ]
        try:
            dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
        finally:
            server.shutdown()
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom.stdout, re.S)[1]))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("name", PAGES)
def test_a_page_fetches_nothing_and_fits_the_screen(measured, name, width):
    page = measured[f"{name} {width}"]
    assert page["requests"] == []
    assert page["overflow"] == 0
    assert page["scrolling"] <= page["hints"]
    assert min(page["pictures"]) >= 300
    assert page["smallest"] >= 12


def test_the_measurements_catch_a_faulty_page(measured):
    page = measured["faulty 360"]
    assert page["requests"]
    assert page["overflow"] > 0
    assert page["pictures"] == [0]
    assert page["smallest"] < 12
