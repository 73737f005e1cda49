"""Turns results into the pages of one label file."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from boxadjuster.datasets.guard import Files, Guard
from boxadjuster.datasets.pages import is_pdf
from boxadjuster.jobs.log import Entry, Indexes, Logged
from boxadjuster.jobs.trainer_images import for_trainer
from boxadjuster_client import InputError, Result
from boxadjuster_client.formats import FORMATS, Format, LabelFile, Page, Region
from boxadjuster_client.store import Record

OVERRULED = _UNRELIABLE, _UNFIT = "its text is not reliable", "the format cannot hold its text"


@dataclass
class Outcome:
    """What became of one page of the input, or of an earlier run's."""

    entry: Entry
    record: Record | None  # None: the page is copied as it came
    file: LabelFile | None = None  # the input, where the output is in its format
    page: Page | None = None
    carried: bool = False  # from an earlier run
    stays: bool = False  # it is in its file already
    frozen: bool = False  # its file is not to be written
    line: str = ""  # the record's, if that is at hand
    data: bytes = b""  # the image, likewise


def ignore_unreliable(result: Result) -> None:
    for box in result.boxes:
        if box.verdict == "keep" and not box.text_reliable:
            box.verdict, box.reason = "ignore", _UNRELIABLE


def ignore_unfit(outcome: Outcome) -> int:
    """Ignores, in the log too, the boxes whose text the format cannot hold. Returns how many."""
    if not outcome.record or not outcome.entry.converted or not outcome.entry.format:
        return 0
    kept = [box for box in outcome.record.result.boxes if box.verdict == "keep"]
    page = FORMATS[outcome.entry.format].fitted(Page("", [Region(box.points, box.text) for box in kept]))
    unfit = [box for box, row in zip(kept, page.regions, strict=True) if row.ignore]
    for box in unfit:
        box.verdict, box.reason = "ignore", _UNFIT
    if unfit and outcome.line:
        outcome.line = outcome.record.line()
    return len(unfit)


def _belongs(page: Page, record: Record) -> bool:
    """Whether the record's `sources` mean this page's regions."""
    given = [(box.points, box.text or "") for box in record.boxes if box.spotter is None]
    return given == [(row.points, row.label) for row in page.regions]


def _page(outcome: Outcome) -> Page:
    entry, record = outcome.entry, outcome.record
    page = outcome.page or Page(entry.page, [])
    if not record:
        doubted = [row if row.ignore or page.by_a_person else replace(row, reliable=False) for row in page.regions]
        return replace(page, regions=doubted)
    if not outcome.line:  # the labels may have changed since the record was made
        size = record.result.width, record.result.height
        if page.to_pixels or is_pdf(entry.image):
            page.scale_to(size)
        if page.size not in (None, size):
            page = Page(page.image, [])
        elif not _belongs(page, record):
            page = replace(page, regions=[])
    page = page.refined(record.result)
    page.digest = entry.digest
    return page.detached(entry.image) if entry.converted else page


def write_label_file(
    guard: Guard,
    name: str,
    kind: Format,
    original: LabelFile | None,
    outcomes: Iterable[Outcome],
    indexes: Indexes,
) -> None:
    copies = Files(guard, f"images of {name}")
    pages = (_for_trainer(each, _page(each), kind, copies, indexes) for each in outcomes if not each.entry.left_out)
    with Files(guard, "labels").text(guard.folder / name) as file:
        file.writelines(kind.write(pages, original))
    if not kind.per_image:
        copies.remove_the_rest()


def _for_trainer(outcome: Outcome, page: Page, kind: Format, copies: Files, indexes: Indexes) -> Page:
    entry, record = outcome.entry, outcome.record
    if not record or kind.per_image:
        return page
    folder = copies.guard.folder / entry.part
    if not (data := outcome.data or Logged(entry, record, indexes).data):
        return (
            replace(page, image=entry.shown) if entry.shown and copies.keep(folder / "images" / entry.shown) else page
        )

    def create(path: Path) -> AbstractContextManager[BinaryIO]:
        if (place := folder / "images").is_symlink():
            raise InputError(f"{kind.name} needs its own copies of images in {place}: remove that link")
        if place.resolve() == indexes(entry.images).root.resolve():
            raise InputError(f"{kind.name} needs its own copies of images in {place}, which is IMAGES: change --out")
        return copies.binary(path)

    shown = for_trainer(page, kind, data, record.options.pixels, folder, create, entry.image)
    entry.shown = "" if shown is page else shown.image
    return shown
