"""What the two papers' agents share: one patch around a box, and blocks of small discrete steps inside it."""

from collections.abc import Sequence

import numpy as np

from boxadjuster.imaging import views
from boxadjuster.imaging.arrays import Array, Image, Quad
from boxadjuster.imaging.geometry import is_sound, size
from boxadjuster.models.engines import Engine
from boxadjuster.refinement.choice import choose_by_confidence
from boxadjuster.refinement.state import BoxState, Candidate, read
from boxadjuster.refinement.toolkit import Toolkit

PATCH = (64, 128)
BLOCK_STEPS = 5


def upright_frame(quad: Quad) -> Array:
    """[2, 3] from patch coordinates (-1 to 1) to the image's, for four times the box's enclosing rectangle."""
    low, high = quad.min(0), quad.max(0)
    return np.column_stack([np.diag(high - low), (low + high) / 2])


def aligned_frame(quad: Quad) -> Array:
    """The same for a context that is centred on the box and turned with it."""
    (length, height), along = size(quad), quad[1] + quad[2] - quad[0] - quad[3]
    x, y = along / np.hypot(*along)
    return np.column_stack([np.array([[x, -y], [y, x]]) * (0.55 * length + 1.2 * height, 1.2 * height), quad.mean(0)])


def observe(images: Sequence[Image], frames: Array, quads: Quad) -> dict[str, Array]:
    """The patch, the box in pixels from its centre, and the map from those to patch coordinates."""
    height, width = PATCH
    to_unit = np.array([[2 / width, 0, -1], [0, 2 / height, -1], [0, 0, 1]])
    maps = np.concatenate([frames, np.tile([0, 0, 1], (len(frames), 1, 1))], 1) @ to_unit
    return {
        "patch": views.warp(images, maps, PATCH, np.hypot(*maps[:, :2, 1].T)),
        "quad": (quads - frames[:, None, :, 2]).astype(np.float32),
        "to_patch": np.linalg.inv(frames[..., :2]).swapaxes(1, 2).astype(np.float32),
    }


def step_block(
    engine: Engine, model: str, latest: dict[BoxState, Candidate], frames: Array, **state: Array
) -> tuple[list[list[Quad]], list[Array]]:
    """Each box's steps on from its `latest`, up to the first that would fold it, and the model's other outputs."""
    quads = np.stack([step.quad for step in latest.values()])
    path, *rest = engine.run(model, **observe([box.rectified.grey for box in latest], frames, quads), **state)
    path = np.ascontiguousarray(path + frames[:, None, None, :, 2], np.float32)
    counts = is_sound(path, like=quads[:, None]).cumprod(1).sum(1)
    return [list(steps[:count]) for steps, count in zip(path, counts, strict=True)], rest


def finish(kit: Toolkit, paths: dict[BoxState, list[Candidate]]) -> list[BoxState]:
    """The last box of each path stands against the input, by Eq. 1."""
    ends = {box: path[-1] for box, path in paths.items() if len(path) > 1 and box.rectified.allows(path[-1].quad)}
    unread = [box for box, end in ends.items() if not end.reading.text]
    for box, (end,) in zip(unread, read(kit.recognizer, unread, ([ends[box].quad] for box in unread)), strict=True):
        ends[box] = end
    boxes = [
        box._replace(
            candidates=(box.origin, ends[box]) if box in ends else (box.origin,), path=tuple(s.quad for s in path)
        )
        for box, path in paths.items()
    ]
    return choose_by_confidence(kit, boxes)
