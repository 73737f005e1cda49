"""CPU time of reading and writing each label format, at two sizes, to show that it grows no faster than the file.

python benchmarks/formats.py [BOXES]
"""

import gc
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from boxadjuster_client import RefinedBox, Result, shapes
from boxadjuster_client.adapters import TESSERACT_COLUMNS
from boxadjuster_client.formats import FORMATS, Page, ReadOptions, Region, find_label_files

SIZE, GROWTH, PER_PAGE = (8000, 8000), 4, 10
Edges = tuple[int, int, int, int]


def each(template: str, boxes: list[Edges]) -> str:
    return "".join(
        template.format(i=i, l=left, t=top, r=right, b=bottom, w=right - left, h=bottom - top)
        for i, (left, top, right, bottom) in enumerate(boxes)
    )


def typed(boxes: list[Edges]) -> dict[str, str]:
    """A file in each format that cannot be converted to. In the layout formats, all the words are in one line."""
    quads = [shapes.rectangle(*box) for box in boxes]
    hocr = each("<span class='ocrx_word' id='w{i}' title='bbox {l} {t} {r} {b}'>word</span> ", boxes)
    alto = each('<String ID="w{i}" HPOS="{l}" VPOS="{t}" WIDTH="{w}" HEIGHT="{h}" CONTENT="word"/><SP/>', boxes)
    coords = '<Coords points="{l},{t} {r},{t} {r},{b} {l},{b}"/>'
    page = each(f'<Word id="w{{i}}">{coords}<TextEquiv><Unicode>word</Unicode></TextEquiv></Word>', boxes)
    words = [
        {"value": "word", "geometry": [[v / SIZE[0] for v in box[:2]], [v / SIZE[0] for v in box[2:]]]} for box in boxes
    ]
    anns = {str(i): {"id": i, "bbox": [*box[:2], 30, 12], "utf8_string": "word"} for i, box in enumerate(boxes)}
    return {
        "a.hocr": f"<html><div class='ocr_page'><span class='ocr_line'>{hocr}</span></div></html>",
        "alto.xml": f"<alto><Layout><Page><PrintSpace><TextLine>{alto}</TextLine></PrintSpace></Page></Layout></alto>",
        "page.xml": f"<PcGts><Page><TextRegion><TextLine>{page}</TextLine></TextRegion></Page></PcGts>",
        "a.tsv": "\t".join(TESSERACT_COLUMNS) + each("\n5\t1\t1\t1\t1\t{i}\t{l}\t{t}\t{w}\t{h}\t90\tword", boxes),
        "a.csv": "left,top,right,bottom,text\n" + each("{l},{t},{r},{b},word\n", boxes),
        "res_a.txt": each("{l},{t},{r},{t},{r},{b},{l},{b},0.9,word\n", boxes),
        "easyocr.txt": each("([[{l}, {t}], [{r}, {t}], [{r}, {b}], [{l}, {b}]], 'word', 0.9)\n", boxes),
        "readings.json": json.dumps([[quad, "word", 0.9] for quad in quads]),
        "a_res.json": json.dumps({"dt_polys": quads}),
        "mmocr.json": json.dumps({"det_polygons": quads}),
        "doctr.json": json.dumps({"dimensions": SIZE, "blocks": [{"lines": [{"words": words}]}]}),
        "textocr.json": json.dumps({"imgs": {"a": {"file_name": "a"}}, "imgToAnns": {"a": list(anns)}, "anns": anns}),
    }


def samples(count: int) -> Iterator[tuple[str, str, str]]:
    """How the boxes are spread, a file's name, and its text."""
    boxes = [(x := i % 150 * 50, y := i // 150 * 20, x + 30, y + 12) for i in range(count)]
    regions = [Region(shapes.rectangle(*box), "word") for box in boxes]
    for kind in FORMATS.values():
        if kind.writable and kind.readable:
            name = kind.file_name.format(stem="a")
            yield f"{kind.name}, one image", name, "".join(kind.write([Page("a.png", regions, SIZE)]))
            if not kind.per_image:
                pages = (Page(f"{i}/a.png", regions[i : i + PER_PAGE], SIZE) for i in range(0, count, PER_PAGE))
                yield f"{kind.name}, many images", name, "".join(kind.write(pages))
    yield from (("", name, text) for name, text in typed(boxes).items())
    for name, word, line_break in (
        ("a.hocr", "<span class='ocrx_word'", "</span><span class='ocr_line'>"),
        ("alto.xml", "<String", "</TextLine><TextLine>"),
        ("page.xml", "<Word", "</TextLine><TextLine>"),
    ):
        yield f"{name}, a line for each word", name, typed(boxes)[name].replace(word, line_break + word)


def changed(page: Page) -> Page:
    """Splits every second box, drops the others, and adds a found one for each."""
    page.place(SIZE)
    boxes = [
        RefinedBox(
            sources=sources, points=[(x + 1, y) for x, y in box.points], bezier=box.bezier, text="new", verdict="keep"
        )
        for index, box in enumerate(page.regions)
        for sources in ([[index], [index]] if index % 2 else [[]])
    ]
    return page.refined(Result(width=SIZE[0], height=SIZE[1], model_version="", quality=1, boxes=boxes))


def timed(work: Callable[[], object]) -> float:
    gc.collect()
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(path: Path) -> tuple[str, float, float]:
    def read() -> None:
        files[:] = find_label_files(path, None, ReadOptions("word"))
        pages[:] = files[0].pages()

    files, pages = [], []
    reading, kind = timed(read), files[0].format
    pages = list(map(changed, pages))
    return kind.name, reading, 0 if kind.written_as else timed(lambda: "".join(kind.write(pages, files[0])))


def main(count: int) -> None:
    print(f"Microseconds a box, at {count:,} and {GROWTH * count:,} boxes\n{'':36}{'read':>14}{'write':>14}")
    with tempfile.TemporaryDirectory() as folder:
        for pair in zip(samples(count), samples(GROWTH * count), strict=True):
            costs = []
            for (_, name, text), boxes in zip(pair, (count, GROWTH * count), strict=True):
                (path := Path(folder, name)).write_text(text, "utf-8")
                kind, *seconds = measure(path)
                costs.append([1e6 * each / boxes for each in seconds])
            print(
                f"{pair[0][0] or kind:36}"
                + "".join(f"{cost:7.0f}" for both in zip(*costs, strict=True) for cost in both)
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4000)
