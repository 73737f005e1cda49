"""The two ways that networks see a box: a crop to read, and a window on each end for the agent."""

from collections.abc import Sequence

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Array, Image, Quad
from boxadjuster.imaging.geometry import sizes

WINDOW = (48, 128)  # pixels: 3 box heights by 8, centred on an end of the box
PIXELS_PER_HEIGHT = 16
_LOWEST = 7  # pixels: a lower box has no more detail along it than this one
_PITCH = 12 / 32  # of a crop's height: characters with less room than this are often misread
_WIDTHS = np.outer(2 ** np.arange(9), (1, 1.5)).ravel()[:-1]  # of crops, in heights. The last holds 500 characters.
_BETWEEN_WIDTHS = np.outer(2 ** np.arange(8), (1.22, 1.73)).ravel()
# A view is measured from its corner, an image as OpenCV and most detectors do: from its first pixel's centre.
CENTRE_OF_PIXEL = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
_AT_REST = np.array([0, -0.5, 0, 0.5])  # an end's top and bottom corner in its own frame
_MOVES = np.array([[1, 0, 1, 0], [0.5, 0, -0.5, 0], [0, 1, 0, 0], [0, 0, 0, 1]])  # what each does to those
_WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def warp(
    images: Sequence[Image], to_images: Array, shape: tuple[int, int], shrinks: Array, colour: bool = False
) -> Image:
    """Samples a view of each image through [n, 3, 3] homographies. `shrinks` image pixels fall on one of a view's."""
    (height, width), maps = shape, to_images @ CENTRE_OF_PIXEL
    sources = list(images)
    if len(large := np.flatnonzero(shrinks > 1.8)):
        outlines = to_images[large] @ [[0, width, width, 0], [0, 0, height, height], [1, 1, 1, 1]]
        outlines, steps = outlines[:, :2] / outlines[:, 2:], 2 ** np.log2(shrinks[large] / 0.9).astype(int)[:, None]
        limits = np.array([images[index].shape[1::-1] for index in large.tolist()])
        lows = np.clip(outlines.min(2) - steps, 0, limits - 1).astype(int)
        cells = (np.clip(outlines.max(2) + 2 * steps, 0, limits).astype(int) - lows) // steps
        large, lows, cells, steps = (column[cells.min(1) > 0] for column in (large, lows, cells, steps))
        for index, x0, y0, x1, y1, columns in np.column_stack(
            [large, lows, lows + cells * steps, cells[:, 0]]
        ).tolist():
            source = images[index][y0:y1, x0:x1]
            while source.shape[1] > columns:  # OpenCV halves several times as fast as it shrinks by more
                source = cv2.resize(source, None, None, 0.5, 0.5, cv2.INTER_AREA)
            sources[index] = source
        shifts = (0.5 - lows - steps / 2)[..., None] * maps[large, 2:]
        maps[large, :2] = (maps[large, :2] + shifts) / steps[..., None]
    seen = np.empty((len(sources), *shape, *[3] * colour), np.uint8)
    for source, matrix, view, affine in zip(
        sources, maps, seen, (maps[:, 2] == (0, 0, 1)).all(1).tolist(), strict=True
    ):
        sample, matrix = (cv2.warpAffine, matrix[:2]) if affine else (cv2.warpPerspective, matrix)
        sampled = sample(source, matrix, (width, height), view, _WARP, cv2.BORDER_REPLICATE)
        if sampled is not view:  # a grey image among coloured ones
            view[:] = sampled[..., None]
    return seen


def crops(boxes: Sequence[tuple[Image, Quad]], height: int, width: int, colour: bool = False) -> Image:
    frame = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    quads = np.array([quad for _, quad in boxes], np.float32)
    maps = np.array([cv2.getPerspectiveTransform(frame, quad) for quad in quads])
    shrinks = np.hypot(*(quads[:, 3] - quads[:, 0]).T) / height
    return warp([image for image, _ in boxes], maps, (height, width), shrinks, colour)


def crop(image: Image, quad: Quad, height: int, width: int) -> Image:
    return np.asarray(crops([(image, quad)], height, width, image.ndim == 3)[0])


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
    shrinks, twice = np.hypot(frames[..., 0, 0], frames[..., 1, 0]) * scale, [image for image in images for _ in "lr"]
    return warp(twice, (frames @ to_frame).reshape(-1, 3, 3), shape, shrinks.ravel()).reshape(-1, 2, *shape)


def reading_widths(quads: Quad, height: int, compact: bool = False) -> Array:
    """The crop width for each box: one of few sizes, so that crops stack without padding, and never squeezed far.

    A `compact` crop squeezes a word to two thirds. Not so a line: small print is narrow already.
    """
    sides = sizes(quads)
    ratio = sides[..., 0] / np.maximum(sides[..., 1], _LOWEST)
    wanted = np.maximum(0.65 + 0.62 * ratio, 1.1 * ratio - 2.4) if compact else np.maximum(1.1 * ratio, 2)
    return np.asarray(height * _WIDTHS[_BETWEEN_WIDTHS.searchsorted(wanted)], int)


def is_crowded(width: int, height: int, characters: int | Array) -> Array:
    """Whether a wider crop would suit so many characters better."""
    return np.asarray((width < _PITCH * height * characters) & (width < height * _WIDTHS[-1]))


def next_width(width: int, height: int) -> int:
    widths = (height * _WIDTHS).astype(int)
    return int(widths[widths > width][0])


def width_for(width: int, height: int, characters: int) -> int:
    """`width`, or the next one if a text of this length would be crowded in it."""
    return next_width(width, height) if is_crowded(width, height, characters) else width


def to_frames(quads: Quad, frames: Array) -> Array:
    """[n, 4, 2] corners as [n, end, top or bottom, 2], each in its end's coordinates."""
    ends = quads[:, [[0, 3], [1, 2]]] - frames[:, :, None, :2, 2]
    return np.linalg.solve(frames[..., :2, :2], ends.swapaxes(-1, -2)).swapaxes(-1, -2).astype(np.float32)


def from_frames(ends: Array, frames: Array) -> Quad:
    corners = ends @ frames[..., :2, :2].swapaxes(-1, -2) + frames[..., None, :2, 2]
    return np.ascontiguousarray(corners[..., [0, 1, 1, 0], [0, 0, 1, 1], :], np.float32)


def to_moves(quads: Quad, frames: Array) -> Array:
    """[n, end, 4] moves that lead to quads: along, slant, top and bottom, as the agent makes them."""
    return np.asarray((to_frames(quads, frames).reshape(-1, 2, 4) - _AT_REST) @ np.linalg.inv(_MOVES))


def from_moves(moves: Array, frames: Array) -> Quad:
    return from_frames((moves @ _MOVES + _AT_REST).reshape(*moves.shape[:-1], 2, 2), frames)


def lengths(frames: Array) -> Array:
    """[n, 2] lengths of boxes, in the heights of each of their ends."""
    span = np.linalg.norm(frames[:, 0, :2, 2] - frames[:, 1, :2, 2], axis=-1)
    return np.asarray(span[:, None] / np.linalg.norm(frames[..., :2, 0], axis=-1), np.float32)
