"""Turns a box as given into a sound quad on a picture, and a refined quad back into the form that was given."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Array, Image, Quad
from boxadjuster.imaging.curves import Ribbon, fit_ribbon, outline_places
from boxadjuster.imaging.decoding import Picture
from boxadjuster.imaging.geometry import is_sound
from boxadjuster_client import Box, shapes
from boxadjuster_client.schemas import Point


class UnusableBoxError(ValueError):
    """Its message is the box's `reason`."""


@dataclass
class RectifiedBox:
    """What one box is refined on: the picture itself, or a straightened strip of it for curved text."""

    picture: Picture
    grey: Image
    quad: Quad
    given: list[Point]  # the input, with its winding put right and a crossing undone
    ribbon: Ribbon | None = None
    bezier: bool = False

    @cached_property
    def colour(self) -> Image:
        return self.ribbon.strip(self.picture.colour) if self.ribbon else self.picture.colour

    def points(self, quad: Quad) -> list[Point]:
        if not self.ribbon:
            points = shapes.as_points(quad)
            return [*points, points[0]] if len(self.given) == 5 else points
        if not self.bezier:
            return shapes.as_points(self.ribbon.points(quad))
        sides = self.ribbon.points(quad, outline_places(9))
        return shapes.polygon_to_bezier(shapes.as_points(sides))

    def allows(self, quad: Quad) -> bool:
        """Whether a sound quad is still a simple outline once it is bent back."""
        if not self.ribbon:
            return True
        from shapely import LinearRing

        points = self.points(quad)
        return bool(LinearRing(shapes.bezier_to_polygon(points) if self.bezier else points).is_simple)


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
    if len(box.points) == 4 or (len(box.points) == 5 and box.points[0] == box.points[-1]):
        return _flat(picture, box.points)
    return _curved(picture, box)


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
    return RectifiedBox(picture, picture.plane_for(quad), quad, corners + corners[: len(points) - 4])


def _curved(picture: Picture, box: Box) -> RectifiedBox:
    given = box.points
    if shapes.signed_area(shapes.bezier_to_polygon(given) if box.bezier else given) < 0:
        given = given[::-1] if box.bezier else shapes.clockwise(given)
    outline: Array = np.array(shapes.bezier_to_polygon(given, 9) if box.bezier else given, np.float32)
    ribbon = fit_ribbon(outline)
    if not ribbon or not is_sound(ribbon.quad):
        raise UnusableBoxError("no top and bottom curve fit this polygon")
    return RectifiedBox(picture, ribbon.strip(picture.plane_for(outline)), ribbon.quad, given, ribbon, box.bezier)
