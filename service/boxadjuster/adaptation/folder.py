"""The folder of a run: making sure that it is this run's, and saving a spotter there whole or not at all."""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from boxadjuster.adaptation.protocol import Adaptable
from boxadjuster.datasets.guard import Guard
from boxadjuster.datasets.images import ImageIndex
from boxadjuster_client import InputError
from boxadjuster_client.files import replacing, staged


def claim(out: Path, index: ImageIndex, settings: Mapping[str, object]) -> Guard:
    """Makes sure that `out` is new, or holds a run on the same images with the same settings. Returns its lock."""
    files = (name for name in index.names if (index.root / name).exists())  # not their later pages
    sizes = b"".join(os.fsencode(f"{name}/{(index.root / name).stat().st_size}/") for name in files)
    settings, path = {"images": hashlib.sha256(sizes).hexdigest(), **settings}, out / "boxadjuster-run.json"
    if path.exists():
        saved = json.loads(path.read_bytes())
        if changed := [name for name, value in settings.items() if saved.get(name, value) != value]:
            raise InputError(f"{out} holds a run that differs in its {' and '.join(changed)}: choose a new folder")
    elif out.exists() and any(out.iterdir()):
        raise InputError(f"--out would overwrite what is in {out}: choose a new folder")
    else:
        with replacing(path) as file:
            json.dump(settings, file)
    return Guard(out, out / ".boxadjuster", overwrite=False)


def digest(weights: Path) -> str:
    """Of a file, or of all the files in a folder."""
    if not weights.exists():
        raise InputError(f"{weights} does not exist")
    total = hashlib.sha256()
    for path in filter(Path.is_file, [weights, *sorted(weights.rglob("*"))]):
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()


def save(spotter: Adaptable, folder: Path) -> None:
    with staged(folder) as partial:
        shutil.rmtree(partial, ignore_errors=True)  # of a killed run
        partial.mkdir()
        spotter.save(partial)
