import itertools
import threading
import time
import traceback
from collections import defaultdict

import httpx
import numpy as np
import pytest

import boxadjuster_client as ba
from drawing import MARKET, ROUGH_MARKET, SIGN, SIGN_PNG, iou

EMPTY = {"width": 1, "height": 1, "model_version": "v", "quality": 1, "boxes": []}


def scripted(*replies, **options):
    """A client whose transport gives these replies in turn, and the requests that it got."""
    requests, script = [], iter(replies)

    def answer(request):
        requests.append(request)
        if isinstance(reply := next(script), Exception):
            raise reply
        return reply

    return ba.Client(transport=httpx.MockTransport(answer), **options), requests


def test_every_kind_of_image_and_box_gives_one_result(service, tmp_path):
    (tmp_path / "ä b.png").write_bytes(SIGN_PNG)
    images = [tmp_path / "ä b.png", str(tmp_path / "ä b.png"), SIGN_PNG, SIGN, np.asarray(SIGN)]
    boxes = [
        [ROUGH_MARKET],
        np.array([ROUGH_MARKET]),
        [{"points": ROUGH_MARKET}],
        [ba.Box(points=ROUGH_MARKET)],
        [np.ravel(ROUGH_MARKET)],
    ]
    with ba.Client(service.url) as client:
        first, *others = map(client.refine, images, boxes)
    assert others == [first] * 4
    assert first.boxes[0].text == "MARKET" and iou(first.boxes[0].points, MARKET) > 0.8


def test_refine_many_keeps_order_and_draws_only_a_little_ahead(service):
    drawn = itertools.count()
    samples = ((SIGN_PNG, [{"points": MARKET, "id": number}]) for number in drawn)
    with ba.Client(service.url) as client:
        results = list(itertools.islice(client.refine_many(samples, concurrency=4), 30))
    assert [result.boxes[0].id for result in results] == list(range(30))
    assert next(drawn) < 40


def test_refine_many_resumes_but_not_with_other_options_or_models(tmp_path):
    def requests_made(count, version="v", **options):
        reply = httpx.Response(200, json={**EMPTY, "model_version": version})
        client, requests = scripted(*[reply] * 9)
        samples = [(bytes([number]), []) for number in range(count)]
        results = list(client.refine_many(samples, resume_from=tmp_path, concurrency=1, **options))
        assert [result.model_version for result in results] == [version] * count
        return sum(request.method == "POST" for request in requests)

    assert (requests_made(2), requests_made(5), requests_made(5)) == (2, 3, 0)
    assert (requests_made(5, unit="word"), requests_made(5, version="w")) == (5, 5)


def test_a_bad_sample_raises_or_takes_its_place(service):
    samples = [(b"junk", []), (SIGN_PNG, [])]
    with ba.Client(service.url) as client:
        bad, good = client.refine_many(samples, return_errors=True)
        with pytest.raises(ba.InputError, match="not an image"):
            list(client.refine_many(samples))
    assert isinstance(bad, ba.InputError) and good.width == SIGN.width


def test_it_retries_and_waits_as_long_as_it_is_told(monkeypatch):
    by_thread = defaultdict(list)  # requests that earlier tests left behind may still pause in their own threads
    monkeypatch.setattr(time, "sleep", lambda seconds: by_thread[threading.get_ident()].append(seconds))
    waits = by_thread[threading.get_ident()]
    busy = httpx.Response(429, headers={"Retry-After": "7"})
    client, requests = scripted(
        httpx.ConnectError("no"), httpx.ReadError("no"), busy, httpx.Response(200, json=EMPTY), api_key="k"
    )
    assert client.refine(b"x", []).model_version == "v"
    assert waits[0] < waits[1] < 7 <= waits[2]
    assert requests[-1].headers["Authorization"] == "Bearer k"


@pytest.mark.parametrize("failure", [httpx.ReadTimeout("no"), httpx.Response(504)], ids=["client", "proxy"])
def test_a_request_that_ran_out_of_time_is_not_sent_again(failure):
    client, requests = scripted(failure, httpx.Response(200, json=EMPTY))
    with pytest.raises(ba.UnavailableError, match=r"timeout|gave up waiting"):
        client.refine(b"x", [])
    assert len(requests) == 1


@pytest.mark.parametrize("key", ["hunter\ntwo", "hunter\rtwo", "hunter\0two", "hunter\udc80"])
def test_a_malformed_key_is_refused_and_not_shown(key):
    with pytest.raises(ba.AuthenticationError, match="API key") as caught:
        ba.Client(api_key=key)
    assert "hunter" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (401, ba.AuthenticationError),
        (413, ba.LimitError),
        (422, ba.InputError),
        (500, ba.ServerError),
        (503, ba.UnavailableError),
    ],
)
def test_errors_are_typed_and_carry_the_cause(status, kind):
    client, requests = scripted(httpx.Response(status, json={"detail": "the cause"}), patience=0)
    with pytest.raises(kind, match="the cause"):
        client.refine(b"x", [])
    assert len(requests) == 1


@pytest.mark.parametrize(
    ("image", "boxes", "options", "message"),
    [
        (np.zeros((4, 4), float), [], {}, "uint8"),
        ("missing.jpg", [], {}, "missing.jpg"),
        (b"x", [[1, 2, 3]], {}, r"boxes\[0\].points"),
        (b"x", [], {"unit": "line"}, "options.unit"),
        (b"x", [], {"units": "word"}, "options.units"),
    ],
)
def test_bad_input_is_refused_before_sending(image, boxes, options, message):
    with pytest.raises(ba.InputError, match=message):
        scripted()[0].refine(image, boxes, **options)
