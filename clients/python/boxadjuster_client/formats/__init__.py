"""Label files: recognising, reading and writing them.

for file in find_label_files(Path("labels")):
    for page in file.pages():
        result = client.refine(images / page.image, page.boxes())
"""

from boxadjuster_client.formats.base import Format, LabelFile, Page, ReadOptions, Region
from boxadjuster_client.formats.registry import FORMATS, find_label_files

__all__ = ["FORMATS", "Format", "LabelFile", "Page", "ReadOptions", "Region", "find_label_files"]
