"""A run folder's report.html and its figures."""

from pathlib import Path


def write_report(folder: Path) -> Path:
    """Write report.html and figures/ from the files in ``folder``."""
    # Imported here so that the names of metrics can be had without matplotlib.
    from graphpath.report.page import write_page

    return write_page(Path(folder))
