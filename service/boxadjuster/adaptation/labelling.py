"""A spotter's boxes on a folder of images, as they are and refined. Both are kept as files, and both resume."""

import json
from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

from boxadjuster.adaptation.spotter import Spotter
from boxadjuster.adaptation.tiles import Labels
from boxadjuster.datasets.images import ImageIndex
from boxadjuster.jobs.job import Job
from boxadjuster.jobs.log import logged_name, read_log
from boxadjuster_client import Backend, InputError
from boxadjuster_client.files import replacing
from boxadjuster_client.formats import FORMATS, LabelFile, Page


def guess(spotter: Spotter, index: ImageIndex, size: int, out: Path, on_error: Callable[[str], object]) -> Labels:
    """Every box that the detector proposes, as PaddleOCR's result files. Images that cannot be read are left out."""
    guesses = {}
    for name in tqdm(index.names, "spotting", unit="image", disable=None):
        file = LabelFile(out, f"{name}_res.json", FORMATS["paddleocr-predictions"])
        if not file.path.exists():
            try:
                words = spotter.spot(index.picture(name), size)
            except InputError as error:
                on_error(str(error))
                continue
            columns = {"rec_polys": "points", "rec_texts": "text", "rec_scores": "score"}
            with replacing(file.path) as text:
                json.dump({key: [getattr(word, field) for word in words] for key, field in columns.items()}, text)
        guesses[name] = next(file.pages()).regions
    if not guesses:
        raise InputError(f"no image in {index.root} can be read")
    return guesses


def refine(job: Job, backend: Backend, given: Labels) -> Labels:
    """Runs a job whose label files hold `given`. The result comes from its log, which says what text is reliable."""
    with tqdm(desc="refining", total=len(given), unit="image", disable=None) as progress:
        errors = job.run(backend, progress.update).errors
    if errors:
        raise InputError(errors[0])
    results = {record.image: record.result for record in read_log(job.destination.log)}
    return {name: Page(name, regions).refined(results[logged_name(name)]).regions for name, regions in given.items()}
