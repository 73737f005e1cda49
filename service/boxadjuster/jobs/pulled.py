"""`store_corrections`: puts a reviewer's boxes into a finished OUT, with no model run."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from boxadjuster.datasets.destination import Layout
from boxadjuster.jobs.corrections import Corrected, Correction, reviewed
from boxadjuster.jobs.label_files import Outcome
from boxadjuster.jobs.log import Entry, logged_name, name_of
from boxadjuster.jobs.output import Output, Scope, open_output
from boxadjuster.jobs.run import Run
from boxadjuster.jobs.summary import Summary
from boxadjuster_client import InputError
from boxadjuster_client.formats import FORMATS, LabelFile
from boxadjuster_client.schemas import BOXES


def store_corrections(out: Path, corrections: Iterable[Correction], *, overwrite: bool = False) -> Summary:
    """Writes the label files again, and the last run's crops and report. Later runs keep the corrections."""
    Run.open(out)
    layout = Layout(out)
    summary = Summary(out=out, log=layout.log)
    with open_output(layout, summary, overwrite) as output:
        entries, outputs = list(output.earlier.places), set[str]()
        names = {logged_name(entry.image): entry.image for entry in entries} | {e.image: e.image for e in entries}
        for correction in corrections:
            if not (own := output.entries_of(names.get(correction.image, ""))):
                summary.errors.append(f"{correction.image} is not in {layout.log}, so its correction is not stored")
            for entry in own:
                try:
                    outputs |= {entry.output} if _store(output, entry, correction, overwrite) else set()
                except InputError as error:
                    summary.errors.append(f"{entry.image} {error}")
        groups = groupby((entry for entry in entries if entry.output), lambda entry: entry.output)
        output.write((each for name, group in groups for each in _again(output, [*group], name in outputs)), Scope())
        summary.carried.clear()
        output.commit()
    return summary


def _store(output: Output, entry: Entry, correction: Correction, overwrite: bool) -> bool:
    """Whether it is new. The same review comes again with every pull, and must not undo a later edit."""
    if not entry.output:
        raise InputError("has no label file, so its correction is not stored: refine it again first")
    if entry.digest not in ("", correction.digest):
        raise InputError("has changed since, so its correction is not stored")
    saved, review = output.corrections, hashlib.sha256(BOXES.dump_json(correction.boxes)).hexdigest()[:32]
    if not overwrite:
        if saved.has_review(entry.image, entry.file, review):
            return False
        present = saved.find(entry.image, entry.file)
        if present and present.edit_of and present.record.key != correction.began_from:
            raise InputError("was edited in OUT after it was pushed, so its annotation is not stored: see --overwrite")
    record = reviewed(output.earlier.record(entry), correction.boxes)
    saved.add(Corrected(entry.image, correction.digest, entry.file, record, review=review))
    return True


def _again(output: Output, entries: list[Entry], corrected: bool) -> Iterator[Outcome]:
    """The outcomes of one label file. Its input has the fields that we do not know."""
    first = entries[0]
    if not corrected or first.converted:
        yield from (replace(output.carried(entry), frozen=not corrected) for entry in entries)
        return
    labels = Path(first.labels)
    root = labels if labels.is_dir() else labels.parent
    file = LabelFile(root, first.file, FORMATS[first.format], output.settings.reading)
    try:
        pages = list(file.pages())
    except InputError as error:
        raise InputError(
            f"{first.output} is made from an input that cannot be read: {error}; refine it again"
        ) from None
    waiting = {entry.page: entry for entry in entries}
    if not waiting.keys() & set(map(name_of, pages)):
        raise InputError(f"{file.path} has changed since {first.output} was made from it: refine it again")
    for page in pages:
        if entry := waiting.pop(name_of(page), None):
            yield output.carried(entry, None, file, page)
        elif output.was_unrefined(file, page):
            yield Outcome(replace(first, page=name_of(page), left_out=False), None, file, page)
