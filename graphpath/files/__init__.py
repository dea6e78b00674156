"""Reading users' tables and archives as they come. Every failure is an InputError."""

from graphpath.files.archives import is_archive, unpacked, zip_names
from graphpath.files.arrays import read_arrays, write_arrays
from graphpath.files.frames import InMemory, TableSource
from graphpath.files.limits import check_shape
from graphpath.files.matrices import NumberTable, read_matrix
from graphpath.files.mutations import AlterationList, Panel
from graphpath.files.numbers import is_missing, to_numbers
from graphpath.files.tables import find_column, read_head, read_header, read_table, require_columns
from graphpath.files.tally import Tally
from graphpath.files.text import files_in, iter_lines, read_lines
from graphpath.genes.positions import gene_positions

__all__ = [
    "AlterationList",
    "InMemory",
    "NumberTable",
    "Panel",
    "TableSource",
    "Tally",
    "check_shape",
    "files_in",
    "find_column",
    "gene_positions",
    "is_archive",
    "is_missing",
    "iter_lines",
    "read_arrays",
    "read_head",
    "read_header",
    "read_lines",
    "read_matrix",
    "read_table",
    "require_columns",
    "to_numbers",
    "unpacked",
    "write_arrays",
    "zip_names",
]
