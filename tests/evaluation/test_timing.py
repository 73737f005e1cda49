"""That `bench` measures what it says. The speeds themselves are not tested."""

import json

import pytest

from drawing import EXAMPLES
from servers import cli

BENCH = ("bench", EXAMPLES / "images", EXAMPLES / "boxes", "--limit", 1, "--json")


def test_each_interface_and_rival_is_timed_on_the_same_boxes(service):
    report = json.loads(cli(*BENCH, "--url", service.url, "--find").stdout)
    boxes = len((EXAMPLES / "boxes/res_signs_1.txt").read_text().splitlines())
    speed = report[f"1 images, {boxes} boxes"]
    assert {"in process", "HTTP, with the client"} <= speed.keys()
    for row in speed.values():
        assert row["time ratio"] == pytest.approx(row["ms/image"] / speed["in process"]["ms/image"], rel=0.03)
    parts = report["where the time goes"]
    assert set(parts) == {"decoding images", "boxdqn", "crnn", "finder", "outside the networks and decoding"}
    assert all(row["CPU ms/box"] > 0 for row in parts.values())


def test_the_networks_are_timed_under_torch():
    (table,) = json.loads(cli(*BENCH, "--device", "cpu").stdout).values()
    assert 0 < table["boxdqn"]["ms/box"] < table["all networks, with transfers"]["ms/box"]
