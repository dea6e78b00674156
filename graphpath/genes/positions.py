"""Where human genes lie, from the table that is shipped in ``genome/``."""

from functools import cache
from importlib.resources import as_file, files

import pandas as pd


@cache
def gene_positions() -> pd.DataFrame:
    """Approved symbols in genome order (GRCh38). The frame is shared: do not change it.

    Returns
    -------
    DataFrame
        Indexed by ``symbol``, with ``chromosome`` (``17``, ``X``), ``band`` (``17q21.31``),
        ``arm`` (``17q``), ``start_grch38``, ``end_grch38``, ``start_grch37`` and ``end_grch37``.
        The last two are NaN for a gene that GRCh37 lacks.
    """
    with as_file(files(__package__) / "genome" / "gene_positions.tsv.gz") as path:
        table = pd.read_csv(path, sep="\t", index_col="symbol", dtype={"chromosome": str})
    table.insert(2, "arm", table["band"].str.rstrip("0123456789."))
    return table
