"""Straightens curved text, so that the agent and the recognizers see an ordinary box."""

from dataclasses import dataclass

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Array, Image, Quad
from boxadjuster_client import shapes

_MARGIN = (5, 2)  # of the straightened strip around the text, in heights: along, and across
_TALLEST = 40  # pixels of the strip for the text's height
_DENSE = np.linspace(0, 1, 33)


@dataclass
class Ribbon:
    """The band between two Bezier curves. A place in it is (along, across), each from 0 to 1 within the text."""

    top: Array  # [samples, 2], evenly spaced along the middle line
    bottom: Array
    places: Array  # [n, 2] of the points that it was fitted to

    @property
    def size(self) -> tuple[float, float]:
        length = np.linalg.norm(np.diff(self.top + self.bottom, axis=0), axis=1).sum() / 2
        return float(length), float(np.linalg.norm(self.bottom - self.top, axis=1).mean())

    def at(self, along: Array, across: Array) -> Array:
        """Image points. Beyond its ends the ribbon runs straight on."""
        middle, down = (self.top + self.bottom) / 2, self.bottom - self.top
        inside = np.clip(along, 0, 1)
        sampled = np.stack([np.interp(inside, _DENSE, values) for values in np.c_[middle, down].T], -1)
        heading = np.where((along < 0)[..., None], middle[3] - middle[0], middle[-1] - middle[-4]) / _DENSE[3]
        centre = sampled[..., :2] + heading * (along - inside)[..., None]
        return np.asarray(centre + sampled[..., 2:] * (across[..., None] - 0.5))

    @property
    def _text_size(self) -> Array:
        length, height = self.size
        return np.asarray(np.multiply(self.size, min(1, _TALLEST / height, 8_000 / length)))

    @property
    def quad(self) -> Quad:
        """Where the text is in the strip."""
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * self._text_size
        return np.asarray(corners + self._text_size[1] * np.array(_MARGIN), np.float32)

    def strip(self, image: Image) -> Image:
        corner, extent = self.quad[0], self._text_size
        along, across = ((np.arange(int(e + 2 * c) + 1) - c) / e for c, e in zip(corner, extent, strict=True))
        places = self.at(along[None], across[:, None]).astype(np.float32)
        return cv2.remap(image, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def points(self, quad: Quad, places: Array | None = None) -> Array:
        """The image points that stand to `quad`, a box in the strip, as the fitted ones stood to the text."""
        along, across = np.hsplit(self.places if places is None else places, 2)
        top, bottom = quad[0] + along * (quad[1] - quad[0]), quad[3] + along * (quad[2] - quad[3])
        return self.at(*((top + across * (bottom - top) - self.quad[0]) / self._text_size).T)


def outline_places(per_side: int) -> Array:
    along = np.linspace(0, 1, per_side)
    return np.column_stack([np.r_[along, along[::-1]], np.repeat([0, 1], per_side)])


def fit_ribbon(points: Array) -> Ribbon | None:
    """For a clockwise polygon: the usual order (top, then bottom) if it fits, or else corners found from the shape."""
    count = len(points)
    usual = _fit(points, [0, count // 2 - 1, count // 2, count - 1]) if count % 2 == 0 else None
    if usual and usual[0] > 0.7:
        return usual[1]
    fits = [fit for fit in (usual, _fit(points, _corners(points))) if fit and fit[0] > 0.6]
    return max(fits, key=lambda fit: fit[0])[1] if fits else None


def _corners(points: Array) -> list[int]:
    a, b, _, d = np.array(shapes.enclosing_quad(shapes.as_points(cv2.convexHull(points)[:, 0])))
    along = max(b - a, d - a, key=lambda side: float(np.hypot(*side)))
    along = along / max(np.hypot(*along), 1e-6) * (1 if along[0] >= 0 else -1)
    x, y = points @ along, points @ [-along[1], along[0]]
    return [int(np.argmax(sign_x * x + sign_y * y)) for sign_x, sign_y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]


def _fit(points: Array, corners: list[int]) -> tuple[float, Ribbon] | None:
    """The ribbon between these four corners, and how well it stands for the polygon, from 0 to 1."""
    order = np.roll(np.arange(len(points)), -corners[0])
    _, second, third, fourth = ((corner - corners[0]) % len(points) for corner in corners)
    if not 0 < second <= third < fourth:
        return None
    chains = order[: second + 1], order[third : fourth + 1][::-1]
    top, bottom = (points[chain] for chain in chains)
    steps = (
        [shapes.travelled((top + bottom) / 2)] * 2
        if len(top) == len(bottom)
        else [shapes.travelled(top), shapes.travelled(bottom)]
    )
    curves = []
    for side, t in zip((top, bottom), steps, strict=True):
        degree = min(len(side) - 1, 3)
        curves.append(shapes.bernstein(_DENSE, degree) @ shapes.fit_bezier(side, t, degree))
    even = shapes.travelled(curves[0] + curves[1])
    places = np.zeros((len(points), 2))
    places[order[second : third + 1]] = [(1, across) for across in np.linspace(0, 1, third - second + 1)]
    places[order[fourth:]] = [(0, across) for across in np.linspace(1, 0, len(points) - fourth + 1)[:-1]]
    for across, (chain, t) in enumerate(zip(chains, steps, strict=True)):
        places[chain] = np.c_[np.interp(t, _DENSE, even), np.full(len(t), across)]
    upper, lower = (np.stack([np.interp(_DENSE, even, axis) for axis in curve.T], 1) for curve in curves)
    ribbon = Ribbon(upper, lower, places)

    length, height = ribbon.size
    if min(length, height) < 1:
        return None
    heading, down = np.gradient(upper + lower, axis=0), lower - upper
    widths = (heading[:, 0] * down[:, 1] - heading[:, 1] * down[:, 0]) / np.maximum(np.hypot(*heading.T), 1e-6)
    miss = np.linalg.norm(ribbon.at(*places.T) - points, axis=1).mean() / height
    return float(min(np.quantile(widths, 0.15) / height + 0.15, 1) - miss), ribbon
