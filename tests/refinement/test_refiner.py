"""`Refiner` as a guest in somebody's training script."""

import subprocess
import sys
import threading
from concurrent.futures import wait

import numpy as np
import onnxruntime
import pytest
from torch.utils.data import DataLoader

import boxadjuster
from boxadjuster.imaging import decode
from boxadjuster_client.schemas import as_boxes
from drawing import MARKET, ROUGH_MARKET, ROUGH_STATION, SIGN, SIGN_PNG, page_of
from guests import RefinedWords


def test_it_gives_what_the_client_gives(refiner, service):
    samples = [(SIGN, [ROUGH_MARKET]), (np.asarray(SIGN), [{"points": ROUGH_STATION, "id": 3}]), (b"no image", [])]
    with boxadjuster.Client(service.url) as client:
        here, there = (
            list(backend.refine_many(samples, unit="word", return_errors=True)) for backend in (refiner, client)
        )
    assert here[:2] == there[:2] and [result.boxes[0].text for result in here[:2]] == ["MARKET", "Station"]
    assert type(here[2]) is type(there[2]) is boxadjuster.InputError and str(here[2]) == str(there[2])


def test_it_loads_nothing_heavy_and_changes_no_setting_of_the_process():
    script = """
import os, sys, warnings, cv2, numpy, onnxruntime, shapely
state = lambda: (cv2.getNumThreads(), sys.getswitchinterval(), dict(os.environ), list(warnings.filters))
before = state()
import boxadjuster
with boxadjuster.Refiner() as refiner:
    refiner.refine(numpy.zeros((50, 90), "uint8"), [[0, 0, 80, 0, 80, 30, 0, 30]] * 2, unit="word")
print(state() == before, sorted({"torch", "fastapi", "tritonclient"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "True []\n", done.stderr


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_it_works_in_a_data_loaders_workers(refiner, start):
    dataset = RefinedWords(refiner)
    assert dataset[0] == "MARKET"  # so the parent's threads are running
    loader = DataLoader(dataset, batch_size=None, num_workers=1, multiprocessing_context=start, timeout=120)
    assert list(loader) == ["MARKET", "Station"]


@pytest.mark.parametrize("unit", ["keep", "word"])
def test_the_same_picture_may_come_twice(refiner, unit):
    picture = decode(SIGN_PNG)
    pages = [(picture, as_boxes(boxes)) for boxes in ([ROUGH_STATION, MARKET], [MARKET])]
    results = refiner.loop.refine(pages, boxadjuster.Options(unit=unit))
    assert [[box.text for box in result.boxes] for result in results] == [["Station", "MARKET"], ["MARKET"]]


def test_closing_resolves_every_future():
    request = SIGN_PNG, as_boxes([ROUGH_MARKET] * 20), boxadjuster.Options()
    with boxadjuster.Refiner(threads=1) as refiner:
        futures = [refiner.submit(*request) for _ in range(50)]
    assert not wait(futures, timeout=0).not_done and futures[-1].cancelled()
    with pytest.raises(boxadjuster.BoxAdjusterError, match="closed"):
        refiner.submit(*request)


def test_processes_give_what_threads_give_and_end_with_the_refiner(refiner):
    samples = [(SIGN_PNG, [{"points": ROUGH_MARKET, "id": n, "mine": {n}}]) for n in range(6)] + [(b"junk", [])]
    with boxadjuster.Refiner(threads=2, processes=True) as spread:
        *results, error = spread.refine_many(samples, unit="word", return_errors=True)
        assert spread.workers.runner.resident_bytes()
    assert results == list(refiner.refine_many(samples[:-1], unit="word")) and "not an image" in str(error)
    assert not spread.workers.runner.resident_bytes()


def test_a_data_set_is_one_call(folders):
    summary = boxadjuster.refine_dataset(*map(str, folders), unit="word")
    assert summary.counts["keep"] == 2 and "2 keep" in str(summary)
    assert [line.split(",")[8] for line in (folders[2] / "res_a.txt").read_text().splitlines()] == ["MARKET", "Station"]
    with pytest.raises(boxadjuster.InputError, match=r"options\.units"):
        boxadjuster.refine_dataset(*folders, units="word")


def test_a_lone_dense_image_is_shared_among_idle_cores_with_the_same_result(monkeypatch):
    image, boxes = page_of([f"word{number}" for number in range(31)])
    threads, run = set(), onnxruntime.InferenceSession.run
    monkeypatch.setattr(
        onnxruntime.InferenceSession, "run", lambda *given: threads.add(threading.current_thread()) or run(*given)
    )
    with boxadjuster.Refiner(threads=1) as one, boxadjuster.Refiner(threads=3) as three:
        alone = one.refine(image, boxes)
        assert len(threads) == 1
        assert three.refine(image, boxes) == alone and len(threads) > 3
