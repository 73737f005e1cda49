"""Rebuilds the table of docs/adapting.md. Run it again to resume.

    python benchmarks/adaptation.py DATA SCORER WORK [--rows NAME ...] [--seeds N ...]

DATA and SCORER are as for quality.py. Once WORK/guesses is complete, runs for different rows can go side by side.
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import cycle
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np
from judging import load_scorer

from boxadjuster import Refiner
from boxadjuster.adaptation.labelling import guess, refine
from boxadjuster.adaptation.loop import Loop
from boxadjuster.adaptation.spotter import SHIPPED_SPOTTER, Spotter
from boxadjuster.adaptation.tiles import Labels
from boxadjuster.cli.adapt import SIZE, STEPS
from boxadjuster.cli.common import print_table
from boxadjuster.datasets.images import ImageIndex, bare
from boxadjuster.evaluation.accuracy import labelled
from boxadjuster.jobs.job import Job
from boxadjuster.models.repository import SHIPPED
from boxadjuster.refinement.policies import boxdqn
from boxadjuster_client import Options
from boxadjuster_client.files import replacing

RAW_FROM = 0.5  # the score
THRESHOLDS = (0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85)
HALVES = ("tuning half", "other half")
ROWS = ("none", "raw", "unmoved", "refined", "human", "human-trusted", "human-hinted")


def label_sets(target: Path, work: Path) -> tuple[Labels, Callable[[str], Labels]]:
    """The source spotter's boxes, and each row's labels."""
    index = ImageIndex(target / "images")
    guesses = guess(Spotter.load(SHIPPED_SPOTTER), index, SIZE, work / "guesses", sys.exit)

    def refined(row: str, given: Labels, folder: Path, options: Options, text: Any = "hint") -> Labels:
        with Refiner(SHIPPED) as backend:
            return refine(Job(index.root, folder, work / row / "labels", options, text=text), backend, given)

    @cache
    def labels(row: str) -> Labels:
        match row:
            case "raw":
                return {name: [w for w in words if (w.score or 0) >= RAW_FROM] for name, words in guesses.items()}
            case "unmoved":  # the same verdicts, on the boxes as they were given
                with patch.object(boxdqn, "_proposals", lambda *_: []):
                    return refined(row, guesses, work / "guesses", Options())
            case "refined":
                return refined(row, guesses, work / "guesses", Options(unit="word"))
            case "human":
                return dict(labelled(index, target / "gt"))
            case "human-trusted":
                return refined(row, labels("human"), target / "gt", Options(), "trusted")
        moved = refined(row, labels("human"), target / "gt", Options(keep_above=0, drop_below=0))
        return {  # the moved boxes, with the person's text
            name: [replace(old, points=new.points) for old, new in zip(words, moved[name], strict=True)]
            for name, words in labels("human").items()
        }

    return guesses, labels


def tally(scorer: Any, spotter: Spotter, dev: Path) -> dict[str, dict[str, Counter[str]]]:
    """Counts for each score threshold, in the images that settings were tuned on and in the others."""
    index, truths, judge = ImageIndex(dev / "images"), scorer.by_stem(dev / "gt"), scorer.Judge()
    counts = {str(least): {half: Counter[str]() for half in HALVES} for least in THRESHOLDS}
    for name, half in zip(index.names, cycle(HALVES)):
        truth = [(q, text if scorer.plain(text) else scorer.IGNORE) for q, text in scorer.read_rows(truths[bare(name)])]
        words, image = spotter.spot(index.picture(name), SIZE), cv2.imread(str(index.root / name))
        for least in THRESHOLDS:
            rows = [(np.array(w.points, np.float32), w.text) for w in words if (w.score or 0) >= least]
            (pairs, counted), n = scorer.match(truth, rows), counts[str(least)][half]
            n.update(legible=sum(text != scorer.IGNORE for _, text in truth), boxes=counted, found=len(pairs))
            for row, text in pairs:
                quad, reading = rows[row]
                n["judge"] += scorer.plain(judge.read(image, quad)) == scorer.plain(text)
                n["own"] += scorer.plain(reading) == scorer.plain(text)
    return counts


def figures(halves: dict[str, dict[str, int]]) -> dict[str, float]:
    def f(part: str, *names: str) -> float:
        n = sum((Counter(halves[name]) for name in names), Counter[str]())
        return 200 * n[part] / (n["legible"] + n["boxes"])

    whole = {"judge": f("judge", *HALVES), "own": f("own", *HALVES), "detection": f("found", *HALVES)}
    return whole | {f"judge, {half}": f("judge", half) for half in HALVES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "scorer", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    arguments = parser.parse_args()
    target, dev = (arguments.data / "icdar2015" / part for part in ("target", "dev"))
    scorer, (guesses, labels) = load_scorer(arguments.scorer, {}), label_sets(target, arguments.work)

    def run(row: str, seed: int) -> dict[str, dict[str, float]]:
        folder = arguments.work / row / ("source" if row == "none" else f"seed-{seed}")
        if not (path := folder / "counts.json").exists():
            spotter = SHIPPED_SPOTTER if row == "none" else folder / "spotter"
            if not Spotter.is_in(spotter):
                Loop(target / "images", SIZE, STEPS, seed, sys.exit).finetune(
                    SHIPPED_SPOTTER, labels(row), guesses, folder
                )
            with replacing(path) as file:
                json.dump(tally(scorer, Spotter.load(spotter), dev), file)
        return {least: figures(halves) for least, halves in json.loads(path.read_text()).items()}

    table = []
    for row in arguments.rows:
        runs = [run(row, seed) for seed in arguments.seeds]
        least = max((sum(r[t]["judge, tuning half"] for r in runs), t) for t in runs[0])[1]
        columns = {name: [r[least][name] for r in runs] for name in runs[0][least]}
        table.append((row, least, *(f"{mean(v):.1f} ({min(v):.1f} to {max(v):.1f})" for v in columns.values())))
    print_table([("F", "threshold", *columns), *table])


if __name__ == "__main__":
    main()
