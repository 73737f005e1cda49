"""Rebuilds the table of docs/adapting.md. Run it again to resume.

    python benchmarks/adaptation.py DATA SCORER WORK [--rows NAME ...] [--seeds N ...]

DATA and SCORER are as for quality.py. Once WORK/guesses is complete, runs for different rows can go side by side.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np
from judging import load_scorer

from boxadjuster.adaptation.labelling import guess, refine
from boxadjuster.adaptation.loop import OPTIONS, Loop
from boxadjuster.adaptation.spotter import SHIPPED_SPOTTER, THRESHOLD, Spotter
from boxadjuster.adaptation.tiles import Labels
from boxadjuster.cli.adapt import SIZE, STEPS
from boxadjuster.cli.common import open_backend, print_table
from boxadjuster.evaluation import labelled
from boxadjuster.jobs.files import replacing
from boxadjuster.jobs.images import ImageIndex, bare
from boxadjuster.jobs.job import Job
from boxadjuster.policies import boxdqn
from boxadjuster.repository import SHIPPED
from boxadjuster_client import Options

RAW_FROM = 0.5  # the score
ROWS = ("none", "raw", "unmoved", "refined", "human", "human-trusted", "human-hinted")


def stop(message: str) -> None:
    raise SystemExit(message)


def label_sets(target: Path, work: Path) -> tuple[Labels, Callable[[str], Labels]]:
    """The source spotter's boxes, and each row's labels."""
    index = ImageIndex(target / "images")
    guesses = guess(Spotter.load(SHIPPED_SPOTTER), index, SIZE, work / "guesses", stop)

    def refined(row: str, given: Labels, folder: Path, options: Options, text: Any = "hint") -> Labels:
        with open_backend(SHIPPED, None, None) as backend:
            return refine(Job(index.root, folder, work / row / "labels", options, text=text), backend, given)

    @cache
    def labels(row: str) -> Labels:
        match row:
            case "raw":
                return {name: [w for w in words if (w.score or 0) >= RAW_FROM] for name, words in guesses.items()}
            case "unmoved":  # the same verdicts, on the boxes as they were given
                with patch.object(boxdqn, "_proposals", lambda subject: []):
                    return refined(row, guesses, work / "guesses", Options())
            case "refined":
                return refined(row, guesses, work / "guesses", OPTIONS)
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


def score(scorer: Any, spotter: Spotter, dev: Path) -> dict[str, float]:
    index, truths, judge, n = ImageIndex(dev / "images"), scorer.by_stem(dev / "gt"), scorer.Judge(), Counter[str]()
    for name in index.names:
        truth = [(q, text if scorer.plain(text) else scorer.IGNORE) for q, text in scorer.read_rows(truths[bare(name)])]
        words = [word for word in spotter.spot(index.picture(name), SIZE) if (word.score or 0) >= THRESHOLD]
        rows = [(np.array(word.points, np.float32).round(), word.text) for word in words]
        (pairs, counted), image = scorer.match(truth, rows), cv2.imread(str(index.root / name))
        n.update(legible=sum(text != scorer.IGNORE for _, text in truth), boxes=counted, found=len(pairs))
        for row, text in pairs:
            quad, reading = rows[row]
            n["judge"] += scorer.plain(judge.read(image, quad)) == scorer.plain(text)
            n["own"] += scorer.plain(reading) == scorer.plain(text)
    both = (n["legible"] + n["boxes"]) / 2
    ratios = {"F, judge": ("judge", both), "F, own": ("own", both), "detection F": ("found", both)}
    ratios |= {"P": ("found", n["boxes"]), "R": ("found", n["legible"])}
    return {name: 100 * n[part] / max(whole, 1) for name, (part, whole) in ratios.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "scorer", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    arguments = parser.parse_args()
    target, dev = (arguments.data / "icdar2015" / part for part in ("target", "dev"))
    scorer, (guesses, labels) = load_scorer(arguments.scorer, {}), label_sets(target, arguments.work)

    def run(row: str, seed: int) -> dict[str, float]:
        folder = arguments.work / row / ("source" if row == "none" else f"seed-{seed}")
        if not (folder / "figures.json").exists():
            spotter = SHIPPED_SPOTTER if row == "none" else folder / "spotter"
            if not Spotter.is_in(spotter):
                Loop(target / "images", SIZE, STEPS, seed, stop).finetune(SHIPPED_SPOTTER, labels(row), guesses, folder)
            with replacing(folder / "figures.json") as file:
                json.dump(score(scorer, Spotter.load(spotter), dev), file)
        return dict(json.loads((folder / "figures.json").read_text()))

    table = []
    for row in arguments.rows:
        runs = [run(row, seed) for seed in arguments.seeds]
        columns = {name: [figures[name] for figures in runs] for name in runs[0]}
        table.append((row, *(f"{mean(v):.1f} ({min(v):.1f} to {max(v):.1f})" for v in columns.values())))
    print_table([("", *columns), *table])


if __name__ == "__main__":
    main()
