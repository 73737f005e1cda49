"""The ML backend, with a real Label Studio server."""

import httpx
import pytest

import servers
from boxadjuster.api.label_studio import parse_config
from boxadjuster_client.formats.label_studio_regions import read_result
from drawing import MARKET, ROUGH_MARKET, SIGN, SIGN_PNG, iou

TOKEN, KEY = "0123456789abcdef0123456789abcdef01234567", "backend-key"
CONFIG = """<View>
  <Image name="picture" value="$scan"/>
  <Labels name="kind" toName="picture"><Label value="Print"/><Label value="Hand"/></Labels>
  <Rectangle name="rect" toName="picture"/>
  <Polygon name="outline" toName="picture"/>
  <TextArea name="words" toName="picture" perRegion="true"/>
</View>"""


def rectangle_entries():
    (left, top), _, (right, bottom), _ = ROUGH_MARKET
    value = {"x": left / 4.8, "y": top / 2, "width": (right - left) / 4.8, "height": (bottom - top) / 2, "rotation": 0}
    shared = {"id": "w0", "to_name": "picture", "original_width": 480, "original_height": 200}
    return [
        {**shared, "from_name": "rect", "type": "rectangle", "value": value},
        {**shared, "from_name": "kind", "type": "labels", "value": {**value, "labels": ["Hand"]}},
    ]


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    program, port = servers.need(servers.TOOLS / "label-studio/bin/label-studio", "Label Studio"), servers.free_ports()
    command = [
        program,
        "start",
        "--no-browser",
        "--internal-host",
        "127.0.0.1",
        "--port",
        port,
        "--enable-legacy-api-token",
    ]
    command += ["--username", "test@example.com", "--password", "only-a-test", "--user-token", TOKEN]
    quiet = {"LATEST_VERSION_CHECK": "false", "COLLECT_ANALYTICS": "false", "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}
    environment = {
        "LABEL_STUDIO_BASE_DATA_DIR": str(tmp_path_factory.mktemp("studio")),
        "USE_DEFAULT_BANNED_SUBNETS": "false",  # they include loopback, where the backend is
        "USER_ADDITIONAL_BANNED_SUBNETS": "169.254.0.0/16",
        **quiet,
    }
    with servers.Server(command, port, "/health", environment) as server:
        yield httpx.Client(base_url=server.url, headers={"Authorization": f"Token {TOKEN}"}, timeout=120)


@pytest.fixture(scope="module")
def backend(studio):
    """With a personal access token, which is what Label Studio offers by default."""
    token = studio.post("/api/token/").raise_for_status().json()["token"]
    with servers.api(
        LABEL_STUDIO_URL=str(studio.base_url), LABEL_STUDIO_API_KEY=token, BOXADJUSTER_API_KEY=KEY
    ) as server:
        yield server


@pytest.fixture(scope="module")
def project(studio, backend):
    """A project with the backend connected, and two tasks, of which the first has a spotter's prediction."""
    number = studio.post("/api/projects/", json={"title": "signs", "label_config": CONFIG}).json()["id"]
    for name in ("a sign.png", "b.png"):
        studio.post(f"/api/projects/{number}/import", files={"file": (name, SIGN_PNG)}).raise_for_status()
    tasks = sorted(task["id"] for task in studio.get("/api/tasks/", params={"project": number}).json()["tasks"])
    prediction = {"task": tasks[0], "model_version": "spotter", "result": rectangle_entries()}
    studio.post("/api/predictions/", json=prediction).raise_for_status()
    login = {"auth_method": "BASIC_AUTH", "basic_auth_user": "any", "basic_auth_pass": KEY}
    connection = {"project": number, "url": backend.url + "/label-studio", "is_interactive": True, **login}
    connected = studio.post("/api/ml/", json=connection)
    assert connected.is_success, connected.text
    return number, tasks, connected.json()["id"]


def check(entries, kinds):
    (region,) = read_result(entries, SIGN.size)
    assert (region.id, region.text) == ("w0", "MARKET") and iou(region.points, MARKET) > 0.8
    assert [entry["from_name"] for entry in entries] == kinds and entries[1]["value"]["labels"] == ["Hand"]


def test_imported_predictions_are_refined_once(studio, project, backend):
    number, tasks, _ = project
    for _ in range(2):
        action = {"id": "retrieve_tasks_predictions", "project": number}
        studio.post(
            "/api/dm/actions/", params=action, json={"selectedItems": {"all": True, "excluded": []}}
        ).raise_for_status()
    predictions = studio.get("/api/predictions/", params={"task": tasks[0]}).json()
    ours = [prediction for prediction in predictions if prediction["model_version"].startswith("boxadjuster")]
    assert len(ours) == 1, backend.log()
    check(ours[0]["result"], ["outline", "kind", "words"])


def test_a_box_just_drawn_is_refined_and_transcribed(studio, project):
    _, tasks, connection = project
    body = {"task": tasks[1], "context": {"result": rectangle_entries()}}
    reply = studio.post(f"/api/ml/{connection}/interactive-annotating", json=body).json()
    check(reply["data"]["result"], ["rect", "kind", "words"])


def test_no_other_host_or_route_is_asked_for_an_image(backend, service):
    links = [service.url + "/metrics", "/api/users/", "/data/upload/1/../../../api/users/", "file:///sign.png"]
    tasks = [{"id": 1, "data": {"scan": link}, "predictions": [{"result": rectangle_entries()}]} for link in links]
    before = service.log()
    reply = httpx.post(
        backend.url + "/label-studio/predict", json={"tasks": tasks, "label_config": CONFIG}, auth=("", KEY)
    )
    assert reply.json() == {"results": [[]] * 4}
    assert backend.log().count("no other host is asked") == 4 and service.log() == before


def test_controls_are_taken_from_the_projects_own_tags():
    tags = '<Image name="i" value="$f"/><RectangleLabels name="r" toName="i"><Label value="W"/></RectangleLabels>'
    field, controls = parse_config(f"<View>{tags}</View>")
    assert (field, controls.shape, controls.shape_type, controls.label, controls.text) == (
        "f",
        "r",
        "rectanglelabels",
        "W",
        None,
    )
