import random
import re
import shutil
from collections import Counter

import pytest
from PIL import Image

from boxadjuster import refine_dataset
from boxadjuster.datasets.guard import Files, Guard
from boxadjuster.jobs.log import Entry, Indexes, Logged, read_log
from boxadjuster.jobs.report import page as report
from boxadjuster.refinement.verdicts import OFF_PATTERN, OTHER_UNIT, decide
from boxadjuster_client import Box, Options, RefinedBox, Result
from boxadjuster_client.store import Record
from browsers import chromium
from drawing import EXAMPLES, MARKET, SIGN, STATION, row

MARKUP = '</script><b>&"<img src=x onerror=document.title=1>'


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 1320, "height": 800}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@pytest.fixture(scope="module")
def examples(refiner, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    refine_dataset(EXAMPLES / "images", EXAMPLES / "boxes", out, refiner=refiner, report=out / "r.html")
    return out


def counts(page, prefix):
    return {name: int(page.inner_text(f"#{prefix}-{name}").replace(",", "")) for name in ("keep", "ignore", "images")}


def in_label_files(out):
    files = list(out.glob("*.txt"))
    rows = Counter(line.endswith(",###") for file in files for line in file.read_text("utf-8").splitlines())
    return {"keep": rows[False], "ignore": rows[True], "images": len(files)}


def report_on(images, results, **options):
    """A report on made-up results for a.png."""
    out = images.parent
    with Guard(out, out / ".home", False) as guard:
        with report.report_writer(Files(guard, "report"), out / "r #1.html", **options) as add:
            for result in results:
                record = Record(key="k", image="a.png", options=Options(), boxes=[Box(points=MARKET)], result=result)
                add(Logged(Entry("a.png"), record, Indexes(str(images))))
        guard.commit({})
    return (out / "r #1.html").as_uri()


def result_of(*boxes):
    return Result(width=SIGN.width, height=SIGN.height, model_version="1", quality=1, boxes=list(boxes))


def test_the_most_doubtful_labels_come_first_and_nothing_else_is_needed(page, examples):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((examples / "r.html").as_uri())
    boxes = [box for record in read_log(examples / "boxadjuster-log.jsonl") for box in record.result.boxes]
    kept = sorted((box for box in boxes if box.verdict == "keep"), key=lambda box: box.p_label)
    assert page.locator("article .held .text").all_text_contents() == [box.text for box in kept[:60]]
    assert counts(page, "total") == in_label_files(examples)
    assert [url for url in requests if not url.startswith("data:")] == [(examples / "r.html").as_uri()]


def test_filters_and_the_page_survive_back_and_reload(page, examples):
    page.goto((examples / "r.html").as_uri())
    page.select_option("#verdict", "any")
    page.fill("#search", "signs_")
    page.fill("#keep_above", "0.8")
    page.mouse.wheel(0, 3000)
    page.wait_for_function("() => scrollY > 1000")
    page.click("#next")
    assert page.evaluate("scrollY") == 0
    second = page.inner_text("body")
    assert "61\u2013120 of" in second and "--keep-above 0.8" in second
    page.reload()
    assert page.inner_text("body") == second and page.input_value("#search") == "signs_"
    page.locator("article > a").nth(40).click()
    page.go_back()
    assert page.inner_text("body") == second
    page.wait_for_function("() => scrollY > 1000")
    page.go_back()
    assert page.inner_text("#position").startswith("1\u201360") and page.input_value("#verdict") == "any"


@pytest.mark.parametrize("options", [{}, {"only_reliable": True}])
def test_the_copied_flags_give_label_files_with_the_counts_shown(page, examples, refiner, tmp_path, options):
    out = shutil.copytree(examples, tmp_path / "out")
    job = EXAMPLES / "images", EXAMPLES / "boxes", out
    refine_dataset(*job, refiner=refiner, report=out / "r.html", **options)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto((out / "r.html").as_uri())
    qualities = sorted(record.result.quality for record in read_log(out / "boxadjuster-log.jsonl"))
    for name, value in {"keep_above": 0.85, "reliable_above": 0.6, "min_quality": qualities[2]}.items():
        page.fill(f"#{name}-number", str(value))
    promised = counts(page, "count")
    page.click("#copy")
    flags = re.findall(r"--(\S+) (\S+)", page.evaluate("navigator.clipboard.readText()"))
    limits = {name.replace("-", "_"): float(value) for name, value in flags}
    refine_dataset(*job, refiner=refiner, report=out / "r.html", **options, **limits)
    page.goto((out / "r.html").as_uri())
    assert promised == in_label_files(out) == counts(page, "total") and promised["images"] == 2


def test_ignored_boxes_that_a_format_cannot_mark_count_as_left_out(page, folders):
    ignored = RefinedBox(sources=[0], points=MARKET, verdict="ignore")
    page.goto(report_on(folders[0], [result_of(ignored)], marks_ignored=False))
    assert (page.inner_text("#total-ignore"), page.inner_text("#total-unmarked")) == ("0", "1")


def test_the_sliders_decide_as_the_refiner_does(page, folders):
    chance = random.Random(1)

    def probability():
        return chance.choice([0, 0.02, 0.5, 0.85, 1, round(chance.random(), 3), round(chance.random(), 3)])

    texts = ["", "EXIT", "EXIT", "exit", "E", "E\ufffdIT"]
    boxes = [
        RefinedBox(
            sources=[] if outcome == "found" else [0],
            points=MARKET,
            given_text=chance.choice(texts[:-1]),
            reading=chance.choice(texts),
            text_mode=chance.choice(["hint", "hint", "check", "trusted"]),
            outcome=outcome,
            text=chance.choice(texts[:-1]),
            reason=chance.choice(["", "", "", OTHER_UNIT]),
            text_reason=chance.choice(["", "", "", OFF_PATTERN]),
            contradicted=chance.random() < 0.1,
            foreign=chance.random() < 0.1,
            **{name: probability() for name in ("p_text", "p_box", "p_reading", "p_given")},
        )
        for outcome in chance.choices(["moved", "unchanged", "split", "joined", "found", "passed"], k=1500)
    ]
    logged = decide(result_of(*boxes), Options())
    page.goto(report_on(folders[0], [logged]))
    for _ in range(8):
        limits = {name: probability() for name in ("keep_above", "drop_below", "reliable_above")}
        for name, value in limits.items():
            page.fill(f"#{name}-number", str(value))
        expected = decide(logged.model_copy(deep=True), Options(**limits)).boxes
        shown = page.evaluate("boxes.map(box => [box.now.verdict, box.now.reliable])")
        assert shown == [[box.verdict, box.verdict == "keep" and box.text_reliable] for box in expected]
        assert counts(page, "count")["keep"] == sum(box.verdict == "keep" for box in expected)


def test_a_card_says_why_and_opens_the_whole_image_at_its_box(page, folders):
    texts = {"text": "BIUM", "given_text": "BIUM", "reading": "BLUMI", "text_reason": "the reading differs"}
    result = result_of(
        RefinedBox(sources=[], points=STATION, outcome="found", verdict="keep", text="Station", p_label=0.9),
        RefinedBox(sources=[0], points=MARKET, verdict="keep", p_box=0.9, p_label=0.2, score=0.66, **texts),
        RefinedBox(sources=[0], points=[(0, 0), (9, 0), (9, 9), (0, 9)], verdict="drop"),
        RefinedBox(sources=[0], points=[(20, 0), (29, 0), (29, 9), (20, 9)], verdict="ignore"),
    )
    page.goto(report_on(folders[0], [result]))
    card = page.locator("article").first.inner_text()
    for words in ("Label file: BIUM", "given “BIUM”, read “BLUMI”; the reading differs", "p_box 0.90", "score 0.66"):
        assert words in card
    page.locator("article > a").first.click()
    page.reload()
    kinds = page.locator("#whole polygon").evaluate_all("shapes => shapes.map(shape => shape.classList.value)")
    assert kinds == ["keep found", "keep chosen", "drop", "ignore", "input"]
    frame, chosen = page.locator("#whole").bounding_box(), page.locator("#whole .chosen").bounding_box()
    assert chosen["x"] + chosen["width"] / 2 == pytest.approx(frame["x"] + frame["width"] / 2, abs=3)
    page.get_by_text("Whole image").click()
    page.click("#whole .found")
    assert "Label file: Station" in page.inner_text("aside article")


def test_pictures_that_would_slow_the_page_lie_beside_it(page, folders, monkeypatch):
    monkeypatch.setattr(report, "EMBEDDED_BYTES", 0)
    address = report_on(folders[0], [result_of(RefinedBox(sources=[0], points=MARKET))])
    (picture,) = (folders[0].parent / "r #1.images").iterdir()
    assert Image.open(picture).size == SIGN.size
    with page.expect_request_finished(lambda request: request.url == picture.as_uri()):
        page.goto(address)
    assert page.is_hidden("#notice")
    picture.unlink()
    page.reload()
    page.get_by_text("in the folder r #1.images").wait_for()


def test_a_transcription_stays_text(page, folders, refiner):
    images, labels, out = folders
    (labels / "gt_a.txt").write_text(row(MARKET, MARKUP) + "1,1,1,1,1,1,1,1,flat\n")
    refine_dataset(images, labels / "gt_a.txt", out, refiner=refiner, report=out / "r.html")
    page.goto((out / "r.html").as_uri())
    page.fill("#search", "<b>&")
    assert page.locator(".text").all_inner_texts() == [MARKUP]
    page.click("article > a")
    assert (page.title(), page.locator("img").count()) == ("boxadjuster report", 0)
