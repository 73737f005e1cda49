"""Options that several commands take, and how commands report."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boxadjuster.jobs.summary import printable
from boxadjuster_client import InputError

if TYPE_CHECKING:
    from boxadjuster.jobs.remote import Remote
    from boxadjuster.refinement.workers import Workers

_PATIENCE = 60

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


def open_backend(
    models: Path | None, triton: str | None, url: str | None, threads: int | None = None
) -> "Remote | Workers":
    if url and (triton or models):
        raise InputError("--url uses the service's own models, so it does not go with --triton or --models")
    if triton and models:
        raise InputError("--triton uses the server's own models, so it does not go with --models")
    if url:
        from boxadjuster.jobs.remote import Remote

        return Remote(url)
    from boxadjuster.models.engines import open_engine
    from boxadjuster.refinement.loop import Refiner
    from boxadjuster.refinement.workers import Workers

    return Workers(Refiner(open_engine(models, triton)), threads or (4 if triton else None), _PATIENCE)


def complain(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)


def print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
