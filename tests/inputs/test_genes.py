import numpy as np
import pytest

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError
from graphpath.plugin import Context

HGNC = """symbol\tprev_symbol\talias_symbol\tentrez_id\tensembl_gene_id
TP53\t\tp53|SHARED\t7157\tENSG00000141510
KMT2D\tMLL2\t"SHARED|OTHER"\t8085\tENSG00000167548
OTHER\t\t\t11\t
AR\t\tNA|1-Mar|Unknown\t367\t
"""


@pytest.fixture
def hgnc(write):
    return {"genes.hgnc": str(write("hgnc.tsv", HGNC))}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("tp53", "TP53"),
        ("c9ORF72", "C9orf72"),
        ("Mll2", "KMT2D"),
        ("P53", "TP53"),
        ("7157", "TP53"),
        ("7157.0", "TP53"),
        ("ENSG00000141510.17", "TP53"),
        ("TP53|7157", "TP53"),
        ("?|8085", "KMT2D"),
        ("SHARED|8085", "KMT2D"),
        ("SHARED", None),
        ("OTHER", None),
        ("FAS", None),
        ("NA", None),
        ("Unknown", None),
        ("1-Mar", None),
    ],
)
def test_names_resolve_by_the_stated_rules(hgnc, name, expected):
    targets = ["TP53", "KMT2D", "AR", "C9orf72", "fas"]
    assert Context(hgnc).resolve_genes([name], targets).get(name) == expected


def test_targets_may_be_ids_or_former_symbols(hgnc):
    found = Context(hgnc).resolve_genes(["TP53", "KMT2D"], ["7157", "MLL2"])
    assert found == {"TP53": "7157", "KMT2D": "MLL2"}


def test_the_sources_own_names_need_no_download(network):
    listed = [("7157", "TP53"), ("MLL2", "KMT2D"), ("X", "X"), ("X", "AR")]
    context = Context(network=network.replace(gene_names=listed))
    assert context.resolve_genes(["7157"], network.genes) == {"7157": "TP53"}
    assert context.resolve_genes(["mll2", "X"], network.genes) == {"mll2": "KMT2D"}


def test_the_approved_symbols_column_wins_over_an_alias(load, frame, matrix, hgnc):
    found = frame(load(matrix.assign(MLL2=9.0), settings=hgnc))
    np.testing.assert_allclose(found["KMT2D"], matrix["KMT2D"], rtol=1e-6)


def test_names_that_are_not_genes_are_counted_and_others_kept(load, frame, matrix):
    junk = dict.fromkeys(["NA", "Unknown", "1-Mar", "Sep-02", "2021-03-01"], 1.5)
    found = frame(load(matrix.assign(**junk, march1=0.5)))
    assert set(found) == {*matrix, "MARCH1"}
    assert "not genes (missing values, dates, totals, controls, _PAR_Y): 5" in load.told


def test_hgnc_is_fetched_only_for_different_kinds_of_id_and_never_skipped(
    load, frame, matrix, server, write, monkeypatch
):
    monkeypatch.setattr("graphpath.plugin.context.HGNC_URL", f"{server.url}/served.tsv")
    entrez = PathwayNetwork([("p", "P")], [("p", "7157")])
    assert len(load()) == 10
    with pytest.raises(InputError, match=r"--set genes\.hgnc=FILE"):
        load(network=entrez)
    assert Context({"genes.hgnc": "never"}).resolve_genes(["TP53"], ["7157"]) == {}
    write("served.tsv", HGNC)
    np.testing.assert_allclose(frame(load(network=entrez))["7157"], matrix["TP53"], rtol=1e-6)
    # A copy in the cache does not change a run that did not ask for it.
    former = matrix.rename(columns={"KMT2D": "MLL2"})
    assert "MLL2" in frame(load(former))
    assert "KMT2D" in frame(load(former, settings={"genes.hgnc": "download"}))
