"""Finds the image that a label file means. Only files under the images folder are ever opened."""

import math
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from boxadjuster.datasets.pages import PAGED_SUFFIXES, PagedFiles, can_read_pdf, is_pdf, page_name, split_page
from boxadjuster.imaging.decoding import SUFFIXES, Picture, decode, displayed_size, open_image
from boxadjuster_client import InputError
from boxadjuster_client.formats import Page
from boxadjuster_client.formats.names import name_parts
from boxadjuster_client.formats.registry import walk
from boxadjuster_client.uploads import read_image_file

_SUFFIXES = SUFFIXES | PAGED_SUFFIXES
_EXTENSIONS = re.compile(f"({'|'.join(map(re.escape, _SUFFIXES))}){{1,4}}$", re.I)
_MOST_NAMESAKES = 32  # weighing more of them for each page would take quadratic time
_PADDLEOCR_SCALE = 2  # the only format that names a page of a PDF without its size


def bare(name: str) -> str:
    """Without image extensions, of which some data sets have two."""
    file, number = split_page(name)
    return page_name(_EXTENSIONS.sub("", file), number)


def read_image(root: Path, name: str, paged: PagedFiles | None = None) -> bytes:
    """An image file, or one page of a TIFF or PDF as an image file."""
    (file, number), paged = split_page(name), paged or PagedFiles()
    path = root / file
    if number > 1 or is_pdf(file) or (path.suffix.lower() in PAGED_SUFFIXES and paged.count(path) > 1):
        return paged.read(path, number)
    return read_image_file(path)


class ImageIndex:
    """`names` has each image file, and each further page of a TIFF or PDF. `pixels` is the option of that name."""

    def __init__(self, images: Path, pixels: str = "displayed") -> None:
        if not images.exists():
            raise InputError(f"{images} does not exist")
        self.root, self._pixels, self._paged = images if images.is_dir() else images.parent, pixels, PagedFiles()
        files = list(walk(images, _SUFFIXES)) if images.is_dir() else [images.name]
        if not files:
            raise InputError(f"{images} has no image ({', '.join(sorted(_SUFFIXES))})")
        paged = (file for file in files if file[file.rfind(".") :].lower() in PAGED_SUFFIXES)
        self._counts = {file: self._paged.count(self.root / file) for file in paged}
        names = [page_name(file, number + 1) for file in files for number in range(self._counts.get(file, 1))]
        # A PDF with an image's name is made from it, as Tesseract's are. It is read only if the labels name it.
        others, readable = {bare(file) for file in files if not is_pdf(file)}, can_read_pdf()
        wanted = (n for n in names if not is_pdf(n) or (readable and bare(split_page(n)[0]) not in others))
        self.names = list(wanted) or names
        self._by_path: dict[str, list[str]] = defaultdict(list)  # by whole path, and by each shorter ending of it
        for name in names:
            parts = _key(name)
            for start in range(len(parts)):
                self._by_path["/" * (start == 0) + "/".join(parts[start:])].append(name)

    def read(self, name: str) -> bytes:
        return read_image(self.root, name, self._paged)

    def picture(self, name: str) -> Picture:
        try:
            return decode(self.read(name))
        except InputError as error:
            raise InputError(f"{self.root / name}: {error}") from None

    def find(self, page: Page) -> str | None:
        """The name of the page's image. Coordinates that depend on that image's size are put into its pixels."""
        if (name := self._match(page)) is None:
            return None
        if page.number and page.number > 1:
            count = self._counts.get(name, 1)
            if page.number > count and not (page.alone and count == 1):
                self.read(name)  # if the file is at fault, this says so
                raise InputError(f"the labels are for page {page.number} of {name}, which has {count}")
            name = page_name(name, page.number if count > 1 else 1)
        if page.number and is_pdf(name):
            self._fit_to_pdf(page, name)
        elif page.to_pixels:
            data = self.read(name)
            page.place(open_image(data).size if self._pixels == "stored" else displayed_size(data))
        elif is_pdf(name) and page.regions and not page.size:
            raise InputError(f"the labels do not say at what size {name} was rendered: give those renderings as images")
        return name

    def _fit_to_pdf(self, page: Page, name: str) -> None:
        """The labels were made on another rendering of the page."""
        file, number = split_page(name)
        (width, height), ours = self._paged.pdf_sizes(self.root / file, number)
        theirs = page.size or (math.ceil(width * _PADDLEOCR_SCALE), math.ceil(height * _PADDLEOCR_SCALE))
        if math.isclose(theirs[0] / theirs[1], width / height, rel_tol=0.02):  # else the sizes disagree, and say so
            page.place(theirs)
            page.size = theirs
            page.scale_to(ours)

    def _match(self, page: Page) -> str | None:
        """The image whose path is the page's, or is the end of it, or ends with it: `a/1.jpg` is never `b/1.jpg`."""
        doubt = None
        for name in (page.image, *page.aliases):
            if len(found := _likeliest(name, self._candidates(name, page))) == 1:
                return found[0]
            doubt = doubt or (found and f"{name!r} could be the image {found[0]!r} or {found[1]!r}")
        if not doubt and len(found := self._by_uploaded_name.get(page.uploaded, []) if page.uploaded else []) == 1:
            return found[0]
        if doubt:
            raise InputError(doubt)
        return None

    def _candidates(self, name: str, page: Page) -> list[str]:
        parts = _key(name)
        keys = ["/" + "/".join(parts), "/".join(parts), *("/" + "/".join(parts[i:]) for i in range(1, len(parts)))]
        found = next(filter(None, map(self._by_path.get, keys)), [])
        if page.depth == 1 or page.uploaded or len(found) > _MOST_NAMESAKES:
            return found
        # Another page ends in the same name, so the folders that tell them apart have to be there.
        telling = _key(page.image)[-page.depth :]
        return [image for image in found if _key(str(self.root.absolute() / image))[-len(telling) :] == telling]

    @cached_property
    def _by_uploaded_name(self) -> dict[str, list[str]]:
        """As Django, and so Label Studio, renames a file."""
        names = defaultdict(list)
        for name in self.names:
            names[re.sub(r"[^-\w.]", "", name_parts(name)[-1].strip().replace(" ", "_"))].append(name)
        return names


def _key(name: str) -> list[str]:
    return name_parts(bare(name).lower())


def _likeliest(name: str, found: list[str]) -> list[str]:
    if not 1 < len(found) <= _MOST_NAMESAKES:
        return found
    file = name_parts(name)[-1]
    for same in (
        lambda other: other == file,
        lambda other: other.lower() == file.lower(),
        lambda other: bare(other) == file,
        lambda other: not is_pdf(other),
    ):
        found = [path for path in found if same(name_parts(path)[-1])] or found
    return found
