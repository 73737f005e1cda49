"""One real Label Studio for all these tests. BOXADJUSTER_TEST_LABEL_STUDIO may name one that is already running."""

import os
import re
from contextlib import ExitStack

import httpx
import pytest

import servers
from drawing import ROOT
from studios import BACKEND_KEY, EMAIL, LEGACY_TOKEN, PASSWORD


def start(folder):
    program, port = servers.need(servers.TOOLS / "label-studio/bin/label-studio", "Label Studio"), servers.free_ports()
    command = [program, "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", port]
    command += ["--enable-legacy-api-token", "--username", EMAIL, "--password", PASSWORD, "--user-token", LEGACY_TOKEN]
    quiet = {"LATEST_VERSION_CHECK": "false", "COLLECT_ANALYTICS": "false", "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}
    as_documented = dict(re.findall(r"(\w+_SUBNETS)=(\S+) \\", (ROOT / "docs/label-studio.md").read_text("utf-8")))
    return servers.Server(command, port, "/health", {"LABEL_STUDIO_BASE_DATA_DIR": str(folder)} | quiet | as_documented)


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    with ExitStack() as stack:
        url = os.environ.get("BOXADJUSTER_TEST_LABEL_STUDIO")
        url = url or stack.enter_context(start(tmp_path_factory.mktemp("studio"))).url
        hooks = {"response": [lambda reply: reply.is_error and pytest.fail(f"{reply.url}: {reply.read()[:500]}")]}
        headers = {"Authorization": f"Token {LEGACY_TOKEN}"}
        yield stack.enter_context(httpx.Client(base_url=url, headers=headers, timeout=120, event_hooks=hooks))


@pytest.fixture(scope="session")
def access(studio):
    """The settings for a personal access token, which is what Label Studio offers by default."""
    token = studio.post("/api/token/").json()["token"]
    yield {"LABEL_STUDIO_URL": str(studio.base_url), "LABEL_STUDIO_API_KEY": token}
    studio.post("/api/token/blacklist/", json={"refresh": token})


@pytest.fixture(scope="session")
def backend(access):
    with servers.api(**access, BOXADJUSTER_API_KEY=BACKEND_KEY) as server:
        yield server
