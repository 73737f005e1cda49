"""Fills a job's journal from a Ray cluster. The job then writes its files as it would after any interruption."""

import logging
from collections.abc import Callable, Iterable
from copy import copy
from itertools import islice
from pathlib import Path
from typing import Any

import ray

from boxadjuster.datasets.images import ImageIndex
from boxadjuster.jobs.job import Item
from boxadjuster.models.repository import ModelError
from boxadjuster.refinement.refiner import Refiner
from boxadjuster_client import BoxAdjusterError, InputError, Options
from boxadjuster_client.schemas import BOXES
from boxadjuster_client.store import Record, ResultStore

_IMAGES_IN_A_WAVE = 50_000
_IMAGES_IN_A_BLOCK = 32


class _Worker:
    def __init__(self, images: ImageIndex, models: Path | None, triton: str | None) -> None:
        self._images, self._refiner = images, Refiner(models, triton, threads=1)

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[str]]:
        if (version := batch["version"][0]) != self._refiner.model_version():
            raise ModelError(
                f"a Ray worker has the models {self._refiner.model_version()}, but the job wants {version}"
            )
        started = []
        for key, image, boxes, options in zip(
            batch["key"], batch["image"], batch["boxes"], batch["options"], strict=True
        ):
            fields = {
                "key": key,
                "image": "",
                "boxes": BOXES.validate_json(boxes),
                "options": Options.model_validate_json(options),
            }
            started.append((fields, self._refiner.submit(self._images.read(image), fields["boxes"], fields["options"])))
        # A bad image gets no line; the job meets it again, and reports it.
        failed = [isinstance(future.exception(), InputError) for _, future in started]
        return {
            "line": [
                "" if bad else Record(**f, result=r.result()).line()
                for (f, r), bad in zip(started, failed, strict=True)
            ]
        }


def fill_journal(
    items: Iterable[Item],
    journal: ResultStore,
    version: str,
    *,
    index: ImageIndex,
    address: str,
    models: Path | None,
    triton: str | None,
    on_image: Callable[[], object],
) -> None:
    """Every node must see the images, and the model repository if there is one, at the same paths."""
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, include_dashboard=False)
    except (ConnectionError, ValueError) as error:
        raise BoxAdjusterError(f"cannot join the Ray cluster at {address}: {error}") from None
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    cores, images = max(int(ray.cluster_resources().get("CPU", 1)), 1), copy(index)
    images.root = images.root.resolve()
    try:
        rows = (
            {
                "key": item.key,
                "image": item.stop.image,
                "boxes": BOXES.dump_json(item.boxes).decode(),
                "options": item.options.model_dump_json(),
                "version": version,
            }
            for item in items
        )
        while wave := list(islice(rows, _IMAGES_IN_A_WAVE)):
            blocks = -(-len(wave) // _IMAGES_IN_A_BLOCK)
            refined = ray.data.from_items(wave, override_num_blocks=blocks).map_batches(
                _Worker,
                fn_constructor_args=(images, models and models.resolve(), triton),
                batch_size=None,
                compute=ray.data.ActorPoolStrategy(
                    min_size=1, max_size=min(cores, blocks), initial_size=min(cores, blocks)
                ),
                num_cpus=1,
            )
            for row in refined.iter_rows():
                journal.add(row["line"])
                on_image()
    except ray.exceptions.RayError as error:
        raise BoxAdjusterError(f"a Ray worker failed: {str(error).strip().splitlines()[-1]}") from None
    finally:
        ray.shutdown()
