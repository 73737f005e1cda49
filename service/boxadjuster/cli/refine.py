"""`boxadjuster refine`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from boxadjuster.cli.common import Images, Models, Triton, Url, complain, own_the_process
from boxadjuster_client import Options
from boxadjuster_client.formats import FORMATS
from boxadjuster_client.schemas import Policy, TextMode, Unit

_WRITTEN = [name for name, kind in FORMATS.items() if kind.writable]
_DEFAULT = Options()


def _share(text: str) -> object:
    return typer.Option(min=0, max=1, metavar="P", help=text)


def refine(
    images: Images,
    labels: Annotated[
        Path | None,
        typer.Argument(metavar="[LABELS]", help="A label file, or a folder of them. Without it, words are found."),
    ] = None,
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the refined labels and the log go.")],
    to: Annotated[str | None, typer.Option(metavar="FORMAT", help=f"Convert to: {', '.join(_WRITTEN)}.")] = None,
    source: Annotated[
        str | None, typer.Option("--from", metavar="FORMAT", help="The format of LABELS, if it is ambiguous.")
    ] = None,
    classes: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A class of LABELS that is text. Repeatable.")
    ] = None,
    annotations: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The COCO file whose image ids LABELS refers to.")
    ] = None,
    find: Annotated[bool, typer.Option("--find", help="Also add the text that LABELS misses.")] = False,
    also: Annotated[
        list[Path] | None, typer.Option(metavar="LABELS", help="Another spotter's boxes to merge in. Repeatable.")
    ] = None,
    unit: Annotated[Unit, typer.Option(envvar="BOXADJUSTER_UNIT", help="`word` also splits and joins boxes.")] = "keep",
    text: Annotated[
        TextMode | None,
        typer.Option(
            envvar="BOXADJUSTER_TEXT", help="Default: trusted for a person's annotations, hint for a spotter's."
        ),
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(metavar="REGEX", help="What the whole of a reliable text must look like.")
    ] = None,
    policy: Annotated[Policy, typer.Option(envvar="BOXADJUSTER_POLICY", help="How boxes are moved.")] = "boxdqn",
    pixels: Annotated[
        Literal["displayed", "stored"], typer.Option(help="`stored` ignores EXIF orientation.")
    ] = "displayed",
    keep_above: Annotated[float, _share("Keep boxes from this p_box.")] = _DEFAULT.keep_above,
    drop_below: Annotated[float, _share("Drop boxes under this p_text.")] = _DEFAULT.drop_below,
    reliable_above: Annotated[float, _share("Trust readings from this p_reading.")] = _DEFAULT.reliable_above,
    min_quality: Annotated[float, _share("Leave out images under this quality.")] = 0,
    only_reliable: Annotated[
        bool, typer.Option("--only-reliable", help="Mark the rows without reliable text as ignored.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files in OUT that somebody else wrote or changed.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page with each box before and after.")
    ] = None,
    crops: Annotated[bool, typer.Option("--crops", help="Write the words with reliable text to OUT/crops.")] = False,
    lmdb: Annotated[bool, typer.Option("--lmdb", help="Write the crops as an LMDB too, in OUT/crops/lmdb.")] = False,
    charset: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A recognizer's dictionary. Crops with other characters are left out."),
    ] = None,
    val: Annotated[float, typer.Option(metavar="SHARE", help="Split by image into OUT/train and OUT/val.")] = 0,
    seed: Annotated[int, typer.Option(metavar="N", help="Of the split.")] = 0,
    models: Models = None,
    triton: Triton = None,
    url: Url = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Ray cluster.")] = None,
    threads: Annotated[
        int | None,
        typer.Option(min=1, envvar="BOXADJUSTER_THREADS", help="Batches at once. Default: one for each core."),
    ] = None,
) -> None:
    """Refine the boxes of a data set. Run it again to resume, or to apply other thresholds."""
    from boxadjuster import refine_dataset
    from boxadjuster.refinement.workers import worth_processes

    own_the_process()
    summary = refine_dataset(
        images,
        labels,
        out,
        to=to,
        source=source,
        classes=classes or (),
        annotations=annotations,
        also=also or (),
        min_quality=min_quality,
        only_reliable=only_reliable,
        overwrite=overwrite,
        report=report,
        crops=crops,
        lmdb=lmdb,
        charset=charset,
        val=val,
        seed=seed,
        models=models,
        triton=triton,
        url=url,
        ray=ray,
        threads=threads,
        processes=worth_processes(threads),
        progress=True,
        unit=unit,
        text=text,
        find=find,
        pattern=pattern,
        policy=policy,
        pixels=pixels,
        keep_above=keep_above,
        drop_below=drop_below,
        reliable_above=reliable_above,
    )
    if summary.counts["images"]:
        print(summary)
    for error in summary.errors:
        complain(error)
    raise typer.Exit(1 if summary.errors else 0)
