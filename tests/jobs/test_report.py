import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from drawing import EXAMPLES, MARKET, row
from servers import cli, need

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MARKUP = '</script><b>&"<img src=x onerror=document.title=1>'


@pytest.fixture(scope="module")
def page():
    path = need(shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=FLAGS, chromium_sandbox=os.geteuid() != 0
        ).new_page()


def test_the_report_counts_pages_filters_and_needs_nothing_else(page, tmp_path):
    done = cli("refine", EXAMPLES / "images", EXAMPLES / "boxes", "--out", tmp_path, "--report", tmp_path / "r.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "r.html").as_uri())
    total, kept = page.locator("#totals b").all_inner_texts()[:2]
    assert f"with {total} boxes" in done.stdout and f"{kept} keep" in done.stdout
    assert page.locator("article").count() == page.locator("polygon.after").count() == 60
    assert page.locator("polygon.step").count() > 60
    scores = [abs(float(text.split()[1]) - 0.5) for text in page.locator("article small").all_inner_texts()]
    assert scores[0] < scores[-1] and scores == pytest.approx(sorted(scores), abs=0.011)
    page.click("#next")
    assert page.inner_text("#position") == f"61\u2013120 of {total}"
    page.select_option("#verdict", "keep")
    assert page.inner_text("#position").endswith(f"of {kept}")
    assert [url for url in requests if not url.startswith("data:")] == [(tmp_path / "r.html").as_uri()]


def test_a_transcription_stays_text(page, folders):
    images, labels, out = folders
    (labels / "gt_a.txt").write_text(row(MARKET, MARKUP) + "1,1,1,1,1,1,1,1,flat\n")
    cli("refine", images, labels / "gt_a.txt", "--out", out, "--report", out / "r.html")
    page.goto((out / "r.html").as_uri())
    page.fill("#search", "<b>&")
    assert page.locator(".text").all_inner_texts() == [MARKUP]
    assert (page.title(), page.locator("img").count()) == ("boxadjuster report", 0)
