"""The two ways that networks see a box: a crop to read, and a window on each end for the agent."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Array, Image, Quad
from boxadjuster.imaging.geometry import size

WINDOW = (48, 128)  # pixels: 3 box heights by 8, centred on an end of the box
PIXELS_PER_HEIGHT = 16
_LOWEST = 7  # pixels: a lower box has no more detail along it than this one
_LONGEST = 256  # heights: about 500 characters
# A view is measured from its corner, an image as OpenCV and most detectors do: from its first pixel's centre.
CENTRE_OF_PIXEL = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
_WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def warp(image: Image, to_image: Array, height: int, width: int, shrink: float) -> Image:
    """Samples a view through a homography, averaging first where `shrink` image pixels fall on one of its own."""
    if shrink > 1.8:
        frame = np.array([[[0, 0], [width, 0], [width, height], [0, height]]], np.float64)
        outline, step = cv2.perspectiveTransform(frame, to_image)[0], 2 ** int(np.log2(shrink / 0.9))
        limit = np.array(image.shape[1::-1])
        low = np.clip(outline.min(0) - step, 0, limit - 1).astype(int)
        cells = (np.clip(outline.max(0) + 2 * step, 0, limit).astype(int) - low) // step
        if cells.min() > 0:
            (x0, y0), (x1, y1) = low, low + cells * step
            image = cv2.resize(image[y0:y1, x0:x1], cells.tolist(), interpolation=cv2.INTER_AREA)
            to_image = np.array([[1, 0, 0.5 - x0 - step / 2], [0, 1, 0.5 - y0 - step / 2], [0, 0, step]]) @ to_image
    to_image = to_image @ CENTRE_OF_PIXEL
    if to_image[2].tolist() == [0, 0, 1]:
        return cv2.warpAffine(image, to_image[:2], (width, height), None, _WARP, cv2.BORDER_REPLICATE)
    return cv2.warpPerspective(image, to_image, (width, height), None, _WARP, cv2.BORDER_REPLICATE)


def crop(image: Image, quad: Quad, height: int, width: int) -> Image:
    frame = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    shrink = math.dist(quad[3].tolist(), quad[0].tolist()) / height
    return warp(image, cv2.getPerspectiveTransform(frame, np.asarray(quad, np.float32)), height, width, shrink)


def end_frames(quads: Quad) -> Array:
    """For [n, 4, 2] quads, [n, 2, 3, 3] maps from each end's own coordinates to the image's.

    An end's corners are at (0, -1/2) and (0, 1/2), and x runs into the box in units of its height, so that the
    right end is a mirror image of the left one.
    """
    tops, bottoms = quads[:, [0, 1]], quads[:, [3, 2]]
    centres, down = (tops + bottoms) / 2, bottoms - tops
    along = centres[:, ::-1] - centres
    along /= np.maximum(np.linalg.norm(along, axis=-1, keepdims=True), 1e-6)
    heights = np.abs(along[..., 0] * down[..., 1] - along[..., 1] * down[..., 0])
    frames = np.zeros((len(quads), 2, 3, 3))
    frames[..., :2, :] = np.stack([along * np.maximum(heights, 0.5)[..., None], down, centres], -1)
    frames[..., 2, 2] = 1
    return frames


def end_windows(images: Sequence[Image], frames: Array, shape: tuple[int, int] = WINDOW) -> Image:
    """What the agent sees: [n, 2, height, width] grey pixels for [n, 2, 3, 3] frames."""
    (height, width), scale = shape, 1 / PIXELS_PER_HEIGHT
    to_frame = np.array([[scale, 0, -width * scale / 2], [0, scale, -height * scale / 2], [0, 0, 1]])
    shrinks, maps = (np.hypot(frames[..., 0, 0], frames[..., 1, 0]) * scale).tolist(), frames @ to_frame
    windows = np.empty((len(frames), 2, height, width), np.uint8)
    for index, image in enumerate(images):
        for end in (0, 1):
            windows[index, end] = warp(image, maps[index, end], height, width, shrinks[index][end])
    return windows


def reading_width(quad: Quad, height: int) -> int:
    """The crop width for a box: one of few sizes, so that crops stack without padding, and never squeezed far."""
    length, tall = size(quad)
    wanted = min(max(1.1 * length / max(tall, _LOWEST), 2), _LONGEST)
    octave = 2 ** math.floor(math.log2(wanted))
    return int(height * octave * (1 if wanted < 1.22 * octave else 1.5 if wanted < 1.73 * octave else 2))


def to_frames(quads: Quad, frames: Array) -> Array:
    """[n, 4, 2] corners as [n, end, top or bottom, 2], each in its end's coordinates."""
    ends = quads[:, [[0, 3], [1, 2]]] - frames[:, :, None, :2, 2]
    return np.linalg.solve(frames[..., :2, :2], ends.swapaxes(-1, -2)).swapaxes(-1, -2).astype(np.float32)


def from_frames(ends: Array, frames: Array) -> Quad:
    corners = ends @ frames[..., :2, :2].swapaxes(-1, -2) + frames[:, :, None, :2, 2]
    return np.ascontiguousarray(corners[:, [0, 1, 1, 0], [0, 0, 1, 1]], np.float32)


def lengths(frames: Array) -> Array:
    """[n, 2] lengths of boxes, in the heights of each of their ends."""
    span = np.linalg.norm(frames[:, 0, :2, 2] - frames[:, 1, :2, 2], axis=-1)
    return np.asarray(span[:, None] / np.linalg.norm(frames[..., :2, 0], axis=-1), np.float32)
