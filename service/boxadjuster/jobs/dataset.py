"""`refine_dataset`: all that `boxadjuster refine` does, as one call."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeAlias

from tqdm import tqdm

from boxadjuster.jobs.job import Job
from boxadjuster.jobs.summary import Summary
from boxadjuster.refinement.refiner import Refiner
from boxadjuster_client import Backend, Client, InputError, Options
from boxadjuster_client.formats import FORMATS
from boxadjuster_client.formats.registry import CROPS_NAME
from boxadjuster_client.schemas import as_options

Place: TypeAlias = str | os.PathLike[str]


def open_backend(models: Place | None, triton: str | None, url: str | None, threads: int | None = None) -> Backend:
    if not url:
        return Refiner(models, triton, threads=threads)
    if triton or models:
        raise InputError("--url uses the service's own models, so it does not go with --triton or --models")
    with Client(url, patience=5) as impatient:  # a mistyped address should not take a minute to show
        impatient.model_version()
    return Client(url)


def refine_dataset(
    images: Place,
    labels: Place | None,
    out: Place,
    options: Options | None = None,
    *,
    to: str | None = None,
    source: str | None = None,
    also: Sequence[Place] | Place = (),
    min_quality: float = 0,
    only_reliable: bool = False,
    overwrite: bool = False,
    report: Place | None = None,
    crops: bool = False,
    refiner: Backend | None = None,
    models: Place | None = None,
    triton: str | None = None,
    url: str | None = None,
    ray: str | None = None,
    threads: int | None = None,
    progress: bool = False,
    **fields: Any,
) -> Summary:
    """Refines the label files of a folder of images into `out`, and resumes what an earlier call left there.

    The arguments are the command's, with `source` for `--from`; other keywords are `Options` fields. `refiner` is an
    open `Refiner` or `Client` to use. A bad image or label file does not raise: it is named in the summary's `errors`.
    """
    for option, name, known in (
        ("--to", to, [name for name, kind in FORMATS.items() if not kind.written_as]),
        ("--from", source, [name for name in FORMATS if name != "doctr"]),
    ):
        if name and name not in known:
            raise InputError(f"{option} takes one of {', '.join(known)}, not {name!r}")
    if url and ray:
        raise InputError("--url uses the service's own models, so it does not go with --ray")
    if refiner and (models or triton or url or ray):
        raise InputError("a refiner has its own models, so it does not go with models, triton, url or ray")
    if report and Path(report).suffix.lower() not in {".html", ".htm"}:
        raise InputError(f"--report names an .html file, not {report}")
    given = {name: value for name, value in fields.items() if value is not None}
    settings = as_options(options, given | ({"details": True} if report else {}))
    if labels is None:
        settings = as_options(settings, {"find": True, "unit": "word"})
    others = [Path(also)] if isinstance(also, str | os.PathLike) else [Path(path) for path in also]
    text = settings.text if "text" in settings.model_fields_set else None

    with ExitStack() as stack:
        backend = refiner or stack.enter_context(open_backend(models, triton, url, threads))
        job = Job(
            Path(images),
            None if labels is None else Path(labels),
            Path(out),
            settings,
            text=text,
            source=source,
            to=to,
            min_quality=min_quality,
            also=others,
            only_reliable=only_reliable,
            overwrite=overwrite,
        )
        total = len(job.files) if job.files[0].format.per_image else len(job.index.names)
        shown: dict[str, Any] = {"total": total, "unit": "image", "disable": None if progress else True}
        if ray:
            from boxadjuster.jobs.ray_data import fill_journal

            with tqdm(desc="on Ray", **shown) as bar:
                fill_journal(job, backend.model_version(), ray, Path(models) if models else None, triton, bar.update)
        with tqdm(desc="refining", **shown) as bar:
            summary = job.run(backend, bar.update)

    summary.out, summary.log = Path(out), job.destination.log
    if crops:
        from boxadjuster.jobs.crops import write_crops

        summary.crops = job.destination.folder / CROPS_NAME
        summary.counts["crops"] = write_crops(summary.log, job.index.root, summary.crops)
    if report:
        from boxadjuster.jobs.report import write_report

        summary.report = Path(report)
        write_report(summary.log, job.index.root, summary.report)
    return summary
