"""Which batch starts when. The jobs here end only when the test lets them."""

import threading
from concurrent.futures import wait

import pytest
from PIL import Image

import servers
from boxadjuster.refinement.costs import Cost, estimate
from boxadjuster.refinement.workers import InThread, Task, Workers, lane_of
from boxadjuster_client import Options
from boxadjuster_client.schemas import as_boxes

MB = 2**20


class Bench:
    def __init__(self, slots, fair):
        self.workers, self.started, self.gates = Workers(InThread(None), slots, fair, 0, None), [], {}
        self.threads = set()

    def job(self, loop, names):
        self.started.append(names)
        self.threads.add(threading.current_thread())
        assert self.gates[names[0]].wait(30)
        if "faulty" in names:
            raise ZeroDivisionError
        return names

    def submit(self, name, words, memory=0, held=True):
        self.gates[name] = threading.Event()
        if not held:
            self.gates[name].set()
        return self.workers.submit(Task(self.job, lambda: name, Cost(words, memory), lane_of(words, words)))

    def finish(self, futures):
        for gate in self.gates.values():
            gate.set()
        assert not wait(futures, 30).not_done


def test_no_lane_waits_for_another():
    bench = Bench(slots=2, fair=True)
    large = [bench.submit(f"large {n}", 20_000) for n in range(5)]
    medium = [bench.submit(f"medium {n}", 500) for n in range(5)]
    small = [bench.submit(f"small {n}", 30) for n in range(5)]
    assert bench.submit("one box", 1, held=False).result(30) == "one box"
    servers.wait_until(lambda: len(bench.started) >= 5)
    assert sorted(bench.started) == [["large 0"], ["large 1"], ["medium 0"], ["one box"], ["small 0"]]
    bench.finish(large + medium + small)


def test_a_private_refiner_keeps_to_its_threads_and_its_order():
    bench = Bench(slots=1, fair=False)
    futures = [bench.submit(name, words) for name, words in {"a": 5000, "b": 500, "c": 1, "d": 300}.items()]
    assert not wait(futures, 0.1).done
    bench.finish(futures)
    assert bench.started == [["a"], ["b"], ["c"], ["d"]]


def test_the_cheapest_and_the_oldest_go_in_turn():
    bench = Bench(slots=1, fair=True)
    bench.finish([*(bench.submit(n, 1000 - n) for n in range(5))])
    assert bench.started == [[0], [4], [1], [3], [2]]


@pytest.mark.parametrize(("fair", "sizes"), [(True, [1, 16, 16]), (False, [1, 32])])
def test_small_images_share_batches_on_one_thread_and_larger_ones_where_nobody_else_waits(fair, sizes):
    bench = Bench(slots=1, fair=fair)
    bench.finish([bench.submit(n, 12) for n in range(33)])
    assert list(map(len, bench.started)) == sizes and len(bench.threads) == 1
    servers.wait_until(lambda: not any(thread.is_alive() for thread in bench.threads))


def test_huge_images_wait_for_memory_in_their_order_and_hold_up_no_other():
    bench = Bench(slots=2, fair=True)
    huge = [bench.submit(name, 100, size * MB) for name, size in {"a": 500, "b": 1000, "c": 200}.items()]
    assert bench.submit("plain", 100, held=False).result(30) == "plain"
    assert bench.submit("one box", 1, 400 * MB, held=False).result(30) == "one box"
    bench.gates["a"].set()
    servers.wait_until(lambda: len(bench.started) >= 4)
    assert not wait(huge[1:], 0.1).done and sorted(bench.started) == [["a"], ["b"], ["one box"], ["plain"]]
    bench.finish(huge)


def test_a_cancelled_task_never_runs_and_a_fault_fails_only_its_own():
    bench = Bench(slots=1, fair=False)
    first, cancelled, faulty, sound = (bench.submit(name, 1) for name in ("first", "cancelled", "faulty", "sound"))
    cancelled.cancel()
    bench.finish([first, cancelled, faulty, sound])
    assert bench.started == [["first"], ["faulty", "sound"], ["faulty"], ["sound"]]
    assert sound.result() == "sound" and isinstance(faulty.exception(), ZeroDivisionError)


WORD, SLIVER = [0, 0, 90, 0, 90, 30, 0, 30], [0, 0, 936, 0, 936, 4, 0, 4]


@pytest.mark.parametrize(
    ("size", "boxes", "options", "lane"),
    [
        ((1280, 720), [WORD] * 10, {}, "small"),
        ((1280, 720), [[float("nan")] * 8, []], {}, "interactive"),
        ((1280, 720), [], {"find": True}, "medium"),
        ((1280, 720), [SLIVER] * 10, {}, "medium"),
        ((1280, 720), [WORD] * 10, {"policy": "grid"}, "medium"),
        ((8000, 6000), [], {"find": True}, "large"),
        ((1280, 720), [WORD] * 2000, {}, "large"),
    ],
)
def test_work_is_weighed_by_more_than_its_number_of_boxes(size, boxes, options, lane):
    header = Image.new("1", size)
    header.format = "JPEG"
    assert lane_of(estimate(header, as_boxes(boxes), Options(**options)).words, len(boxes)) == lane
