"""The HTML report on a job."""

from boxadjuster.jobs.report.page import report_writer

__all__ = ["report_writer"]
