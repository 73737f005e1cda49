"""docTR's detection labels: one object, with each image's size, hash and four-point polygons."""

from collections.abc import Iterable, Iterator

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import Format, LabelFile, Page, dumps


class Doctr(Format):
    name = "doctr"
    file_name = "labels.json"
    ignore_mark = None

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        yield "{"
        separator = "\n"
        for page in pages:
            polygons = [shapes.enclosing_quad(box.polygon) for box in page.regions if not box.ignore]
            if polygons:  # docTR's loader fails on an image without any
                entry = {"img_dimensions": (page.size or (0, 0))[::-1], "img_hash": page.digest, "polygons": polygons}
                yield f"{separator}{dumps(page.image)}: {dumps(entry)}"
                separator = ",\n"
        yield "\n}\n"
