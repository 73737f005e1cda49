import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from PIL import ImageFont

import servers
from boxadjuster.models.repository import SHIPPED
from boxadjuster.refinement.refiner import Refiner
from boxadjuster.synthesis.dataset import write_scenes
from drawing import EXAMPLES, ROUGH_MARKET, ROUGH_STATION, SIGN_PNG, row

# Two tests run at once, and threads that spin while they wait for a busy core are many times slower than one.
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_data_folder(tmp_path_factory):
    """Keeps the developer's own models and settings out of the tests."""
    for name in [name for name in os.environ if name.startswith(("BOXADJUSTER_", "LABEL_STUDIO_"))]:
        if not name.startswith("BOXADJUSTER_TEST"):
            del os.environ[name]
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def refiner():
    with Refiner(SHIPPED) as refiner:
        yield refiner


@pytest.fixture(scope="session")
def refine(refiner):
    def refine(image, boxes, using=refiner, **options):
        return using.refine(image, boxes, **options)

    return refine


@pytest.fixture(scope="session")
def service():
    with servers.api() as server:
        yield server


@pytest.fixture(scope="session")
def data():
    """Public data sets, which are not part of the project."""
    if "BOXADJUSTER_TEST_DATA" not in os.environ:
        pytest.skip("BOXADJUSTER_TEST_DATA names no folder of real data")
    return Path(os.environ["BOXADJUSTER_TEST_DATA"])


@pytest.fixture
def folders(tmp_path):
    """One image with a spotter's boxes, and a place for the result."""
    images, labels = tmp_path / "images", tmp_path / "labels"
    images.mkdir()
    labels.mkdir()
    (images / "a.png").write_bytes(SIGN_PNG)
    (labels / "res_a.txt").write_text(row(ROUGH_MARKET) + row(ROUGH_STATION))
    return images, labels, tmp_path / "out"


@pytest.fixture(scope="session")
def many(tmp_path_factory):
    """A job that takes a few seconds, each image with other boxes, and its result from an unbroken run."""
    root = tmp_path_factory.mktemp("many")
    for folder in ("images", "labels"):
        (root / folder).mkdir()
    for number in range(int(os.environ.get("BOXADJUSTER_TEST_IMAGES", 160))):
        name = f"signs_{number % 4 + 1}"
        shutil.copy(EXAMPLES / f"images/{name}.jpg", root / f"images/{number}.jpg")
        rows = (EXAMPLES / f"boxes/res_{name}.txt").read_text().splitlines(keepends=True)
        start = number // 4 % 20
        (root / f"labels/res_{number}.txt").write_text("".join(rows[start : start + 6 + number // 80]))
    done = servers.cli("refine", root / "images", root / "labels", "--out", root / "out")
    assert done.returncode == 0, done.stderr
    return root / "images", root / "labels", root / "out"


@pytest.fixture(scope="session")
def fonts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fonts")
    (folder / "pillow.ttf").write_bytes(ImageFont.load_default(20).font_bytes)
    (folder / "broken.ttf").write_bytes(b"not a font")
    return folder


@pytest.fixture(scope="session")
def scenes(fonts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    write_scenes(folder, 200, [fonts], [], seed=1)
    return folder
