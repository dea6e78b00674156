"""The pages that a reader opens, and their figures."""

from graphpath.report import plots
from graphpath.report.page import summary_html, write_patients, write_report

__all__ = ["plots", "summary_html", "write_patients", "write_report"]
