"""Rebuilds the tables of docs/quality.md that score labels to the character, and its calibration plot.

    python benchmarks/exactness.py DATA STRICT [--models DIR] [--only NAME ...] [--plot FILE.png]

STRICT is the independent script that scores a job's log, in the folder of the scoring script.
"""

import argparse
import importlib
import json
import random
import string
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from inputs import save
from matplotlib.figure import Figure

from boxadjuster import Refiner, refine_dataset
from boxadjuster.datasets.images import bare
from boxadjuster.jobs.log import read_log
from boxadjuster_client.formats import find_label_files

WORD, FIND = {"unit": "word"}, {"unit": "word", "find": True}
ICDAR, FUNSD = "icdar2015/dev", "funsd/dev"
CASES: dict[str, tuple[str, str | None, dict[str, Any]]] = {
    "exact-no-text": ("exact", "no_text", {}),
    "exact-right-text": ("exact", "right_text", WORD),
    "exact-slips": ("exact", "slips", {}),
    "funsd": (FUNSD, "tesseract", WORD),
    "funsd-find": (FUNSD, "tesseract", FIND),
    "funsd-alone": (FUNSD, None, {}),
    "icdar": (ICDAR, "spotter", WORD),
    "icdar-find": (ICDAR, "spotter", FIND),
    "icdar-also": (ICDAR, "spotter", FIND | {"also": ["rapidocr"]}),
    "icdar-alone": (ICDAR, None, {}),
}
PLOTTED = {"icdar-find": "ICDAR 2015", "funsd-find": "FUNSD"}


def outcomes(strict: Any, truths: Path, log: Path) -> dict[str, np.ndarray]:
    """For each probability, rows of it and of what came true. Boxes on illegible text count only for `p_text`."""
    rows: dict[str, list[tuple[float, bool]]] = {name: [] for name in ("p_box", "p_text", "p_reading", "p_label")}
    files = strict.by_stem(truths)
    for record in read_log(log):
        truth = [
            (q, strict.exact(t) if strict.plain(t) else "###") for q, t in strict.read_rows(files[bare(record.image)])
        ]
        any_text = strict.union_all([strict.shape(quad) for quad, _ in truth])
        ignored = [strict.shape(quad) for quad, text in truth if text == "###"]
        boxes = sorted(record.result.boxes, key=lambda box: box.verdict != "keep")
        matched = dict(strict.match(truth, [(np.float32(box.points), "") for box in boxes])[0])
        for index, box in enumerate(boxes):
            outline = strict.shape(np.float32(box.points))
            rows["p_text"].append((box.p_text, outline.intersection(any_text).area > 0.3 * outline.area))
            if index in matched:
                rows["p_reading"].append((box.p_reading, box.reading == matched[index]))
            if not any(outline.intersection(other).area > outline.area / 2 for other in ignored):
                rows["p_box"].append((box.p_box, index in matched))
                if box.verdict == "keep":
                    rows["p_label"].append((box.p_label, strict.exact(box.text) == matched.get(index)))
    return {name: np.array(values, float) for name, values in rows.items()}


def wrong_in_worst_fifth(labels: np.ndarray) -> float:
    wrong = 1 - labels[labels[:, 0].argsort(kind="stable"), 1]
    return round(100 * float(wrong[: len(wrong) // 5].sum() / max(wrong.sum(), 1)), 1)


def plot(sets: dict[str, dict[str, np.ndarray]], path: Path) -> None:
    figure = Figure((10, 2.8), layout="constrained")
    for panel, name in zip(figure.subplots(1, 4), next(iter(sets.values())), strict=True):
        panel.plot([0, 1], [0, 1], color="lightgrey")
        for title, rows in sets.items():
            tenth = np.minimum(rows[name][:, 0] * 10, 9).astype(int)
            means = [rows[name][tenth == n].mean(0) for n in range(10) if (tenth == n).sum() >= 15]
            panel.plot(*np.transpose(means), "o-", markersize=3, label=title)
        panel.set(title=name, xlabel="predicted")
    figure.axes[0].set_ylabel("came true")
    figure.axes[0].legend()
    figure.savefig(path, dpi=90)


def typing_errors(refiner: Refiner, root: Path, scratch: Path) -> dict[str, float]:
    """People's labels as trusted text, with one letter changed in a twentieth of the words."""
    rng, changed = random.Random(0), set()
    for file in find_label_files(root / "gt"):
        page = next(file.pages())
        for index, region in enumerate(page.regions):
            letters = [at for at, c in enumerate(region.text) if c in string.ascii_letters]
            if letters and rng.random() < 0.05:
                at = rng.choice(letters)
                alphabet = string.ascii_uppercase if region.text[at].isupper() else string.ascii_lowercase
                region.text = (
                    region.text[:at] + rng.choice(alphabet.replace(region.text[at], "")) + region.text[at + 1 :]
                )
                region.raw = None
                changed.add((page.image, index))
        save(page.regions, scratch / "typed" / file.name)
    summary = refine_dataset(root / "images", scratch / "typed", scratch / "checked", refiner=refiner, text="trusted")
    flagged: dict[bool, list[bool]] = {True: [], False: []}
    for record in read_log(summary.log):
        for box in (box for box in record.result.boxes if box.given_text and box.outcome != "passed"):
            flagged[(bare(record.image), box.sources[0]) in changed].append(not box.text_reliable)
    return {
        name: round(100 * float(np.mean(flagged[key])), 1)
        for name, key in (("changed_flagged", True), ("others_flagged", False))
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("strict", type=Path)
    parser.add_argument("--models", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", default=[*CASES, "typing-errors"])
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.strict.parent))
    strict, plotted = importlib.import_module(arguments.strict.stem), {}
    with tempfile.TemporaryDirectory() as scratch, Refiner(arguments.models) as refiner:
        for name in arguments.only:
            if name == "typing-errors":
                print(json.dumps({"case": name, **typing_errors(refiner, arguments.data / FUNSD, Path(scratch))}))
                continue
            (folder, labels, options), out = CASES[name], Path(scratch, name)
            root = arguments.data / folder
            options = options | {"also": [root / other for other in options.get("also", ())]}
            summary = refine_dataset(root / "images", labels and root / labels, out, refiner=refiner, **options)
            assert not summary.errors, summary.errors
            figures = strict.strict(root / "gt", out, folder == "exact")
            if folder == "exact":
                worst = max(kind["reliable_wrong"] for kind in figures.values())
                figures = figures["all"] | {
                    "worst_kind": worst,
                    "other_scripts_kept": figures["other-scripts"]["recall"],
                }
            else:
                plotted[name] = outcomes(strict, root / "gt", summary.log)
                figures["wrong_in_worst_fifth"] = wrong_in_worst_fifth(plotted[name]["p_label"])
            print(json.dumps({"case": name, **figures}), flush=True)
    if arguments.plot:
        plot({title: plotted[name] for name, title in PLOTTED.items()}, arguments.plot)


if __name__ == "__main__":
    main()
