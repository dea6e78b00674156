import numpy as np
import pandas as pd
import pytest


@pytest.mark.slow
def test_results_show_symbols_when_the_network_uses_ids(invoke, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    genes = ["AAA1", "BBB2", "CCC3"]
    calls = pd.DataFrame(np.random.default_rng(0).integers(2, size=(60, 3)), columns=genes)
    calls = calls.rename(lambda number: f"S{number}").rename_axis("sample")
    calls.to_csv("cna.csv")
    calls["BBB2"].rename("response").to_csv("labels.csv")
    pd.DataFrame({"symbol": genes, "entrez_id": [11, 12, 13]}).assign(
        hgnc_id=genes, prev_symbol="", alias_symbol="", ensembl_gene_id=""
    ).to_csv("hgnc.tsv", sep="\t", index=False)
    (tmp_path / "sets.gmt").write_text("one\t-\t11\t12\ntwo\t-\t12\t13\n")
    inputs = ["--omics=cna=cna.csv", "--labels=labels.csv", "--set=genes.hgnc=hgnc.tsv"]
    invoke("run", "--plugin=gmt", "--pathways=sets.gmt", *inputs, "--repeats=1", "--out=run")
    invoke("predict", "run", *inputs, "--explain", "--out=new.csv")
    assert pd.read_csv("run/genes.csv").loc[0, ["gene", "pathways"]].tolist() == ["BBB2", 2]
    assert "BBB2" in pd.read_csv("new.genes.csv")["gene"].tolist()
