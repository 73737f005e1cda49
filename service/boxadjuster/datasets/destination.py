"""The names of the files in OUT, and the check that none of them is an input."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from boxadjuster.datasets.images import bare
from boxadjuster_client import InputError
from boxadjuster_client.formats import FORMATS, Format, LabelFile
from boxadjuster_client.formats.registry import CROPS_NAME, JOURNAL_NAME, LOG_NAME


class Layout:
    """OUT is a folder, or names the one label file. Then the other files stand beside it, with its name in front."""

    def __init__(self, out: Path) -> None:
        names_a_file = out.suffix.lower() in {".json", ".txt", ".xml", ".hocr"} and not out.is_dir()
        self.out = out
        self.folder, self.single = (out.parent, out.name) if names_a_file else (out, "")
        prefix = f"{self.single}." if self.single else ""
        self.log, self.unfinished = self.folder / f"{prefix}{LOG_NAME}", self.folder / f"{prefix}{JOURNAL_NAME}"
        self.corrections = self.folder / f"{prefix}boxadjuster-corrections.jsonl"
        self.home = self.folder / f".{prefix}boxadjuster"

    def crops_of(self, part: str = "") -> Path:
        return self.folder / part / CROPS_NAME


class Destination(Layout):
    def __init__(self, out: Path, to: str | None) -> None:
        super().__init__(out)
        self._to = to
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, not a folder")

    def format_for(self, file: LabelFile) -> Format:
        name = self._to or file.format.written_as
        if name == "label-studio-min" != file.format.name:  # it has only the full form for new tasks
            name = "label-studio"
        return FORMATS[name] if name else file.format

    def converts(self, file: LabelFile) -> bool:
        return self.format_for(file) is not file.format

    def name_for(self, file: LabelFile, image: str) -> str:
        return self.single or self._own_name(file, image)

    def _own_name(self, file: LabelFile, image: str) -> str:
        kind = self.format_for(file)
        if not self.converts(file) or (kind.per_image and kind.name == file.format.written_as):
            return file.name
        if not kind.per_image:
            return kind.file_name
        path = PurePosixPath(image)
        return str(path.parent / kind.file_name.format(stem=bare(path.name)))

    def plan(
        self, files: list[LabelFile], images: list[str], parts: tuple[str, ...], other_inputs: Iterable[Path]
    ) -> dict[str, Format]:
        """The label files that a job may write, each in the folder of each part."""
        planned = dict(self._planned(files, images))
        if self.single and (count := len(planned) * len(parts)) > 1:
            raise InputError(f"{self.out} names one file, but these labels make {count}: name a folder")
        planned = {posixpath.join(p, self.single or name): kind for p in parts for name, kind in planned.items()}
        taken = [path for name in planned if os.path.lexists(path := f"{self.folder}/{name}")]
        inputs = set(map(os.path.realpath, [*(file.path for file in files), *other_inputs])) if taken else set()
        for path in taken:
            if os.path.realpath(path) in inputs:
                raise InputError(f"--out would overwrite the input file {path}: choose another folder")
        return planned

    def _planned(self, files: list[LabelFile], images: list[str]) -> Iterator[tuple[str, Format]]:
        by_image = None
        for file in files:
            if (name := self._own_name(file, "a")) == self._own_name(file, "b"):
                yield name, self.format_for(file)
            else:
                by_image = file
        if by_image:
            yield from ((self._own_name(by_image, image), self.format_for(by_image)) for image in images)
