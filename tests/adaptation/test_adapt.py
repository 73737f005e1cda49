import shutil
import signal
import subprocess

import pytest
import torch
from huggingface_hub.errors import LocalEntryNotFoundError
from PIL import Image

from boxadjuster.adaptation.detector import Detector
from boxadjuster.adaptation.finetune import finetune_recognizer
from boxadjuster.adaptation.spotter import SHIPPED_SPOTTER, Spotter
from boxadjuster.datasets.images import ImageIndex
from boxadjuster.jobs.log import read_log
from boxadjuster_client.formats import Region
from boxadjuster_client.formats.registry import LOG_NAME
from drawing import EXAMPLES, MARKET, SIGN_PNG
from servers import CLI, cli, wait_until

IMAGES = EXAMPLES / "images"
SHORT = "--steps", 4


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    out = tmp_path_factory.mktemp("adapted")
    done = cli("adapt", IMAGES, "--out", out, *SHORT, "--rounds", 2, "--test", IMAGES, EXAMPLES / "gt")
    assert done.returncode == 0, done.stderr
    return out, done.stdout


def test_a_miniature_of_the_loop(adapted):
    out, printed = adapted
    header, *rows = printed.splitlines()[:4]
    assert "end-to-end F" in header and [row.rsplit(None, 4)[0] for row in rows] == ["before", "round 1", "round 2"]
    assert all(float(row.split()[-1]) > 50 for row in rows)
    source, first, second = map(Spotter.load, (SHIPPED_SPOTTER, out / "round-1/spotter", out / "round-2/spotter"))
    for before, after in ((source, first), (first, second)):
        assert not torch.equal(before.detector.head.weight, after.detector.head.weight)
        assert not torch.equal(before.recognizer.classify.weight, after.recognizer.classify.weight)
    assert len((out / "round-2/refined/Label.txt").read_text().splitlines()) == 4
    assert Image.open(out / "progress.png").width > 1000


def test_a_killed_run_resumes_through_the_service_to_the_same_spotter(adapted, service, tmp_path):
    arguments = "adapt", IMAGES, "--out", tmp_path, *SHORT, "--url", service.url
    with subprocess.Popen([*CLI, *map(str, arguments)], stderr=subprocess.DEVNULL) as process:
        wait_until((tmp_path / "round-1/refined/Label.txt").exists)
        process.send_signal(signal.SIGKILL)
    assert not Spotter.is_in(tmp_path / "round-1/spotter")
    assert cli(*arguments).returncode == 0
    assert Spotter.digest(tmp_path / "round-1/spotter") == Spotter.digest(adapted[0] / "round-1/spotter")


def test_it_refuses_what_would_mix_runs_or_overwrite_files(adapted, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    for arguments, cause in (
        ((IMAGES, "--out", adapted[0], "--steps", 5), "differs in its steps"),
        ((IMAGES / "signs_1.jpg", "--out", adapted[0], *SHORT), "differs in its images"),
        ((IMAGES, "--out", tmp_path), "would overwrite"),
        ((tmp_path, "--out", tmp_path / "run"), "is inside"),
        ((IMAGES, "--out", tmp_path / "run", "--spotter", tmp_path), "is not a spotter"),
    ):
        failed = cli("adapt", *arguments)
        assert failed.returncode == 1 and cause in failed.stderr, failed.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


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


def test_images_without_text_are_not_trained_on(tmp_path):
    Image.new("RGB", (200, 100), "grey").save(tmp_path / "blank.png")
    assert "nothing to learn from" in cli("adapt", tmp_path / "blank.png", "--out", tmp_path / "out").stderr


@pytest.mark.parametrize(
    "marks, learnt", [({"reliable": True}, True), ({"reliable": False}, False), ({"ignore": True}, False)]
)
def test_the_recognizer_learns_only_reliable_text(tmp_path, marks, learnt):
    (tmp_path / "a.png").write_bytes(SIGN_PNG)
    spotter, labels = Spotter.load(SHIPPED_SPOTTER), {"a.png": [Region(MARKET, "BASKET", **marks)] * 16}
    finetune_recognizer(spotter.recognizer, ImageIndex(tmp_path), labels, 2, 0, tmp_path)
    source = Spotter.load(SHIPPED_SPOTTER).recognizer
    assert torch.equal(spotter.recognizer.classify.weight, source.classify.weight) != learnt


def test_it_trains_a_source_spotter(fonts, tmp_path):
    try:
        Detector().pretrained()
    except LocalEntryNotFoundError:
        pytest.skip("the pretrained backbone cannot be downloaded")
    shutil.copy(IMAGES / "signs_1.jpg", tmp_path)
    options = "--source-steps", 3, "--rounds", 0, "--fonts", fonts
    done = cli("adapt", tmp_path / "signs_1.jpg", "--out", tmp_path / "out", *options)
    assert done.returncode == 0, done.stderr
    assert Spotter.digest(tmp_path / "out/source/spotter") != Spotter.digest(SHIPPED_SPOTTER)
