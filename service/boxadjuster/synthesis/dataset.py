"""Synthetic scenes: drawn when needed, or in a folder with images/, gt/ in ICDAR 2015 form, and layouts.jsonl."""

import os
import random
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from boxadjuster.imaging.arrays import Image
from boxadjuster.synthesis.corpus import load_vocabularies
from boxadjuster.synthesis.fonts import FontLibrary
from boxadjuster.synthesis.layout import Layout
from boxadjuster.synthesis.scene import draw_scene
from boxadjuster_client import InputError, shapes
from boxadjuster_client.files import replacing
from boxadjuster_client.formats import FORMATS, Page, Region

_MOST_PIXELS = 7 * 10**8  # of backgrounds in each process: about 2 GB
_MOST_PROCESSES = 4


def find_photographs(folders: Iterable[Path]) -> list[Path]:
    return sorted(p for folder in folders for p in folder.rglob("*") if p.suffix.lower() in {".jpg", ".jpeg", ".png"})


def load_photographs(backgrounds: Sequence[Path], mode: int = cv2.IMREAD_COLOR) -> list[Image]:
    """Without any, one picture of coloured blotches."""
    photographs, pixels = [], 0
    for path in find_photographs(backgrounds):
        if pixels < _MOST_PIXELS and (image := cv2.imdecode(np.fromfile(path, np.uint8), mode)) is not None:
            photographs.append(image)
            pixels += image.shape[0] * image.shape[1]
    if backgrounds and not photographs:
        raise InputError(f"no readable JPEG or PNG file in {', '.join(map(str, backgrounds))}")
    blotches = np.random.default_rng(0).integers(0, 256, (24, 32, 3 if mode == cv2.IMREAD_COLOR else 1), np.uint8)
    return photographs or [cv2.resize(blotches, (1280, 960), interpolation=cv2.INTER_CUBIC)]


@cache
def _materials(fonts: tuple[Path, ...], backgrounds: tuple[Path, ...]) -> tuple[FontLibrary, list[Image]]:
    cv2.setNumThreads(1)
    photographs = load_photographs(backgrounds)
    return FontLibrary(fonts), photographs


def _write_scene(out: Path, fonts: tuple[Path, ...], backgrounds: tuple[Path, ...], seed: int, index: int) -> str:
    scene = draw_scene(random.Random(f"{seed}/{index}"), *_materials(fonts, backgrounds))
    words = [
        Region(shapes.as_points(quad), text, ignore=not scene.layout.legible) for quad, text in scene.layout.words()
    ]
    rows = FORMATS["icdar2015"].write([Page("", words)])
    (out / "images" / f"scene_{index}.jpg").write_bytes(scene.jpeg)
    (out / "gt" / f"gt_scene_{index}.txt").write_text("".join(rows), "utf-8")
    return scene.layout.to_json() + "\n"


def write_scenes(out: Path, count: int, fonts: Iterable[Path], backgrounds: Iterable[Path], seed: int) -> None:
    """Scene `i` depends only on the seed, the fonts and the backgrounds, not on `count`."""
    if not (out / "layouts.jsonl").exists() and any(not path.match("scene_*") for path in out.glob("images/*")):
        raise InputError(f"{out} holds other images: choose a new folder")
    for name in ("images", "gt"):
        (out / name).mkdir(parents=True, exist_ok=True)
    write = partial(_write_scene, out, tuple(fonts), tuple(backgrounds), seed)
    with (
        ProcessPoolExecutor(min(os.cpu_count() or 1, _MOST_PROCESSES), get_context("spawn")) as pool,
        replacing(out / "layouts.jsonl") as layouts,
    ):
        layouts.writelines(tqdm(pool.map(write, range(count), chunksize=100), "synth", count, unit="scene"))


class SceneFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._layouts = (folder / "layouts.jsonl").read_text().splitlines()
        self._jpegs = [(folder / "images" / f"scene_{i}.jpg").read_bytes() for i in range(len(self._layouts))]

    def __len__(self) -> int:
        return len(self._layouts)

    def load(self, index: int, mode: int = cv2.IMREAD_GRAYSCALE) -> tuple[Image, Layout]:
        layout = Layout.from_json(self._layouts[index])
        image = cv2.imdecode(np.frombuffer(self._jpegs[index], np.uint8), mode)
        if image is None:
            raise InputError(f"scene {index} of {self._folder} is not a readable image")
        return image, layout

    def stream(self, rng: random.Random) -> Iterator[tuple[Image, Layout]]:
        while True:
            yield self.load(rng.randrange(len(self)))


class FreshScenes:
    """Grey scenes that never repeat."""

    def __init__(self, fonts: FontLibrary, photographs: list[Image]) -> None:
        self._materials = fonts, photographs
        load_vocabularies()

    def stream(self, rng: random.Random) -> Iterator[tuple[Image, Layout]]:
        while True:
            scene = draw_scene(rng, *self._materials)
            yield np.asarray(cv2.imdecode(np.frombuffer(scene.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)), scene.layout
