"""A spotter's boxes on a folder of images, as they are and refined. Both are kept as files, and both resume."""

import json
from collections.abc import Callable, Collection
from pathlib import Path

from tqdm import tqdm

from boxadjuster.adaptation.protocol import Adaptable, Labels, rgb
from boxadjuster.datasets.images import ImageIndex
from boxadjuster.imaging.arrays import Image
from boxadjuster.jobs.dataset import refine_dataset
from boxadjuster.jobs.log import logged_name, read_log
from boxadjuster_client import Backend, InputError, Options, Result
from boxadjuster_client.adapters import adapted
from boxadjuster_client.files import replacing
from boxadjuster_client.formats import FORMATS, LabelFile, Region
from boxadjuster_client.formats.registry import LOG_NAME
from boxadjuster_client.schemas import as_boxes


def guess(spotter: Adaptable, index: ImageIndex, out: Path, on_error: Callable[[str], object]) -> Labels:
    """Every box that the spotter proposes, as PaddleOCR's result files. Images that cannot be read are left out."""
    guesses = {}
    for name in tqdm(index.names, "spotting", unit="image", disable=None):
        file = LabelFile(out, f"{name}_res.json", FORMATS["paddleocr-predictions"])
        if not file.path.exists():
            try:
                image = rgb(index.picture(name).colour)
            except InputError as error:
                on_error(str(error))
                continue
            words = spotted(spotter, image, name)
            columns = {"rec_polys": "polygon", "rec_texts": "text", "rec_scores": "score"}
            with replacing(file.path) as text:
                json.dump({key: [getattr(word, field) for word in words] for key, field in columns.items()}, text)
        guesses[name] = next(file.pages()).regions
    if not guesses:
        raise InputError(f"no image in {index.root} can be read")
    return guesses


def spotted(spotter: Adaptable, image: Image, name: str) -> list[Region]:
    found = spotter.spot(image)
    try:
        boxes = as_boxes(adapted(found, "word", lambda: (image.shape[1], image.shape[0])))
        return [Region(box.points, box.text or "", score=box.score, bezier=box.bezier) for box in boxes]
    except InputError as error:
        raise InputError(f"what {type(spotter).__name__}.spot returned for {name}: {error}") from None


def refine(
    images: Path, guesses: Path, names: Collection[str], out: Path, backend: Backend, options: Options
) -> Labels:
    """Labels that are finished stay as they are, whichever models made them: a finetune may have begun on them."""
    labels = _logged(out / LOG_NAME, names)
    if len(labels) < len(names):
        if errors := refine_dataset(images, guesses, out, options, refiner=backend, progress=True).errors:
            raise InputError(errors[0])
        labels = _logged(out / LOG_NAME, names)
    return labels


def _logged(log: Path, names: Collection[str]) -> Labels:
    regions = {record.image: _regions(record.result) for record in read_log(log)} if log.exists() else {}
    return {name: regions[logged_name(name)] for name in names if logged_name(name) in regions}


def _regions(result: Result) -> list[Region]:
    return [
        Region(box.points, box.text, ignore=box.verdict == "ignore", bezier=box.bezier, reliable=box.text_reliable)
        for box in result.boxes
        if box.verdict != "drop" and box.outcome != "unusable"
    ]
