"""Makes a task of each image in OUT, with its results as the pre-labels, the most doubtful first."""

import hashlib
import heapq
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from PIL import ExifTags
from tqdm import tqdm

from boxadjuster.imaging.decoding import as_jpeg, as_png, open_image
from boxadjuster.jobs.doubts import doubts, mean_p_label
from boxadjuster.jobs.label_studio.origins import RegionOrigin, TaskOrigin, origin_of, pushed_prediction
from boxadjuster.jobs.label_studio.prelabels import is_shown, prelabel
from boxadjuster.jobs.label_studio.project import OURS, Config, default_title, find_project, make_project, parse_config
from boxadjuster.jobs.label_studio.server import DRAFTED, Studio
from boxadjuster.jobs.log import Logged
from boxadjuster.jobs.run import Run
from boxadjuster_client import InputError, ServerError
from boxadjuster_client.formats.label_studio_regions import IGNORE_CLASS
from boxadjuster_client.store import Record

_BATCH_FILES, _BATCH_BYTES = 50, 16 * 2**20  # Label Studio takes 100 files, and 250 MB, in a request
_SHOWN_AS_THEY_ARE = {"JPEG": ".jpg", "PNG": ".png", "WEBP": ".webp"}


@dataclass
class Pushed:
    address: str
    counts: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        n = self.counts
        others = {
            "updated": "given new pre-labels",
            "unchanged": "already there",
            "begun": "left alone, as someone has worked on them",
            "corrected": "not sent, as they are already corrected",
        }
        rest = "".join(f", {n[key]:,} {words}" for key, words in others.items() if n[key])
        return [f"Images: {n['added']:,} added{rest}.", f"Open {self.address} and choose Label All Tasks."]


@dataclass
class _Upload:
    name: str
    data: bytes
    task: dict[str, Any]


def _upload(logged: Logged, data: bytes, task: dict[str, Any]) -> _Upload:
    """The image in a form in which a browser shows the very pixels that the boxes are on."""
    image = open_image(data)
    suffix = _SHOWN_AS_THEY_ARE.get(image.format or "")
    upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
    if not (suffix and upright and image.mode in {"L", "RGB"} and not image.has_transparency_data):
        if not logged.picture:
            raise InputError("the image is damaged")
        pixels, was_jpeg = logged.picture.colour, image.format in {"JPEG", "MPO"}
        suffix, data = (".jpg", as_jpeg(pixels, 92, "420")) if was_jpeg else (".png", as_png(pixels))
    stem = "".join(c if c.isalnum() or c in "-_" else "_" for c in PurePosixPath(logged.record.image).stem)
    return _Upload(f"{stem[:50] or 'image'}{suffix}", data, task)


def _task(record: Record, digest: str, config: Config) -> dict[str, Any]:
    result, entries, to_check = record.result, [], 0
    size = result.width, result.height
    by_doubt = sorted(
        enumerate(result.boxes), key=lambda pair: (not doubts(pair[1]), pair[1].verdict != "keep", pair[1].p_label)
    )
    for index, box in by_doubt:
        if is_shown(box):
            first, *rest = prelabel(box, f"{record.key[:6]}-{index}", size, config)
            origin = RegionOrigin(row=index, id=box.id, sources=box.sources, points=box.points, bezier=box.bezier)
            entries += [first | {OURS: origin.model_dump(exclude_defaults=True)}, *rest]
            to_check += bool(doubts(box))
    prediction = {"model_version": OURS, "result": entries, "score": mean_p_label(result.boxes)}
    revision = hashlib.sha256(json.dumps(prediction).encode()).hexdigest()[:16]
    return {
        "data": {"file": record.image, "mean_p_label": prediction["score"], "to_check": to_check},
        "meta": {
            OURS: TaskOrigin(
                image=record.image, sha256=digest, size=size, key=record.key, revision=revision
            ).model_dump()
        },
        "predictions": [prediction],
    }


def _add(studio: Studio, project: int, config: Config, uploads: list[_Upload]) -> None:
    """A task comes into being together with its pre-labels, so an interruption leaves none half made."""
    route, files = f"api/projects/{project}/", [(f"file{i}", (u.name, u.data)) for i, u in enumerate(uploads)]
    numbers = studio.call("POST", f"{route}import", params={"commit_to_project": False}, files=files).get(
        "file_upload_ids", ()
    )
    if len(numbers) != len(uploads):
        raise ServerError(f"Label Studio took {len(numbers)} of {len(uploads)} images at once, and so is not supported")
    stored = {f["id"]: f["file"] for f in studio.call("GET", f"{route}file-uploads", params={"ids": str(numbers)})}
    for upload, number in zip(uploads, numbers, strict=True):
        upload.task["data"] = {config.field: studio.link_to(stored[number]), **upload.task["data"]}
    studio.call("POST", f"{route}import", json=[upload.task for upload in uploads])


def _update(studio: Studio, number: int, new: dict[str, Any]) -> None:
    old = studio.call("GET", f"api/tasks/{number}/", params={"resolve_uri": False})
    if prediction := pushed_prediction(old):
        studio.call("PATCH", f"api/predictions/{prediction['id']}/", json=new["predictions"][0])
    else:
        studio.call("POST", "api/predictions/", json=new["predictions"][0] | {"task": number})
    changes = {"data": old["data"] | new["data"], "meta": old["meta"] | new["meta"]}
    studio.call("PATCH", f"api/tasks/{number}/", json=changes)


def _is_settled(logged: Logged) -> bool:
    """A person has been through all of the image. One who edited a row of its label file may not have been."""
    return logged.corrected and (logged.left_out or all(box.p_label == 1 for box in logged.record.result.boxes))


def _most_doubtful(run: Run, worst: int | None, counts: Counter[str]) -> list[Logged]:
    """The worst last, so that each, with the image that it has loaded, can be let go."""

    def uncorrected() -> Iterator[Logged]:
        seen = set[str]()  # two label files may name one image
        for logged in run.logged():
            if logged.image in seen:
                continue
            seen.add(logged.image)
            if not _is_settled(logged):
                yield logged
            elif not worst:
                counts["corrected"] += 1

    def sureness(logged: Logged) -> float:
        return mean_p_label(logged.record.result.boxes)

    return (heapq.nsmallest(worst, uncorrected(), sureness) if worst else sorted(uncorrected(), key=sureness))[::-1]


def _suitable(studio: Studio, project: dict[str, Any]) -> Config:
    config = parse_config(project["label_config"])
    passing_on = [b["title"] for b in studio.backends(project["id"]) if (b["model_version"] or "").startswith(OURS)]
    if not project["show_collab_predictions"] or (project["model_version"] or OURS) not in {OURS, *passing_on}:
        raise InputError(
            f"the project {project['title']!r} is set to show other pre-labels, or none (Settings, Annotation),"
            " so its annotators would not see these: push to a new project"
        )
    if not config.controls.text:
        raise InputError(f'the project {project["title"]!r} needs a TextArea with perRegion="true", for the text')
    if IGNORE_CLASS not in config.classes[1:]:
        raise InputError(
            f"the project {project['title']!r} could not show which boxes are ignored:"
            f' add <Label value="{IGNORE_CLASS}"/> after its other labels, under Settings, Labeling Interface'
        )
    return config


def push(
    studio: Studio, images: Path, out: Path, name: str | None = None, worst: int | None = None, progress: bool = False
) -> Pushed:
    """`name` is a project's title or number. An image is known by its name and its bytes, and is never sent twice."""
    counts, name = Counter[str](), name or default_title(out)
    waiting = _most_doubtful(Run.open(out, images), worst, counts)
    if waiting and all(logged.data is None for logged in reversed(waiting)):
        raise InputError(f"{images} does not hold the images that were refined into {out}, such as {waiting[-1].image}")
    project = find_project(studio, name) or make_project(studio, name)
    config, pushed = _suitable(studio, project), Pushed(f"{studio.url}/projects/{project['id']}/data", counts)
    tasks = studio.tasks(project["id"], "id", "meta", "total_annotations")
    known = {(origin.image, origin.sha256): task for task in tasks if (origin := origin_of(task))}
    drafted = {task["id"] for task in studio.tasks(project["id"], "id", only=DRAFTED)}
    batch: list[_Upload] = []
    for _ in tqdm(range(len(waiting)), "pushing", unit="image", disable=None if progress else True):
        logged = waiting.pop()
        if logged.data is None:
            pushed.errors.append(f"{images / logged.image}: it is gone, or has changed since it was refined")
        else:
            digest = hashlib.sha256(logged.data).hexdigest()
            task = _task(logged.record, digest, config)
            if not (old := known.get((logged.record.image, digest))):
                try:
                    batch.append(_upload(logged, logged.data, task))
                except InputError as error:
                    pushed.errors.append(f"{images / logged.image}: {error}")
            elif origin_of(old) == origin_of(task):
                counts["unchanged"] += 1
            elif old["total_annotations"] or old["id"] in drafted:  # `pull` needs the pre-labels that they began from
                counts["begun"] += 1
            else:
                _update(studio, old["id"], task)
                counts["updated"] += 1
        if batch and (not waiting or len(batch) == _BATCH_FILES or sum(len(u.data) for u in batch) > _BATCH_BYTES):
            _add(studio, project["id"], config, batch)
            counts["added"] += len(batch)
            batch = []
    return pushed
