import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import servers
from boxadjuster_client import Client, limits
from browsers import chromium
from drawing import EXAMPLES, MARKET, ROOT, ROUGH_MARKET, SIGN, SIGN_PNG, encoded

ONE = json.dumps([{"points": ROUGH_MARKET, "id": "w1"}])
HUGE_PROGRESSIVE_JPEG = encoded(SIGN.resize((257, 257)), "JPEG", progressive=True).replace(
    b"\x08\x01\x01\x01\x01\x03", b"\x08\x2a\x00\x2a\x00\x03"
)


def post(server, image=SIGN_PNG, boxes=ONE, path="/v1/refine", headers=None, **fields):
    return httpx.post(
        server.url + path, files={"image": image}, data={"boxes": boxes, **fields}, headers=headers, timeout=120
    )


def test_the_reply_is_the_result_in_process(service, refine):
    reply = post(service, options='{"unit": "word"}')
    assert reply.json() == refine(SIGN, json.loads(ONE), unit="word").model_dump(mode="json")
    assert reply.json()["boxes"][0]["text"] == "MARKET"


def test_boxes_may_be_a_file_or_a_field_over_a_megabyte(service):
    padded = ONE + " " * 2**21
    as_file = httpx.post(service.url + "/v1/refine", files={"image": SIGN_PNG, "boxes": ("b.json", "\ufeff" + padded)})
    assert as_file.json() == post(service, boxes=padded).json() == post(service).json()


def test_a_coordinate_that_is_not_a_number_spoils_only_its_box(service):
    boxes = post(
        service, boxes=json.dumps([{"points": [[float("nan"), None], *MARKET[1:]]}, {"points": MARKET}])
    ).json()["boxes"]
    assert [box["verdict"] for box in boxes] == ["ignore", "keep"]


def test_a_batch_goes_on_past_a_bad_image(service):
    files = [("image", SIGN_PNG), ("image", b"junk")]
    good, bad = httpx.post(service.url + "/v1/refine/batch", files=files, data={"boxes": f"[{ONE}, []]"}).json()[
        "results"
    ]
    assert good == post(service).json() and "not an image" in bad["detail"]


def test_a_batch_goes_on_past_boxes_that_are_not_in_pixels(service):
    lists = f'[{ONE}, [{{"points": [0.1, 0.1, 0.5, 0.2]}}], {ONE}]'
    reply = httpx.post(service.url + "/v1/refine/batch", files=[("image", SIGN_PNG)] * 3, data={"boxes": lists})
    first, bad, last = reply.json()["results"]
    assert first == last == post(service).json() and "fractions" in bad["detail"]


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"image": b"junk"}, 422, "not an image"),
        ({"image": SIGN_PNG[:500]}, 422, "damaged"),
        ({"boxes": "[{"}, 422, "boxes: Invalid JSON"),
        ({"boxes": '[{"text": "x"}]'}, 422, "boxes[0].points: Field required"),
        ({"options": '{"unit": "line"}'}, 422, "options.unit"),
        ({"unit": "word"}, 422, "unknown part 'unit'"),
        ({"boxes": json.dumps([{"points": []}] * (limits.MAX_BOXES + 1))}, 422, "at most 20000"),
        ({"boxes": json.dumps([{"points": [[0, 0]] * (limits.MAX_POINTS + 1)}])}, 422, "at most 1000"),
        ({"boxes": json.dumps([{"points": MARKET, "text": "x" * 2001}])}, 422, "at most 2000"),
        ({"boxes": " " * (limits.MAX_BOXES_BYTES + 1)}, 413, "16,777,216 bytes"),
        ({"image": b"P5 20000 20000 255 "}, 413, "120,000,000 pixels"),
        ({"image": b"P5 20000 20000 255 " + bytes(2**18)}, 413, "120,000,000 pixels"),
        ({"image": bytes(2**18)}, 422, "not an image"),
        ({"image": HUGE_PROGRESSIVE_JPEG}, 413, "bytes of memory; the limit is"),
        ({"boxes": "[" * 10_000}, 422, "boxes: Invalid JSON"),
        ({"boxes": "[" * 100_000}, 422, "boxes: Invalid JSON"),
        ({"boxes": ""}, 422, "no part 'boxes'"),
        ({"options": '{"pattern": "("}'}, 422, "options.pattern"),
        ({"options": "[]"}, 422, "options"),
        ({"options": " " * 10_000}, 413, "8,192 bytes"),
    ],
    ids=range(20),
)
def test_bad_input_is_a_4xx_that_names_the_cause(service, fields, status, cause):
    reply = post(service, **fields)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text[:300]


@pytest.mark.parametrize("body", [b"junk", b'--b\r\nContent-Disposition: form-data; name="boxes"\r\n\r\n[]'])
def test_a_broken_form_is_a_400(service, body):
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert httpx.post(service.url + "/v1/refine", content=body, headers=headers).status_code == 400


def test_an_image_whose_header_comes_late_gives_the_same_result(service):
    plain, padded = (encoded(SIGN, "JPEG", icc_profile=bytes(size)) for size in (0, 2**19))
    assert post(service, padded).json()["boxes"] == post(service, plain).json()["boxes"]


def test_a_pattern_gives_what_it_gives_in_process(service, refine):
    expected = refine(SIGN, json.loads(ONE), pattern=r"\d+").model_dump(mode="json")
    assert [post(service, options=json.dumps({"pattern": r"\d+"})).json() for _ in range(2)] == [expected] * 2


def test_with_find_the_boxes_may_be_empty_or_absent(service, refine):
    expected = refine(SIGN, [], find=True, unit="word").model_dump(mode="json")
    assert [(box["text"], box["outcome"]) for box in expected["boxes"]] == [("MARKET", "found"), ("Station", "found")]
    options = {"options": '{"find": true, "unit": "word"}'}
    assert post(service, boxes="[]", **options).json() == expected
    assert httpx.post(service.url + "/v1/refine", files={"image": SIGN_PNG}, data=options).json() == expected
    batch = httpx.post(service.url + "/v1/refine/batch", files=[("image", SIGN_PNG)] * 2, data=options)
    assert batch.json() == {"results": [expected] * 2}


def test_the_docs_page_works_with_no_other_host(service):
    with chromium() as browser:
        page, foreign = browser.new_page(), []
        page.route(lambda url: not url.startswith(service.url), lambda r: (foreign.append(r.request.url), r.abort()))
        page.goto(service.url)
        page.get_by_text("Refine Batch").wait_for()
        page.get_by_role("button", name="Options", exact=True).wait_for()
    assert foreign == []


def test_a_path_is_not_opened(service):
    reply = httpx.post(service.url + "/v1/refine", data={"image": str(EXAMPLES / "images/signs_1.jpg"), "boxes": "[]"})
    assert reply.status_code == 422 and "paths and URLs are not opened" in reply.text


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(service):
    with servers.begin_upload(service, "Content-Length: 10000000000") as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_json_body_has_a_limit_too(service):
    reply = httpx.post(service.url + "/label-studio/predict", content=iter([b" " * 2**20] * 33))
    assert reply.status_code == 413 and "33,554,432 bytes" in reply.text


def test_an_upload_of_unstated_length_is_cut_off_at_the_limit(service):
    chunks = [b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n', *[bytes(2**20)] * 150]
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert httpx.post(service.url + "/v1/refine", content=iter(chunks), headers=headers, timeout=60).status_code == 413


def test_the_key_guards_everything_but_health_and_stays_out_of_the_log():
    with servers.api(BOXADJUSTER_API_KEY="sésame") as server:
        for path in ("/v1/refine", "/v1/refine/batch", "/label-studio/predict", "/label-studio/setup", "/metrics"):
            assert post(server, path=path, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert httpx.get(server.url + "/label-studio/health").status_code == 401
        assert httpx.get(server.url + "/label-studio/health", auth=("any", "sésame")).is_success
        for path in ("/readyz", "/docs", "/docs-files/swagger-ui.css"):
            assert httpx.get(server.url + path).is_success
        assert Client(server.url, api_key="sésame").refine(SIGN_PNG, [MARKET]).boxes[0].text == "MARKET"
        assert not any(secret in server.log() for secret in ("same", "wrong", "MARKET"))


def test_requests_are_counted_and_logged_with_their_id(service):
    assert post(service, headers={"X-Request-ID": "job-7"}).headers["X-Request-ID"] == "job-7"
    assert post(service, headers={"X-Request-ID": '"}{'}).headers["X-Request-ID"].isalnum()
    metrics = httpx.get(service.url + "/metrics").text
    for name in (
        'request_seconds_count{route="/v1/refine",status="200"}',
        'boxes_total{verdict="keep"}',
        "batch_boxes",
        "confidence_gain",
        "workers_cpu_seconds",
    ):
        assert f"boxadjuster_{name}" in metrics
    (event,) = (json.loads(line) for line in service.log().splitlines() if "job-7" in line)
    assert (event["route"], event["status"]) == ("/v1/refine", 200)


def test_concurrent_requests_get_their_own_results(service, refine):
    jobs = [
        ([{"points": [(x + n % 7, y) for x, y in ROUGH_MARKET], "id": n}], ("keep", "word")[n % 2]) for n in range(48)
    ]
    with Client(service.url) as client, ThreadPoolExecutor(16) as pool:
        results = list(pool.map(lambda job: client.refine(SIGN_PNG, job[0], unit=job[1]), jobs))
    assert results == [refine(SIGN, boxes, unit=unit) for boxes, unit in jobs]


def test_a_stop_signal_lets_a_running_request_finish():
    with servers.api() as server, ThreadPoolExecutor() as pool:
        running = pool.submit(post, server, boxes=json.dumps([{"points": ROUGH_MARKET}] * 600))
        servers.wait_until(lambda: "batch_boxes_count 1.0" in httpx.get(server.url + "/metrics").text)
        server.process.send_signal(signal.SIGTERM)
        assert not running.done()
        assert len(running.result().json()["boxes"]) == 600
        assert server.process.wait(30) == 0


def test_schemathesis_finds_no_server_error(service, tmp_path):
    program = servers.need(servers.TOOLS / "schemathesis/bin/schemathesis", "Schemathesis")
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [
        program,
        "run",
        service.url + "/openapi.json",
        "--checks",
        checks,
        "--seed",
        "1",
        "--max-examples",
        "40",
        "--phases",
        "examples,coverage,fuzzing",
    ]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=300)
    assert done.returncode == 0, done.stdout[-4000:]


def test_the_finetune_example_learns_from_the_service(service, tmp_path):
    script = ROOT / "clients/examples/finetune_recognizer.py"
    command = [sys.executable, script, EXAMPLES / "images", EXAMPLES / "boxes", "--url", service.url]
    output = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True).stdout
    first, *_, last = (float(line.split()[3]) for line in output.splitlines())
    assert last < first and (tmp_path / "finetuned.pt").exists()
