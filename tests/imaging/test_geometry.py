import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drawing
from boxadjuster.imaging import geometry, views


@st.composite
def quads(draw):
    length, height, angle = draw(st.floats(8, 300)), draw(st.floats(8, 60)), draw(st.floats(-3.1, 3.1))
    noise = np.reshape(draw(st.lists(st.floats(-1.5, 1.5), min_size=8, max_size=8)), (4, 2))
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return np.float32((np.array(drawing.rectangle(0, 0, length, height)) + noise) @ turn + 400)


@given(quads(), quads())
def test_end_frames_are_undone_exactly(quad, other):
    frames = views.end_frames(quad[None])
    assert views.to_frames(quad[None], frames) == pytest.approx(np.tile([[0, -0.5], [0, 0.5]], (1, 2, 1, 1)), abs=1e-4)
    assert views.from_frames(views.to_frames(other[None], frames), frames)[0] == pytest.approx(other, abs=0.01)


@given(quads(), quads())
def test_iou_agrees_with_shapely(a, b):
    assert geometry.iou(a, b) == pytest.approx(drawing.iou(a, b), abs=0.01)


@given(quads())
def test_only_convex_clockwise_quads_are_sound(quad):
    assert geometry.is_sound(np.stack([quad, quad[::-1], quad[[0, 2, 1, 3]]])).tolist() == [True, False, False]
    assert not geometry.is_sound(geometry.turned(quad, 2), like=quad)


@given(quads(), st.floats(0, 0.4), st.floats(0.6, 1))
def test_a_part_lies_where_it_was_cut(quad, start, stop):
    assert geometry.share_along(quad, geometry.part(quad, start, stop)) == pytest.approx((start, stop), abs=1e-3)


@pytest.mark.parametrize("scale", [0.5, 1, 3, 9])
def test_a_crop_samples_the_right_place_at_any_scale(scale):
    ramp = np.tile(np.arange(1000) / 4, (400, 1)).round().astype(np.uint8)
    quad = np.float32(drawing.rectangle(100, 20, 100 + 64 * scale, 20 + 32 * scale))
    rising, falling = (views.crop(image, quad, 32, 64)[16].astype(float) for image in (ramp, 255 - ramp))
    # Each halving rounds up. That brightens both ramps, whereas a wrong place brightens one and darkens the other.
    assert np.abs((rising + 255 - falling) / 2 - (100 + (np.arange(64) + 0.5) * scale) / 4).mean() < 0.5
    assert np.abs((rising + falling - 255) / 2).mean() < 1.5


def test_a_shrunk_crop_averages_fine_stripes():
    stripes = np.tile(np.uint8([0, 255]), (300, 300))
    assert np.ptp(views.crop(stripes, np.float32(drawing.rectangle(20, 20, 470, 245)), 32, 64)) < 10
