"""`boxadjuster adapt`."""

from pathlib import Path
from typing import Annotated

import typer

from boxadjuster.cli.common import Images, Models, Triton, Url, complain, own_the_process, print_table
from boxadjuster.cli.train import Backgrounds, Fonts, font_folders
from boxadjuster.jobs.summary import printable
from boxadjuster_client import InputError
from boxadjuster_client.schemas import Policy

SIZE, STEPS = 960, 200


def adapt(
    images: Images,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets each round's labels and spotter, and progress.png.")],
    test: Annotated[
        tuple[Path, Path] | None,
        typer.Option(metavar="IMAGES GT", help="Labelled images, on which to score the spotter before and after."),
    ] = None,
    rounds: Annotated[int, typer.Option(min=0, help="How often to spot, refine and finetune.")] = 1,
    steps: Annotated[int, typer.Option(min=1, help="Of finetuning, in each round.")] = STEPS,
    size: Annotated[int, typer.Option(min=64, max=4096, help="Larger images are shrunk to this longer side.")] = SIZE,
    policy: Annotated[Policy, typer.Option(envvar="BOXADJUSTER_POLICY", help="How boxes are moved.")] = "boxdqn",
    spotter: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The spotter to start from. Default: the shipped one.")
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
    """Finetune the reference spotter on its own refined boxes. Run it again to resume, or to add rounds."""
    from boxadjuster.adaptation.loop import Loop, claim, score
    from boxadjuster.adaptation.plot import plot
    from boxadjuster.adaptation.source import train_source
    from boxadjuster.adaptation.spotter import SHIPPED_SPOTTER, Spotter
    from boxadjuster.datasets.images import ImageIndex
    from boxadjuster.evaluation.accuracy import labelled
    from boxadjuster.jobs.dataset import open_backend

    own_the_process()
    if spotter and source_steps:
        raise InputError("give --spotter or --source-steps, not both")
    if (fonts or backgrounds) and not source_steps:
        raise InputError("--fonts and --backgrounds are for training a spotter: give --source-steps too")
    if out.resolve().is_relative_to(images.resolve()):
        raise InputError(f"--out is inside {images}, where its pictures would count as yours: choose another folder")
    test_images = ImageIndex(test[0]) if test else None
    truth = dict(labelled(test_images, test[1])) if test and test_images else {}
    if test and not truth:
        raise InputError(f"no label in {test[1]} is for an image in {test[0]}")
    source = out / "source" / "spotter" if source_steps else spotter or SHIPPED_SPOTTER
    start = [source_steps, *map(str, (fonts, backgrounds))] if source_steps else Spotter.digest(source)
    errors, finished, scores = set[str](), list[Path](), dict[str, dict[str, float]]()

    def on_error(message: str) -> None:
        if message not in errors:
            complain(message)
        errors.add(message)

    def record(name: str, folder: Path) -> None:
        if test_images:
            scores[name] = score(Spotter.load(folder), test_images, truth, size)
        plot([folder.parent for folder in finished], scores, out / "progress.png")

    with open_backend(models, triton, url) as backend:
        settings = {
            "spotter": start,
            "size": size,
            "steps": steps,
            "seed": seed,
            "policy": policy,
            "models": backend.model_version(),
        }
        loop = Loop(images, size, steps, seed, on_error)
        claim(out, loop.index, settings)
        if source_steps and not Spotter.is_in(source):
            train_source(source_steps, font_folders(fonts), backgrounds or [], seed, source.parent).save(source)
        record("before", source)
        for folder in loop.rounds(source, backend, policy, out, rounds):
            finished.append(folder)
            record(f"round {len(finished)}", folder)

    if scores:
        print_table([("", *scores["before"]), *((name, *figures.values()) for name, figures in scores.items())])
    print(printable(f"The spotter is in {[source, *finished][-1]}, and a plot in {out / 'progress.png'}."))
    raise typer.Exit(1 if errors else 0)
