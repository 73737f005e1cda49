"""Many clients against one service that this script starts on loopback. Every reply is checked.

python benchmarks/load.py IMAGES LABELS [--clients 32] [--minutes 10]
"""

import argparse
import random
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from boxadjuster.evaluation.timing import load
from boxadjuster_client import Client

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("images", type=Path)
parser.add_argument("labels", type=Path)
parser.add_argument("--clients", type=int, default=32)
parser.add_argument("--minutes", type=float, default=10)
parser.add_argument("--port", default="18080")
arguments = parser.parse_args()
URL, SAMPLES = f"http://127.0.0.1:{arguments.port}", load(arguments.images, arguments.labels, 300)


def metrics() -> list[tuple[str, dict[str, str], float]]:
    families = text_string_to_metric_families(httpx.get(f"{URL}/metrics").text)
    return [(sample.name, sample.labels, sample.value) for family in families for sample in family.samples]


def send(seed: int) -> Counter[str]:
    rng, counts = random.Random(seed), Counter[str]()
    with Client(URL) as own:
        while time.monotonic() < end:
            index = rng.randrange(len(SAMPLES))
            counts["right" if own.refine(*SAMPLES[index]) == expected[index] else "wrong"] += 1
    return counts


server = subprocess.Popen(
    [sys.executable, "-m", "boxadjuster", "serve", "--port", arguments.port], stderr=subprocess.DEVNULL
)
try:
    with Client(URL) as client:
        expected = [client.refine(*sample) for sample in SAMPLES]
    end, memory, health = time.monotonic() + 60 * arguments.minutes, [], []
    with ThreadPoolExecutor(arguments.clients) as pool, httpx.Client() as probe:
        replies = pool.map(send, range(arguments.clients))
        while time.monotonic() < end:
            time.sleep(2)
            health.append(probe.get(f"{URL}/healthz").raise_for_status().elapsed.total_seconds())
            memory += [value / 2**20 for name, _, value in metrics() if name == "process_resident_memory_bytes"]
        print("replies:", dict(sum(replies, Counter())))
    print(
        "statuses:",
        {
            labels["status"]: int(n)
            for name, labels, n in metrics()
            if name.endswith("seconds_count") and "refine" in labels["route"]
        },
    )
    print(
        "resident MB, the most in each tenth of the run:",
        [round(part.max()) for part in np.array_split(np.array(memory), 10)],
    )
    print(f"slowest health check: {1e3 * max(health):.0f} ms")
finally:
    server.terminate()
