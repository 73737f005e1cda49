"""The ML backend, with a real Label Studio server."""

import httpx
import pytest
from fastapi.testclient import TestClient
from PIL import Image

import servers
from boxadjuster.api.app import create_app
from boxadjuster.api.settings import Settings
from boxadjuster.jobs.label_studio.prelabels import prelabel
from boxadjuster.jobs.label_studio.project import parse_config
from boxadjuster_client import RefinedBox
from boxadjuster_client.formats.label_studio_regions import read_result
from drawing import MARKET, ROUGH_MARKET, ROUGH_STATION, SIGN, SIGN_PNG, STATION, encoded, iou
from studios import BACKEND_KEY, LEGACY_TOKEN, connect, tasks_of

pytestmark = pytest.mark.xdist_group("label-studio")

CONFIG = """<View>
  <Image name="picture" value="$scan"/>
  <Labels name="kind" toName="picture"><Label value="Print"/><Label value="Hand"/></Labels>
  <Rectangle name="rect" toName="picture"/>
  <Polygon name="outline" toName="picture"/>
  <TextArea name="words" toName="picture" perRegion="true"/>
</View>"""


def rectangle_entries(points=ROUGH_MARKET, **shared):
    (left, top), _, (right, bottom), _ = points
    value = {"x": left / 4.8, "y": top / 2, "width": (right - left) / 4.8, "height": (bottom - top) / 2, "rotation": 0}
    shared = {"id": "w0", "to_name": "picture", "original_width": 480, "original_height": 200} | shared
    return [
        {**shared, "from_name": "rect", "type": "rectangle", "value": value},
        {**shared, "from_name": "kind", "type": "labels", "value": {**value, "labels": ["Hand"]}},
    ]


@pytest.fixture(scope="module")
def project(studio, backend):
    """Tasks that were imported before the backend was connected, by what they hold."""
    number = studio.post("/api/projects/", json={"title": "signs", "label_config": CONFIG}).json()["id"]
    images = {"spotted": SIGN_PNG, "converted": SIGN_PNG, "bare": SIGN_PNG}
    images["blank"] = encoded(Image.new("RGB", SIGN.size, "white"))
    for name, data in images.items():
        studio.post(f"/api/projects/{number}/import", files={"file": (f"a {name}.png", data)})
    tasks = dict(zip(images, (task["id"] for task in tasks_of(studio, number)), strict=True))
    for name, version in (("spotted", "spotter"), ("converted", "boxadjuster")):
        prediction = {"task": tasks[name], "model_version": version, "result": rectangle_entries()}
        studio.post("/api/predictions/", json=prediction)
    studio.patch(f"/api/projects/{number}/", json={"model_version": "spotter"})  # as an import of tasks leaves it
    connection = connect(studio, number, backend)
    servers.wait_until(lambda: studio.get(f"/api/projects/{number}/").json()["model_version"] != "spotter", 20)
    return number, tasks, connection


def check(entries, kinds):
    (region,) = read_result(entries, SIGN.size)
    assert (region.id, region.text) == ("w0", "MARKET") and iou(region.points, MARKET) > 0.8
    assert [entry["from_name"] for entry in entries] == kinds and entries[1]["value"]["labels"] == ["Hand"]


def test_an_annotator_is_given_the_refined_boxes(studio, project):
    task = studio.get(f"/api/projects/{project[0]}/next/").json()
    (prediction,) = task["predictions"]
    assert task["id"] == project[1]["spotted"]
    check(prediction["result"], ["outline", "kind", "words"])


@pytest.fixture(scope="module")
def retrieved(studio, project):
    """The backend's predictions for each task, after they were asked for twice."""
    number, tasks, _ = project
    for _ in range(2):
        action = {"id": "retrieve_tasks_predictions", "project": number}
        studio.post("/api/dm/actions/", params=action, json={"selectedItems": {"all": True, "excluded": []}})
    stored = {name: studio.get("/api/predictions/", params={"task": task}).json() for name, task in tasks.items()}
    return {
        name: [prediction["result"] for prediction in found if prediction["model_version"].startswith("boxadjuster ")]
        for name, found in stored.items()
    }


def test_imported_boxes_are_refined_once_and_no_empty_prediction_is_stored(retrieved):
    (refined,) = retrieved["spotted"]
    check(refined, ["outline", "kind", "words"])
    assert retrieved["converted"] == [rectangle_entries()] and retrieved["blank"] == []


def test_a_task_without_predictions_gets_found_text(retrieved):
    (found,) = retrieved["bare"]
    regions = {region.text: region.points for region in read_result(found, SIGN.size)}
    assert regions.keys() == {"MARKET", "Station"}
    assert iou(regions["MARKET"], MARKET) > 0.7 and iou(regions["Station"], STATION) > 0.7


def test_a_persons_later_choice_of_pre_labels_stays(studio, project, backend):
    path = f"/api/projects/{project[0]}/"
    studio.patch(path, json={"model_version": "spotter"})
    assert studio.get("/api/ml/", params={"project": project[0]}).json()[0]["state"] == "CO"
    assert studio.get(path).json()["model_version"] == "spotter"
    studio.patch(path, json={"model_version": "refiner"})


def suggestions(studio, project, context):
    body = {"task": project[1]["bare"], "context": {"result": context}}
    return studio.post(f"/api/ml/{project[2]}/interactive-annotating", json=body).json()["data"]["result"]


def test_only_the_box_just_drawn_is_refined_and_transcribed(studio, project):
    accepted = suggestions(studio, project, rectangle_entries(ROUGH_STATION, id="first", origin="manual"))
    check(suggestions(studio, project, accepted + rectangle_entries(origin="manual")), ["rect", "kind", "words"])
    assert accepted and suggestions(studio, project, accepted) == []


def test_a_box_drawn_while_another_waited_comes_back_unmoved(studio, project):
    waiting = rectangle_entries(ROUGH_STATION, id="first", origin="manual")
    reply = suggestions(studio, project, waiting + rectangle_entries(origin="manual"))
    assert [entry["value"] for entry in reply[:2]] == [entry["value"] for entry in waiting]
    check(reply[2:], ["rect", "kind", "words"])


def test_a_doubtful_region_keeps_its_best_guess_and_says_why():
    texts = {"text": "BIUM", "given_text": "BIUM", "reading": "BLUMI"}
    box = RefinedBox(sources=[0], points=MARKET, verdict="ignore", reason="unreadable", p_label=0.1, **texts)
    for config, marked in ((CONFIG, False), (CONFIG.replace("Hand", "Ignore"), True)):
        entries = prelabel(box, "w0", SIGN.size, parse_config(config))
        (region,) = read_result(entries, SIGN.size)
        assert (region.text, region.score, region.ignore) == ("BIUM", 0.1, marked)
        assert entries[0]["meta"] == {"text": ["unreadable; given “BIUM”, read “BLUMI”"]}


@pytest.mark.parametrize(
    ("path", "token", "cause"),
    [
        ("", None, "set LABEL_STUDIO_API_KEY"),
        ("", "wrong", "refused LABEL_STUDIO_API_KEY"),
        ("", "wrong.access.token", "refused LABEL_STUDIO_API_KEY"),
        ("", f"Token {LEGACY_TOKEN}", "the token alone"),
        ("/elsewhere", LEGACY_TOKEN, "check LABEL_STUDIO_URL"),
        (None, LEGACY_TOKEN, "set LABEL_STUDIO_URL"),
    ],
)
def test_setup_refuses_settings_that_could_fetch_no_image(studio, project, monkeypatch, path, token, cause):
    monkeypatch.setattr("boxadjuster.api.label_studio._SETUP_SECONDS", 60)
    url = None if path is None else f"{studio.base_url}{path}"
    with TestClient(create_app(Settings(label_studio_url=url, label_studio_api_key=token))) as service:
        reply = service.post("/label-studio/setup", json={"project": f"{project[0]}.1", "schema": CONFIG})
    assert reply.status_code == 422 and cause in reply.json()["detail"]


def test_no_other_host_or_route_is_asked_for_an_image(backend, service):
    links = [service.url + "/metrics", "/api/users/", "/data/upload/1/../../../api/users/", "file:///sign.png"]
    tasks = [{"id": 1, "data": {"scan": link}, "predictions": [{"result": rectangle_entries()}]} for link in links]
    before = service.log()
    body = {"tasks": tasks, "label_config": CONFIG}
    reply = httpx.post(backend.url + "/label-studio/predict", json=body, auth=("", BACKEND_KEY))
    assert reply.json() == {"results": [[]] * 4}
    assert backend.log().count("no other host is asked") == 4 and service.log() == before


def test_controls_are_taken_from_the_projects_own_tags():
    tags = '<Image name="i" value="$f"/><RectangleLabels name="r" toName="i"><Label value="W"/></RectangleLabels>'
    config = parse_config(f"<View>{tags}</View>")
    assert (config.field, config.classes, config.controls.text) == ("f", ("W",), None)
    assert (config.controls.shape, config.controls.shape_type) == ("r", "rectanglelabels")
