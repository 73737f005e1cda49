"""`boxadjuster label-studio push | pull`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boxadjuster.cli.common import Images, complain, own_the_process
from boxadjuster.jobs.summary import printable

if TYPE_CHECKING:
    from boxadjuster.jobs.label_studio.server import Studio

app = typer.Typer(
    help="Have people correct the results in Label Studio. LABEL_STUDIO_API_KEY holds your token.", no_args_is_help=True
)

Out = Annotated[Path, typer.Argument(metavar="OUT", help="What `refine` was given as --out.", show_default=False)]
Address = Annotated[
    str | None,
    typer.Option(envvar=["BOXADJUSTER_LABEL_STUDIO_URL", "LABEL_STUDIO_URL"], help="Label Studio's address."),
]
Project = Annotated[str | None, typer.Option(metavar="TITLE|NUMBER", help="Default: one named after OUT.")]


def _open(url: str | None) -> "Studio":
    """The token is no option, since others can read a command line."""
    from boxadjuster.jobs.label_studio.server import Studio

    own_the_process()
    return Studio(url, os.environ.get("BOXADJUSTER_LABEL_STUDIO_API_KEY") or os.environ.get("LABEL_STUDIO_API_KEY"))


def _finish(lines: list[str], errors: list[str]) -> None:
    print("\n".join(map(printable, lines)))
    for error in errors:
        complain(error)
    raise typer.Exit(1 if errors else 0)


@app.command()
def push(
    images: Images,
    out: Out,
    url: Address = None,
    project: Project = None,
    worst: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the N most doubtful images.")] = None,
) -> None:
    """Upload the images, with the results in OUT as their pre-labels, the most doubtful first."""
    from boxadjuster.jobs.label_studio.push import push

    with _open(url) as studio:
        pushed = push(studio, images, out, project, worst, progress=True)
    _finish(pushed.lines(), pushed.errors)


@app.command()
def pull(
    out: Out,
    url: Address = None,
    project: Project = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Let annotations replace edits made by hand in OUT.")
    ] = False,
) -> None:
    """Merge the submitted annotations into OUT, as trusted labels that later runs keep."""
    from boxadjuster.jobs.label_studio.pull import pull

    with _open(url) as studio:
        pulled = pull(studio, out, project, overwrite)
    _finish(pulled.lines(), pulled.errors)
