"""`store_corrections`: puts a reviewer's boxes into a finished OUT, with no model run."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from boxadjuster.datasets.destination import Layout
from boxadjuster.jobs.corrections import Corrected, Correction, reviewed
from boxadjuster.jobs.label_files import Outcome
from boxadjuster.jobs.log import Entry, logged_name
from boxadjuster.jobs.output import Output, Scope, open_output
from boxadjuster.jobs.run import Run
from boxadjuster.jobs.summary import Summary
from boxadjuster_client import InputError
from boxadjuster_client.formats import FORMATS, LabelFile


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
                if entry.digest in ("", correction.digest):
                    record = reviewed(output.earlier.record(entry), correction.boxes)
                    output.corrections.add(Corrected(entry.image, correction.digest, entry.file, "", False, record))
                    outputs.add(entry.output)
                else:
                    summary.errors.append(f"{entry.image} has changed since, so its correction is not stored")
        groups = groupby(entries, lambda entry: entry.output)
        output.write((each for name, group in groups for each in _again(output, [*group], name in outputs)), Scope())
        summary.carried.clear()
        output.commit()
    return summary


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
    if not waiting.keys() & {page.image for page in pages}:
        raise InputError(f"{file.path} has changed since {first.output} was made from it: refine it again")
    for page in pages:
        if entry := waiting.pop(page.image, None):
            yield output.carried(entry, None, file, page)
        elif output.was_unrefined(file, page):
            yield Outcome(replace(first, page=page.image, left_out=False), None, file, page)
