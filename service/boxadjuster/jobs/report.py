"""One self-contained HTML page about a job, made from its log."""

import base64
import json
from collections.abc import Iterator
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from boxadjuster.imaging import views
from boxadjuster.imaging.decoding import Picture
from boxadjuster.jobs.crops import logged_pictures
from boxadjuster_client import Box, RefinedBox, shapes
from boxadjuster_client.files import replacing

_CHUNK = 200  # boxes in each block of data, which the page parses only when it shows one of them
_THUMBNAIL = np.array([220, 64])


def _drawing(picture: Picture, inputs: list[Box], box: RefinedBox) -> list[Any] | None:
    """A thumbnail, its size, and in its coordinates the input outlines, the steps and the result."""
    if box.outcome == "unusable":
        return None
    groups = [[inputs[i].points for i in box.sources[:8]], box.trajectory or [], [box.points]]
    outlines = [[np.array(shapes.outline(points, box.bezier)).reshape(-1, 2) for points in group] for group in groups]
    corners = np.concatenate([*outlines[0], *outlines[2]])
    if not len(corners) or not (np.abs(corners) < 1e6).all():
        return None
    margin = 3 + 0.3 * np.ptp(corners, axis=0).min()
    low, extent = corners.min(0) - margin, np.ptp(corners, axis=0) + 2 * margin
    scale = min(*(_THUMBNAIL / extent), 1)
    width, height = np.maximum(extent * scale, 1).astype(int).tolist()
    to_image = np.array([[1 / scale, 0, low[0]], [0, 1 / scale, low[1]], [0, 0, 1]])
    view = views.warp(picture.colour, to_image, height, width, 1 / scale)
    webp = cv2.imencode(".webp", view[..., ::-1] if view.ndim == 3 else view, [cv2.IMWRITE_WEBP_QUALITY, 55])[1]
    drawn = [[" ".join(f"{v:.1f}" for v in ((o - low) * scale).ravel()) for o in group] for group in outlines]
    return [base64.b64encode(webp.tobytes()).decode(), width, height, *drawn]


def _entries(log: Path, images: Path) -> Iterator[tuple[list[Any], list[Any] | None]]:
    for record, picture in logged_pictures(log, images):
        for box in record.result.boxes:
            facts = [record.image, box.verdict, box.outcome, box.p_box, box.confidence_before, box.confidence]
            yield (
                [*facts, box.given_text, box.text, box.text_reliable, box.reason],
                _drawing(picture, record.boxes, box),
            )


def _data(kind: str, value: object) -> str:
    """With every < escaped, no text can end the element."""
    text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json" class="{kind}">{text}</script>\n'


def write_report(log: Path, images: Path, path: Path) -> None:
    head, tail = (files("boxadjuster.jobs") / "report.html").read_text("utf-8").split("<!-- data -->")
    entries = _entries(log, images)
    with replacing(path) as page:
        page.write(head)
        while chunk := list(islice(entries, _CHUNK)):
            facts, drawings = zip(*chunk, strict=True)
            page.write(_data("facts", facts) + _data("drawings", drawings))
        page.write(tail)
