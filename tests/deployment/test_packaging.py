"""Installs the project as users and the Dockerfile do, outside the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import httpx
import pytest

import servers
from boxadjuster_client import Client
from drawing import EXAMPLES, MARKET, ROOT, SIGN_PNG

CLEAN = {**os.environ, "PYTHONPATH": "", "PIP_NO_COMPILE": "0"}  # pip reads 0 as "do not compile"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **{"env": CLEAN, **options})
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def compose(name, *flags):
    program = servers.need(shutil.which("docker-compose"), "docker-compose")
    return json.loads(run(program, "-f", ROOT / "docker" / name, *flags, "config", "--format", "json"))["services"]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The Dockerfile's build stage, run in a folder. Returns the environment's bin/ and the copied sources."""
    root = tmp_path_factory.mktemp("image")
    source = root / "src"
    source.mkdir()
    stage = (ROOT / "docker/Dockerfile").read_text().split("\nFROM ")[1]
    for instruction, text in re.findall(r"^(COPY|RUN) (.*)", stage, re.M):
        if instruction == "RUN":
            run(
                "sh",
                "-c",
                text.replace("/opt/boxadjuster", str(root / "env")).replace("python -m", f"{sys.executable} -m"),
                cwd=source,
            )
            continue
        *names, target = shlex.split(text)
        for name in names:
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / target)
    return root / "env/bin", source


def refines_the_examples(bin, folder):
    return "keep" in run(
        bin / "boxadjuster", "refine", EXAMPLES / "images", EXAMPLES / "boxes", "--out", folder / "out", cwd=folder
    )


def test_the_installed_wheel_refines_without_torch_and_says_what_training_needs(image, tmp_path):
    bin, _ = image
    assert refines_the_examples(bin, tmp_path)
    assert "torch" not in run(bin / "pip", "list")
    failed = subprocess.run([bin / "boxadjuster", "train", "--out", "m"], capture_output=True, text=True, cwd=tmp_path)
    assert '".[train]"' in failed.stderr


def test_it_installs_from_a_git_url(image, tmp_path):
    bin, source = image
    run(
        "sh",
        "-c",
        "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm test",
        cwd=source,
    )
    run(bin / "pip", "install", "--force-reinstall", "--no-deps", f"git+{source.as_uri()}")
    assert refines_the_examples(bin, tmp_path)
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1]
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    assert run(bin / "python", "-c", example, cwd=tmp_path).endswith(" keep\n")


def test_the_client_installs_alone(service, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path)
    run(tmp_path / "bin/pip", "install", ROOT / "clients/python")
    assert not re.search("opencv|torch|triton|onnx", run(tmp_path / "bin/pip", "list"))
    (tmp_path / "a.png").write_bytes(SIGN_PNG)
    script = "import boxadjuster_client.formats\n"
    script += f"print(boxadjuster_client.Client({service.url!r}).refine('a.png', [{MARKET}]).boxes[0].text)"
    assert run(tmp_path / "bin/python", "-c", script, cwd=tmp_path) == "MARKET\n"


@pytest.mark.parametrize("name", ["compose.yaml", "compose.cpu.yaml"])
def test_compose_pins_its_images_and_publishes_only_on_loopback(name):
    services = compose(name, "--profile", "label-studio")
    assert all(re.search(r":\d+\.\d+", service["image"]) for service in services.values() if "build" not in service)
    published = {name: port["host_ip"] for name, service in services.items() for port in service.get("ports", ())}
    assert published == {"gateway": "127.0.0.1", "label-studio": "127.0.0.1"}
    assert "label-studio" not in compose(name)


@pytest.mark.parametrize("name", ["compose.yaml", "compose.cpu.yaml"])
def test_compose_restarts_whatever_has_loaded_the_old_models(name):
    services = compose(name)
    readers = services.keys() & {"api", "triton"}
    assert all(need.get("restart") for reader in readers for need in services[reader]["depends_on"].values())
    assert all("models" in services[reader]["depends_on"] for reader in readers)


def test_the_compose_commands_work_together_outside_containers(image, tmp_path):
    """Only the addresses and the volume's path differ from the compose file."""
    services, port, front = compose("compose.yaml"), servers.free_ports(), servers.free_ports()
    assert services["triton"]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]

    def command(name):
        words = (
            word.replace("/models", str(tmp_path / "models")).replace("0.0.0.0", "127.0.0.1")
            for word in services[name]["command"]
        )
        return [image[0] / "boxadjuster", *words]

    run(*command("models"))
    site = (
        (ROOT / "docker/nginx.conf")
        .read_text()
        .replace("listen 8080", f"listen 127.0.0.1:{front}")
        .replace("api:8080", f"127.0.0.1:{port}")
    )
    places = "".join(f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(f"daemon off; pid {tmp_path}/pid; events {{}} http {{ {places}\n{site} }}")
    nginx = [servers.need(shutil.which("nginx"), "nginx"), "-e", "stderr", "-c", tmp_path / "nginx.conf"]
    with servers.triton(tmp_path / "models") as triton:
        settings = {**services["api"]["environment"], "BOXADJUSTER_TRITON": triton.grpc, "BOXADJUSTER_PORT": str(port)}
        with (
            servers.Server(command("api"), port, "/readyz", settings),
            servers.Server(nginx, front, "/readyz") as gateway,
        ):
            assert Client(gateway.url).refine(SIGN_PNG, [MARKET]).boxes[0].text == "MARKET"
            assert 'nv_inference_request_success{model="boxdqn",version="1"} 1' in httpx.get(triton.metrics).text
