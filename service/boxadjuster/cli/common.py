"""Options that several commands take, and how commands report."""

import gc
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from boxadjuster.jobs.summary import printable

Images = Annotated[Path, typer.Argument(metavar="IMAGES", help="A folder of images, or one image.", show_default=False)]
Labels = Annotated[
    Path, typer.Argument(metavar="LABELS", help="A label file, or a folder of them.", show_default=False)
]
Models = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", envvar="BOXADJUSTER_MODELS", help="A model repository, in place of the one in your data folder."
    ),
]
Triton = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", envvar="BOXADJUSTER_TRITON", help="Run the models on this Triton server (gRPC)."),
]
Url = Annotated[str | None, typer.Option(envvar="BOXADJUSTER_URL", help="Use the service at this URL.")]


def own_the_process() -> None:
    """Process-wide settings that suit our work. A command may make them; the library never does."""
    import cv2
    from PIL import Image

    cv2.setNumThreads(0)  # its own pool only gets in the way on views this small
    sys.setswitchinterval(2e-4)  # a thread back from a short OpenCV call should not wait 5 ms for Python's lock
    gc.freeze()  # the libraries' objects, which every full collection and the exit would walk through
    gc.set_threshold(20_000)  # boxes are many small objects without cycles, which the default would keep searching
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # our own limit is checked instead


def complain(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)


def print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
