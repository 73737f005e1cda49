"""From a model's frames to readings, and the widths at which crops are read."""

import math
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxadjuster.imaging import views
from boxadjuster.models.alphabet import FOREIGN
from boxadjuster.models.engines.in_process import InProcessEngine
from boxadjuster.models.readings import Decoder
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.models.repository import SHIPPED, read_card
from drawing import draw, rectangle

CLASSES = ["", " ", "a", "b", "...", FOREIGN]
DECODER = Decoder(read_card(SHIPPED / "crnn").model_copy(update={"charset": CLASSES}))


@given(st.integers(0, 999), st.lists(st.integers(1, 12), min_size=1, max_size=6))
def test_each_crop_is_decoded_greedily_and_as_if_it_were_alone(seed, counts):
    table = np.random.default_rng(seed).dirichlet([1.5, 1, 0.5, 0.5, 0.3, 0.1], sum(counts)).astype(np.float32)
    best = np.argsort(-table)[:, :4]
    probability, cuts = np.take_along_axis(table, best, 1), np.cumsum(counts)[:-1]
    together = DECODER(best, probability, np.array(counts))
    for reading, classes, chances in zip(together, np.split(best, cuts), np.split(probability, cuts), strict=True):
        assert [reading] == DECODER(classes, chances, np.array([len(classes)]))
        runs = groupby(zip(classes[:, 0], chances[:, 0], strict=True), lambda frame: CLASSES[frame[0]])
        letters = [(c, peak) for name, frames in runs for peak in [max(p for _, p in frames)] for c in name]
        text = "".join(c for c, _ in letters)
        letters = letters[len(text) - len(text.lstrip()) : len(text.rstrip())]
        assert list(zip(reading.text, reading.confidences, strict=True)) == letters
        assert reading.evidence == pytest.approx(sum(p - 0.5 for c, p in letters if c != " "), abs=1e-5)
        assert reading.positions == sorted(reading.positions) and all(0 < x < 1 for x in reading.positions)
        assert (reading.probability > 0) == (bool(letters) and FOREIGN not in text)
        assert math.prod(chances[:, 0].tolist()) * 0.999 <= reading.path <= 1


@given(st.floats(1, 9000), st.floats(7, 300), st.sampled_from([31, 32, 48]))
def test_a_compact_crop_is_no_wider_than_a_plain_one_and_a_lines_is_hardly_narrower(length, tall, height):
    quad = np.float32(rectangle(0, 0, length, tall))
    plain, compact = (int(views.reading_widths(quad, height, squeezed)) for squeezed in (False, True))
    assert height <= compact <= plain <= 256 * height
    assert length < 12 * tall or compact == plain or views.next_width(compact, height) == plain
    assert compact == 256 * height or views.next_width(compact, height) > compact
    assert not views.is_crowded(256 * height, height, 10**6)


class Counting(InProcessEngine):
    def __init__(self):
        super().__init__(SHIPPED)
        self.cards["crnn"].compact, self.widths = True, []

    def infer(self, model, inputs):
        self.widths += [inputs["crops"].shape[2]] * len(inputs["crops"])
        return super().infer(model, inputs)


def test_only_a_crowded_crop_is_read_again_and_with_more_room():
    image, boxes = draw({"illumination": (20, 20), "MARKET": (20, 100)}, font_size=48)
    grey = np.asarray(image.convert("L").resize((image.width // 3, image.height)))  # as if seen from the side
    narrow = grey, np.float32(boxes["illumination"]) * np.float32([1 / 3, 1])
    plain = np.asarray(image.convert("L")), np.float32(boxes["MARKET"])
    recognizer = Recognizer(engine := Counting(), "crnn")
    together = recognizer.read([plain, narrow])
    assert [reading.text for reading in together] == ["MARKET", "illumination"]
    assert sorted(engine.widths) == [64, 96, 128]
    assert together == [*recognizer.read([plain]), *recognizer.read([narrow])]
