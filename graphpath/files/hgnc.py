"""HGNC's table of approved symbols and their other names."""

from pathlib import Path

import pandas as pd

from graphpath.files.tables import read_table, require_columns

HGNC_URL = "https://storage.googleapis.com/public-download-files/hgnc/tsv/tsv/hgnc_complete_set.txt"
_HGNC_NAMES = ["prev_symbol", "alias_symbol", "entrez_id", "ensembl_gene_id", "hgnc_id"]


def read_hgnc(path: Path) -> pd.DataFrame:
    table = read_table(path, columns=["symbol", *_HGNC_NAMES])
    require_columns(table, ["symbol"], path)
    names = table.set_index("symbol", drop=False).stack().str.split("|").explode().str.strip()
    names = names[names != ""]
    return pd.DataFrame({"name": names.to_numpy(), "gene": names.index.get_level_values(0)})
