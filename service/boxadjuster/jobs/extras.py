"""Writes the crops and the report in one pass over the log, so that they share each image's decoding."""

from contextlib import ExitStack

from boxadjuster.datasets.destination import Layout
from boxadjuster.datasets.guard import Files, Guard
from boxadjuster.jobs.crops import LISTS, CropSettings, crop_writer
from boxadjuster.jobs.log import Entry, Indexes, Logged, read_log
from boxadjuster.jobs.report import report_writer
from boxadjuster.jobs.run import Settings
from boxadjuster.jobs.summary import Summary
from boxadjuster_client.formats import FORMATS
from boxadjuster_client.formats.registry import CROPS_NAME


class Extras:
    def __init__(self, layout: Layout, guard: Guard, settings: Settings) -> None:
        """Refuses now what would be refused after the work."""
        self._layout, self._guard, self._settings = layout, guard, settings
        if settings.report:
            guard.refuse_foreign(settings.report)
        if settings.crops is not None:
            for part in settings.parts:
                for name in LISTS:
                    guard.refuse_foreign(guard.name_of(layout.crops_of(part) / name))

    def write(self, entries: list[Entry], indexes: Indexes, summary: Summary) -> dict[str, str]:
        """Returns, for each group of files, the digest of the log that it was made from."""
        layout, guard, settings, groups = self._layout, self._guard, self._settings, []
        log, digest = guard.waiting(layout.log.name)
        with ExitStack() as stack:
            crops = {}
            if settings.crops is not None:
                summary.crops, options = layout.crops_of("*" if settings.val else ""), CropSettings(**settings.crops)
                groups.append(files := Files(guard, "crops"))
                for part in settings.parts:
                    writer = crop_writer(files, layout.crops_of(part), options, summary.counts)
                    crops[part] = stack.enter_context(writer)
            report = None
            if settings.report:
                summary.report = layout.folder / settings.report
                groups.append(files := Files(guard, f"report {settings.report}"))
                writer = report_writer(
                    files,
                    summary.report,
                    min_quality=settings.min_quality,
                    only_reliable=settings.only_reliable,
                    marks_ignored=all(FORMATS[entry.format].ignore_mark for entry in entries if entry.format),
                )
                report = stack.enter_context(writer)
            for entry, record in zip(entries, read_log(log), strict=True) if groups else ():
                logged = Logged(entry, record, indexes)
                if entry.part in crops:
                    crops[entry.part](logged)
                if report:
                    report(logged)
                summary.unseen += [entry.image] if logged.was_missed else []
        for files in groups:
            files.remove_the_rest()
        made_from = guard.notes.get("extras", {}) | {files.group: digest for files in groups}
        for group in sorted({written.group for written in guard.written.values()}):
            kind, _, name = group.partition(" ")
            name = name or next(iter(guard.names(group))).rpartition(CROPS_NAME)[0] + CROPS_NAME
            if kind in {"crops", "report"} and made_from.get(group) != digest and (layout.folder / name).exists():
                summary.left_over.append(name)
        return dict(sorted(made_from.items()))
