"""Converting between quads, polygons and Bezier curves."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxadjuster_client.schemas import Point

Array = NDArray[Any]

_MOST_REVERSALS = 12
_MOST_ANGLES = 128


def as_points(array: Array) -> list[Point]:
    return [(x, y) for x, y in np.asarray(array, float).round(2).tolist()]


def signed_area(points: Sequence[Point]) -> float:
    """Positive for points that run clockwise on the screen."""
    if len(points) == 4:
        (ax, ay), (bx, by), (cx, cy), (dx, dy) = points
        return ((ax - cx) * (by - dy) - (bx - dx) * (ay - cy)) / 2
    return sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in zip(points, [*points[1:], *points[:1]], strict=True)) / 2


def clockwise(points: Sequence[Point]) -> list[Point]:
    """The same outline from the same first point."""
    return list(points) if signed_area(points) >= 0 else [points[0], *points[:0:-1]]


def _side(a: Point, b: Point, c: Point) -> float:
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def _crossing(points: Sequence[Point]) -> tuple[int, int] | None:
    """Two edges that cross, by their first points. Edges that only touch do not.

    Shamos and Hoey's sweep: edges that cross are neighbours in the sweep line's order at some time before they do.
    """
    if not all(math.isfinite(value) for point in points for value in point):
        return None
    ends = [sorted((tuple(a), tuple(b))) for a, b in zip(points, [*points[1:], *points[:1]], strict=True)]
    edges: dict[int, Any] = {index: pair for index, pair in enumerate(ends) if pair[0] != pair[1]}
    events = sorted((edge[1 - starts], starts, index) for index, edge in edges.items() for starts in (0, 1))
    line: list[int] = []

    def place(point: Point, towards: Point) -> int:
        def above(index: int) -> float:
            a, b = edges[index]
            return -(_side(a, b, point) or _side(a, b, towards))

        return bisect_left(line, 0.0, key=above)

    for point, starts, index in events:
        if starts:
            line.insert(at := place(point, edges[index][1]), index)
        else:
            try:
                at = line.index(index, place(point, point))
            except ValueError:  # rounding errors
                at = line.index(index)
            del line[at]
        for i, j in pairwise(line[max(at - 1, 0) : at + 1 + starts]):
            (a, b), (c, d) = edges[i], edges[j]
            if _side(a, b, c) * _side(a, b, d) < 0 and _side(c, d, a) * _side(c, d, b) < 0:
                return min(i, j), max(i, j)
    return None


def crosses_itself(points: Sequence[Point]) -> bool:
    if len(points) == 4:  # nearly every box, and a twentieth of the sweep's time
        a, b, c, d = points
        at_a, at_b, at_c, at_d = _side(d, a, b), _side(a, b, c), _side(b, c, d), _side(c, d, a)
        return (at_b * at_a < 0 and at_d * at_c < 0) or (at_c * at_b < 0 and at_a * at_d < 0)
    return _crossing(points) is not None


def untangled(points: Sequence[Point]) -> list[Point]:
    """The same points with crossed stretches reversed; if a few reversals are not enough, their convex hull."""
    points = list(points)
    for _ in range(_MOST_REVERSALS):
        if not (crossing := _crossing(points)):
            return points
        stretch = slice(crossing[0] + 1, crossing[1] + 1)
        points[stretch] = points[stretch][::-1]
    return hull(points)


def hull(points: Sequence[Point]) -> list[Point]:
    """Clockwise from the leftmost point."""
    outline: list[Point] = []
    for run in (ordered := sorted(set(points))), ordered[::-1]:
        chain: list[Point] = []
        for point in run:
            while len(chain) > 1 and _side(chain[-2], chain[-1], point) <= 0:
                chain.pop()
            chain.append(point)
        outline += chain[:-1]
    return outline or ordered


def bounds(points: Sequence[Point]) -> tuple[float, float, float, float]:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def rectangle(left: float, top: float, right: float, bottom: float) -> list[Point]:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def turned_rectangle(origin: Point, width: float, height: float, degrees: float) -> list[Point]:
    """Turned clockwise on the screen about `origin`, its own top-left corner."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return as_points(np.array(rectangle(0, 0, width, height)) @ [[cos, sin], [-sin, cos]] + origin)


def turned_about_centre(left: float, top: float, right: float, bottom: float, degrees: float) -> list[Point]:
    points = turned_rectangle((0, 0), right - left, bottom - top, degrees)
    x0, y0 = (left + right - points[2][0]) / 2, (top + bottom - points[2][1]) / 2
    return [(round(x + x0, 2), round(y + y0, 2)) for x, y in points]


def enclosing_quad(points: Sequence[Point]) -> list[Point]:
    """A sound quad as it is; else the smallest rectangle along one of the edges, from the corner at the first point."""
    if len(points) == 4 and not crosses_itself(points):
        return clockwise(points)
    polygon = np.array(points, float)
    edges = (np.roll(polygon, -1, 0) - polygon)[:: len(points) // _MOST_ANGLES + 1]
    angles = np.r_[0, np.arctan2(edges[:, 1], edges[:, 0])]
    turns = np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]]).transpose(2, 0, 1)
    turned = polygon @ turns
    best = np.ptp(turned, axis=1).prod(1).argmin()
    corners = np.array(rectangle(*turned[best].min(0), *turned[best].max(0))) @ turns[best].T
    return as_points(np.roll(corners, -np.linalg.norm(corners - polygon[0], axis=1).argmin(), 0))


def rounded(points: Sequence[Point]) -> list[Point]:
    """Whole pixels, clockwise. Where rounding would make the outline cross itself, its bounding rectangle."""
    whole: list[Point] = [(round(x), round(y)) for x, y in points]
    return rectangle(*bounds(whole)) if crosses_itself(whole) else clockwise(whole)


def bernstein(t: Array, degree: int = 3) -> Array:
    powers = np.arange(degree + 1)
    counts = {1: (1, 1), 2: (1, 2, 1), 3: (1, 3, 3, 1)}[degree]
    return np.asarray(counts * t[:, None] ** powers * (1 - t[:, None]) ** powers[::-1])


def bezier_to_polygon(controls: Sequence[Point], per_side: int = 7) -> list[Point]:
    return as_points((bernstein(np.linspace(0, 1, per_side)) @ np.reshape(controls, (2, 4, 2))).reshape(-1, 2))


def polygon_to_bezier(points: Sequence[Point]) -> list[Point]:
    """Fits a cubic to each half of the points, through that half's first and last."""
    polygon = np.array(points if len(points) > 4 else enclosing_quad(points), float)
    halves = polygon[: (len(polygon) + 1) // 2], polygon[(len(polygon) + 1) // 2 :]
    return as_points(np.concatenate([fit_bezier(half, travelled(half), through_ends=True) for half in halves]))


def resampled(points: Sequence[Point], count: int) -> list[Point]:
    """The same outline with `count` points, half of them on each long side."""
    if len(points) == count:
        return list(points)
    return enclosing_quad(points) if count <= 4 else bezier_to_polygon(polygon_to_bezier(points), count // 2)


def travelled(chain: Array) -> Array:
    """How far along a chain each of its points is, from 0 to 1."""
    distance = np.r_[0, np.linalg.norm(np.diff(chain, axis=0), axis=1).cumsum()]
    return np.asarray(distance / max(distance[-1], 1e-6))


def fit_bezier(side: Array, t: Array, degree: int = 3, through_ends: bool = False) -> Array:
    """The control points of the curve that passes nearest to `side` at `t`. It is straight where they leave it open."""
    basis, controls = bernstein(t, degree), np.linspace(side[0], side[-1], degree + 1)
    free = np.s_[1:-1] if through_ends else np.s_[:]
    controls[free] += np.linalg.lstsq(basis[:, free], side - basis @ controls, rcond=1e-3)[0]
    return controls


def outline(points: Sequence[Point], bezier: bool) -> list[Point]:
    return bezier_to_polygon(points) if bezier and len(points) == 8 else list(points)
