import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from boxadjuster.adaptation.detector import CELL, Maps
from boxadjuster.adaptation.maps import to_boxes, to_maps
from boxadjuster.adaptation.spotter import SHIPPED_SPOTTER, Spotter
from boxadjuster.adaptation.tiles import pieces
from boxadjuster.adaptation.train_detector import SIDE, Tile, detector_losses
from boxadjuster.imaging.decoding import Picture
from boxadjuster_client import shapes
from boxadjuster_client.formats import Region
from drawing import BOXES, MARKET, SIGN, STATION, iou, rectangle


@given(st.floats(20, 150), st.floats(12, 40), st.floats(-60, 60), st.lists(st.floats(-1, 1), min_size=8, max_size=8))
def test_a_box_comes_back_from_its_maps(length, height, degrees, noise):
    quad = np.float32(shapes.turned_rectangle((100, 160), length, height, degrees) + np.reshape(noise, (4, 2)))
    maps = to_maps(quad[None], [False], 352, 320)
    [(found, score)] = to_boxes(maps.core, lambda rows, columns: maps.offsets[rows, columns])
    assert np.allclose(found, quad, atol=0.01) and score == 1


def test_words_that_touch_stay_apart():
    quads = np.float32([rectangle(10, 10, 70, 30), rectangle(70, 10, 120, 30), rectangle(10, 30, 120, 50)])
    maps = to_maps(quads, [False] * 3, 64, 128)
    found = [quad for quad, _ in to_boxes(maps.core, lambda rows, columns: maps.offsets[rows, columns])]
    assert np.allclose(found, quads, atol=0.01)


@pytest.mark.parametrize("ignored", [[True], [False], []], ids=["ignored", "labelled", "left out"])
def test_nothing_is_learnt_inside_an_ignored_box(ignored):
    class Fixed(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.maps = torch.nn.Parameter(torch.zeros(1, SIDE // CELL, SIDE // CELL, 10))

        def forward(self, images):
            return Maps(self.maps[..., 0], self.maps[..., 1].sigmoid(), self.maps[..., 2:])

    model, quads = Fixed(), np.float32([rectangle(20, 20, 120, 60), rectangle(20, 100, 120, 140)])
    tile = Tile(np.zeros((SIDE, SIDE, 3), np.uint8), quads[: 1 + len(ignored)], [False, *ignored])
    next(detector_losses(model, iter([tile])))[0].backward()
    assert model.maps.grad[0, 50:70, 10:60].any() == (ignored != [True])


def test_a_faint_core_is_proposed_only_where_no_strong_one_lies():
    maps = to_maps(np.float32([rectangle(10, 10, 70, 30), rectangle(10, 40, 70, 60)]), [False] * 2, 64, 128)
    probability = maps.core * np.float32([[0.9]] * 16 + [[0.2]] * 16)
    found = to_boxes(probability, lambda rows, columns: maps.offsets[rows, columns])
    assert [score for _, score in found] == pytest.approx([0.9, 0.2])


def test_a_piece_of_an_image_carries_its_labels_along():
    image = np.zeros((300, 400, 3), np.uint8)
    image[100:120, 150:220] = 255
    labels = {"a": [Region(rectangle(299.5, 199.5, 439.5, 239.5))]}  # on the image before it was halved
    stream, seen = pieces(random.Random(0), lambda name: (image, 0.5), labels, labels), 0
    for tile in (next(stream) for _ in range(30)):
        if tile.quads.min() > 3 and tile.quads.max() < SIDE - 3:
            rows, columns = np.nonzero(tile.image[..., 1] > 150)
            assert np.allclose([columns.mean(), rows.mean()], tile.quads[0].mean(0), atol=1)
            seen += 1
    assert seen > 10


@pytest.mark.parametrize("size", [400, 333])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_the_shipped_spotter_finds_and_reads_words_at_their_own_scale(size, mode):
    words = Spotter.load(SHIPPED_SPOTTER).spot(Picture(np.asarray(SIGN.convert(mode))), size)
    assert [word.text for word in words] == list(BOXES)
    assert iou(words[0].points, MARKET) > 0.7 and iou(words[1].points, STATION) > 0.7


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 5000, 3)])
def test_an_image_of_an_odd_size_has_no_words(shape):
    assert Spotter.load(SHIPPED_SPOTTER).spot(Picture(np.full(shape, 114, np.uint8)), 960) == []
