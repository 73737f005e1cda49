"""hOCR, ALTO and PAGE XML: pages of blocks, lines and words, which are written back with that structure."""

from boxadjuster_client.formats.layout.alto import Alto
from boxadjuster_client.formats.layout.hocr import Hocr
from boxadjuster_client.formats.layout.page_xml import PageXml

__all__ = ["Alto", "Hocr", "PageXml"]
