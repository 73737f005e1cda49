import numpy as np

from boxadjuster.models.alphabet import folded
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.synthesis.dataset import SceneFolder
from servers import cli


def test_a_seed_gives_the_same_scenes_whatever_their_number(scenes, fonts, tmp_path):
    for seed in (1, 2):
        assert (
            cli("synth", "--out", tmp_path / str(seed), "--count", 3, "--fonts", fonts, "--seed", seed).returncode == 0
        )
    for name in ("images/scene_2.jpg", "gt/gt_scene_2.txt"):
        assert (
            (scenes / name).read_bytes() == (tmp_path / "1" / name).read_bytes() != (tmp_path / "2" / name).read_bytes()
        )


def test_the_boxes_hold_their_text(scenes, refiner):
    folder = SceneFolder(scenes)
    words = [(image, *word) for image, layout in map(folder.load, range(80)) for word in layout.words()]
    readings = Recognizer(refiner.loop.engine, "crnn").read([(image, quad) for image, quad, _ in words])
    assert np.mean([r.text == folded(text) for r, (_, _, text) in zip(readings, words, strict=True)]) > 0.55


def test_a_folder_without_fonts_is_a_clear_error(tmp_path):
    assert "error: no font" in cli("synth", "--out", tmp_path / "out", "--fonts", tmp_path).stderr
