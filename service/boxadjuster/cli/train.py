"""`boxadjuster synth` and `boxadjuster train`."""

from pathlib import Path
from typing import Annotated

import typer

from boxadjuster.cli.common import Models, own_the_process
from boxadjuster_client import InputError

_SYSTEM_FONTS = ("/usr/share/fonts", "/System/Library/Fonts", "/Library/Fonts", "C:/Windows/Fonts")
_STEPS = {"crnn": 3000, "dense": 3000, "qlearning": 500, "scoring": 700}
_STAGES = (*_STEPS, "finder", "paper", "rlst")

Fonts = Annotated[
    list[Path] | None, typer.Option(metavar="DIR", exists=True, help="A folder of fonts. Default: the system's.")
]
Backgrounds = Annotated[
    list[Path] | None, typer.Option(metavar="DIR", exists=True, help="A folder of photographs without text.")
]


def font_folders(fonts: list[Path] | None) -> list[Path]:
    return fonts or [Path(folder) for folder in _SYSTEM_FONTS]


def synth(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets images/, gt/ and layouts.jsonl.")],
    count: Annotated[int, typer.Option(min=1)] = 1000,
    fonts: Fonts = None,
    backgrounds: Backgrounds = None,
    seed: int = 0,
) -> None:
    """Draw synthetic scenes with exact boxes and text."""
    from boxadjuster.synthesis.dataset import write_scenes

    write_scenes(out, count, font_folders(fonts), backgrounds or [], seed)
    print(f"{count:,} scenes are in {out}.")


def _plan(stages: list[str] | None) -> list[tuple[str, int]]:
    plan = []
    for stage in stages or _STEPS:
        name, _, steps = stage.partition("=")
        if name not in _STAGES or (steps and not (steps.isdecimal() and int(steps))):
            raise InputError(f"--stage takes NAME or NAME=STEPS, with a name from {', '.join(_STAGES)}; not {stage!r}")
        plan.append((name, int(steps or _STEPS.get(name, 3000))))
    return plan


def train(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The model repository to write. Checkpoints go to DIR.work.")
    ],
    images: Annotated[Path | None, typer.Argument(metavar="[IMAGES]", help="Your unlabelled images.")] = None,
    labels: Annotated[Path | None, typer.Argument(metavar="[LABELS]", help="Your spotter's boxes on them.")] = None,
    stage: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=STEPS]", help=f"Repeatable: {', '.join(_STAGES)}. Default: the first four."),
    ] = None,
    scenes: Annotated[
        Path | None, typer.Option(metavar="DIR", exists=True, help="From `synth`. Default: drawn as they are needed.")
    ] = None,
    fonts: Fonts = None,
    backgrounds: Backgrounds = None,
    truth: Annotated[
        tuple[Path, Path, Path] | None,
        typer.Option(
            metavar="IMAGES LABELS GT", help="Other images, a spotter's boxes and the truth, for the scoring alone."
        ),
    ] = None,
    models: Models = None,
    scratch: Annotated[
        bool, typer.Option("--scratch", help="Start from random weights, not from those of --models.")
    ] = False,
    seed: int = 0,
) -> None:
    """Train the models, on synthetic scenes and on your images without labels. Run it again to resume."""
    from boxadjuster.training.plan import Inputs, run_stages

    own_the_process()
    plan = _plan(stage)
    if bool(images) != bool(labels):
        raise InputError("give both IMAGES and LABELS, or neither")
    own = (images, labels) if images and labels else None
    inputs = Inputs(own, truth, scenes, font_folders(fonts), backgrounds or [], models, scratch, seed)
    run_stages(plan, inputs, out.resolve(), print)
    print(f"The models are in {out}. Use them with --models.")
