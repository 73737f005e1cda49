"""Tells a file's text from its other objects, which pass through untouched."""

import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from boxadjuster_client.formats.base import Page, ReadOptions, Region

TEXT_ATTRIBUTES = ("text", "transcription", "ocr", "value")  # CVAT's attributes that hold a shape's text
_TEXT_NAME = re.compile(r"(?<![a-z])(text(line|box)?|word|ocr|handwrit\w+|printed)s?(?![a-z])|^line$", re.I)


def likely_text_classes(used: Iterable[tuple[str, bool]], options: ReadOptions) -> set[str]:
    """`used` has each shape's class, and whether the shape carries a text."""
    if options.classes:
        return set(options.classes)
    return {name for name, has_text in set(used) if has_text or _TEXT_NAME.search(name)}


def text_classes(used: Iterable[tuple[str, bool]], options: ReadOptions, declared: Iterable[str] = ()) -> set[str]:
    """The same for a whole set, where an only class is text, and no class being text is an error."""
    seen = set(used)
    names, known = {name for name, _ in seen}, seen | {(name, False) for name in declared}
    chosen = likely_text_classes(known, options) & {name for name, _ in known}
    if chosen or not names or (len(names) == 1 and not options.classes):
        return chosen or names
    listed = ", ".join(sorted(names)[:20])
    if options.classes:
        raise ValueError(f"--classes names none of its classes, which are {listed}")
    raise ValueError(f"it has the classes {listed}; say which of them are text with --classes")


def sort_into(
    page: Page,
    records: Iterable[Any],
    read: Callable[[Any], Region | None],
    reading: Callable[[int], AbstractContextManager[None]] = lambda index: nullcontext(),
) -> None:
    """Makes each record a region of `page` or, where `read` gives None, one that is passed through."""
    page.regions, page.passed = [], []
    for position, record in enumerate(records):
        with reading(position):
            box = read(record)
        if box:
            box.position = position
            page.regions.append(box)
        else:
            page.passed.append((position, record))
