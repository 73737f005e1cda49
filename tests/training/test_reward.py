"""`train --stage qlearning` against a user's own recognizer."""

import re

import pytest
import torch
from torch.nn import functional

from boxadjuster.models.alphabet import CHARSET
from boxadjuster.models.manage import add
from boxadjuster.models.repository import SHIPPED, model_folders, read_card
from boxadjuster.models.wrapping import Conventions
from boxadjuster.training.export import load_weights
from boxadjuster.training.held_out import Comparison
from boxadjuster.training.networks.crnn import CRNN
from drawing import EXAMPLES
from servers import cli


class NeedsRoom(torch.nn.Module):
    """The shipped recognizer, but blind to the ends of its crop."""

    def __init__(self):
        super().__init__()
        self.inner = load_weights(CRNN(full=True), SHIPPED / "crnn")

    def forward(self, x):
        return self.inner.logits(functional.pad(x[:, 0, :, 9:-9], (1, 1), "replicate") * 127.5).transpose(0, 1)


def train(out, *options, images=EXAMPLES / "images", labels=EXAMPLES / "boxes"):
    return cli("train", images, labels, "--out", out, *options)


def test_the_agent_learns_the_boxes_that_an_added_recognizer_reads_best(tmp_path):
    file, axes = tmp_path / "mine.onnx", {"x": {0: "n", 3: "w"}}
    sample = (torch.zeros(2, 1, 32, 64),)
    torch.onnx.export(NeedsRoom().eval(), sample, file, input_names=["x"], dynamic_axes=axes, dynamo=False)
    (tmp_path / "chars.txt").write_text("\n".join(CHARSET[1:]), "utf-8")
    add(str(file), tmp_path / "models", None, tmp_path / "chars.txt", Conventions())
    done = train(tmp_path / "out", "--stage", "qlearning=150", "--models", tmp_path / "models")
    old, new = map(float, re.findall(r"([\d.]+) %", done.stdout))
    assert new > old + 10 and "mine read" in done.stdout and "The new agent is kept." in done.stdout
    assert model_folders(tmp_path / "out")["boxdqn"] == tmp_path / "out/boxdqn"
    assert read_card(tmp_path / "out/boxdqn").numbers == read_card(SHIPPED / "boxdqn").numbers


def test_without_a_gain_the_old_agent_stays(tmp_path):
    done = train(tmp_path / "out", "--stage", "qlearning=1")
    assert done.returncode == 0 and "the old agent is kept" in done.stdout
    assert model_folders(tmp_path / "out")["boxdqn"] == SHIPPED / "boxdqn"


def test_one_image_is_too_few_to_hold_any_out(folders):
    images, labels, out = folders
    done = train(out, "--stage", "qlearning", images=images, labels=labels)
    assert done.returncode == 1 and "at least two" in done.stderr


@pytest.mark.parametrize(("fixed", "broken", "gain"), [(0, 0, False), (1, 0, False), (53, 47, False), (9, 2, True)])
def test_a_difference_within_chance_is_no_gain(fixed, broken, gain):
    assert Comparison("mine", 1000, 800, fixed, broken).is_a_gain == gain
