"""Follows docs/label-studio.md in a real browser: from a spotter's files to corrected labels, with the smart tool."""

import os
import re
import shlex

import pytest

import servers
from browsers import chromium
from drawing import ROOT, draw, encoded, iou, row, shifted
from studios import BACKEND_KEY, EMAIL, PASSWORD

pytestmark = pytest.mark.xdist_group("label-studio")

WORDS = {"MARKET": (60, 40), "Station": (380, 40), "HARBOUR": (60, 220), "Garden": (380, 220)}
PICTURE, BOXES = draw(WORDS, size=(640, 320))


def as_documented(start, folder, access):
    (line,) = re.findall(rf"^ +boxadjuster ({start} .*)$", (ROOT / "docs/label-studio.md").read_text("utf-8"), re.M)
    done = servers.cli(*shlex.split(line), cwd=folder, env=os.environ | access)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def page(studio):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 900}, base_url=str(studio.base_url))
        page.set_default_timeout(90_000)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        page.goto("/user/login")
        page.fill("[name=email]", EMAIL)
        page.fill("[name=password]", PASSWORD)
        page.click("button[type=submit]")
        yield page


def connect_model(page, project, backend):
    page.goto(project.replace("/data", "/settings/ml"))
    page.get_by_text("Connect Model").click()
    page.fill("[name=title]", "refiner")
    page.fill("[name=url]", backend.url + "/label-studio")
    page.get_by_text("No Authentication").first.click()
    page.get_by_text("Basic Authentication").last.click()
    page.fill("[name=basic_auth_user]", "any")
    page.fill("[name=basic_auth_pass]", BACKEND_KEY)
    page.get_by_text("Interactive preannotations").last.click()
    page.get_by_text("Validate and Save").click()
    page.get_by_text("Connected", exact=True).wait_for()


def draw_roughly(page, word):
    """Returns the ids of the regions that went to the backend, and of those that came back."""
    frame = page.locator(".konvajs-content").first.bounding_box()
    scale = frame["width"] / PICTURE.width
    first, _, last, _ = shifted(BOXES[word], left=14, top=-7, right=9, bottom=-3)
    with page.expect_response("**/interactive-annotating") as reply:
        page.mouse.move(frame["x"] + scale * first[0], frame["y"] + scale * first[1])
        page.mouse.down()
        page.mouse.move(frame["x"] + scale * last[0], frame["y"] + scale * last[1], steps=4)
        page.mouse.up()
    page.locator(f"input[value={word}]").wait_for()
    bodies = reply.value.request.post_data_json["context"], reply.value.json()["data"]
    return [{entry["id"] for entry in body["result"]} for body in bodies]


def labels_in(path):
    rows = (line.split(",", 8) for line in path.read_text("utf-8").splitlines())
    return {text: list(zip(map(float, n[::2]), map(float, n[1::2]), strict=True)) for *n, text in rows}


def test_from_a_spotters_files_to_corrected_labels(page, access, backend, tmp_path):
    folder = tmp_path / f"signs-{backend.port}"
    for name in ("images", "boxes"):
        (folder / name).mkdir(parents=True)
    (folder / "images/a.png").write_bytes(encoded(PICTURE))
    rough = (shifted(BOXES[word], left=12, top=-5, right=9) for word in ("MARKET", "Station"))
    (folder / "boxes/res_a.txt").write_text("".join(map(row, rough)))
    as_documented("refine", folder, access)
    refined = labels_in(folder / "out/res_a.txt")
    project = re.search(r"http\S+", as_documented("label-studio push", folder, access))[0]

    connect_model(page, project, backend)
    page.goto(project)
    page.get_by_text("Label All Tasks").click()
    text = page.locator("input[value=Station]")
    text.click()
    text.fill("Stätion, Nord")
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    page.get_by_text("Auto-Annotation").click()
    page.get_by_text("Auto-Accept Suggestions").click()
    page.locator("button[class*=tool_smart]").first.click()
    page.get_by_text("Text", exact=True).first.click()
    (first,), _ = draw_roughly(page, "HARBOUR")
    sent, answered = draw_roughly(page, "Garden")
    assert first in sent and answered == sent - {first}
    with page.expect_response(lambda reply: reply.request.method == "POST" and "/annotations" in reply.url):
        page.get_by_text("Submit", exact=True).click()

    assert "1 accepted, 1 changed, 2 drawn, 0 deleted" in as_documented("label-studio pull", folder, access)
    corrected = labels_in(folder / "out/res_a.txt")
    assert list(corrected) == ["MARKET", "Stätion, Nord", "HARBOUR", "Garden"]
    assert [corrected["MARKET"], corrected["Stätion, Nord"]] == list(refined.values())
    assert all(iou(corrected[word], BOXES[word]) > 0.75 for word in ("HARBOUR", "Garden"))
    as_documented("refine", folder, access)
    assert labels_in(folder / "out/res_a.txt") == corrected
