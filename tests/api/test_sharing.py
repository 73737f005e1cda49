"""One caller cannot stop the service for the others."""

import json
import select
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import psutil
import pytest

import servers
from boxadjuster.models.repository import SHIPPED
from boxadjuster_client import Client
from drawing import MARKET, ROUGH_MARKET, SIGN_PNG

FIRST_CHUNK = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    shutil.copytree(SHIPPED / "crnn", folder / "crnn")
    return folder


@pytest.fixture(scope="module")
def server(models):
    """With one batch at a time, and one place for each size of request."""
    with servers.api("--models", models, BOXADJUSTER_THREADS="1", BOXADJUSTER_MAX_REQUESTS="1") as server:
        yield server


def metric(server, name):
    lines = httpx.get(server.url + "/metrics").text.splitlines()
    return float(next(line.split()[-1] for line in lines if line.startswith(f"boxadjuster_{name} ")))


def one_box(server):
    with Client(server.url, patience=0) as client:
        return client.refine(SIGN_PNG, [MARKET]).boxes[0].text


def workers(server):
    return [worker for parent in psutil.Process(server.process.pid).children() for worker in parent.children()]


def form(count, **options):
    fields = {"boxes": json.dumps([{"points": ROUGH_MARKET}] * count), "options": json.dumps(options)}
    return {"files": {"image": SIGN_PNG}, "data": fields}


@contextmanager
def minutes_of_work(server):
    """Its caller leaves when the block ends."""
    request, batches = (
        httpx.Request("POST", server.url, **form(500, policy="grid")),
        metric(server, "batch_boxes_count"),
    )
    body = request.read().replace(request.headers["Content-Type"].partition("=")[2].encode(), b"b")
    with servers.begin_upload(server, f"Content-Length: {len(body)}") as connection:
        connection.sendall(body)
        servers.wait_until(lambda: metric(server, "batch_boxes_count") > batches)
        yield


def test_a_small_request_passes_large_ones_which_are_shed_and_stop_when_their_caller_leaves(server):
    with minutes_of_work(server):
        assert one_box(server) == "MARKET"
        shed = httpx.post(server.url + "/v1/refine", **form(500, policy="grid"))
        assert (shed.status_code, shed.headers["Retry-After"]) == (429, "1")
        spent = {worker: worker.cpu_times().user for worker in workers(server)}
        servers.wait_until(lambda: any(worker.cpu_times().user > time + 0.5 for worker, time in spent.items()))
        busy = max(spent, key=lambda worker: worker.cpu_times().user - spent[worker])
        assert metric(server, "requests_in_flight") == 1
    servers.wait_until(lambda: not busy.is_running(), 30)
    assert metric(server, "requests_in_flight") == 0 and '"status": 499' in server.log()
    assert one_box(server) == "MARKET"


def test_slow_uploads_take_nobodys_place(server):
    with ExitStack() as stack:
        for length in ["Transfer-Encoding: chunked"] * 10 + ["Content-Length: 140000000"] * 10:
            chunk = b"%x\r\n%b\r\n" % (len(FIRST_CHUNK), FIRST_CHUNK) if "chunked" in length else FIRST_CHUNK
            stack.enter_context(servers.begin_upload(server, length)).sendall(chunk)
        servers.wait_until(lambda: metric(server, "requests_in_flight") == 20, 30)
        assert one_box(server) == "MARKET"
    servers.wait_until(lambda: metric(server, "requests_in_flight") == 0, 30)
    assert "Traceback" not in server.log()


def test_when_uploads_fill_the_room_only_a_large_one_is_turned_away(server):
    with ExitStack() as stack:
        hoarders = [stack.enter_context(servers.begin_upload(server, "Content-Length: 140000000")) for _ in range(4)]
        for hoarder in hoarders:
            hoarder.sendall(FIRST_CHUNK + bytes(110 * 2**20))
        assert select.select(hoarders, [], [], 30)[0][0].recv(100).startswith(b"HTTP/1.1 429")
        assert one_box(server) == "MARKET"
    servers.wait_until(lambda: metric(server, "requests_in_flight") == 0, 30)


def test_a_request_outlives_its_worker_and_the_next_one_leaves_out_a_model_added_since(server, models):
    version = httpx.get(server.url + "/readyz").json()["model_version"]
    shutil.copytree(SHIPPED / "crnn", models / "added")
    batches = metric(server, "batch_boxes_count")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(httpx.post, server.url + "/v1/refine", **form(20, policy="grid"), timeout=120)
        servers.wait_until(lambda: metric(server, "batch_boxes_count") > batches)
        for worker in workers(server):
            worker.kill()
        result = running.result().json()
    assert (len(result["boxes"]), result["model_version"]) == (20, version)
    assert httpx.get(server.url + "/readyz").is_success


def test_no_worker_outlives_a_killed_service():
    with servers.api() as server, minutes_of_work(server):
        family = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
        servers.wait_until(lambda: not any(map(is_alive, family)), 30)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
