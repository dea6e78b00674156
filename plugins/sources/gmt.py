"""Any collection of gene sets in the GMT format, such as MSigDB's."""

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError
from graphpath.plugin import Context, PathwaySource, Register, hookimpl
from graphpath_plugins.sources.gene_sets import EdgeOptions, network_of, read_gmt


def load(location: str | None, options: EdgeOptions, context: Context) -> PathwayNetwork:
    if location is None:
        raise InputError("The source 'gmt' needs a file of gene sets. Add --pathways FILE.gmt.")
    sets = read_gmt(context.locate(location, check=read_gmt))
    return network_of([(each.name, each.name) for each in sets], sets, options, context)


@hookimpl
def register_sources(register: Register) -> None:
    summary = "Gene sets from a GMT or GMX file, joined by overlap or by an edge file"
    register(PathwaySource("gmt", summary, load, EdgeOptions))
