"""`boxadjuster models add | list | sync | remove`."""

from pathlib import Path
from typing import Annotated

import typer

from boxadjuster.cli.common import Models, print_table
from boxadjuster.models import repository

app = typer.Typer(help="Add, list and remove recognizers.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def add(
    source: Annotated[
        str, typer.Argument(help="pp-ocrv6, a Hugging Face repository, a folder, or a CTC model in ONNX.")
    ],
    models: Models = None,
    name: Annotated[str | None, typer.Option(help="Default: from the source.")] = None,
    charset: Annotated[
        Path | None, typer.Option(help="A UTF-8 file with a character on each line, without the blank.")
    ] = None,
    blank_last: Annotated[
        bool, typer.Option("--blank-last", help="The CTC blank is the last class, not the first.")
    ] = False,
    height: Annotated[int, typer.Option(min=8, max=256, help="Of the crops, if the model leaves it open.")] = 48,
    mean: Annotated[float, typer.Option(help="Subtracted from pixels that run from 0 to 1.")] = 0.5,
    std: Annotated[float, typer.Option(min=1e-6, help="What they are then divided by.")] = 0.5,
    rgb: Annotated[bool, typer.Option("--rgb", help="The model wants RGB, not BGR.")] = False,
) -> None:
    """Add a recognizer. From then on it reads what is in doubt."""
    from boxadjuster.models import manage
    from boxadjuster.models.wrapping import Conventions

    folder = models or repository.user_repository()
    name, accuracy = manage.add(source, folder, name, charset, Conventions(height, mean, std, rgb, blank_last))
    if models:
        repository.complete(models)
    tested = (
        "Its charset does not cover the test words"
        if accuracy is None
        else f"It reads {accuracy:.0%} of the test words"
    )
    print(f"Added {name} to {folder}. {tested}.")


@app.command("list")
def list_models(models: Models = None) -> None:
    """List the models that `refine` and `serve` would use."""
    cards = [(repository.read_card(folder), folder) for folder in repository.model_folders(models).values()]
    rows = [(card.name, card.kind, card.digest[:12], card.about, folder) for card, folder in cards]
    print_table([("name", "kind", "weights", "about", "folder"), *rows])


@app.command()
def sync(models: Annotated[Path, typer.Option(metavar="DIR", envvar="BOXADJUSTER_MODELS")]) -> None:
    """Put this version's shipped models into a repository for Triton. Added and trained models stay."""
    repository.complete(models)
    print(f"{models} is ready for Triton.")


@app.command()
def remove(name: str, models: Models = None) -> None:
    """Remove an added recognizer."""
    from boxadjuster.models import manage

    manage.remove(name, models or repository.user_repository())
    print(f"Removed {name}.")
