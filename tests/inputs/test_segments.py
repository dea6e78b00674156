import numpy as np
import pytest

from graphpath.errors import InputError
from graphpath.genes.positions import gene_positions
from graphpath.inputs import load_cohort
from graphpath.plugin import Context

SEG = "ID,chrom,loc.start,loc.end,num.mark,seg.mean"


@pytest.fixture
def read(network, write, monkeypatch):
    few = gene_positions().loc[["BRAF", "MYC", "PTEN", "TP53", "AR", "EGFR"]]  # for speed
    monkeypatch.setattr("graphpath_plugins.loaders.segments.gene_positions", lambda: few)

    def run(lines, header=SEG, name="c.csv", **settings):
        path = write(name, "\n".join([header, *lines]))
        context = Context({f"segments.{key}": value for key, value in settings.items()})
        return load_cohort(network, context, omics={"x": path})

    return run


def span(gene, build):
    return gene_positions().loc[gene, [f"start_{build}", f"end_{build}"]].astype(int)


@pytest.mark.parametrize(
    ("build", "last"), [("grch37", "9,1,141000001"), ("grch38", "17,1,83000001")]
)
def test_a_gene_has_the_mean_along_it_in_the_build_that_the_positions_show(
    read, frame, build, last
):
    start, end = span("PTEN", build)
    cut = start + (end - start) // 4
    lines = [
        f"a,chr10,1,{cut},9,0",
        f"a,chr10,{cut + 1},{end},9,-2",
        f"b,{last},9,0",
        "b,23,1,1e8,9,1",
    ]
    found = frame(read(lines))
    np.testing.assert_allclose(found[["PTEN", "AR"]], [[-1.5, np.nan], [np.nan, 1]], atol=1e-3)
    assert frame(read(lines, calls=True))["PTEN"]["a"] == -2


def test_a_build_that_matters_and_cannot_be_told_is_asked_for(read, frame):
    lines = ["a,8,{},{},9,1.5".format(*span("MYC", "grch38"))]
    with pytest.raises(InputError, match=r"segments\.build"):
        read(lines)
    for cohort in (read(lines, build="hg38"), read(lines, name="c.hg38.seg")):
        assert frame(cohort).loc["a", ["MYC", "TP53"]].tolist() == [1.5, 0]
    assert frame(read(lines, build="GRCh37")).loc["a", "MYC"] == 0


def test_whole_copies_and_a_file_for_each_sample(read, frame, network, tmp_path):
    cohort = read(["a,8,1,140000000,3,2"], "sample,chr,startpos,endpos,nMajor,nMinor")
    assert (cohort.layers["x"].kind, frame(cohort).loc["a", "MYC"]) == ("copies", 5)
    read(["chr8,1,140000000,MYC,0.5"], "chromosome,start,end,gene,log2", "cns/b.call.cns")
    assert frame(load_cohort(network, omics={"x": tmp_path / "cns"})).loc["b", "MYC"] == 0.5


def test_a_segment_with_no_value_is_not_neutral(read, frame):
    found = frame(read(["a,8,1,140000000,9,NA", "a,17,1,8e7,9,1", "b,8,1,140000000,9,1"]))
    np.testing.assert_array_equal(found[["MYC", "TP53"]], [[np.nan, 1], [1, 0]])


def test_a_cut_off_segment_is_placed(read):
    with pytest.raises(InputError, match="line 3"):
        read(["a,8,1,140000000,9,1", "a,9,5"])
