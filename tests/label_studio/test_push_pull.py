"""`push` and `pull` with a real Label Studio. Annotations are made through its API, as its editor would send them."""

import io
import json
import os
import uuid
from collections import Counter

import numpy as np
import pytest
from PIL import ExifTags, Image

import servers
from boxadjuster import refine_dataset
from boxadjuster.jobs.label_studio.prelabels import prelabel
from boxadjuster.jobs.label_studio.project import parse_config
from boxadjuster.jobs.label_studio.pull import corrected_boxes, pull
from boxadjuster.jobs.label_studio.push import push
from boxadjuster.jobs.label_studio.server import Studio
from boxadjuster.jobs.log import read_log
from boxadjuster_client import InputError, RefinedBox, shapes
from boxadjuster_client.formats import find_label_files
from boxadjuster_client.formats.label_studio_regions import read_result
from drawing import EXAMPLES, MARKET, ROOT, ROUGH_MARKET, SIGN, encoded, row
from studios import tasks_of

pytestmark = pytest.mark.xdist_group("label-studio")

DOCUMENTED = (ROOT / "docs/label-studio.md").read_text("utf-8").split("```xml")[1].split("```")[0]


@pytest.fixture(scope="module")
def server(access):
    with Studio(access["LABEL_STUDIO_URL"] + "/projects/1/data?tab=2", access["LABEL_STUDIO_API_KEY"]) as server:
        yield server


@pytest.fixture
def title():
    return f"signs {uuid.uuid4().hex[:8]}"


@pytest.fixture
def run(refiner, tmp_path):
    """Refines the first boxes of the examples into tmp_path/out."""
    (tmp_path / "boxes").mkdir()
    for file in (EXAMPLES / "boxes").iterdir():
        (tmp_path / "boxes" / file.name).write_text("".join(file.read_text().splitlines(keepends=True)[:5]))

    def run(**options):
        summary = refine_dataset(EXAMPLES / "images", tmp_path / "boxes", tmp_path / "out", refiner=refiner, **options)
        assert not summary.errors
        return tmp_path / "out"

    return run


def pushed_tasks(studio, pushed):
    assert not pushed.errors
    return tasks_of(studio, pushed.address.split("/")[-2])


def edited(entries, text=None, kind=None):
    """The first region with another text or class."""
    entries = [entry | {"origin": "prediction"} for entry in json.loads(json.dumps(entries))]
    for entry in entries:
        if entry["id"] == entries[0]["id"]:
            entry["value"] |= {
                key: [new]
                for key, new in (("text", text), ("labels", kind))
                if key in entry["value"] and new is not None
            }
    return entries


def submit(studio, task, text=None, kind="Text", **fields):
    result = edited(task["predictions"][0]["result"], text, kind)
    studio.post(f"/api/tasks/{task['id']}/annotations/", json={"result": result, **fields})


def texts_in(path):
    return [region.label for file in find_label_files(path) for page in file.pages() for region in page.regions]


def test_the_most_doubtful_images_go_first_and_none_goes_twice(studio, server, run, title, monkeypatch):
    monkeypatch.setattr("boxadjuster.jobs.label_studio.server._PAGE", 2)
    monkeypatch.setattr("boxadjuster.jobs.label_studio.push._BATCH_FILES", 2)
    out = run()
    counts = [(pushed := push(server, EXAMPLES / "images", out, title, worst)).counts for worst in (1, 1, None, None)]
    assert [(n["added"], n["unchanged"]) for n in counts] == [(1, 0), (0, 1), (3, 1), (0, 4)]
    means = {
        record.image: np.mean([box.p_label for box in record.result.boxes if box.verdict != "drop"])
        for record in read_log(out / "boxadjuster-log.jsonl")
    }
    tasks = pushed_tasks(studio, pushed)
    assert [task["data"]["file"] for task in tasks] == sorted(means, key=means.get)
    for task in tasks:
        assert len(task["predictions"]) == 1
        assert studio.get(task["data"]["ocr"]).content == (EXAMPLES / "images" / task["data"]["file"]).read_bytes()
    assert len(studio.get(f"/api/projects/{tasks[0]['project']}/file-uploads?all=true").json()) == 4


def test_new_results_replace_only_the_pre_labels_that_nobody_has_begun(studio, server, run, title):
    before = pushed_tasks(studio, push(server, EXAMPLES / "images", run(), title))
    submit(studio, before[0])
    studio.post(f"/api/tasks/{before[1]['id']}/drafts", json={"result": before[1]["predictions"][0]["result"]})
    pushed = push(server, EXAMPLES / "images", run(keep_above=1), title)
    assert pushed.counts == {"begun": 2, "updated": 2}
    results = [
        [[p["result"] for p in task["predictions"]] for task in tasks]
        for tasks in (before, pushed_tasks(studio, pushed))
    ]
    assert [old == new for old, new in zip(*results, strict=True)] == [True, True, False, False]
    assert all(len(predictions) == 1 for predictions in results[1])


@pytest.mark.parametrize(("to", "name"), [(None, ""), ("coco", "instances.json")])
def test_corrections_reach_the_label_files_and_outlive_other_thresholds(studio, server, run, title, to, name):
    out = run(to=to)
    tasks = pushed_tasks(studio, push(server, EXAMPLES / "images", out, title))
    assert pull(server, out, title).counts["images"] == 0
    submit(studio, tasks[0], "superseded")
    submit(studio, tasks[0], 'Café, "5"')
    submit(studio, tasks[1], "agreed", ground_truth=True)
    submit(studio, tasks[1], "disputed")
    submit(studio, tasks[2], "skipped", was_cancelled=True)
    pulled = pull(server, out, str(tasks[0]["project"]))
    assert not pulled.errors and pulled.counts["images"] == pulled.counts["several"] == 2
    files = {path: path.read_bytes() for path in out.glob("*.*") if path.is_file()}
    assert not pull(server, out, title).errors and {path: path.read_bytes() for path in files} == files
    for _ in range(2):
        texts = set(texts_in(out / name))
        assert texts >= {'Café, "5"', "agreed"} and not texts & {"superseded", "disputed", "skipped"}
        run(to=to, keep_above=1, min_quality=1)
    assert push(server, EXAMPLES / "images", out, title).counts["corrected"] == 2


def test_pulling_again_does_not_undo_a_later_edit_of_the_label_file(studio, server, run, title):
    out = run()
    (task,) = pushed_tasks(studio, push(server, EXAMPLES / "images", out, title, 1))
    submit(studio, task, "annotated")
    pull(server, out, title)
    file = out / f"res_{task['data']['file'].removesuffix('.jpg')}.txt"
    file.write_text(text := file.read_text("utf-8").replace("annotated", "edited"), "utf-8")
    assert not pull(server, out, title).errors and file.read_text("utf-8") == text
    submit(studio, task, "annotated again")
    assert "--overwrite" in pull(server, out, title).errors[0] and file.read_text("utf-8") == text
    assert not pull(server, out, title, overwrite=True).errors and "annotated again" in texts_in(file)


def test_a_browser_is_given_the_pixels_that_were_refined(studio, server, refiner, folders, title):
    images, labels, out = folders
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    (images / "b.jpg").write_bytes(encoded(SIGN.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif, quality=95))
    (images / "größe #1%.tif").write_bytes(encoded(SIGN, "TIFF"))
    for stem in ("b", "größe #1%"):
        (labels / f"res_{stem}.txt").write_text(row(ROUGH_MARKET))
    refine_dataset(images, labels, out, refiner=refiner)
    (images / "a.png").write_bytes(encoded(SIGN.rotate(180)))
    pushed = push(server, images, out, title)
    assert "a.png: it is gone, or has changed" in pushed.errors.pop()
    tasks = pushed_tasks(studio, pushed)
    assert len(tasks) == 2
    for task in tasks:
        shown = Image.open(io.BytesIO(studio.get(task["data"]["ocr"]).content))
        assert shown.format in {"JPEG", "PNG"} and not shown.getexif()
        assert np.abs(np.asarray(shown, float) - np.asarray(SIGN)).mean() < 2


def test_other_images_or_a_project_that_would_hide_the_verdicts_are_refused(studio, server, run, title):
    out, project = run(), studio.post("/api/projects/", json={"title": title, "label_config": DOCUMENTED}).json()
    for change, cause in (
        ({"label_config": DOCUMENTED.replace("Ignore", "Other")}, 'add <Label value="Ignore"/>'),
        ({"label_config": DOCUMENTED, "show_collab_predictions": False}, "would not see these"),
    ):
        studio.patch(f"/api/projects/{project['id']}/", json=change)
        with pytest.raises(InputError, match=cause):
            push(server, EXAMPLES / "images", out, title)
    with pytest.raises(InputError, match="does not hold the images"):
        push(server, ROOT / "docs", out, title[:-1])
    assert not tasks_of(studio, project["id"])
    with pytest.raises(InputError, match="no project called"):
        pull(server, out, title[:-1])


def test_the_command_names_what_is_wrong_and_not_the_token(access, run):
    arguments = "label-studio", "push", EXAMPLES / "images", run()
    for changes, cause in (
        ({"LABEL_STUDIO_API_KEY": "a.wrong.secret"}, "refused LABEL_STUDIO_API_KEY"),
        ({"LABEL_STUDIO_URL": access["LABEL_STUDIO_URL"].removeprefix("http://")}, "with its scheme"),
    ):
        done = servers.cli(*arguments, env=os.environ | access | changes)
        assert done.returncode == 1 and cause in done.stderr and "secret" not in done.stderr
        assert done.stderr.count("\n") == 1


def prediction_of(verdict):
    box = RefinedBox(sources=[0], points=MARKET, text="guess", verdict=verdict, reason="unreadable")
    return prelabel(box, "r0", SIGN.size, parse_config(DOCUMENTED))


@pytest.mark.parametrize(
    ("verdict", "text", "kind", "label"),
    [
        ("keep", None, None, "guess"),
        ("keep", " typed ", None, "typed"),
        ("keep", "typed", "Ignore", "###"),
        ("keep", "###", None, "###"),
        ("ignore", None, None, "###"),
        ("ignore", "", None, "###"),
        ("ignore", "typed", None, "typed"),
        ("ignore", None, "Text", "guess"),
    ],
)
def test_what_a_person_did_to_a_region_decides_its_label(verdict, text, kind, label):
    prediction = prediction_of(verdict)
    (box,) = corrected_boxes(edited(prediction, text, kind), prediction, SIGN.size, Counter())
    assert box.text == label and np.allclose(box.points, MARKET, atol=0.01)


def test_a_polygon_drawn_anticlockwise_comes_back_clockwise():
    drawn = [
        entry | {"value": entry["value"] | {"points": [[10, 10], [10, 30], [50, 30], [50, 10]]}}
        for entry in prediction_of("keep")
    ]
    (box,) = corrected_boxes(drawn, [], (100, 100), Counter())
    assert box.points == shapes.rectangle(10, 10, 50, 30)


def test_what_a_person_submitted_is_not_taken_for_a_spotters_by_its_score():
    prediction = prediction_of("keep")
    assert [read_result(entries, SIGN.size)[0].score for entries in (prediction, edited(prediction))] == [0, None]


def test_coordinates_may_be_quoted_but_not_missing():
    value = {"x": "10", "y": "20.5", "width": "30", "height": 10}
    assert read_result([{"value": value}], (100, 100))[0].points == shapes.rectangle(10, 20.5, 40, 30.5)
    with pytest.raises(ValueError, match="has None where a coordinate should be"):
        read_result([{"value": value | {"x": None}}], (100, 100))
