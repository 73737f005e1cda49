"""OUT while a run writes to it. What the run does not refine again is carried over from the earlier ones."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import chain, groupby
from typing import TextIO

from boxadjuster.datasets.destination import Layout
from boxadjuster.datasets.guard import Files, Guard
from boxadjuster.datasets.ledger import NEW
from boxadjuster.jobs.corrections import Corrected, Corrections
from boxadjuster.jobs.edits import Edits
from boxadjuster.jobs.extras import Extras
from boxadjuster.jobs.label_files import Outcome, ignore_unfit, ignore_unreliable, write_label_file
from boxadjuster.jobs.log import Entry, Indexes, images_in, name_of
from boxadjuster.jobs.run import Run, Settings
from boxadjuster.jobs.summary import Summary
from boxadjuster.jobs.upgrade import Recognition
from boxadjuster_client import InputError, Options
from boxadjuster_client.formats import FORMATS, Format, LabelFile, Page


@dataclass(frozen=True)
class Scope:
    """What a run knows of the earlier images that it does not come to."""

    removed: Callable[[Entry], bool] = lambda entry: False  # from the inputs
    coming: Callable[[Entry], bool] = lambda entry: False  # later in this run


@contextmanager
def open_output(
    layout: Layout,
    summary: Summary,
    overwrite: bool,
    settings: Settings | None = None,
    planned: dict[str, Format] | None = None,
) -> Iterator["Output"]:
    """Without `settings`, the last run's hold."""
    with Guard(layout.folder, layout.home, overwrite) as guard:
        try:
            yield Output(layout, guard, summary, settings, planned or {})
        finally:
            if layout.unfinished.is_file() and not layout.unfinished.stat().st_size:
                layout.unfinished.unlink()


class Output:
    def __init__(
        self, layout: Layout, guard: Guard, summary: Summary, settings: Settings | None, planned: dict[str, Format]
    ) -> None:
        self._layout, self._guard, self._summary = layout, guard, summary
        self.earlier = Run.of(layout, guard)
        self.settings = settings or self.earlier.settings
        if not guard.notes and (layout.log.exists() or not guard.written):
            recognition = Recognition(layout, planned, self.settings.reading)
            recognition.hand_to(guard, self.settings.report)
            self.earlier.places = recognition.places
        if not self.earlier.places and not guard.overwrite and guard.state(layout.log.name) == "changed":
            raise InputError(f"{layout.log} has been changed: restore or delete it, or give --overwrite")
        self._extras = Extras(layout, guard, self.settings)
        for name in (*planned, layout.log.name):
            guard.refuse_foreign(name)

        self.corrections = Corrections(layout.corrections)
        self._edits = Edits(guard, self.earlier, self.corrections, [] if guard.overwrite else summary.errors)
        self._by_image, self._by_output = defaultdict[str, list[Entry]](list), defaultdict[str, list[Entry]](list)
        for entry in self.earlier.places:
            self._by_image[entry.image].append(entry)
            self._by_output[entry.output].append(entry)
        self._entries: list[Entry] = []
        self._done: dict[str, Entry] = {}  # by image
        self._refined: set[str] = set()  # by this run, as the log names them
        self._rewritten: set[str] = set()
        self._was_unrefined = {tuple(pair) for pair in guard.notes.get("unrefined", ())}
        self._unrefined: list[tuple[str, str]] = []  # the pages that were copied as they came, with their files
        self.indexes = Indexes(self.settings.images)

    def entries_of(self, image: str) -> list[Entry]:
        return self._by_image.get(image, [])

    def last_of(self, image: str, file: str) -> Entry | None:
        entries = self.entries_of(image)
        return next((entry for entry in entries if entry.file == file), entries[0] if entries else None)

    def was_unrefined(self, file: LabelFile, page: Page) -> bool:
        return (file.name, name_of(page)) in self._was_unrefined

    def carried(
        self, last: Entry, place: Entry | None = None, file: LabelFile | None = None, page: Page | None = None
    ) -> Outcome:
        """An earlier result, written where it was or where `place` says."""
        entry = replace(
            place or last,
            **{name: getattr(last, name) for name in ("digest", "images", "left_out", "corrected", "shown")},
        )
        if corrected := self.corrections.new.get((last.image, last.file)):
            return replace(self._corrected(corrected, entry, file, page), carried=True)
        return Outcome(entry, self.earlier.record(last), file, page, carried=True, stays=entry.output == last.output)

    def corrected_for(
        self, entry: Entry, options: Options, files: Collection[str], file: LabelFile | None, page: Page
    ) -> Outcome | None:
        """What takes the place of a model run, if a person has corrected the image."""
        corrected = self.corrections.find(entry.image, entry.file, files)
        while corrected and corrected.edit_of and self._guard.overwrite:
            self.corrections.forget(corrected)
            corrected = self.corrections.find(entry.image, entry.file, files)
        if not corrected:
            return None
        if corrected.digest not in ("", entry.digest) or corrected.record.options.pixels != options.pixels:
            remedy = "give --overwrite" if corrected.edit_of else f"delete its line in {self._layout.corrections}"
            raise InputError(
                f"a person corrected it, but the image or --pixels has changed since; to redo it, {remedy}"
            )
        return self._corrected(
            replace(corrected, record=corrected.record.model_copy(update={"options": options})), entry, file, page
        )

    def _corrected(self, corrected: Corrected, entry: Entry, file: LabelFile | None, page: Page | None) -> Outcome:
        record = corrected.record.model_copy(deep=True)
        in_place = corrected.edit_of == entry.output and FORMATS[entry.format].per_image
        if self.settings.only_reliable and not in_place:
            ignore_unreliable(record.result)
        return Outcome(replace(entry, corrected=True, left_out=corrected.left_out), record, file, page)

    def write(self, outcomes: Iterable[Outcome], scope: Scope) -> None:
        """Stages the label files and the log. The outcomes of one file come together."""
        with Files(self._guard, "log").text(self._layout.log) as log:
            names = set[str]()
            for name, group in groupby(outcomes, lambda outcome: outcome.entry.output):
                rest = iter(group)
                if name not in names:
                    names.add(name)
                    self._write_file(name, rest, log, scope)
                for outcome in rest:
                    self._summary.errors.append(f"{outcome.entry.file}: other labels were already written to {name}")
            for last in self.earlier.places:
                if self._lives_on(last, scope) and last.output not in self._rewritten:
                    self._log(self.carried(last), log)
        self._clear_away(scope)

    def _lives_on(self, last: Entry, scope: Scope) -> bool:
        return last.image not in self._done and not scope.removed(last)

    def _log(self, outcome: Outcome, log: TextIO) -> None:
        if outcome.record:
            self._summary.counts["unfit"] += ignore_unfit(outcome)
            log.write(outcome.line or outcome.record.line())
            self._entries.append(outcome.entry)
            self._done[outcome.entry.image] = outcome.entry
            self._summary.add(outcome.entry, outcome.record)
            if outcome.carried:
                self._summary.carried.append(outcome.entry.image)
            else:
                self._refined.add(outcome.record.image)
        else:
            self._unrefined.append((outcome.entry.file, outcome.entry.page))

    def _write_file(self, name: str, outcomes: Iterator[Outcome], log: TextIO, scope: Scope) -> None:
        """Takes all of `outcomes`, or only the first for a format with a file for each image."""
        guard, first = self._guard, next(outcomes)
        if first.frozen:
            guard.keep(name)
            for outcome in chain([first], outcomes):
                self._log(outcome, log)
            return
        kind, as_edited = FORMATS[first.entry.format], name in self._edits.files and not guard.overwrite
        self._rewritten.add(name)

        def all_of_them() -> Iterator[Outcome]:
            nonlocal as_edited
            earlier = (
                self.carried(last, replace(last, format=kind.name))
                for last in self._by_output.get(name, ())
                if self._lives_on(last, scope) and not scope.coming(last)
            )
            for outcome in [first] if kind.per_image else chain([first], outcomes, earlier):
                self._log(outcome, log)
                as_edited = as_edited and (not outcome.record or self._edits.holds(outcome.entry, outcome.record))
                yield outcome

        if kind.per_image and (first.entry.left_out or (first.stays and guard.keep(name))):
            self._log(first, log)
            if first.entry.left_out:
                guard.remove(name)
            return
        write_label_file(guard, name, kind, first.file, all_of_them(), self.indexes)
        if as_edited:
            guard.leave(name)
        elif not self.earlier.places:  # there are no good results yet that a failure would have to leave whole
            guard.publish(name)

    def _clear_away(self, scope: Scope) -> None:
        """The files of removed inputs go, as do those of images that now have another input file or part."""
        used = {entry.output for entry in self._entries}
        for name, entries in self._by_output.items():
            gone = [last.image for last in entries if last.image not in self._done and scope.removed(last)]
            moved = [
                last
                for last in entries
                if (now := self._done.get(last.image)) and (now.name == last.name or scope.removed(last))
            ]
            self._summary.removed += gone
            if name not in used and len(gone) + len(moved) == len(entries):
                self._guard.remove(name)
                Files(self._guard, f"images of {name}").remove_the_rest()

    def _end_journal(self) -> None:
        """A look at a few images must not cost an interrupted job its results."""
        if (path := self._layout.unfinished).exists():
            others = {image for image, _ in images_in(path)} - self._refined
            if len(others) <= len(self._refined):
                path.unlink()

    def commit(self) -> None:
        """Writes the crops and the report from the staged log, and puts everything in place."""
        guard, layout, summary = self._guard, self._layout, self._summary
        extras = self._extras.write(self._entries, self.indexes, summary)
        if self.corrections.changed:
            guard.claim(layout.corrections.name, "corrections", self.corrections.digest)
            with Files(guard, "corrections").text(layout.corrections) as file:
                file.writelines(self.corrections.lines())
        files = {entry.file for entry in self._entries if entry.output not in self._rewritten}
        notes = {
            "settings": asdict(self.settings),
            "entries": [vars(entry) for entry in self._entries],
            "seen": {} if guard.overwrite else self._edits.seen,
            "unrefined": sorted({*self._unrefined, *(pair for pair in self._was_unrefined if pair[0] in files)}),
            "extras": extras,
        }
        for name in guard.commit(notes):
            path = layout.folder / name
            if name + NEW in guard.kept:
                summary.errors.append(f"{path} and {path.name}{NEW} have somebody's changes: neither is up to date")
                continue
            merged = name in self._edits.files and any(e.corrected and e.output == name for e in self._entries)
            summary.errors.append(
                f"{path} has somebody's changes, so it is left as it is, and the new version is {path.name}{NEW}."
                + (" That has the changed rows too: move it over the other." if merged else " Merge the two by hand.")
                + " --overwrite discards the changes."
            )
        self._end_journal()
        summary.edited = sorted(guard.kept)
        used = {entry.output for entry in self._entries} | guard.kept | {name + NEW for name in guard.kept}
        summary.left_over += [name for name in guard.names("labels") if name not in used and guard.keep(name)]
