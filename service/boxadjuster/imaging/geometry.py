"""Measuring, checking and cutting quads."""

import math

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Array, Quad

_NEXT = np.array([1, 2, 3, 0])


def size(quad: Quad) -> tuple[float, float]:
    """Length along the text, and height."""
    a, b, c, d = quad.tolist()
    return (math.dist(a, b) + math.dist(d, c)) / 2, (math.dist(a, d) + math.dist(b, c)) / 2


def sizes(quads: Quad) -> Array:
    """[..., 2] lengths and heights of [..., 4, 2] quads."""
    edges = quads.take(_NEXT, -2) - quads
    sides = np.hypot(edges[..., 0], edges[..., 1])
    return np.asarray((sides[..., :2] + sides[..., 2:]) / 2)


def is_sound(quads: Quad, like: Quad | None = None) -> Array:
    """Which of [..., 4, 2] quads are convex, clockwise, at least a pixel across, and run the same way as `like`."""
    edges = quads.take(_NEXT, -2) - quads
    following = edges.take(_NEXT, -2)
    turns = edges[..., 0] * following[..., 1] - edges[..., 1] * following[..., 0]
    sound = (turns > np.hypot(edges[..., 0], edges[..., 1]).max(-1, keepdims=True) * 0.5).all(-1)
    if like is not None:
        sound &= (edges[..., 0, :] * (like[..., 1, :] - like[..., 0, :])).sum(-1) > 0
    return np.asarray(sound)


def shared_area(a: Quad, b: Quad) -> float:
    """Of two convex outlines."""
    return _areas(a, b)[0]


def _areas(a: Quad, b: Quad) -> tuple[float, float, float]:
    first, second = cv2.contourArea(a), cv2.contourArea(b)
    # OpenCV is unreliable on edges that coincide.
    if abs(first - second) < 1 + first / 100 and a.shape == b.shape and cv2.norm(a, b, cv2.NORM_INF) < 0.01:
        return first, first, first
    return min(max(cv2.intersectConvexConvex(a, b)[0], 0), first, second), first, second


def iou(a: Quad, b: Quad) -> float:
    shared, first, second = _areas(a, b)
    return shared / max(first + second - shared, 1e-6)


def part(quad: Quad, start: float, stop: float) -> Quad:
    """The stretch of a box between two shares of its length."""
    a, b, c, d = 1 - start, start, 1 - stop, stop
    return np.array([[a, b, 0, 0], [c, d, 0, 0], [0, 0, d, c], [0, 0, b, a]], np.float32) @ quad


def share_along(quad: Quad, other: Quad) -> tuple[float, float]:
    """Where the ends of `other` are along `quad`, whose own are at 0 and 1."""
    (x0, y0, x1, y1), (u0, v0, u1, v1) = _ends(quad), _ends(other)
    x, y = x1 - x0, y1 - y0
    squared = max(x * x + y * y, 1e-6)
    return ((u0 - x0) * x + (v0 - y0) * y) / squared, ((u1 - x0) * x + (v1 - y0) * y) / squared


def _ends(quad: Quad) -> tuple[float, float, float, float]:
    (ax, ay), (bx, by), (cx, cy), (dx, dy) = quad.tolist()
    return ax + dx, ay + dy, bx + cx, by + cy


def end_moves(quad: Quad, other: Quad) -> tuple[float, float]:
    """How far each end of `other` lies outside that of `quad`, in heights."""
    (start, stop), (length, height) = share_along(quad, other), size(quad)
    return -start * length / height, (stop - 1) * length / height


def share_of_crop(quad: Quad, x: float) -> float:
    """Where along a box a share of its crop's width is. Perspective gives the far end more of the crop."""
    left, right = math.dist(quad[0], quad[3]), math.dist(quad[1], quad[2])
    return x * left / (x * left + (1 - x) * right)


def grown(quads: Quad, ends: float | Array, sides: float | Array) -> Quad:
    """[..., 4, 2] quads with a margin in pixels at each end, and above and below."""
    along = quads[..., [1, 1, 2, 2], :] - quads[..., [0, 0, 3, 3], :]
    down = quads[..., [3, 2, 2, 3], :] - quads[..., [0, 1, 1, 0], :]
    along, down = (v / np.maximum(np.hypot(v[..., :1], v[..., 1:]), 1e-6) for v in (along, down))
    return np.ascontiguousarray(
        quads + along * ends * [[-1], [1], [1], [-1]] + down * sides * [[-1], [-1], [1], [1]], np.float32
    )


def turned(quad: Quad, quarters: int) -> Quad:
    """The same outline, starting `quarters` corners later."""
    return quad if quarters % 4 == 0 else quad[[(corner + quarters) % 4 for corner in range(4)]]
