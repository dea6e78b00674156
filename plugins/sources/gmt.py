"""Any collection of gene sets in the GMT format, such as MSigDB's."""

from pathlib import Path

from graphpath.data import PathwayNetwork
from graphpath.data.gene_sets import set_columns, weight_column
from graphpath.errors import InputError
from graphpath.files import is_missing, read_header, read_table, to_numbers
from graphpath.plugin import Context, PathwaySource, Register, hookimpl
from graphpath_plugins.sources.gene_sets import EdgeOptions, joined, network_of, read_gmt


def load(location: str | None, options: EdgeOptions, context: Context) -> PathwayNetwork:
    if location is None:
        raise InputError("The source 'gmt' needs a file of gene sets. Add --pathways FILE.gmt.")
    path = context.locate(location, check=lambda path: _is_long(path) or read_gmt(path))
    if _is_long(path):
        table = read_table(path)
        for column in weight_column(table):
            table[column] = to_numbers(table[column], path)
        return joined(table.mask(table.apply(is_missing)), None, options, context)
    sets = read_gmt(path)
    return network_of([(each.name, each.name) for each in sets], sets, options, context)


def _is_long(path: Path) -> bool:
    try:
        return bool(set_columns(read_header(path)))
    except InputError:  # a GMT's lines need not make a table
        return False


@hookimpl
def register_sources(register: Register) -> None:
    summary = "Gene sets from a GMT, a GMX or a long table, joined by overlap or by an edge file"
    register(PathwaySource("gmt", summary, load, EdgeOptions))
