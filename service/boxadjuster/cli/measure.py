"""`boxadjuster evaluate` and `boxadjuster bench`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from boxadjuster.cli.common import Images, Labels, Models, Triton, own_the_process, print_table
from boxadjuster_client import Options
from boxadjuster_client.schemas import Unit

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def evaluate(
    images: Images,
    truth: Annotated[Path, typer.Argument(metavar="GT", help="The ground truth, in any format.")],
    before: Annotated[Path, typer.Argument(metavar="BEFORE", help="The labels to score.")],
    after: Annotated[Path | None, typer.Argument(metavar="[AFTER]", help="The same labels, refined.")] = None,
    models: Models = None,
    triton: Triton = None,
    as_json: AsJson = False,
) -> None:
    """Score labels: exact text, ICDAR 2015's matching, IoU and word accuracy."""
    from boxadjuster.evaluation import accuracy
    from boxadjuster.refinement.refiner import Refiner

    reader = Refiner(models, triton).loop.reader
    scores = accuracy.evaluate(reader, images, truth, [before, after] if after else [before])
    columns = dict(zip(("before", "after"), scores, strict=False))
    if as_json:
        print(json.dumps(columns))
    else:
        print_table([("", *columns), *((name, *(column[name] for column in scores)) for name in scores[0])])
        print("Rows marked ### are left out; ICDAR's own script would count them as detections.")
        print(f"Word accuracy, and end-to-end F for boxes without text, are by the recognizer {reader.name}.")


def bench(
    images: Images,
    labels: Labels,
    unit: Unit = "keep",
    find: Annotated[bool, typer.Option("--find", help="Also look for missed text.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="How many images to time.")] = 300,
    rivals: Annotated[bool, typer.Option(help="Also time RapidOCR, if it is installed.")] = True,
    models: Models = None,
    triton: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Also time this Triton server.")] = None,
    url: Annotated[str | None, typer.Option(help="Also time this service, through the client.")] = None,
    device: Annotated[
        str | None, typer.Option(help="Instead, time the networks and the rollout under torch: cuda or cpu.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Time refinement beside its rivals, on your images."""
    from boxadjuster.evaluation import timing

    own_the_process()
    samples = timing.load(images, labels, limit)
    if device:
        from boxadjuster.training.device_benchmark import measure

        report = measure(samples, Options(unit=unit, find=find), device, models)
    else:
        report = timing.measure(samples, Options(unit=unit, find=find), rivals, models, triton, url)
    if as_json:
        print(json.dumps(report))
        return
    for title, rows in report.items():
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        print_table(
            [(title, *columns), *((name, *(row.get(column, "") for column in columns)) for name, row in rows.items())]
        )
        print()
