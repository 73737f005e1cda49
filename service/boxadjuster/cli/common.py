"""Options that several commands take, and how commands report."""

import sys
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


def complain(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)


def print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
