"""Gives the agent's boxes the margin that people leave, and weighs them against the inputs."""

import numpy as np

from boxadjuster.imaging.arrays import Array
from boxadjuster.imaging.geometry import grown, is_sound, sizes
from boxadjuster.refinement.state import BoxState
from boxadjuster.refinement.tuning import Tuning


def trust_in_inputs(tuning: Tuning, boxes: list[BoxState]) -> Array:
    """From 0 to 1: how well the given boxes of each one's image are drawn, by how little the agent would move them."""
    pages = np.array([box.page for box in boxes])
    given = np.array([bool(box.claim.sources) and not box.made_by for box in boxes])
    gains = np.bincount(pages, given * (np.array([box.fit for box in boxes]) - tuning.well_drawn))
    return np.asarray((0.5 + tuning.trust_slope * gains / (np.bincount(pages, given) + 1))[pages].clip(0, 1) * given)


def settled(tuning: Tuning, boxes: list[BoxState], trust: Array) -> list[BoxState]:
    """Each with a path that ends in the agent's box, with its margin, drawn towards the input, within the image."""
    paths = [box.episode.path if box.episode else [box.origin.quad] for box in boxes]
    quads = np.array([path[-1] for path in paths])
    origins, heights = np.array([box.origin.quad for box in boxes]), sizes(quads)[:, 1, None, None]
    margins = np.clip(tuning.margin_pixels + tuning.margin_share * heights, -0.04 * heights, 0.08 * heights)
    quads = grown(quads, margins + tuning.end_share * (heights - tuning.end_from).clip(0), margins)

    back, pull = origins - quads, np.interp(trust, (0, 1), (tuning.pull, tuning.pull_if_well_drawn))[:, None, None]
    distances = np.maximum(np.hypot(back[..., :1], back[..., 1:]), 1e-6)
    quads += back * np.minimum(pull, tuning.pull_limit * heights / distances)

    limits = np.array([box.rectified.grey.shape[::-1] for box in boxes], np.float32)[:, None]
    quads = quads.clip(np.minimum(origins.min(1, keepdims=True), 0), np.maximum(origins.max(1, keepdims=True), limits))
    quads = np.where(is_sound(quads, like=origins)[:, None, None], quads, origins)
    return [box._replace(path=(*path[:-1], quad)) for box, path, quad in zip(boxes, paths, quads, strict=True)]
