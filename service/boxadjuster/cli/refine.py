"""`boxadjuster refine`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from tqdm import tqdm

from boxadjuster.cli.common import Images, Labels, Models, Triton, Url, complain, open_backend
from boxadjuster.jobs.summary import printable
from boxadjuster_client import InputError, Options
from boxadjuster_client.formats import FORMATS
from boxadjuster_client.formats.registry import CROPS_NAME
from boxadjuster_client.schemas import Policy, TextMode, Unit

_WRITTEN = [name for name, kind in FORMATS.items() if not kind.written_as]
_READ = [name for name in FORMATS if name != "doctr"]
_DEFAULT = Options()


def _share(text: str) -> object:
    return typer.Option(min=0, max=1, metavar="P", help=text)


def refine(
    images: Images,
    labels: Labels,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the refined labels and the log go.")],
    to: Annotated[str | None, typer.Option(metavar="FORMAT", help=f"Convert to: {', '.join(_WRITTEN)}.")] = None,
    source: Annotated[
        str | None, typer.Option("--from", metavar="FORMAT", help="The format of LABELS, if it is ambiguous.")
    ] = None,
    unit: Annotated[Unit, typer.Option(envvar="BOXADJUSTER_UNIT", help="`word` also splits and joins boxes.")] = "keep",
    text: Annotated[
        TextMode | None,
        typer.Option(
            envvar="BOXADJUSTER_TEXT", help="Default: trusted for a person's annotations, hint for a spotter's."
        ),
    ] = None,
    policy: Annotated[Policy, typer.Option(envvar="BOXADJUSTER_POLICY", help="How boxes are moved.")] = "boxdqn",
    pixels: Annotated[
        Literal["displayed", "stored"], typer.Option(help="`stored` ignores EXIF orientation.")
    ] = "displayed",
    keep_above: Annotated[float, _share("Keep boxes from this p_box.")] = _DEFAULT.keep_above,
    drop_below: Annotated[float, _share("Drop boxes under this p_text.")] = _DEFAULT.drop_below,
    reliable_above: Annotated[float, _share("Trust readings from this p_reading.")] = _DEFAULT.reliable_above,
    min_quality: Annotated[float, _share("Leave out images under this quality.")] = 0,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page with each box before and after.")
    ] = None,
    crops: Annotated[bool, typer.Option("--crops", help="Write the words with reliable text to OUT/crops.")] = False,
    models: Models = None,
    triton: Triton = None,
    url: Url = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Ray cluster.")] = None,
    threads: Annotated[
        int | None, typer.Option(min=1, envvar="BOXADJUSTER_THREADS", help="Default: the cores, up to 4.")
    ] = None,
) -> None:
    """Refine the boxes of a data set. Run it again to resume, or to apply other thresholds."""
    from boxadjuster.jobs.job import Job

    for option, name, known in (("--to", to, _WRITTEN), ("--from", source, _READ)):
        if name and name not in known:
            raise InputError(f"{option} takes one of {', '.join(known)}, not {name!r}")
    if url and ray:
        raise InputError("--url uses the service's own models, so it does not go with --ray")
    if report and report.suffix.lower() not in {".html", ".htm"}:
        raise InputError(f"--report names an .html file, not {report}")
    thresholds = {"keep_above": keep_above, "drop_below": drop_below, "reliable_above": reliable_above}
    options = Options.model_validate(
        {"unit": unit, "policy": policy, "pixels": pixels, "details": bool(report), **thresholds}
    )
    job = Job(images, labels, out, options, text=text, source=source, to=to, min_quality=min_quality)
    total = len(job.files) if job.files[0].format.per_image else len(job.index.names)

    with open_backend(models, triton, url, threads) as backend:
        if ray:
            from boxadjuster.jobs.ray_data import fill_journal

            with tqdm(desc="on Ray", total=total, unit="image", disable=None) as progress:
                fill_journal(job, backend.version, ray, models, triton, progress.update)
        with tqdm(desc="refining", total=total, unit="image", disable=None) as progress:
            summary = job.run(backend, progress.update)

    if summary.counts["images"]:
        print(*summary.lines(), sep="\n")
        print(printable(f"Labels are in {out}, and every box's details in {job.destination.log}."))
    if crops:
        from boxadjuster.jobs.crops import write_crops

        folder = job.destination.folder / CROPS_NAME
        print(printable(f"{write_crops(job.destination.log, job.index.root, folder):,} word crops are in {folder}."))
    if report:
        from boxadjuster.jobs.report import write_report

        write_report(job.destination.log, job.index.root, report)
        print(printable(f"Open {report} to see each box before and after."))
    for error in summary.errors:
        complain(error)
    raise typer.Exit(1 if summary.errors else 0)
