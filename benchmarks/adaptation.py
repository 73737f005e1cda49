"""Rebuilds the tables of docs/adapting.md. Run it again to resume, or with more rows and seeds to add them.

    python benchmarks/adaptation.py DATA SCORER WORK --set funsd [--spotter rapidocr] [--rows NAME ...] [--seeds N ...]

DATA and SCORER are as for quality.py. RapidOCR's spotter, and its words on FUNSD, need rapidocr and onnx2torch.
"""

import argparse
import json
import sys
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import cycle
from pathlib import Path
from statistics import mean
from typing import Any

import cv2
import numpy as np
import shapely
from judging import load_scorer

from boxadjuster import Refiner
from boxadjuster.adaptation.defaults import SIZE, STEPS
from boxadjuster.adaptation.finetune import CHECKPOINTS, finetune_detector
from boxadjuster.adaptation.folder import save
from boxadjuster.adaptation.labelling import guess, refine, spotted
from boxadjuster.adaptation.protocol import Labels, TrainingSet, import_class, rgb
from boxadjuster.adaptation.reference import ReferenceSpotter
from boxadjuster.adaptation.spotter import rescaled, shrink
from boxadjuster.cli.common import own_the_process, print_table
from boxadjuster.datasets.images import ImageIndex, bare
from boxadjuster.evaluation.accuracy import labelled
from boxadjuster.imaging.decoding import Picture
from boxadjuster.models.repository import SHIPPED
from boxadjuster_client import Options
from boxadjuster_client.files import replacing

RAW_FROM = 0.5  # the score; it is RapidOCR's own default too
THRESHOLDS = (0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9)
HALVES = ("tuning half", "other half")
ROWS = ("none", "raw", "rapidocr", "refined", "found", "human")
RAPIDOCR = f"{Path(__file__).parents[1]}/clients/examples/rapidocr_spotter.py:RapidOcrSpotter"


class ReferenceDetector(ReferenceSpotter):
    """The judge does the reading, so no time goes into the spotter's own recognizer."""

    def finetune(self, data: TrainingSet) -> None:
        finetune_detector(self.networks.detector, data, self.size)


def open_spotter(name: str, weights: Path | None) -> Any:
    return ReferenceDetector(weights, SIZE) if name == "reference" else import_class(RAPIDOCR)(weights)


def detect(spotter: Any, picture: Picture, finetuned: bool) -> list[tuple[Any, float]]:
    """Quads and scores. As shipped, RapidOCR's detector finds lines, and it takes its recognizer to cut them."""
    if isinstance(spotter, ReferenceDetector):
        image, scale = shrink(picture, SIZE)
        return [(rescaled(quad, 1 / scale), round(score, 3)) for quad, score in spotter.networks._detect(image)]
    if not finetuned:
        return [(word.points, word.score) for word in spotted(spotter, rgb(picture.colour), "a test image")]
    bgr = cv2.cvtColor(rgb(picture.colour), cv2.COLOR_RGB2BGR)
    found = spotter.ocr(bgr, use_cls=False, use_rec=False, box_thresh=THRESHOLDS[0])
    return [] if found.boxes is None else list(zip(found.boxes, found.scores, strict=True))


@dataclass(frozen=True)
class Experiment:
    data: Path  # with target/ and dev/
    work: Path
    spotter: str
    steps: int
    train_every: int
    judge_every: int

    @cached_property
    def index(self) -> ImageIndex:
        (folder := self.work / "images").mkdir(parents=True, exist_ok=True)
        for path in sorted((self.data / "target/images").iterdir())[:: self.train_every]:
            if not (folder / path.name).exists():
                (folder / path.name).symlink_to(path.absolute())
        return ImageIndex(folder)

    @cached_property
    def refiner(self) -> Refiner:
        return Refiner(SHIPPED)

    def folder(self, row: str) -> Path:
        """Labels from other models are another row."""
        version = f"-{self.refiner.model_version()}" if row in {"refined", "found"} else ""
        return self.work / self.spotter / f"{row}{version}"

    @cache  # noqa: B019
    def guesses(self, spotter: str) -> Labels:
        return guess(open_spotter(spotter, None), self.index, self.work / spotter / "guesses", sys.exit)

    def labels(self, row: str) -> Labels:
        if row == "human" or (row == "rapidocr" and (self.data / "target/rapidocr").exists()):
            given = dict(labelled(self.index, self.data / "target" / ("gt" if row == "human" else row)))
            return {name: given.get(name, []) for name in self.index.names}
        guesses = self.guesses("rapidocr" if row == "rapidocr" else self.spotter)
        if row in {"raw", "rapidocr"}:
            return {name: [w for w in words if (w.score or 0) >= RAW_FROM] for name, words in guesses.items()}
        boxes, options = self.work / self.spotter / "guesses", Options(unit="word", find=row == "found")
        return refine(self.index.root, boxes, guesses, self.folder(row) / "labels", self.refiner, options)

    def boxes(self, row: str, seed: int) -> Path:
        """The file of what a row's detector finds in the test images. Its crops lie on its own false alarms too."""
        folder = self.folder(row) / ("shipped" if row == "none" else f"{self.steps}-steps-seed-{seed}")
        if not (path := folder / "boxes.json").exists():
            weights = None if row == "none" else folder / "spotter"
            if weights and not weights.exists():
                spotter, guesses = open_spotter(self.spotter, None), self.guesses(self.spotter)
                spotter.finetune(TrainingSet(self.index, self.labels(row), guesses, self.steps, seed, folder))
                save(spotter, weights)
                (folder / CHECKPOINTS[0]).unlink(missing_ok=True)
            spotter, dev = open_spotter(self.spotter, weights), ImageIndex(self.data / "dev/images")
            found = {name: detect(spotter, dev.picture(name), bool(weights)) for name in dev.names}
            with replacing(path) as file:
                json.dump(found, file, default=lambda array: array.tolist())
        return path

    def counts(self, scorer: Any, row: str, seed: int) -> dict[str, dict[str, dict[str, int]]]:
        boxes = self.boxes(row, seed)
        if not (path := boxes.with_name(f"counts-judging-every-{self.judge_every}.json")).exists():
            with replacing(path) as file:
                json.dump(self._tally(scorer, json.loads(boxes.read_bytes())), file)
        return json.loads(path.read_bytes())

    def _tally(self, scorer: Any, boxes: dict[str, Any]) -> dict[str, dict[str, Counter[str]]]:
        """Counts for each score threshold, in the images that it is chosen on and in the others."""
        truths, judge = scorer.by_stem(self.data / "dev/gt"), scorer.Judge()
        counts = {str(least): {half: Counter[str]() for half in HALVES} for least in THRESHOLDS}
        for (name, words), half in zip(boxes.items(), cycle(HALVES)):
            texts = [(quad, scorer.plain(text)) for quad, text in scorer.read_rows(truths[bare(name)])]
            # The scorer hands back a matched word's text, so each carries its number there.
            truth = [(quad, number if text else scorer.IGNORE) for number, (quad, text) in enumerate(texts)]
            image = cv2.imread(str(self.data / "dev/images" / name))
            for least in THRESHOLDS:
                rows = [(np.float32(quad), "") for quad, score in words if score >= least]
                (pairs, counted), n = match_nearby(scorer, truth, rows), counts[str(least)][half]
                n.update(legible=sum(bool(text) for _, text in texts), boxes=counted, found=len(pairs))
                for row, number in (pair for pair in pairs if pair[1] % self.judge_every == 0):
                    n.update(judged=1, read=scorer.plain(judge.read(image, rows[row][0])) == texts[number][1])
        return counts


def match_nearby(scorer: Any, truth: list[Any], rows: list[Any]) -> tuple[list[tuple[int, int]], int]:
    """The scorer's own matching, on each group of boxes that touch. On a whole dense page it takes seconds."""
    bounds = np.array([shapely.box(*quad.min(0), *quad.max(0)) for quad, _ in truth + rows], object)
    tree, pairs, counted = shapely.STRtree(bounds), [], 0
    for group in shapely.get_parts(shapely.union_all(bounds)):
        members = sorted(tree.query(group, "covers").tolist())
        nearby = [i - len(truth) for i in members if i >= len(truth)]
        found, count = scorer.match([truth[i] for i in members if i < len(truth)], [rows[i] for i in nearby])
        pairs, counted = pairs + [(nearby[row], text) for row, text in found], counted + count
    return pairs, counted


def figures(halves: dict[str, dict[str, int]]) -> dict[str, float]:
    def f(*names: str) -> tuple[float, float]:
        n = sum((Counter(halves[name]) for name in names), Counter[str]())
        detection = 200 * n["found"] / max(n["legible"] + n["boxes"], 1)
        return detection * n["read"] / max(n["judged"], 1), detection

    return dict(zip(("end-to-end", "detection"), f(*HALVES), strict=True)) | {half: f(half)[0] for half in HALVES}


def report(experiment: Experiment, scorer: Any, rows: dict[str, list[int]]) -> None:
    """Each row at its own best threshold, as the mean and range of its seeds."""
    table, means = [], {}
    for row, seeds in rows.items():
        runs = [{t: figures(n) for t, n in experiment.counts(scorer, row, seed).items()} for seed in seeds]
        least = max((sum(run[t]["tuning half"] for run in runs), t) for t in runs[0])[1]
        columns = {name: [run[least][name] for run in runs] for name in runs[0][least]}
        table.append((row, least, *(f"{mean(v):.1f} ({min(v):.1f} to {max(v):.1f})" for v in columns.values())))
        means[row] = mean(columns["end-to-end"])
    print_table([("F", "threshold", *columns), *table])
    if means.keys() >= {"none", "human"} and (gain := means["human"] - means["none"]) > 0:
        print("Of the gain from human labels:", *(f"{r} {(f - means['none']) / gain:.0%};" for r, f in means.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("data", "scorer", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--set", choices=("icdar2015", "funsd"), default="icdar2015")
    parser.add_argument("--spotter", choices=("reference", "rapidocr"), default="reference")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--train-every", type=int, default=1, metavar="N", help="Train on every Nth target image.")
    parser.add_argument("--judge-every", type=int, default=1, metavar="N", help="Read every Nth true word's box.")
    parser.add_argument("--labels-only", action="store_true", help="Spot and refine, for runs that go side by side.")
    given = parser.parse_args()
    own_the_process()
    work, scorer = given.work / f"{given.set}-every-{given.train_every}", load_scorer(given.scorer, {})
    experiment = Experiment(
        given.data / given.set, work, given.spotter, given.steps, given.train_every, given.judge_every
    )

    if given.labels_only:
        print_table([(row, sum(map(len, experiment.labels(row).values()))) for row in given.rows if row != "none"])
    else:
        report(experiment, scorer, dict.fromkeys(given.rows, given.seeds))


if __name__ == "__main__":
    main()
