"""A GraphPath source for a flat file of ID, NAME, GENES and LINKS lines."""

from graphpath import InputError, PathwayNetwork
from graphpath.files import read_lines
from graphpath.plugin import Context, Options, PathwaySource, Register, hookimpl


class FlatfileOptions(Options):
    min_genes: int = 1
    """Leave out pathways with fewer genes than this."""


def load(location: str | None, options: FlatfileOptions, context: Context) -> PathwayNetwork:
    if location is None:
        raise InputError("The source 'flatfile' needs --pathways FILE or --pathways URL.")
    path = context.locate(location)  # a local file, or a cached download
    records: dict[str, dict[str, list[str]]] = {}
    for number, line in enumerate(read_lines(path), 1):
        match line.split("#")[0].split():
            case ["ID", id_]:
                record = records.setdefault(id_, {"NAME": [], "GENES": [], "LINKS": []})
            case ["NAME" | "GENES" | "LINKS" as field, *words] if records:
                record[field] += words
            case [_, *_]:
                raise InputError(f"{path}, line {number}: give an ID, then NAME, GENES or LINKS.")
    kept = {id_: r for id_, r in records.items() if len(r["GENES"]) >= options.min_genes}
    context.tell(f"Kept {len(kept)} of the {len(records)} pathways in {location}.")
    dropped = records.keys() - kept.keys()
    return PathwayNetwork(
        pathways=[(id_, " ".join(r["NAME"]) or id_) for id_, r in kept.items()],
        membership=[(id_, gene) for id_, r in kept.items() for gene in r["GENES"]],
        edges=[(id_, to) for id_, r in kept.items() for to in r["LINKS"] if to not in dropped],
    )


@hookimpl
def register_sources(register: Register) -> None:
    register(PathwaySource("flatfile", "Pathways from a flat file", load, FlatfileOptions))
