"""Trials of a service that this script starts on loopback.

python benchmarks/load.py worst [--seconds 12]     one box at a time, beside the worst legal requests
python benchmarks/load.py steady IMAGES LABELS [--clients 32] [--minutes 10]     many clients; every reply is checked
python benchmarks/load.py overhead IMAGES LABELS [--limit 300]     threads, processes and HTTP on the same images
"""

import argparse
import io
import json
import random
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
from PIL import Image

from boxadjuster import Client, Options, Refiner
from boxadjuster.cli.common import own_the_process
from boxadjuster.evaluation.timing import load
from boxadjuster_client.flow import run_ahead
from boxadjuster_client.limits import MAX_BOXES, MAX_BOXES_BYTES

SIGNS = Path(__file__).parents[1] / "examples/images/signs_1.jpg"
WORD = [[262, 398], [330, 398], [330, 428], [262, 428]]


@contextmanager
def service():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = psutil.Popen(
        [sys.executable, "-m", "boxadjuster", "serve", "--port", str(port)], stderr=subprocess.DEVNULL
    )
    try:
        server.url, server.address = f"http://127.0.0.1:{port}", ("127.0.0.1", port)
        with Client(server.url) as client:
            client.model_version()
        yield server
    finally:
        server.terminate()
        server.wait()


def over_family(parent, measure):
    total = 0
    for process in (parent, *parent.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += measure(process)
    return total


def megabytes(server):
    """Of all its processes. Where the system tells, a page that they share counts once."""
    return over_family(server, lambda p: getattr(memory := p.memory_full_info(), "pss", memory.rss)) / 1e6


def cpu_seconds(parent):
    return over_family(parent, lambda process: sum(process.cpu_times()[:4]))


@contextmanager
def sampling(measure, pause):
    values, done = [], threading.Event()

    def sample():
        while not done.wait(pause):
            values.append(measure())

    with ThreadPoolExecutor(1) as pool:
        sampler = pool.submit(sample)
        try:
            yield values
        finally:
            done.set()
            sampler.result()


def seconds_for(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def request(image, boxes, path="/v1/refine", **options):
    """The bytes of a whole request, so that a bare socket can send it and later walk away."""
    files = [("image", data) for data in (image if isinstance(image, list) else [image])]
    text = json.dumps(boxes, separators=(",", ":"))
    form = httpx.Request("POST", "http://x", files=files, data={"boxes": text, "options": json.dumps(options)})
    head = "".join(f"{name}: {value}\r\n" for name, value in form.headers.items())
    return f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + form.read()


def worst_requests():
    def rgba(width, height):
        Image.new("RGBA", (width, height), (200, 30, 30, 200)).save(file := io.BytesIO(), "PNG", compress_level=1)
        return file.getvalue()

    signs, huge = SIGNS.read_bytes(), rgba(12_000, 10_000)

    def slivers(height, count):
        return [
            {"points": [[9, y], [945, y], [945, y + height], [9, y + height]]} for y in np.arange(count) % 500 * 1.0
        ]

    top = [[x, 200 + x // 100 % 2] for x in range(10, 950, 60)]
    line = {"points": top + [[x, y + 14] for x, y in reversed(top)]}
    ring = [[round(500 + 400 * np.cos(a)), round(300 + 200 * np.sin(a))] for a in np.linspace(0, 6.28, 1000)]
    kinds = {
        "120 megapixels of RGBA in files of 125 MB": [request(huge.ljust(125_000_000), [{"points": WORD}])] * 2,
        "100 megapixels with find": [request(rgba(10_000, 10_000), [], find=True)] * 2,
        "2,000 boxes of 936 x 2, and of 936 x 5": [request(signs, slivers(h, 2000), unit="word") for h in (2, 5)] * 2,
        "20,000 boxes by grid search": [request(signs, [{"points": WORD}] * MAX_BOXES, policy="grid")] * 3,
        "4,000 line polygons": [request(signs, [line] * 4000)] * 3,
        "16 MB of boxes": [request(signs, [{"points": ring}] * (MAX_BOXES_BYTES // 10_100))] * 3,
        "16 MB of the shortest points": [request(signs, [{"points": [[0, 0]] * 1000}] * 2780)] * 2,
        "batches of 64 images": [request([signs] * 64, [[{"points": WORD}] * 30] * 64, "/v1/refine/batch")] * 4,
        "60 requests of 30 boxes": [request(signs, [{"points": WORD}] * 30, unit="word")] * 60,
    }
    return kinds | {"all of these at once": [data for kind in kinds.values() for data in kind]}


def statuses_so_far(connections):
    for connection in connections:
        connection.setblocking(False)
        try:
            yield connection.recv(12)[9:].decode()
        except BlockingIOError:
            yield "unfinished"


def worst(arguments):
    kinds, image = worst_requests(), SIGNS.read_bytes()
    head = b"POST /v1/refine HTTP/1.1\r\nHost: x\r\nContent-Type: multipart/form-data; boundary=b\r\n"
    part = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    slow = head + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n" % (len(part), part)
    with service() as server, Client(server.url, patience=0) as client, httpx.Client() as probe:
        expected = client.refine(image, [WORD])

        def one_box():
            assert client.refine(image, [WORD]) == expected

        print(f"at rest: {megabytes(server):.0f} MB. Each trial also has 20 slow uploads.")
        for name in filter(lambda name: arguments.only in name, kinds):
            with ExitStack() as stack:
                connections = [stack.enter_context(socket.create_connection(server.address)) for _ in range(20)]
                for connection in connections:
                    connection.sendall(slow)
                stack.enter_context(sampling(lambda: [c.sendall(b"1\r\nx\r\n") for c in connections], 1))  # noqa: B023
                heavy = [stack.enter_context(socket.create_connection(server.address)) for _ in kinds[name]]
                with (
                    sampling(lambda: seconds_for(one_box), 0.2) as waits,
                    sampling(lambda: seconds_for(lambda: probe.get(f"{server.url}/healthz")), 0.1) as health,
                    sampling(lambda: megabytes(server), 0.1) as memory,
                ):
                    for connection, data in zip(heavy, kinds[name], strict=True):
                        connection.sendall(data)
                    time.sleep(arguments.seconds)
                statuses = dict(Counter(statuses_so_far(heavy)))
            time.sleep(2)
            spent = cpu_seconds(server)
            time.sleep(1)
            print(
                f"{name}: one box in {np.median(waits):.2f} s, at worst {max(waits):.2f}; health {max(health):.2f} s; "
                f"{max(memory):.0f} MB; {statuses}; {cpu_seconds(server) - spent:.2f} cores 2 s after the callers left",
                flush=True,
            )
        time.sleep(22)
        print(f"25 s after the last: {megabytes(server):.0f} MB")


def steady(arguments):
    samples = load(arguments.images, arguments.labels, arguments.limit)

    def send(seed):
        rng, counts = random.Random(seed), Counter()
        with Client(server.url, patience=0) as own:
            while time.monotonic() < end:
                index = rng.randrange(len(samples))
                counts["right" if own.refine(*samples[index]) == expected[index] else "wrong"] += 1
        return counts

    with service() as server, Client(server.url) as client, httpx.Client() as probe:
        expected = [client.refine(*sample) for sample in samples]
        end = time.monotonic() + 60 * arguments.minutes
        with (
            sampling(lambda: seconds_for(lambda: probe.get(f"{server.url}/healthz").raise_for_status()), 1) as health,
            sampling(lambda: megabytes(server), 1) as memory,
            ThreadPoolExecutor(arguments.clients) as pool,
        ):
            print("replies:", dict(sum(pool.map(send, range(arguments.clients)), Counter())))
    print("MB, the most in each tenth of the run:", [round(part.max()) for part in np.array_split(memory, 10)])
    print(f"slowest health check: {1e3 * max(health):.0f} ms")


def overhead(arguments):
    """The CPU time is that of every process, the client's too. Unlike wall time, it holds on a busy machine."""
    own_the_process()
    samples, options = load(arguments.images, arguments.labels, arguments.limit), Options(unit="word")
    boxes, this = sum(len(boxes) for _, boxes in samples), psutil.Process()

    def timed(backend):
        cpu, wall = cpu_seconds(this), time.perf_counter()
        for future in run_ahead((backend.submit(*sample, options) for sample in samples), 64):
            future.result()
        return cpu_seconds(this) - cpu, time.perf_counter() - wall

    with service() as server:
        backends = {
            "threads": Refiner,
            "processes": lambda: Refiner(processes=True),
            "HTTP": lambda: Client(server.url),
        }
        for name, open_backend in backends.items():
            with open_backend() as backend:
                first, *later = (timed(backend) for _ in range(4))
            cpu, wall = 1e3 * np.median(later, 0) / boxes
            print(
                f"{name}: {cpu:.2f} ms of CPU a box and {wall:.2f} ms of wall time; "
                f"the first pass, which starts it, {first[0]:.1f} and {first[1]:.1f} s"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    trials = parser.add_subparsers(required=True)
    commands = {trial: trials.add_parser(trial.__name__) for trial in (worst, steady, overhead)}
    for trial, command in commands.items():
        command.set_defaults(trial=trial)
        if trial is not worst:
            command.add_argument("images", type=Path)
            command.add_argument("labels", type=Path)
            command.add_argument("--limit", type=int, default=300)
    commands[worst].add_argument("--seconds", type=float, default=12)
    commands[worst].add_argument("--only", default="", help="only the trials with this in their name")
    commands[steady].add_argument("--clients", type=int, default=32)
    commands[steady].add_argument("--minutes", type=float, default=10)
    arguments = parser.parse_args()
    arguments.trial(arguments)
