"""Small jobs, and ways to look at what they wrote."""

import json

from boxadjuster import Box
from boxadjuster.jobs.corrections import Correction
from boxadjuster.jobs.run import Run
from boxadjuster_client import Backend, ServerError
from boxadjuster_client.formats import find_label_files
from drawing import draw, encoded, row, shifted

LOG, UNFINISHED = "boxadjuster-log.jsonl", "boxadjuster-unfinished.jsonl"
WORDS = {"a": ("MARKET", "Station"), "b": ("GARDEN", "Street"), "c": ("BRIDGE", "North"), "d": ("TOWER", "House")}
SIGNS = {name: draw({first: (20, 15), second: (90, 80)}, (240, 130)) for name, (first, second) in WORDS.items()}


def contents(folder):
    """The files that a user sees."""
    paths = (path for path in folder.rglob("*") if path.is_file() and ".boxadjuster" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def pages(labels):
    return [page for file in find_label_files(labels) for page in file.pages()]


def regions(labels):
    return [region for page in pages(labels) for region in page.regions]


def texts(labels):
    return [region.label for region in regions(labels)]


def rough(name):
    return [shifted(box, 3, -2, 4, 2) for box in SIGNS[name][1].values()]


def lay_out(root, kind="rows", names="abc"):
    """Returns IMAGES, LABELS and OUT."""
    images, labels = root / "images", root / "labels"
    images.mkdir(parents=True, exist_ok=True)
    labels.mkdir(exist_ok=True)
    for name in names:
        (images / f"{name}.png").write_bytes(encoded(SIGNS[name][0]))
    if kind == "rows":
        for name in names:
            (labels / f"res_{name}.txt").write_text("".join(map(row, rough(name))))
    elif kind == "paddleocr":
        lists = {name: json.dumps([{"points": box, "score": 0.9} for box in rough(name)]) for name in names}
        (labels / "Label.txt").write_text("".join(f"{name}.png\t{boxes}\n" for name, boxes in lists.items()))
    else:
        listed = [
            {"id": 7 * n, "file_name": f"{name}.png", "width": 240, "height": 130} for n, name in enumerate(names)
        ]
        boxes = [(7 * n, [v for point in box for v in point]) for n, name in enumerate(names) for box in rough(name)]
        annotations = [
            {"id": n, "image_id": image, "segmentation": [points], "score": 0.9, "note": f"mine {n}"}
            for n, (image, points) in enumerate(boxes)
        ]
        (labels / "instances.json").write_text(json.dumps({"images": listed, "annotations": annotations}))
    return images, labels, root / "out"


def edit(path, old, new):
    data = path.read_bytes()
    assert old.encode() in data
    path.write_bytes(data.replace(old.encode(), new.encode()))
    return path.read_bytes()


def review(out, image, text):
    """A reviewer types `text` into the image's first box, and deletes the others."""
    run = Run.open(out)
    entry = next(entry for entry in run.places if entry.image == image)
    first = (record := run.record(entry)).result.boxes[0]
    boxes = [Box(points=first.points, text=text, id=first.id, sources=first.sources)]
    return Correction(image, entry.digest, boxes, record.key)


class Relay(Backend):
    """A refiner that calls `before` with the number of each request, under a version of its own."""

    def __init__(self, refiner, before=lambda number: None, version="relayed"):
        self.refiner, self.before, self.version, self.requests = refiner, before, version, 0

    def submit(self, image, boxes, options):
        self.requests += 1
        self.before(self.requests)
        (future := self.refiner.submit(image, boxes, options)).exception()
        if not future.exception():
            future.result().model_version = self.version
        return future

    def model_version(self):
        return self.version

    def close(self):
        pass


def away_from(request):
    def before(number):
        if number >= request:
            raise ServerError("the service has gone")

    return before
