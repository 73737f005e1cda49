"""Rebuilds the table of docs/papers.md on what the recognition reward adds. Run it again to resume.

    python benchmarks/reward.py DATA SCORER WORK [--seeds N ...]      # ICDAR 2015, by the judge
    python benchmarks/reward.py DATA SCORER WORK --models DIR         # FUNSD, by DIR's added recognizer

DATA and SCORER are as for quality.py. The new agent is measured also where `train` would keep the old one.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

import numpy as np
from quality import Bench

from boxadjuster import Refiner
from boxadjuster.datasets.images import ImageIndex
from boxadjuster.evaluation.accuracy import labelled, match
from boxadjuster.models.alphabet import folded
from boxadjuster.models.recognizer import plain
from boxadjuster.models.repository import SHIPPED
from boxadjuster_client.formats import Page, Region


def trained(target: Path, labels: str, out: Path, models: Path, seed: int) -> Path:
    command = ["train", target / "images", target / labels, "--stage", "qlearning", "--out", out, "--models", models]
    subprocess.run([sys.executable, "-m", "boxadjuster", *command, "--seed", str(seed)], check=True)
    return out.with_name(f"{out.name}.work") / "qlearning"


def by_the_judge(data: Path, scorer: Path, models: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(data, scorer, models, {}, Path(scratch))
        figures = bench.refine(bench.dev, "spotter", unit="word")
    return {"read": figures["read_after"], "iou": figures["iou_after"]}


def by_the_added_recognizer(dev: Path, models: Path) -> dict[str, float]:
    """Of all legible words, the share that it reads exactly from a matching box."""
    index, words, exact = ImageIndex(dev / "images"), 0, 0
    truths = dict(labelled(index, dev / "gt"))
    with Refiner(models) as refiner:
        reader = refiner.loop.reader
        for name, regions in labelled(index, dev / "tesseract"):
            result = refiner.refine(index.read(name), Page(name, regions).boxes(), unit="word")
            found = [Region(box.points) for box in result.boxes if box.verdict != "drop"]
            truth = [
                Region(word.points, word.text, ignore=word.ignore or not plain(word.text)) for word in truths[name]
            ]
            pairs, image = match(truth, found)[0], reader.plane_of(index.picture(name))
            readings = reader.read([(image, np.array(found[j].points, np.float32)) for _, j in pairs])
            exact += sum(reading.text == folded(truth[i].text) for reading, (i, _) in zip(readings, pairs, strict=True))
            words += sum(not word.ignore for word in truth)
    return {"words": words, "exact": round(100 * exact / words, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("data", "scorer", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--models", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    given = parser.parse_args()
    data, work = given.data.resolve(), given.work.resolve()
    if given.models:
        new = trained(data / "funsd/target", "tesseract", work / "funsd", given.models, 0)
        for name, models in {"shipped": given.models, "trained": new}.items():
            print(name, json.dumps(by_the_added_recognizer(data / "funsd/dev", models)), flush=True)
        return
    print("dense alone", json.dumps(by_the_judge(data, given.scorer, SHIPPED)), flush=True)
    runs = []
    for seed in given.seeds:
        new = trained(data / "icdar2015/target", "spotter", work / f"icdar2015-{seed}", SHIPPED, seed)
        runs.append(by_the_judge(data, given.scorer, new))
        print("seed", seed, json.dumps(runs[-1]), flush=True)
    print("mean", json.dumps({name: round(mean(run[name] for run in runs), 1) for name in runs[0]}))


if __name__ == "__main__":
    main()
