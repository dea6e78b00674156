"""Which of a table's columns hold its sample ids, and which its genes' names."""

import re
from collections.abc import Collection, Iterable
from itertools import takewhile

import pandas as pd

from graphpath.files import headers
from graphpath.files.headers import names_ids, numbers_rows, says
from graphpath.genes.names import id_kind, is_symbol, is_transcript, listed_genes, spellings
from graphpath.inputs.samples import Joiner

_CELLS_INSPECTED = 500


def likely_sample_ids(table: pd.DataFrame) -> list[str]:
    """The first column, unless it numbers the rows or names the patient; then any named as ids."""
    first, *others = table.columns

    def samples_first(names: Iterable[str]) -> list[str]:
        return sorted(names, key=lambda name: not says(name, headers.SAMPLE))

    named = samples_first(filter(names_ids, others))
    if numbers_rows(table[first]):
        return [*named, first]
    if says(first, headers.PATIENT) or re.match(r"(case|study|project)\b", headers.words(first)):
        return samples_first([first, *named])
    return [first, *named]


def sample_column(table: pd.DataFrame, samples: Collection[str]) -> str:
    """The likeliest column that names at least half as many of the ``samples`` as any does."""
    likely = likely_sample_ids(table)
    # A column of ages can match samples that are numbered, so numbers need an id's header.
    words = [n for n in table if n not in likely and not table[n].str.fullmatch(r"[-\d.]*").all()]
    if not (words or likely[1:]):
        return likely[0]
    key = Joiner([samples]).key
    keys = set(map(key, samples))
    found = {name: len(keys.intersection(map(key, set(table[name])))) for name in likely + words}
    if not any(found.values()):  # then row numbers are the last resort
        return next((name for name in found if not numbers_rows(table[name])), likely[0])
    return next(name for name in found if found[name] >= max(found.values()) / 2)


def without_shared_words(names: list[str]) -> list[str]:
    """The names less a start and an end that all have, such as ``bam/`` and ``.sorted.bam``."""
    start, end = _shared_words(names), _shared_words([name[::-1] for name in names])
    return [name[start : len(name) - end] for name in names]


def _shared_words(names: list[str]) -> int:
    """The length of the start that all the names share, up to its last separator."""
    letters = zip(min(names, default=""), max(names, default=""), strict=False)
    shared = "".join(a for a, _ in takewhile(lambda pair: pair[0] == pair[1], letters))
    return len(re.sub(r"[^_:./\\ -]*$", "", shared))


def with_unique_headers(table: pd.DataFrame) -> pd.DataFrame:
    """Repeated headers get trailing spaces, which change nothing that they say."""
    repeats = pd.Series(table.columns).groupby(list(table.columns)).cumcount()
    return table.set_axis([name + " " * n for name, n in zip(table, repeats, strict=True)], axis=1)


def count_genes(names: Iterable[str], known: Collection[str]) -> int:
    """How many names are a symbol or an Ensembl id. A bare number could be anything."""

    def is_gene(name: str) -> bool:
        if name in known:
            return not name.isdecimal()
        parts = spellings(name)
        is_pair = len(parts) > 1 and id_kind(parts[-1]) != "symbols"
        return is_pair or any(
            id_kind(gene) == "Ensembl ids"
            or is_symbol(gene)
            or (gene in known and not gene.isdecimal())
            for gene in listed_genes(parts)
        )

    return sum(map(is_gene, names))


def bare_genes(genes: list[str], known: Collection[str]) -> list[str]:
    """Names less a decoration that all have. On one name alone it may mean another gene."""
    if not genes or any(count_genes([gene], known) for gene in inspected(genes)):
        return genes
    # R puts an X before an Entrez id. Small numbers are its names for columns that had none.
    if all(re.fullmatch(r"X\d+", gene) for gene in genes):
        ids = [gene[1:] for gene in genes]
        return ids if max(map(int, ids)) > 2 * len(genes) else genes
    # It writes TP53|7157 as TP53.7157. Unlike ids, the numbers of sites or replicates repeat.
    pairs = [found.groups() for gene in genes if (found := re.fullmatch(r"(.+)[._](\d+)", gene))]
    if len({number for _, number in pairs}) == len(genes):
        is_better = count_genes(inspected([symbol for symbol, _ in pairs]), known)
        return ["|".join(pair) for pair in pairs] if is_better else genes
    bare = without_shared_words(genes)
    return bare if count_genes(inspected(bare), known) else genes


def inspected(names: list[str]) -> list[str]:
    """Evenly spaced names, enough to tell what they all are."""
    return names[:: 1 + len(names) // _CELLS_INSPECTED]


def gene_columns(table: pd.DataFrame, known: Collection[str]) -> list[str]:
    """The column of symbols and the column of gene ids, as far as the table has them.

    Contents decide, and headers only where contents cannot: numbers are Entrez ids if the header
    says so, or if nothing else names the rows.
    """
    if table.shape[1] == 1:
        return list(table)
    symbols, ids = {}, []
    for name, column in table.items():
        cells = [cell for cell in inspected(column.tolist()) if cell]
        kinds = pd.Series([id_kind(parts[0]) for parts in map(spellings, cells) if parts])
        usual = kinds.mode()[0] if len(kinds) else None
        if usual == "symbols":
            symbols[name] = count_genes(cells, known), says(name, headers.SYMBOL)
        elif usual == "Ensembl ids" or (usual and says(name, headers.GENE_ID, headers.SYMBOL)):
            ids += [] if len(column) > 2 and headers.counts_up(column) else [name]
    most = max((count for count, _ in symbols.values()), default=0)
    # Of columns that serve about as well, the last that is called a symbol, or else the first.
    good = [name for name, (count, _) in symbols.items() if count >= 0.8 * most]
    named = [name for name in good if symbols[name][1]][-1:]
    if chosen := (named or (good[:1] if most else [])) + ids[:1]:
        return [str(name) for name in chosen]
    first, *others = table.columns
    # Beside probe ids, unnamed numbers count the rows. Beside descriptions alone, they are ids.
    probes = [
        name
        for name in others
        if name in symbols
        and table[name].nunique() > 0.9 * len(table)
        and not table[name].str.contains(" ").any()
    ]
    return probes[:1] if probes and numbers_rows(table[first]) else [first]


def part_columns(table: pd.DataFrame) -> list[str]:
    """The column that says which transcript of its gene a row is, or which form of a protein."""
    if any(says(name, headers.PROBE) for name in table):  # a probe's transcript only describes it
        return []
    first = next((name for name in table if not numbers_rows(table[name].head(40))), None)

    def is_part(name: str) -> bool:
        if says(name, headers.TRANSCRIPT, headers.SITE):
            return True
        cell = table[name].iloc[0]
        return is_transcript(cell) and (name == first or cell.startswith("ENS"))

    return [name for name in table if len(table) and is_part(name)][:1]


def row_names(table: pd.DataFrame, known: Collection[str]) -> list[str]:
    """Each row's `gene_labels`, and after a bar its transcript or site, if the table has those."""
    parts = part_columns(table) if table.shape[1] > 1 else []
    rest = table.drop(columns=parts)
    genes = gene_labels(rest, gene_columns(rest, known))
    if not parts or not (
        count_genes(inspected(genes), known) or says(rest.columns[0], headers.GENE_ID)
    ):
        return gene_labels(table, gene_columns(table, known)) if parts else genes
    pairs = zip(genes, table[parts[0]].tolist(), strict=True)
    if says(parts[0], headers.SITE):
        return [f"{g}|{g}_{site}" if site.strip("-.") else f"{g}|{g}" for g, site in pairs]
    return [f"{gene}|transcript:{each}" if gene else each for gene, each in pairs]


def feature_names(table: pd.DataFrame, features: Collection[str]) -> list[str]:
    """The column that names these features, unless they are named by a gene and a site."""
    if any(says(name, headers.SITE) for name in table):
        names = row_names(table, ())
        if any("|" in name and name in features for name in names):
            return names
    found = table.isin(features).sum()
    return table[(found if found.any() else table.nunique()).idxmax()].tolist()


def gene_labels(table: pd.DataFrame, columns: list[str]) -> list[str]:
    """Each row's gene, as ``SYMBOL|ID`` where the table gives both."""
    rows = zip(*(table[name].tolist() for name in columns), strict=True)
    return ["|".join(dict.fromkeys(filter(None, row))) for row in rows]


def placed(genes: list[str], table: pd.DataFrame) -> tuple[list[str], dict[str, str]]:
    """The genes, told apart by position where one symbol is at several, and their cytobands."""
    bands = [name for name in table if says(name, headers.BAND)]
    columns = bands or [name for name in table if says(name, headers.CHROMOSOME)]
    if not columns:
        return genes, {}
    places = table[columns[0]].reset_index(drop=True).where(lambda cells: cells != "")
    symbols = [gene.partition("|")[0] for gene in genes]
    genes = list(genes)
    for row in places.index[places.notna() & (places.groupby(symbols).transform("nunique") > 1)]:
        if len(spellings(genes[row])) == 1:
            genes[row] += f"|{places[row]}" if bands else f"|chr{places[row].removeprefix('chr')}"
    is_band = places.fillna("").str.fullmatch(r"(\d+|[XY])[pq].*").tolist()
    return genes, {g: band for g, band, kept in zip(genes, places, is_band, strict=True) if kept}
