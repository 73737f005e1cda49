import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from boxadjuster.adaptation.maps import to_boxes, to_maps
from boxadjuster.adaptation.spotter import SHIPPED_SPOTTER, Spotter
from boxadjuster.adaptation.tiles import pieces
from boxadjuster.adaptation.train_detector import SIDE, Tile, detector_losses
from boxadjuster.imaging import Picture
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


def test_an_ignored_word_is_neither_text_nor_background():
    image, detector = np.asarray(SIGN)[:112, :SIDE].repeat(2, 0), Spotter.load(SHIPPED_SPOTTER).detector
    word = np.float32([MARKET]) * np.float32([1, 2])

    def loss(quads, ignored):
        losses = detector_losses(detector, iter([Tile(image, quads, ignored)]))
        with torch.no_grad():
            return next(losses)[1]["probability"]

    maps = to_maps(word, [True], SIDE, SIDE)
    assert not maps.core.any() and maps.weight[0, 0] == 1
    assert loss(word, [True]) < loss(word[:0], []) / 5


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


@pytest.mark.parametrize("size", [960, 333])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_the_shipped_spotter_finds_and_reads_words_at_their_own_scale(size, mode):
    words = Spotter.load(SHIPPED_SPOTTER).spot(Picture(np.asarray(SIGN.convert(mode))), size)
    assert [word.text for word in words] == list(BOXES)
    assert iou(words[0].points, MARKET) > 0.7 and iou(words[1].points, STATION) > 0.7


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 5000, 3)])
def test_an_image_of_an_odd_size_has_no_words(shape):
    assert Spotter.load(SHIPPED_SPOTTER).spot(Picture(np.full(shape, 114, np.uint8)), 960) == []
