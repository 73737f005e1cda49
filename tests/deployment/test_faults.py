"""Each part is killed during a job, which must still end with the output of an unbroken run."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import servers
from boxadjuster.models.repository import SHIPPED


def labels_in(folder):
    return {path.name: path.read_text() for path in folder.glob("res_*")}


def run_with_fault(many, out, options, fault):
    images, labels, unbroken = many
    journal = out / "boxadjuster-unfinished.jsonl"
    job = subprocess.Popen(
        [*servers.CLI, "refine", images, labels, "--out", out, *options], stderr=subprocess.PIPE, text=True
    )
    try:
        servers.wait_until(lambda: job.poll() is not None or (journal.exists() and journal.stat().st_size), 300)
        assert job.poll() is None, job.stderr.read()
        fault()
        _, errors = job.communicate(timeout=400)
    finally:
        job.kill()
    assert job.returncode == 0, errors
    assert len((out / "boxadjuster-log.jsonl").read_text().splitlines()) == len(labels_in(unbroken))
    assert labels_in(out) == labels_in(unbroken)


@pytest.mark.parametrize("victim", ["triton", "api"])
def test_a_job_outlives_a_killed_server(many, tmp_path, victim):
    with servers.triton(SHIPPED) as triton, servers.api("--triton", triton.grpc) as api:
        server = {"triton": triton, "api": api}[victim]
        run_with_fault(many, tmp_path, ["--url", api.url], lambda: (server.kill(), server.start()))


def descendants(pid):
    for child in map(int, " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()):
        yield child
        yield from descendants(child)


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the worker through /proc")
def test_a_job_outlives_a_killed_ray_worker(many, tmp_path, monkeypatch):
    def kill_a_worker():
        ours = (pid for pid in descendants(os.getpid()) if b"_Worker" in Path(f"/proc/{pid}/cmdline").read_bytes())
        os.kill(next(ours), signal.SIGKILL)

    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps the local cluster on loopback
    run_with_fault(many, tmp_path, ["--ray", "local"], kill_a_worker)
