from graphpath.genes.positions import gene_positions


def test_well_known_genes_are_where_the_textbooks_put_them():
    known = gene_positions().loc[["ERBB2", "CDKN2A", "AR"], ["chromosome", "arm", "band"]]
    assert known.to_numpy().tolist() == [
        ["17", "17q", "17q12"],
        ["9", "9p", "9p21.3"],
        ["X", "Xq", "Xq12"],
    ]


def test_symbols_are_unique_and_in_genome_order():
    table = gene_positions()
    assert table.index.is_unique and not table.index.hasnans
    assert list(table["chromosome"].unique()) == [*map(str, range(1, 23)), "X", "Y"]
    assert table.groupby("chromosome")["start_grch38"].is_monotonic_increasing.all()
