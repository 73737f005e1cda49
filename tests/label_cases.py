"""Small label files as other programs save them, and stand-ins for the results of refining them."""

import json
from pathlib import Path

from boxadjuster.datasets.images import ImageIndex
from boxadjuster_client import RefinedBox, Result
from boxadjuster_client.formats import ReadOptions, find_label_files
from drawing import EXAMPLES

CASES = Path(__file__).parent / "cases"
OCR = CASES / "ocr-output"
LINES = ["Invoice number 20417", "Delivery on Monday, 9:30", "Total: 1,250.00"]
WORDS = " ".join(LINES).split()


def images_of(labels):
    own = labels.parent / "images"
    return own if own.exists() else EXAMPLES / "images"


def read(labels, images=None, **options):
    """The first file, and the pages of all, each with its image's name."""
    files = find_label_files(labels, None, ReadOptions(**options))
    pages = [page for file in files for page in file.pages()]
    index = ImageIndex(images) if images else None
    return files[0], pages, [index.find(page) for page in pages] if index else []


def saved(folder, name, content):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def kept(page, index, **changes):
    source = page.regions[index]
    fields = {"points": source.points, "text": source.text, "bezier": source.bezier}
    return RefinedBox(**{"sources": [index], "verdict": "keep", "text_reliable": True, **fields, **changes})


def found(points, text, **changes):
    fields = {"sources": [], "verdict": "keep", "text_reliable": True, "outcome": "found"}
    return RefinedBox(points=points, text=text, **fields | changes)


def refined(page, boxes, size=None):
    width, height = size or page.size or (940, 540)
    return page.refined(Result(width=width, height=height, model_version="", quality=1, boxes=boxes))


def written(file, *pages):
    return "".join(file.format.write(pages, file))
