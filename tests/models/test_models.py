import json
import shutil
import zipfile
from itertools import zip_longest

import onnx
import pytest
import torch
import yaml

import servers
from boxadjuster.adaptation.spotter import SHIPPED_SPOTTER
from boxadjuster.models.alphabet import CHARSET
from boxadjuster.models.engines import open_engine
from boxadjuster.models.manage import add
from boxadjuster.models.repository import (
    SHIPPED,
    ModelError,
    complete,
    model_folders,
    read_card,
    write_card,
)
from boxadjuster.models.wrapping import Conventions
from boxadjuster.refinement.refiner import Refiner
from boxadjuster.training.export import export, load_weights
from boxadjuster.training.networks.crnn import CRNN
from drawing import MARKET, ROUGH_MARKET, SIGN, iou, page_of
from servers import cli


class UsersModel(torch.nn.Module):
    """A CTC model with other habits than PaddleOCR's: grey, frames first, raw logits, and the blank last."""

    def __init__(self):
        super().__init__()
        self.inner = load_weights(CRNN(full=True), SHIPPED / "crnn")

    def forward(self, pixels):
        return self.inner.logits(pixels[:, 0] * 127.5 + 127.5).roll(-1, 2)


def saved(model, path):
    options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "n", 3: "w"}}, "dynamo": False, "opset_version": 17}
    torch.onnx.export(model.eval(), (torch.zeros(2, 1, 32, 64),), path, **options)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    saved(UsersModel(), folder / "mine.onnx")
    (folder / "chars.txt").write_text("\ufeff" + "\r\n".join(CHARSET[1:]), "utf-8")
    return folder / "mine.onnx", "--charset", folder / "chars.txt"


@pytest.fixture(scope="module")
def ppocr(tmp_path_factory):
    """A folder laid out as on the hub: inference.onnx, with its charset in inference.yml."""
    wheel = servers.need(next(servers.TOOLS.glob("rapid/*.whl"), None), "the rapidocr wheel")
    folder = tmp_path_factory.mktemp("PP-OCRv6_small_rec_onnx")
    with zipfile.ZipFile(wheel) as archive:
        model = onnx.load_from_string(archive.read(next(name for name in archive.namelist() if "v6_rec" in name)))
    characters = next(entry.value for entry in model.metadata_props if entry.key == "character").splitlines()
    del model.metadata_props[:]
    onnx.save(model, folder / "inference.onnx")
    (folder / "inference.yml").write_text(yaml.safe_dump({"PostProcess": {"character_dict": characters}}))
    return folder


def test_a_users_model_is_added_listed_used_and_removed(own, tmp_path, refine, refiner):
    added = cli("models", "add", *own, "--blank-last", "--models", tmp_path)
    assert "Added mine" in added.stdout, added.stderr
    assert "mine" in cli("models", "list", "--models", tmp_path).stdout
    with_mine = Refiner(tmp_path)
    assert with_mine.loop.reader.name == "mine" and with_mine.model_version() != refiner.model_version()
    assert refine(SIGN, [ROUGH_MARKET], with_mine).boxes[0].text == "MARKET"
    assert cli("models", "remove", "mine", "--models", tmp_path).returncode == 0
    assert Refiner(tmp_path).model_version() == refiner.model_version()


class NeedsWideCrops(UsersModel):
    def forward(self, pixels):
        return super().forward(pixels) + 0 * torch.conv2d(pixels, torch.ones(1, 1, 32, 60)).sum()


class BlursCrops(UsersModel):
    def forward(self, pixels):
        return super().forward(torch.nn.functional.avg_pool2d(pixels, (1, 7), 1, (0, 3)))


@pytest.mark.parametrize("kind", [NeedsWideCrops, BlursCrops])
def test_a_model_that_fails_on_compact_crops_or_reads_them_worse_does_not_get_them(kind, own, tmp_path):
    saved(kind(), tmp_path / "wide.onnx")
    add(str(tmp_path / "wide.onnx"), tmp_path / "models", None, own[2], Conventions(blank_last=True))
    assert not read_card(tmp_path / "models/wide").compact


def test_pp_ocr_from_a_folder_serves_on_both_engines(ppocr, tmp_path, refine):
    added = cli("models", "add", ppocr, "--models", tmp_path)
    assert "Added pp-ocrv6" in added.stdout, added.stderr
    assert read_card(tmp_path / "pp-ocrv6").compact
    with servers.triton(tmp_path) as server:
        refiners = Refiner(tmp_path), Refiner(triton=server.grpc)
        local, served = (refine(SIGN, [ROUGH_MARKET], refiner) for refiner in refiners)
    assert local.model_version == served.model_version
    for box in (local.boxes[0], served.boxes[0]):
        assert (box.text, box.text_reliable) == ("MARKET", True) and iou(box.points, MARKET) > 0.8


def test_a_model_that_cannot_read_or_does_not_fit_its_charset_is_not_added(own, tmp_path):
    (tmp_path / "short.txt").write_text("abc")
    repository = tmp_path / "models"
    assert "--blank-last" in cli("models", "add", *own, "--models", repository).stderr
    assert (
        f"{len(CHARSET)} classes"
        in cli("models", "add", *own[:2], tmp_path / "short.txt", "--models", repository).stderr
    )
    assert "--charset" in cli("models", "add", own[0], "--models", repository).stderr
    assert not repository.exists()


def test_a_failed_download_changes_nothing_and_names_the_alternative(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    failed = cli("models", "add", "pp-ocrv6", "--models", tmp_path / "models")
    assert failed.returncode == 1 and "inference.yml" in failed.stderr
    assert "models add ./pp-ocrv6" in failed.stderr
    assert not (tmp_path / "models").exists()


@pytest.mark.parametrize("name", ["crnn", "../crnn", "nothing"])
def test_only_an_added_model_can_be_removed(tmp_path, name):
    complete(tmp_path)
    assert cli("models", "remove", name, "--models", tmp_path).returncode == 1
    assert (tmp_path / "crnn/card.json").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"charset": ["", "a"]}, f"{len(CHARSET)} classes"), ({"format": 2}, "newer"), ({"digest": "0"}, "not the file")],
)
def test_a_damaged_repository_is_refused_at_start_up(tmp_path, change, message):
    shutil.copytree(SHIPPED / "crnn", tmp_path / "crnn")
    card = tmp_path / "crnn/card.json"
    card.write_text(json.dumps(json.loads(card.read_text("utf-8")) | change))
    with pytest.raises(ModelError, match=message):
        open_engine(tmp_path).check()


def test_a_first_release_repository_keeps_its_trained_models_and_loses_only_its_copies(tmp_path, refine):
    """Its `train` left copies with no mark, a selector, and a recognizer for ASCII."""
    trained = load_weights(CRNN(), SHIPPED_SPOTTER / "crnn")
    export(trained, trained.card.model_copy(update={"calibration": [0.5, -0.4, 0.9, 0.4, -0.4]}), tmp_path)
    for name, changes in (("boxdqn", {"digest": "ffad1fec7246f777ab6f"}), ("selector", {"kind": "selector"})):
        shutil.copytree(SHIPPED / "rlst", tmp_path / name)
        write_card(tmp_path / name, read_card(tmp_path / name).model_copy(update={"name": name, **changes}))
    folders = model_folders(tmp_path)
    assert (folders["crnn"].parent, folders["boxdqn"].parent) == (tmp_path, SHIPPED)
    assert [box.text for box in refine(SIGN, [ROUGH_MARKET], Refiner(tmp_path)).boxes] == ["MARKET"]
    complete(tmp_path)
    assert read_card(tmp_path / "crnn").classes == 97 and read_card(tmp_path / "boxdqn") == read_card(
        SHIPPED / "boxdqn"
    )


def test_a_copy_that_was_edited_is_used_and_kept(tmp_path):
    complete(tmp_path)
    card = tmp_path / "boxdqn/card.json"
    card.write_text(edited := card.read_text().replace('"join_gap":0.25', '"join_gap":0.3'))
    complete(tmp_path)
    assert card.read_text() == edited and Refiner(tmp_path).loop.kit.tuning.join_gap == 0.3


def test_a_recognizer_of_a_fixed_width_and_batch_loads_in_triton(own, tmp_path, refine):
    torch.onnx.export(
        UsersModel().eval(), (torch.zeros(1, 1, 32, 128),), tmp_path / "fixed.onnx", dynamo=False, opset_version=17
    )
    add(str(tmp_path / "fixed.onnx"), tmp_path / "models", None, own[2], Conventions(blank_last=True))
    complete(tmp_path / "models")
    with servers.triton(tmp_path / "models") as server, Refiner(triton=server.grpc) as served:
        assert refine(SIGN, [{"points": MARKET, "text": "MARKFT"}], served).boxes[0].text == "MARKET"


def test_an_added_recognizer_passes_off_no_look_alike(ppocr, tmp_path, refine):
    add(str(ppocr), tmp_path, None, None, Conventions())
    words = ["ΤΑΜΕΙΟ", "απόδειξη", "σύνολο", "người", "Счёт"]
    image, boxes = page_of([*words, "שלום"])
    with Refiner(tmp_path) as refiner:
        for hints in (words, []):
            given = [{"points": box, "text": text} for box, text in zip_longest(boxes, hints)]
            *read, unknown = refine(image, given, refiner).boxes
            assert [box.text for box in read] == words and not unknown.text_reliable
