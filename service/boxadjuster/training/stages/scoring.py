"""Fits the weights that turn evidence into `p_box`, `p_text` and `p_reading`, on what the loop really produces."""

import random
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from boxadjuster.evaluation.accuracy import overlaps
from boxadjuster.imaging import Picture
from boxadjuster.imaging.arrays import Array, Image
from boxadjuster.imaging.geometry import is_sound, size
from boxadjuster.models.alphabet import folded
from boxadjuster.models.calibration import fit_logistic
from boxadjuster.refinement.context import contexts
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster.refinement.scoring import BoxEvidence, ReadingEvidence, box_evidence, reading_evidence
from boxadjuster.refinement.tuning import Tuning
from boxadjuster.synthesis.layout import Layout
from boxadjuster.training.data.examples import busy_box
from boxadjuster.training.data.mistakes import mistaken
from boxadjuster_client import Box, Options, shapes
from boxadjuster_client.formats import Region

# A box on text that the truth calls illegible is often right all the same, so it counts for little against `p_box`.
_ON_ILLEGIBLE = 0.1
_LEAST_OF_A_READING = 0.25  # drawn clutter is unlike the real, but drawn words stand well for clean documents


class Sample(NamedTuple):
    picture: Picture
    boxes: list[Box]
    truth: list[Region]
    weight: float = 1


class Row(NamedTuple):
    box: BoxEvidence
    reading: ReadingEvidence | None
    good: bool
    on_text: bool
    right: bool
    excused: bool
    weight: float


def synthetic_samples(rng: random.Random, scenes: Iterator[tuple[Image, Layout]], weight: float) -> Iterator[Sample]:
    for image, layout in scenes:
        words = layout.words()
        quads = [mistaken(rng, quad, text) for quad, text in words if rng.random() < 0.9]
        avoided = np.array([quad for quad, _ in words])
        quads += [example.quad for _ in "ab" for example in busy_box(rng, image, avoided, size(avoided[0])[1], 0.1)]
        truth = [Region(shapes.as_points(quad), text, ignore=not layout.legible) for quad, text in words]
        boxes = [Box(points=shapes.as_points(quad)) for quad in quads if is_sound(quad)]
        yield Sample(Picture(image), boxes, truth, weight)


def as_people_drew(sample: Sample) -> Sample:
    """So that the scoring also knows good boxes on text that is hard to read."""
    return sample._replace(boxes=[Box(points=r.points, bezier=r.bezier) for r in sample.truth if not r.ignore])


def observe(loop: RefinementLoop, samples: Iterable[Sample], find: bool) -> Iterator[Row]:
    for picture, given, truth, weight in samples:
        boxes = [
            box
            for box in loop.settle([(picture, given)], Options(unit="word", find=find))[0]
            if not box.best.reading.flat
        ]
        found = [Region(box.rectified.points(box.best.quad), bezier=box.rectified.bezier) for box in boxes]
        ious, covered = overlaps(truth, found)
        ignored = np.array([region.ignore for region in truth], bool)
        for box, context, fits, shares in zip(boxes, contexts(boxes), ious.T * ~ignored, covered.T, strict=True):
            reading, good = box.best.reading, fits.max(initial=0) > 0.5
            right = good and folded(truth[fits.argmax()].text) == reading.text
            evidence = reading_evidence(box, reading, context.legibility) if good and reading.probability else None
            excused = not good and shares[ignored].max(initial=0) > 0.5
            yield Row(box_evidence(box, context), evidence, good, shares.sum() > 0.3, right, excused, weight)


def refit(tuning: Tuning, rows: list[Row], pull: float) -> Tuning:
    """`pull` is about how many rows the present weights are worth."""

    def fitted(
        weights: dict[str, float],
        evidence: list[BoxEvidence] | list[ReadingEvidence],
        outcomes: list[bool],
        counts: list[float],
    ) -> dict[str, float]:
        if not evidence:
            return weights
        names = evidence[0]._fields
        prior: Array = np.array([weights.get(name, 0) for name in names])
        return dict(
            zip(
                names,
                fit_logistic(np.array(evidence, float), np.array(outcomes), prior, np.array(counts), pull),
                strict=True,
            )
        )

    boxes, read = [row.box for row in rows], [row for row in rows if row.reading]
    lenient = [row.weight * (_ON_ILLEGIBLE if row.excused else 1) for row in rows]
    return tuning.model_copy(
        update={
            "p_box": fitted(tuning.p_box, boxes, [row.good for row in rows], lenient),
            "p_text": fitted(tuning.p_text, boxes, [row.on_text for row in rows], [row.weight for row in rows]),
            "p_reading": fitted(
                tuning.p_reading,
                [row.reading for row in read if row.reading],
                [row.right for row in read],
                [max(row.weight, _LEAST_OF_A_READING) for row in read],
            ),
        }
    )
