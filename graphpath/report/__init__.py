"""A run folder's report.html and its figures."""

from graphpath.report.page import write_report

__all__ = ["write_report"]
