"""Adds the finder's boxes to those that were given."""

from collections.abc import Sequence

import numpy as np

from boxadjuster.imaging import Picture
from boxadjuster.imaging.arrays import Array, Quad
from boxadjuster.imaging.rectified import RectifiedBox
from boxadjuster.models.engines import Engine
from boxadjuster.models.finder import find_words
from boxadjuster.refinement.state import BoxState, Candidate, Claim
from boxadjuster_client import Box, RefinedBox, shapes
from boxadjuster_client.limits import MAX_BOXES


def add_found(
    engine: Engine, page: int, picture: Picture, boxes: list[BoxState], passed: Sequence[RefinedBox]
) -> list[BoxState]:
    """One image's boxes, each with what the finder makes of it, and then the finder's own.

    Nothing is found on a box that was given as one to ignore, or on a curved one, which is not merged with others.
    """
    import shapely

    quads, scores = find_words(engine, picture.grey)
    strongest = np.sort(np.argsort(-scores, kind="stable")[:MAX_BOXES])
    quads, scores, found = quads[strongest], scores[strongest], shapely.polygons(quads[strongest])
    outlines = [shapes.outline(box.rectified.given, box.rectified.bezier) for box in boxes]
    outlines += [shapes.outline(box.points, box.bezier) for box in passed if _is_drawable(box)]
    given = shapely.make_valid(np.array([shapely.Polygon(outline) for outline in outlines], object))
    on, under = shapely.STRtree(found).query(given)
    shared = shapely.area(shapely.intersection(given[on], found[under]))

    seen, touching = (
        np.zeros(len(given)),
        shared > 0.4 * np.minimum(shapely.area(given[on]), shapely.area(found[under])),
    )
    np.maximum.at(seen, on[touching], scores[under[touching]])
    closed = np.array([bool(box.rectified.ribbon) for box in boxes] + [True] * (len(given) - len(boxes)), bool)
    free = np.bincount(under, shared * closed[on], len(found)) < 0.5 * shapely.area(found)
    boxes = [
        b._replace(claim=b.claim._replace(finder_score=score)) for b, score in zip(boxes, seen.tolist(), strict=False)
    ]
    return boxes + _states(page, picture, quads[free], scores[free])


def _is_drawable(box: Box | RefinedBox) -> bool:
    return len(box.points) > 2 and bool((np.abs(box.points) < 1e6).all())


def _states(page: int, picture: Picture, quads: Quad, scores: Array) -> list[BoxState]:
    inside = ((quads.mean(1) > 0) & (quads.mean(1) < (picture.width, picture.height))).all(1)
    return [
        BoxState(
            page, RectifiedBox(picture, quad, shapes.as_points(quad)), Claim(finder_score=score), (Candidate(quad),)
        )
        for quad, score in zip(quads[inside], scores[inside].tolist(), strict=True)
    ]
