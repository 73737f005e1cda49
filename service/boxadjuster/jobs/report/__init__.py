"""The HTML report on a job."""

from boxadjuster.jobs.report.page import write_report

__all__ = ["write_report"]
