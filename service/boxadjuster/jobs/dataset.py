"""`refine_dataset`: all that `boxadjuster refine` does, as one call."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from tqdm import tqdm

from boxadjuster.jobs.crops import CropSettings
from boxadjuster.jobs.job import Job
from boxadjuster.jobs.summary import Summary
from boxadjuster.refinement.refiner import Refiner
from boxadjuster_client import Backend, Client, InputError, Options
from boxadjuster_client.formats import FORMATS
from boxadjuster_client.schemas import as_options

Place: TypeAlias = str | os.PathLike[str]


def open_backend(
    models: Place | None, triton: str | None, url: str | None, threads: int | None = None, processes: bool = False
) -> Backend:
    if not url:
        return Refiner(models, triton, threads=threads, processes=processes)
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
    classes: Sequence[str] | str = (),
    annotations: Place | None = None,
    also: Sequence[Place] | Place = (),
    min_quality: float = 0,
    only_reliable: bool = False,
    overwrite: bool = False,
    report: Place | None = None,
    crops: bool = False,
    lmdb: bool = False,
    charset: Place | None = None,
    val: float = 0,
    seed: int = 0,
    refiner: Backend | None = None,
    models: Place | None = None,
    triton: str | None = None,
    url: str | None = None,
    ray: str | None = None,
    threads: int | None = None,
    processes: bool = False,
    progress: bool = False,
    **fields: Any,
) -> Summary:
    """Refines the label files of a folder of images into `out`, and resumes what an earlier call left there.

    The arguments are the command's, with `source` for `--from`; other keywords are `Options` fields. `refiner` is an
    open `Refiner` or `Client` to use. A bad image or label file does not raise: it is named in the summary's `errors`.
    """
    for option, name, known in (
        ("--to", to, [name for name, kind in FORMATS.items() if kind.writable]),
        ("--from", source, [name for name, kind in FORMATS.items() if kind.readable]),
    ):
        if name and name not in known:
            raise InputError(f"{option} takes one of {', '.join(known)}, not {name!r}")
    if url and ray:
        raise InputError("--url uses the service's own models, so it does not go with --ray")
    if refiner and (models or triton or url or ray):
        raise InputError("a refiner has its own models, so it does not go with models, triton, url or ray")
    if report and Path(report).suffix.lower() not in {".html", ".htm"}:
        raise InputError(f"--report names an .html file, not {report}")
    if not 0 <= val < 1:
        raise InputError(f"--val is a share of the images, from 0 to below 1, not {val}")
    settings = as_options(options, {name: value for name, value in fields.items() if value is not None})
    if labels is None:
        settings = as_options(settings, {"find": True, "unit": "word"})
    job = Job(
        Path(images),
        None if labels is None else Path(labels),
        Path(out),
        settings,
        text=settings.text if "text" in settings.model_fields_set else None,
        source=source,
        to=to,
        also=[Path(path) for path in ([also] if isinstance(also, str | os.PathLike) else also)],
        overwrite=overwrite,
        classes=(classes,) if isinstance(classes, str) else tuple(classes),
        annotations=os.path.abspath(annotations) if annotations else "",
        min_quality=min_quality,
        only_reliable=only_reliable,
        val=val,
        seed=seed,
        report=os.fspath(report or ""),
        crops=asdict(CropSettings.checked(lmdb, charset)) if crops or lmdb or charset else None,
    )
    total = len(job.files) if job.files[0].format.per_image else len(job.index.names)
    with ExitStack() as stack:
        backend = refiner or stack.enter_context(open_backend(models, triton, url, threads, processes))
        bar = partial(tqdm, total=total, unit="image", disable=None if progress else True)
        prefill = None
        if ray:
            from boxadjuster.jobs.ray_data import fill_journal

            prefill = partial(
                fill_journal,
                index=job.index,
                address=ray,
                models=Path(models) if models else None,
                triton=triton,
                on_image=stack.enter_context(bar(desc="on Ray")).update,
            )
        return job.run(backend, stack.enter_context(bar(desc="refining")).update, prefill)
