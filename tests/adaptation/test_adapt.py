import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import torch
from huggingface_hub.errors import LocalEntryNotFoundError
from PIL import Image

from boxadjuster.adaptation import train_detector
from boxadjuster.adaptation.detector import Detector
from boxadjuster.adaptation.finetune import finetune_recognizer
from boxadjuster.adaptation.loop import adapt
from boxadjuster.adaptation.protocol import TrainingSet
from boxadjuster.adaptation.spotter import SHIPPED_SPOTTER, Spotter
from boxadjuster.datasets.images import ImageIndex
from boxadjuster.jobs.log import read_log
from boxadjuster_client import BoxAdjusterError, InputError
from boxadjuster_client.formats import Region
from boxadjuster_client.formats.registry import LOG_NAME
from drawing import EXAMPLES, MARKET, SIGN_PNG, draw, row
from servers import CLI, cli, wait_until

IMAGE = EXAMPLES / "images/signs_1.jpg"
SHORT = "--steps", 2
WORDS = (
    "MARKET Station Coffee GARDEN Museum TICKETS Bakery HOTEL Library CINEMA Parking BRIDGE Tower OFFICE Square PIER"
)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(train_detector, "_BATCH", 4)


def posters(folder, words):
    """Letters larger than the shipped spotter is used to, each image with its true boxes beside it."""
    folder.mkdir()
    for n in range(0, len(words), 2):
        image, boxes = draw({words[n]: (20 + n, 15), words[n + 1]: (60 - n, 125)}, (368, 231), font_size=56)
        image.save(folder / f"{n}.png")
        (folder / f"gt_{n}.txt").write_text("".join(row(box, text) for text, box in boxes.items()))
    return folder


def test_finetuning_beats_its_start_on_words_that_it_never_saw(refiner, small_batches, tmp_path):
    seen, unseen = posters(tmp_path / "seen", WORDS.split()[:8]), posters(tmp_path / "unseen", WORDS.split()[8:])
    before, after = adapt(seen, tmp_path / "out", test=(unseen, unseen), steps=16, refiner=refiner).scores.values()
    assert after["detection F"] >= before["detection F"] + 25 and after["end-to-end F"] > before["end-to-end F"]
    assert all(record.options.find for record in read_log(tmp_path / "out/round-1/refined" / LOG_NAME))


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    out = tmp_path_factory.mktemp("adapted")
    done = cli("adapt", IMAGE, "--out", out, *SHORT, "--rounds", 2, "--test", IMAGE, EXAMPLES / "gt")
    assert done.returncode == 0, done.stderr
    return out, done.stdout


def test_each_round_starts_from_the_last_and_is_reported(adapted):
    out, printed = adapted
    header, *rows = printed.splitlines()[:4]
    assert "end-to-end F" in header and [row.rsplit(None, 4)[0] for row in rows] == ["before", "round 1", "round 2"]
    source, first, second = map(Spotter.load, (SHIPPED_SPOTTER, out / "round-1/spotter", out / "round-2/spotter"))
    for before, after in ((source, first), (first, second)):
        assert not torch.equal(before.detector.head.weight, after.detector.head.weight)
        assert not torch.equal(before.recognizer.classify.weight, after.recognizer.classify.weight)
    assert len((out / "round-2/refined/Label.txt").read_text().splitlines()) == 1
    assert Image.open(out / "progress.png").width > 1000 and not list(out.rglob("*.pt"))


def test_a_killed_run_resumes_through_the_service_to_the_same_spotter(adapted, service, tmp_path):
    arguments = "adapt", IMAGE, "--out", tmp_path, *SHORT, "--url", service.url
    with subprocess.Popen([*CLI, *map(str, arguments)], stderr=subprocess.DEVNULL) as process:
        wait_until((tmp_path / "round-1/refined/Label.txt").exists)
        process.send_signal(signal.SIGKILL)
    assert not Spotter.is_in(tmp_path / "round-1/spotter")
    assert cli(*arguments).returncode == 0
    assert Spotter.digest(tmp_path / "round-1/spotter") == Spotter.digest(adapted[0] / "round-1/spotter")


def test_it_refuses_what_would_mix_runs_or_overwrite_files(adapted, refiner, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    for images, out, settings, cause in (
        (IMAGE, adapted[0], {"steps": 5}, "differs in its steps"),
        (IMAGE, adapted[0], {"find": False}, "differs in its find"),
        (IMAGE.parent, adapted[0], {}, "differs in its images"),
        (IMAGE, tmp_path, {}, "would overwrite"),
        (tmp_path, tmp_path / "run", {}, "is inside"),
        (IMAGE, tmp_path / "run", {"spotter": tmp_path}, "is not a spotter"),
    ):
        with pytest.raises(BoxAdjusterError, match=cause):
            adapt(images, out, **{"steps": SHORT[1], **settings}, refiner=refiner)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_a_folder_of_the_first_release_resumes_with_its_labels_and_goes_on(refiner, small_batches, tmp_path):
    """That release wrote this folder with its own models. Its weights are those that are still shipped."""
    run = shutil.copytree(Path(__file__).with_name("release_0_1"), tmp_path / "run")
    shutil.copytree(SHIPPED_SPOTTER, run / "out/round-1/spotter")
    written = {path: path.read_bytes() for path in run.glob("out/round-*/**/*") if path.is_file()}
    result = adapt(run / "images", run / "out", steps=1, rounds=3, refiner=refiner)
    assert result.spotter == run / "out/round-3/spotter" and Spotter.is_in(run / "out/round-2/spotter")
    assert all(path.read_bytes() == data for path, data in written.items())
    [old], [new] = (read_log(run / f"out/round-{number}/refined" / LOG_NAME) for number in (2, 3))
    assert old.result.model_version != new.result.model_version == refiner.model_version()


def test_a_damaged_image_is_named_and_the_others_are_used(tmp_path):
    (images := tmp_path / "images").mkdir()
    (images / "deep").mkdir()
    for name, data in (
        ("a.png", SIGN_PNG),
        ("deep/a.png", SIGN_PNG),
        ("a.jpg", SIGN_PNG),
        ("torn.png", SIGN_PNG[:200]),
    ):
        (images / name).write_bytes(data)
    done = cli("adapt", images, "--out", tmp_path / "out", "--steps", 1, "--policy", "rlst")
    assert done.returncode == 1 and done.stderr.count("torn.png: the image is damaged") == 1
    assert Spotter.is_in(tmp_path / "out/round-1/spotter")
    assert len((tmp_path / "out/round-1/refined/Label.txt").read_text().splitlines()) == 3
    assert {record.options.policy for record in read_log(tmp_path / "out/round-1/refined" / LOG_NAME)} == {"rlst"}


def test_images_without_text_are_not_trained_on(refiner, tmp_path):
    Image.new("RGB", (200, 100), "grey").save(tmp_path / "blank.png")
    with pytest.raises(InputError, match="nothing to learn from"):
        adapt(tmp_path / "blank.png", tmp_path / "out", refiner=refiner)


@pytest.mark.parametrize(
    "marks, learnt", [({"reliable": True}, True), ({"reliable": False}, False), ({"ignore": True}, False)]
)
def test_the_recognizer_learns_only_reliable_text(tmp_path, marks, learnt):
    (tmp_path / "a.png").write_bytes(SIGN_PNG)
    spotter, labels = Spotter.load(SHIPPED_SPOTTER), {"a.png": [Region(MARKET, "BASKET", **marks)] * 16}
    finetune_recognizer(spotter.recognizer, TrainingSet(ImageIndex(tmp_path), labels, {}, 4, 0, tmp_path))
    source = Spotter.load(SHIPPED_SPOTTER).recognizer
    assert torch.equal(spotter.recognizer.classify.weight, source.classify.weight) != learnt


def test_it_trains_a_source_spotter(fonts, tmp_path):
    try:
        Detector().pretrained()
    except LocalEntryNotFoundError:
        pytest.skip("the pretrained backbone cannot be downloaded")
    shutil.copy(IMAGE, tmp_path)
    options = "--source-steps", 3, "--rounds", 0, "--fonts", fonts
    done = cli("adapt", tmp_path / "signs_1.jpg", "--out", tmp_path / "out", *options)
    assert done.returncode == 0, done.stderr
    assert Spotter.digest(tmp_path / "out/source/spotter") != Spotter.digest(SHIPPED_SPOTTER)
