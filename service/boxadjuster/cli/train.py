"""`boxadjuster synth` and `boxadjuster train`."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from boxadjuster.cli.common import Models, own_the_process
from boxadjuster.models.repository import SHIPPED, model_folders
from boxadjuster_client import InputError

_SYSTEM_FONTS = ("/usr/share/fonts", "/System/Library/Fonts", "/Library/Fonts", "C:/Windows/Fonts")
_STEPS = {"crnn": 3000, "dense": 3000, "selector": 3000, "qlearning": 400}
_STAGES = (*_STEPS, "paper", "rlst")
_SCENES_FOR_A_STEP = 8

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
        Path | None, typer.Option(metavar="DIR", exists=True, help="From `synth`. Default: drawn now.")
    ] = None,
    fonts: Fonts = None,
    backgrounds: Backgrounds = None,
    models: Models = None,
    scratch: Annotated[
        bool, typer.Option("--scratch", help="Start from random weights, not from those of --models.")
    ] = False,
    seed: int = 0,
) -> None:
    """Train the models, on synthetic scenes and on your images without labels. Run it again to resume."""
    from boxadjuster.synthesis.dataset import write_scenes
    from boxadjuster.training.recipe import Recipe

    own_the_process()
    plan, out = _plan(stage), out.resolve()
    work = out.with_name(f"{out.name}.work")
    if bool(images) != bool(labels):
        raise InputError("give both IMAGES and LABELS, or neither")
    if out in {SHIPPED.resolve(), models and models.resolve()} or (
        not work.exists() and out.exists() and any(out.iterdir())
    ):
        raise InputError(f"--out would overwrite what is in {out}: choose a new folder")
    work.mkdir(parents=True, exist_ok=True)
    for name, folder in model_folders(models).items():
        if not (out / name).exists():
            shutil.copytree(folder, out / name)
    drawn, scenes = not scenes, scenes or work / "scenes"
    if drawn and not (scenes / "layouts.jsonl").exists():
        count = _SCENES_FOR_A_STEP * max(steps for _, steps in plan)
        write_scenes(scenes, count, font_folders(fonts), [*(backgrounds or []), *([images] if images else [])], seed)
    own = (images, labels) if images and labels else None
    recipe = Recipe(out, work, scenes, backgrounds or [], own, models, scratch, seed)
    for name, steps in plan:
        done = work / f"{name}={steps}.done"
        if not done.exists():
            getattr(recipe, name)(steps)
            done.touch()
    print(f"The models are in {out}. Use them with --models.")
