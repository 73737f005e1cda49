"""Projects: finding or making one, and reading its labeling config."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from boxadjuster.jobs.label_studio.server import Studio
from boxadjuster_client import InputError
from boxadjuster_client.formats.label_studio_regions import Controls

OURS = "boxadjuster"  # the model version of pushed and converted predictions; the backend's begins with it
_SHAPES = ("polygon", "polygonlabels", "rectangle", "rectanglelabels")
_TITLE_LENGTHS = range(3, 51)


@dataclass(frozen=True)
class Config:
    field: str  # of a task's data, with the image's address
    controls: Controls
    classes: tuple[str, ...]


def parse_config(xml: str) -> Config:
    """The controls to fill are those of the first image that has any, and a polygon one if it has that."""
    try:
        root = ElementTree.fromstring(xml)
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"the labeling config is not XML: {error}") from None
    for image in root.iter("Image"):
        own = [tag for tag in root.iter() if tag.get("toName") == image.get("name")]
        tags = {tag.tag.lower(): tag for tag in reversed(own)}
        if shape := next((kind for kind in _SHAPES if kind in tags), None):
            texts = (tag.get("name") for tag in own if tag.tag == "TextArea" and tag.get("perRegion") == "true")
            labels = tags.get(shape if shape.endswith("labels") else "labels")
            classes = () if labels is None else tuple(label.get("value", "") for label in labels.iter("Label"))
            controls = Controls(
                image=image.get("name", ""),
                shape=tags[shape].get("name", ""),
                shape_type=shape,
                text=next(texts, None),
                labels=labels.get("name") if labels is not None and classes else None,
                label=classes[0] if classes else "",
            )
            return Config(image.get("value", "").lstrip("$"), controls, classes)
    raise InputError("the project needs an Image with a Polygon or Rectangle control")


def default_title(out: Path) -> str:
    """With the folder above it, since so many are called `out`."""
    place = "/".join(out.resolve().parts[-2:]).encode(errors="replace").decode()
    return f"{OURS}: {place[len(OURS) + 2 - _TITLE_LENGTHS[-1] :]}".strip()


def find_project(studio: Studio, name: str) -> dict[str, Any] | None:
    """By its number or its title."""
    if name.isdecimal():
        return dict(studio.call("GET", f"api/projects/{int(name)}/"))
    found = studio.call("GET", "api/projects/", params={"title": name, "page_size": 100})["results"]
    found = [project for project in found if project["title"] == name]
    if len(found) > 1:
        numbers = " or ".join(str(project["id"]) for project in found)
        raise InputError(f"several projects are called {name!r}: give --project {numbers}")
    return found[0] if found else None


def make_project(studio: Studio, title: str) -> dict[str, Any]:
    if len(title) not in _TITLE_LENGTHS:
        raise InputError(f"a project's title has {_TITLE_LENGTHS[0]} to {_TITLE_LENGTHS[-1]} characters")
    settings = {
        "title": title,
        "label_config": (files(__package__) / "config.xml").read_text("utf-8"),
        "expert_instruction": "Mend the boxes marked Check or Ignore, draw any that are missing, and delete those on no"
        " text. When you submit, every box becomes a label to train on, except those left as Ignore.",
    }
    return dict(studio.call("POST", "api/projects/", json=settings))
