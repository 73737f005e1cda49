"""Which file each page is written to, and the check that none of them is the user's."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from boxadjuster.datasets.images import ImageIndex, bare
from boxadjuster_client import InputError
from boxadjuster_client.formats import FORMATS, Format, LabelFile
from boxadjuster_client.formats.registry import JOURNAL_NAME, LOG_NAME


class Destination:
    def __init__(self, out: Path, files: list[LabelFile], index: ImageIndex, to: str | None, overwrite: bool) -> None:
        self._to = to
        names = set(self._planned(files, index))
        names_a_file = out.suffix.lower() in {".json", ".txt", ".xml"} and not out.is_dir()
        if names_a_file and len(names) > 1:
            raise InputError(f"{out} names one file, but these labels make {len(names)}: name a folder")
        self.folder, self._single = (out.parent, out.name) if names_a_file else (out, "")
        prefix = f"{self._single}." if self._single else ""
        self.log, self.unfinished = self.folder / f"{prefix}{LOG_NAME}", self.folder / f"{prefix}{JOURNAL_NAME}"
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, not a folder")

        ours = overwrite or self.log.exists() or self.unfinished.exists()
        taken = [path for name in sorted(names) if os.path.lexists(path := f"{self.folder}/{self._single or name}")]
        inputs = {os.path.realpath(file.path) for file in files} if taken else set()
        for path in taken:
            if os.path.realpath(path) in inputs:
                raise InputError(f"--out would overwrite the input file {path}: choose another folder")
            if not ours:
                raise InputError(
                    f"--out would overwrite {path}, which boxadjuster did not write: choose another folder"
                )

    def format_for(self, file: LabelFile) -> Format:
        name = self._to or file.format.written_as
        return FORMATS[name] if name else file.format

    def converts(self, file: LabelFile) -> bool:
        return self.format_for(file) is not file.format

    def name_for(self, file: LabelFile, image: str) -> str:
        kind = self.format_for(file)
        if not self.converts(file) or (kind.per_image and kind.name == file.format.written_as):
            return file.name
        if not kind.per_image:
            return kind.file_name
        path = PurePosixPath(image)
        return str(path.parent / kind.file_name.format(stem=bare(path.name)))

    def path_for(self, name: str) -> Path:
        return self.folder / (self._single or name)

    def _planned(self, files: list[LabelFile], index: ImageIndex) -> Iterator[str]:
        by_image = None
        for file in files:
            if self.name_for(file, "a") == self.name_for(file, "b"):
                yield self.name_for(file, "a")
            else:
                by_image = file
        if by_image:
            yield from (self.name_for(by_image, image) for image in index.names)
