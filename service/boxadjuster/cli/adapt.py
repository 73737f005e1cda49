"""`boxadjuster adapt`."""

from pathlib import Path
from typing import Annotated

import typer

from boxadjuster.adaptation.defaults import SIZE, STEPS, THRESHOLD
from boxadjuster.cli.common import Images, Models, Triton, Url, complain, own_the_process, print_table
from boxadjuster.cli.train import Backgrounds, Fonts, font_folders
from boxadjuster.jobs.summary import printable
from boxadjuster_client import InputError
from boxadjuster_client.schemas import Policy


def adapt(
    images: Images,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets each round's labels and spotter, and progress.png.")],
    spotter_class: Annotated[
        str | None,
        typer.Option(
            "--class", metavar="FILE.py:CLASS", help="Your spotter, with spot, finetune and save. Default: ours."
        ),
    ] = None,
    test: Annotated[
        tuple[Path, Path] | None,
        typer.Option(metavar="IMAGES GT", help="Labelled images, on which to score the spotter before and after."),
    ] = None,
    threshold: Annotated[
        float, typer.Option(min=0, max=1, help="The score from which --test counts a box.")
    ] = THRESHOLD,
    rounds: Annotated[int, typer.Option(min=0, help="How often to spot, refine and finetune.")] = 1,
    steps: Annotated[int, typer.Option(min=1, help="Of finetuning, in each round.")] = STEPS,
    size: Annotated[
        int | None,
        typer.Option(min=64, max=4096, help=f"Larger images are shrunk to this longer side. Default: {SIZE}."),
    ] = None,
    find: Annotated[bool, typer.Option(help="Also label the text that the spotter missed.")] = True,
    policy: Annotated[Policy, typer.Option(envvar="BOXADJUSTER_POLICY", help="How boxes are moved.")] = "boxdqn",
    spotter: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The weights to start from. Default: its own.")
    ] = None,
    source_steps: Annotated[
        int | None, typer.Option(min=1, help="Instead, train one on synthetic scenes for this many steps.")
    ] = None,
    fonts: Fonts = None,
    backgrounds: Backgrounds = None,
    models: Models = None,
    triton: Triton = None,
    url: Url = None,
    seed: int = 0,
) -> None:
    """Finetune a spotter on its own refined boxes. Run it again to resume, or to add rounds."""
    from boxadjuster.adaptation import loop
    from boxadjuster.adaptation.protocol import import_class
    from boxadjuster.jobs.dataset import open_backend

    own_the_process()
    if (fonts or backgrounds) and not source_steps:
        raise InputError("--fonts and --backgrounds are for training a spotter: give --source-steps too")
    source = None
    if source_steps:
        typed = [source_steps, *map(str, (fonts, backgrounds))]
        source = loop.Source(source_steps, font_folders(fonts), backgrounds or [], typed)
    with open_backend(models, triton, url) as backend:
        result = loop.adapt(
            images,
            out,
            import_class(spotter_class) if spotter_class else None,
            spotter=spotter,
            source=source,
            test=test,
            threshold=threshold,
            rounds=rounds,
            steps=steps,
            size=size,
            seed=seed,
            find=find,
            policy=policy,
            refiner=backend,
            on_error=complain,
        )

    if scores := result.scores:
        print_table([("", *scores["before"]), *((name, *figures.values()) for name, figures in scores.items())])
    for what, path in (("The spotter", result.spotter), ("A plot", result.plot)):
        if path:
            print(printable(f"{what} is in {path}."))
    raise typer.Exit(1 if result.errors else 0)
