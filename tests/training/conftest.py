import pytest
from PIL import ImageFont

from boxadjuster.synthesis.dataset import write_scenes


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
