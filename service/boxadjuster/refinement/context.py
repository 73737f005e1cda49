"""What the other boxes of an image say of each one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boxadjuster.imaging.arrays import Array
from boxadjuster.imaging.geometry import sizes
from boxadjuster.refinement.state import BoxState

_NEAREST = 16  # boxes above and as many below, so that the time stays in proportion on a dense page
_REACH = 3  # heights
_SURELY = 0.9
_MOST_COMPANY = 4  # words


class Context(NamedTuple):
    legibility: float  # of the others: from -1 to 1, and near 0 where there are few
    fit: float  # how little the agent moved them, likewise: who draws those well seldom draws a bad one
    foreign: float  # the share of them that is in a script which the recognizer lacks
    company: float  # how much text there is nearby, since words seldom stand alone and clutter often does


def contexts(boxes: Sequence[BoxState]) -> list[Context]:
    if not boxes:
        return []
    pages = np.array([box.page for box in boxes])
    legibility = _of_the_others(pages, np.array([2 * box.best.reading.probability - 1 for box in boxes]))
    fit = _of_the_others(pages, np.array([_fit(box) for box in boxes]))
    foreign = _of_the_others(pages, np.array([box.best.reading.is_foreign(_SURELY) for box in boxes], float))
    company = np.log1p(_company(boxes, pages).clip(max=_MOST_COMPANY))
    return list(map(Context, legibility.tolist(), fit.tolist(), foreign.tolist(), company.tolist()))


def _of_the_others(pages: Array, values: Array) -> Array:
    return np.asarray((np.bincount(pages, values)[pages] - values) / (np.bincount(pages)[pages] + 3))


def _fit(box: BoxState) -> float:
    if not box.episode or not box.claim.sources:
        return 0
    return -1 if box.made_by else max(5 * (box.fit - 0.75), -1)


def _company(boxes: Sequence[BoxState], pages: Array) -> Array:
    quads = np.array([box.rectified.on_picture(box.best.quad) for box in boxes])
    order = np.lexsort((quads[..., 1].sum(1), pages))
    centres, (lengths, heights), pages = quads[order].mean(1), sizes(quads[order]).T, pages[order]
    on_text = np.array([box.episode.p_text if box.episode else 0 for box in boxes])[order]
    places = np.arange(len(boxes))[:, None] + np.r_[-_NEAREST:0, 1 : _NEAREST + 1]
    others = places.clip(0, len(boxes) - 1)
    gaps = np.linalg.norm(centres[others] - centres[:, None], axis=2) - (lengths[others] + lengths[:, None]) / 4
    nearness = np.exp(-2 * gaps.clip(0) / (_REACH * (heights[others] + heights[:, None] + 1)))
    counted = (places == others) & (pages[others] == pages[:, None])
    return np.asarray((on_text[others] * nearness * counted).sum(1)[order.argsort()])
