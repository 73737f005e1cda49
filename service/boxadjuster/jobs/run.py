"""What earlier runs left in OUT: the log, where each of its lines came from, and the last run's settings."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from boxadjuster.datasets.destination import Layout
from boxadjuster.datasets.ledger import Ledger
from boxadjuster.jobs.log import Entry, Indexes, Logged, Place, lines_of, record_at
from boxadjuster.jobs.upgrade import Recognition
from boxadjuster_client import InputError
from boxadjuster_client.formats import FORMATS, Format, ReadOptions
from boxadjuster_client.schemas import Unit
from boxadjuster_client.store import Record


@dataclass(frozen=True)
class Settings:
    """What it takes to write OUT again without the command that made it."""

    images: str = ""
    labels: str = ""
    unit: Unit = "keep"
    classes: tuple[str, ...] = ()
    annotations: str = ""
    min_quality: float = 0
    only_reliable: bool = False
    val: float = 0
    seed: int = 0
    report: str = ""  # as the ledger names it
    crops: dict[str, Any] | None = None

    @property
    def parts(self) -> tuple[str, ...]:
        return ("train", "val") if self.val else ("",)

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(self.unit, tuple(self.classes), Path(self.annotations) if self.annotations else None)


@dataclass
class Run:
    log: Path
    settings: Settings = field(default_factory=Settings)
    places: dict[Entry, Place] = field(default_factory=dict)  # of each entry's line, in the log's order

    @classmethod
    def of(cls, layout: Layout, ledger: Ledger) -> Self:
        """With no entries if the log is not as the ledger has it."""
        run = cls(layout.log, Settings(**ledger.notes.get("settings", {})))
        if ledger.notes and ledger.state(layout.log.name) == "ours":
            entries = (Entry(**fields) for fields in ledger.notes["entries"])
            run.places = {entry: place for entry, (place, _) in zip(entries, lines_of(layout.log), strict=True)}
        return run

    @classmethod
    def open(cls, out: Path, images: Path | None = None) -> Self:
        """A finished OUT, for reading. `images` takes the place of the IMAGES that it was made from."""
        layout = Layout(out)
        if not layout.log.is_file():
            raise InputError(f"{out} is not the OUT of a finished `boxadjuster refine`: {layout.log} is missing")
        ledger = Ledger(layout.folder, layout.home)
        run = cls.of(layout, ledger) if ledger.notes else cls(layout.log, places=Recognition(layout, {}).places)
        if not run.places:
            raise InputError(f"{layout.log} is not as a finished run left it: run `boxadjuster refine` again")
        if images:
            run.settings = replace(run.settings, images=str(images))
            for entry in run.places:
                entry.images = ""
        elif not run.settings.images:
            raise InputError(f"{out} does not say where its images are: name them, or run `boxadjuster refine` again")
        return run

    @property
    def min_quality(self) -> float:
        return self.settings.min_quality

    @property
    def only_reliable(self) -> bool:
        return self.settings.only_reliable

    @property
    def formats(self) -> set[Format]:
        return {FORMATS[entry.format] for entry in self.places if entry.format}

    def record(self, entry: Entry) -> Record:
        return record_at(self.log, self.places[entry])

    def logged(self) -> Iterator[Logged]:
        indexes = Indexes(self.settings.images)
        return (Logged(entry, self.record(entry), indexes) for entry in self.places)
