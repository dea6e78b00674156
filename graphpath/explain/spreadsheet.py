"""Reading a run's tables."""

from graphpath.files.spreadsheet import read_csv

__all__ = ["read_csv"]
