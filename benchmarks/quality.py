"""Rebuilds the tables of docs/quality.md and docs/papers.md.

    python benchmarks/quality.py DATA SCORER [--models DIR] [--only NAME ...]

DATA holds the data sets that docs/quality.md lists. SCORER is the independent scoring script, which needs
rapidocr-onnxruntime 1.4.4 for its judge.
"""

import argparse
import functools
import json
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

from inputs import detect_again, detect_roughly, draw_screens, with_margin, without_text
from judging import load_scorer

from boxadjuster import refine_dataset
from boxadjuster.refinement.policies import paper
from boxadjuster.refinement.refiner import Refiner

KEEP_ALL = {"keep_above": 0, "drop_below": 0}


class Bench:
    def __init__(self, data: Path, scorer: Path, models: Path | None, cache: Any, scratch: Path) -> None:
        self.data, self.dev, self.scratch = data, data / "icdar2015/dev", scratch
        self.refiner = Refiner(models)
        self.scorer = load_scorer(scorer, cache)

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def score(self, root: Path, before: Path, after: Path) -> dict[str, Any]:
        return dict(self.scorer.score(root / "images", root / "gt", before, after, root.name == "totaltext"))

    def refine(self, root: Path, labels: Path | str, text: Any = "hint", **options: Any) -> dict[str, Any]:
        out, start = self.folder(), time.perf_counter()
        summary = refine_dataset(root / "images", root / labels, out, refiner=self.refiner, text=text, **options)
        assert not summary.errors, summary.errors
        milliseconds = round(1e3 * (time.perf_counter() - start) / summary.counts["inputs"], 2)
        rows = shutil.copytree(out, self.folder() / "rows", ignore=shutil.ignore_patterns("boxadjuster-*", ".*"))
        return self.score(root, root / labels, rows) | {"ms_per_box": milliseconds}

    def cases(self) -> Iterator[tuple[str, Callable[[], dict[str, Any]]]]:
        dev, sroie, total = self.dev, self.data / "sroie", self.data / "totaltext"
        yield "jitter", lambda: self.refine(dev, "jitter")
        yield "spotter", lambda: self.refine(dev, "spotter")
        yield "spotter-word", lambda: self.refine(dev, "spotter", unit="word")
        yield "spotter-word-find", lambda: self.refine(dev, "spotter", unit="word", find=True)
        yield "spotter-text-word", lambda: self.refine(dev, "spotter_text", unit="word")
        yield "human", lambda: self.refine(dev, without_text(dev / "gt", self.folder()))
        yield "human-trusted", lambda: self.refine(dev, "gt", "trusted")
        yield "sroie-human", lambda: self.refine(sroie, without_text(sroie / "gt", self.folder()))
        yield "sroie-jitter", lambda: self.refine(sroie, "jitter")
        yield "mtwi-jitter", lambda: self.refine(self.data / "mtwi", "jitter")
        yield "totaltext-jitter", lambda: self.refine(total, "jitter")
        yield "totaltext-trusted", lambda: self.refine(total, "gt", "trusted")
        yield "second-detector", lambda: self.refine(dev, detect_again(dev / "images", self.folder()), unit="word")
        yield "screen", lambda: self.refine(draw_screens(self.folder()), "tight")
        yield "only-moving", lambda: self.refine(dev, "spotter", **KEEP_ALL)
        yield "moving-and-splitting", lambda: self.refine(dev, "spotter", unit="word", **KEEP_ALL)
        for labels in ("jitter", "spotter"):
            yield f"margin-{labels}", lambda f=dev / labels: self.score(dev, f, with_margin(f, self.folder()))  # type: ignore[misc]
            for policy in ("grid", "paper", "rlst"):
                yield f"{policy}-{labels}", lambda f=labels, p=policy: self.refine(dev, f, policy=p)  # type: ignore[misc]
        reference = functools.cache(lambda: detect_roughly(dev / "images", self.folder()))
        for policy in ("rlst", "boxdqn"):
            yield f"{policy}-reference", lambda p=policy: self.refine(dev, reference(), policy=p)  # type: ignore[misc]
        for steps in (5, 10, 40):
            yield (
                f"paper-{steps}-steps",
                patch.object(paper, "STEPS", steps)(lambda: self.refine(dev, "jitter", policy="paper")),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("--models", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--cache", type=Path, default=".judge-readings", help="spares reading a crop twice")
    arguments = parser.parse_args()
    cache = json.loads(arguments.cache.read_text()) if arguments.cache.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.data.resolve(), arguments.scorer, arguments.models, cache, Path(scratch))
        for name, run in bench.cases():
            if not arguments.only or name in arguments.only:
                print(json.dumps({"case": name, **run()}), flush=True)
                arguments.cache.write_text(json.dumps(cache))


if __name__ == "__main__":
    main()
