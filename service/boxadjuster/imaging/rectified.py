"""Turns a box as given into a sound quad on a picture, and a refined quad back into the form that was given."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Array, Image, Quad
from boxadjuster.imaging.curves import Ribbon, fit_ribbon, outline_places
from boxadjuster.imaging.decoding import Picture
from boxadjuster.imaging.geometry import is_sound, sizes
from boxadjuster_client import Box, shapes
from boxadjuster_client.schemas import Point

_THIN = (4, 60)  # pixels: a box that is lower and longer than this is a rule, and would only be slow to read


class UnusableBoxError(ValueError):
    """Its message is the box's `reason`."""


class RectifiedBox:
    """What one box is refined on: the picture itself, or a straightened strip of it for curved text."""

    __slots__ = ("_grey", "bezier", "given", "picture", "quad", "ribbon")

    def __init__(
        self, picture: Picture, quad: Quad, given: list[Point], ribbon: Ribbon | None = None, bezier: bool = False
    ) -> None:
        """`given` is the input, with its winding put right and a crossing undone."""
        self.picture, self.quad, self.given, self.ribbon, self.bezier = picture, quad, given, ribbon, bezier
        self._grey: Image | None = None

    @property
    def grey(self) -> Image:
        if self._grey is None and self.ribbon:
            outline = np.r_[self.ribbon.top, self.ribbon.bottom].astype(np.float32)
            self._grey = self.ribbon.strip(self.picture.plane_for(outline))
        elif self._grey is None:
            self._grey = self.picture.plane_for(self.quad)
        return self._grey

    @property
    def colour(self) -> Image:
        return self.ribbon.strip(self.picture.colour) if self.ribbon else self.picture.colour

    @property
    def strip_pixels(self) -> int:
        return int((self.quad[0] + self.quad[2]).prod()) if self.ribbon else 0

    def forget_strip(self) -> None:
        if self.ribbon:
            self._grey = None

    def points(self, quad: Quad) -> list[Point]:
        if not self.ribbon:
            points = shapes.as_points(quad)
            return [*points, points[0]] if len(self.given) == 5 else points
        if not self.bezier:
            return shapes.as_points(self.ribbon.points(quad))
        sides = self.ribbon.points(quad, outline_places(9))
        return shapes.polygon_to_bezier(shapes.as_points(sides))

    def on_picture(self, quad: Quad) -> Quad:
        """A curved box's four corners."""
        return np.asarray(self.ribbon.points(quad, outline_places(2)), np.float32) if self.ribbon else quad

    def allows(self, quad: Quad) -> bool:
        """Whether a sound quad is still a simple outline once it is bent back."""
        if not self.ribbon:
            return True
        from shapely import LinearRing

        points = self.points(quad)
        return bool(LinearRing(shapes.bezier_to_polygon(points) if self.bezier else points).is_simple)


def rectify_all(picture: Picture, boxes: Sequence[Box]) -> Iterator[RectifiedBox | str]:
    """Each box, or why it cannot be used. Sound quads within the picture, which most are, are checked together."""
    quads = np.array(
        [box.points if len(box.points) == 4 and not box.bezier else [(0, 0)] * 4 for box in boxes]
    ).reshape(-1, 4, 2)
    inside = np.asarray(((quads > -2) & (quads < (picture.width + 1, picture.height + 1))).all((1, 2)))
    quads = np.where(inside[:, None, None], quads, 0).astype(np.float32)
    for box, quad, plain in zip(
        boxes, quads, (is_sound(quads) & (sizes(quads).min(1) > _THIN[0])).tolist(), strict=True
    ):
        try:
            yield RectifiedBox(picture, quad, box.points) if plain else rectify(picture, box)
        except UnusableBoxError as error:
            yield str(error)


def rectify(picture: Picture, box: Box) -> RectifiedBox:
    if box.bezier and len(box.points) != 8:
        raise UnusableBoxError(f"a Bezier box has 8 control points, not {len(box.points)}")
    if len(box.points) < 4:
        raise UnusableBoxError(f"a box needs 4 points or more, not {len(box.points)}")
    reach = 4 * max(picture.width, picture.height)
    if not all(abs(value) < reach for point in box.points for value in point):
        finite = np.isfinite(box.points).all()
        raise UnusableBoxError("it reaches far outside the image" if finite else "a coordinate is not a finite number")
    left, top, right, bottom = shapes.bounds(box.points)
    if right < 1 or bottom < 1 or left > picture.width - 1 or top > picture.height - 1:
        raise UnusableBoxError("it lies outside the image")
    flat = len(box.points) == 4 or (len(box.points) == 5 and box.points[0] == box.points[-1])
    rectified = _flat(picture, box.points) if flat else _curved(picture, box)
    if (sides := sizes(rectified.quad)).min() <= _THIN[0] and sides.max() > _THIN[1]:
        raise UnusableBoxError("it is too thin to hold text")
    return rectified


def _flat(picture: Picture, points: list[Point]) -> RectifiedBox:
    corners = shapes.clockwise(points[:4])
    quad = np.array(corners, np.float32)
    if not is_sound(quad):
        hull = shapes.as_points(cv2.convexHull(quad)[:, 0])
        if len(set(corners)) < 4 or len(hull) < 3:
            raise UnusableBoxError("it has no area" if len(hull) < 3 else "two of its corners are the same point")
        quad = np.array(shapes.enclosing_quad(hull), np.float32)
        quad = np.roll(quad, -np.linalg.norm(quad - corners[0], axis=1).argmin(), 0)
        if not is_sound(quad):
            raise UnusableBoxError("it is less than a pixel across")
        corners = shapes.as_points(quad) if shapes.crosses_itself(corners) else corners
    return RectifiedBox(picture, quad, corners + corners[: len(points) - 4])


def _curved(picture: Picture, box: Box) -> RectifiedBox:
    given = box.points if box.bezier else shapes.untangled(box.points)
    if shapes.signed_area(shapes.bezier_to_polygon(given) if box.bezier else given) < 0:
        given = given[::-1] if box.bezier else shapes.clockwise(given)
    outline: Array = np.array(shapes.bezier_to_polygon(given, 9) if box.bezier else given, np.float32)
    ribbon = fit_ribbon(outline)
    if not ribbon or not is_sound(ribbon.quad):
        raise UnusableBoxError("no top and bottom curve fit this polygon")
    return RectifiedBox(picture, ribbon.quad, given, ribbon, box.bezier)
