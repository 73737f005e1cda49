"""XML and HTML as trees that can be written back: prefixes, comments and the document type stay as they were."""

import re
from html.parser import HTMLParser
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.parsers import expat

from boxadjuster_client.formats.base import MAX_DEPTH, TOO_DEEP

_VOID = ("area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr")
_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'


class Document(NamedTuple):
    prolog: str
    root: Element


def local_name(element: Element) -> str:
    """Without a prefix. A comment has none."""
    return element.tag.rpartition(":")[2] if isinstance(element.tag, str) else ""


def writable(text: str) -> str:
    """XML has no way to write these characters."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)


class _Builder:
    def __init__(self) -> None:
        self.tree, self.open, self.prolog = TreeBuilder(insert_comments=True), list[str](), list[str]()
        self.root: Element | None = None

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self.open) >= MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        if self.root is not None and not self.open:
            raise ValueError(f"<{tag}> comes after the end of the document")
        self.open.append(tag)
        element = self.tree.start(tag, attributes)
        self.root = element if self.root is None else self.root

    def end(self, tag: str) -> None:
        self.tree.end(self.open.pop())

    def data(self, text: str) -> None:
        if self.open:
            self.tree.data(text)

    def comment(self, text: str) -> None:
        if self.open:
            self.tree.comment(text)
        else:
            self.prolog.append(f"<!--{text}-->\n")

    def instruction(self, target: str, text: str) -> None:
        self.prolog.append(f"<?{target} {text}?>\n")

    def document(self) -> Document:
        if self.root is None or self.open:
            raise ValueError(f"it ends inside <{self.open[-1]}>" if self.open else "it has no element")
        return Document("".join(self.prolog), self.root)


def parse_xml(data: bytes) -> Document:
    builder, parser = _Builder(), expat.ParserCreate()
    builder.prolog.append(_DECLARATION)
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.CommentHandler = builder.data, builder.comment
    parser.ProcessingInstructionHandler = builder.instruction
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise ValueError(f"not valid XML: {error}") from None
    return builder.document()


class _HtmlParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.builder = _Builder()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.builder.start(tag, {name: value or "" for name, value in attrs})
        if tag in _VOID:
            self.builder.end(tag)

    def handle_endtag(self, tag: str) -> None:
        """Also ends the elements in it, whose end tags HTML may leave out."""
        while tag in self.builder.open:
            inner = self.builder.open[-1]
            self.builder.end(inner)
            if inner == tag:
                break

    def handle_data(self, data: str) -> None:
        self.builder.data(data)

    def handle_comment(self, data: str) -> None:
        self.builder.comment(data)

    def handle_decl(self, decl: str) -> None:
        self.builder.prolog.append(f"<!{decl}>\n")

    def handle_pi(self, data: str) -> None:
        self.builder.prolog.append(_DECLARATION if data.startswith("xml ") else f"<?{data}>\n")


def parse_html(data: bytes) -> Document:
    parser = _HtmlParser()
    try:
        parser.feed(data.decode("utf-8-sig").replace("\r\n", "\n"))
    except AssertionError as error:  # its way to refuse a marked section
        raise ValueError(f"not valid HTML: {error}") from None
    return parser.builder.document()


def as_xml(document: Document) -> str:
    return f"{document.prolog}{tostring(document.root, 'unicode')}\n"


def as_html(document: Document) -> str:
    """Valid as XML too. To a browser, `<span/>` is only a start tag and `</br>` is another line break."""
    text = tostring(document.root, "unicode", short_empty_elements=False)
    return document.prolog + re.sub(f"></(?:{'|'.join(_VOID)})>", "/>", text) + "\n"
