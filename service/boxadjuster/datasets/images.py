"""Finds the image that a label file means. Only files under the images folder are ever opened."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from boxadjuster.imaging.decoding import SUFFIXES, Picture, decode
from boxadjuster_client import InputError
from boxadjuster_client.formats import Page
from boxadjuster_client.formats.registry import walk
from boxadjuster_client.uploads import read_image_file

_EXTENSIONS = re.compile(f"({'|'.join(map(re.escape, SUFFIXES))})+$", re.I)


def bare(name: str) -> str:
    """Without image extensions, of which some data sets have two."""
    return _EXTENSIONS.sub("", name)


def _parts(name: str) -> list[str]:
    text = unicodedata.normalize("NFC", name).replace("\\", "/")
    return [part for part in text.split("/") if part not in {"", ".", ".."}] or [""]


class ImageIndex:
    def __init__(self, images: Path) -> None:
        if not images.exists():
            raise InputError(f"{images} does not exist")
        self.root = images if images.is_dir() else images.parent
        self.names = list(walk(images, SUFFIXES)) if images.is_dir() else [images.name]
        if not self.names:
            raise InputError(f"{images} has no image ({', '.join(sorted(SUFFIXES))})")
        self._by_path: dict[str, list[str]] = defaultdict(list)  # by whole path, and by each shorter ending of it
        for name in self.names:
            parts = _parts(bare(name).lower())
            for start in range(len(parts)):
                self._by_path["/" * (start == 0) + "/".join(parts[start:])].append(name)

    def read(self, name: str) -> bytes:
        return read_image_file(self.root / name)

    def picture(self, name: str) -> Picture:
        try:
            return decode(self.read(name))
        except InputError as error:
            raise InputError(f"{self.root / name}: {error}") from None

    def find(self, page: Page) -> str | None:
        """The image whose path is the page's, or is the end of it, or ends with it: `a/1.jpg` is never `b/1.jpg`."""
        for name in (page.image, *page.aliases):
            parts = _parts(bare(name).lower())
            for key in [
                "/" + "/".join(parts),
                "/".join(parts),
                *("/" + "/".join(parts[i:]) for i in range(1, len(parts))),
            ]:
                if found := self._by_path.get(key):
                    return _only(name, found)
        return None


def _only(name: str, found: list[str]) -> str:
    file = _parts(name)[-1]
    for same in (
        lambda other: other == file,
        lambda other: other.lower() == file.lower(),
        lambda other: bare(other) == file,
    ):
        found = [path for path in found if same(_parts(path)[-1])] or found
    if len(found) > 1:
        raise InputError(f"{name!r} could be the image {found[0]!r} or {found[1]!r}")
    return found[0]
