"""Starts real servers on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from drawing import ROOT

TOOLS = Path(os.environ.get("BOXADJUSTER_TEST_TOOLS", ROOT / ".tools"))
CLI = [sys.executable, "-m", "boxadjuster"]


def need(found, what):
    """CI must have every program; elsewhere a missing one skips its tests."""
    if not found or not Path(found).exists():
        (pytest.fail if os.environ.get("BOXADJUSTER_TEST_STRICT") else pytest.skip)(f"{what} is not installed")
    return Path(found)


def cli(*arguments, **options):
    return subprocess.run([*CLI, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)


def free_ports(count=1):
    """The first of `count` free ports in a row."""
    while True:
        sockets = [socket.socket() for _ in range(count)]
        with suppress(OSError, OverflowError):
            sockets[0].bind(("127.0.0.1", 0))
            first = sockets[0].getsockname()[1]
            for offset, other in enumerate(sockets[1:], 1):
                other.bind(("127.0.0.1", first + offset))
            for other in sockets:
                other.close()
            return first


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)


class Server:
    def __init__(self, command, port, health, environment=None):
        self.command, self.port, self.health = list(map(str, command)), port, health
        self.environment = {**os.environ, **(environment or {})}
        self.url, self.output = f"http://127.0.0.1:{port}", tempfile.TemporaryFile()  # noqa: SIM115

    def log(self):
        return os.pread(self.output.fileno(), 2**26, 0).decode()

    def _answers(self):
        assert self.process.poll() is None, self.log()[-3000:]
        with suppress(httpx.TransportError):
            return httpx.get(self.url + self.health).is_success
        time.sleep(0.2)
        return False

    def start(self):
        self.process = subprocess.Popen(
            self.command, env=self.environment, stdout=self.output, stderr=self.output, start_new_session=True
        )
        try:
            wait_until(self._answers, 400)
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.kill()


def api(*arguments, **environment):
    port = free_ports()
    return Server([*CLI, "serve", "--port", port, *arguments], port, "/healthz", environment)


def begin_upload(server, length="Transfer-Encoding: chunked"):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    head = "POST /v1/refine HTTP/1.1\r\nHost: x\r\nContent-Type: multipart/form-data; boundary=b\r\n"
    connection.sendall(f"{head}{length}\r\n\r\n".encode())
    return connection


def triton(repository):
    need(TOOLS / "triton/wheel", "the local Triton server")
    port = free_ports(3)
    command = [ROOT / "scripts/local-triton/serve.sh", TOOLS / "triton", repository]
    server = Server(command, port, "/v2/health/ready", {"PORT": str(port)})
    server.grpc, server.metrics = f"127.0.0.1:{port + 1}", f"http://127.0.0.1:{port + 2}/metrics"
    return server
