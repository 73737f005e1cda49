"""What `push` leaves on a task and on its regions, by which `pull` knows where they came from."""

from typing import Any

from pydantic import BaseModel, ValidationError

from boxadjuster.jobs.label_studio.project import OURS
from boxadjuster_client.schemas import Point


class TaskOrigin(BaseModel):
    """In the task's `meta`."""

    image: str  # as the log names it
    sha256: str
    size: tuple[int, int]
    key: str  # of the log's record
    revision: str  # changes with the pre-labels


class RegionOrigin(BaseModel):
    """On the region's first entry in the prediction. The editor does not copy it into annotations."""

    row: int | None = None  # regions are listed by doubt, and go back into the label file in its own order
    id: str | int | None = None
    sources: list[int] = []
    points: list[Point]  # which percentages would round, and cut at the image's edge
    bezier: bool = False


def origin_of(task: dict[str, Any]) -> TaskOrigin | None:
    try:
        return TaskOrigin.model_validate((task.get("meta") or {}).get(OURS))
    except ValidationError:
        return None


def pushed_prediction(task: dict[str, Any]) -> dict[str, Any] | None:
    return next((found for found in task["predictions"] if found["model_version"] == OURS), None)
