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


#: EGFR, MYC, PTEN and TP53 are on these, and have 2, 6, 1 and 2 copies.
COPIES = {"7": 2, "8": 6, "10": 1, "17": 2}
PRODUCERS = {
    "a.modelFinal.seg": (
        "@HD\tVN:1.6\n"
        + "@SQ\tSN:1\tLN:9\n" * 50
        + "CONTIG,START,END,LOG2_COPY_RATIO_POSTERIOR_50,AF",
        "{place},{log2},0.4",
    ),
    "a.call.cns": ("chromosome,start,end,gene,log2,cn,probes,weight", "{place},-,{log2},9,9,9"),
    "a_hisens.cncf.txt": ("chrom,start,end,cnlr.median,tcn.em,lcn.em", "{place},-0.6,{copies},1"),
    "a.cnvs.txt": ("chr,startpos,endpos,nMajor,nMinor", "{place},{less_one},1"),
    "a.copynumber.caveman.csv": ("", "1,{place},2,1,{copies},0"),
    "absolute.seg": ("sample,Chromosome,Start.bp,End.bp,modal_cn,hz", "a,{place},{copies},0"),
    "a.purple.cnv.somatic.tsv": ("chromosome,start,end,copyNumber,bafCount", "{place},{copies},9"),
    "a_segments.txt": ("chromosome,start.pos,end.pos,depth.ratio,CNt,LPP", "{place},1,{copies},-6"),
    "depmap.csv": ("Chromosome,Start,End,SegmentMean,ProfileID", "{place},{ratio},a"),
}
CALLS = {"EGFR": 0, "MYC": 2, "PTEN": -1, "TP53": 0}


def genome(line):
    ends = {"7": 150e6, "8": 140e6, "10": 130e6, "17": 80e6}
    return [
        line.format(
            place=f"{name},1,{ends[name]:.0f}",
            copies=n,
            less_one=n - 1,
            ratio=n / 2,
            log2=np.log2(n / 2),
        )
        for name, n in COPIES.items()
    ]


@pytest.mark.parametrize("name", PRODUCERS)
def test_every_producer_gives_the_same_calls(read, frame, name):
    header, line = PRODUCERS[name]
    found = frame(read(genome(line), header, name, calls=True, build="GRCh38"))
    assert found.loc["a", list(CALLS)].to_dict() == CALLS


@pytest.mark.parametrize(
    ("header", "line", "message", "settings"),
    [
        (
            "ID,chrom,start,end,x,y",
            "a,{place},{copies},0",
            r"'x', 'y'.*segments\.values",
            {"values": "x", "scale": "copies"},
        ),
        (SEG, "a,{place},9,{ratio}", r"median is 1.*segments\.scale", {"scale": "ratio"}),
        (
            "ID,chrom,start,end,cn",
            "a,{place},{log2}",
            "many values are negative",
            {"scale": "log2"},
        ),
    ],
)
def test_an_unknown_column_or_scale_is_asked_for(read, frame, header, line, message, settings):
    with pytest.raises(InputError, match=message):
        read(genome(line), header, "c.txt", build="GRCh38")
    found = frame(read(genome(line), header, "c.seg", calls=True, build="GRCh38", **settings))
    assert found.loc["a", list(CALLS)].to_dict() == CALLS


def test_one_negative_number_of_copies_is_none(read, frame):
    lines = [*genome("a,{place},{copies}")[1:], "a,7,55e6,56e6,-1.7"]
    cohort = read(lines, "ID,chrom,start,end,copyNumber", build="GRCh38")
    assert (cohort.layers["x"].kind, *frame(cohort).loc["a", ["EGFR", "MYC"]]) == ("copies", 0, 6)


def test_a_folder_gives_one_result_and_never_the_mean_of_two(read, frame, network, write):
    def folder(*files):
        for name, line in files:
            path = write(name, "\n".join([SEG, *genome("a,{place},9," + line)]))
        return load_cohort(network, Context({"segments.build": "hg38"}), omics={"cna": path.parent})

    write("gatk/a.vcf", "")
    found = folder(("gatk/a.af.igv.seg", "0.5"), ("gatk/a.cr.igv.seg", "{log2}"))
    assert frame(found, "cna").loc["a", "PTEN"] == -1
    with pytest.raises(InputError, match=r"overlapping segments, in 'one\.seg', 'two\.seg'"):
        folder(("two/one.seg", "0"), ("two/two.seg", "{log2}"))
    with pytest.raises(InputError, match="allele fractions"):
        read(genome("a,{place},9,0.5"), name="a.af.igv.seg")


@pytest.mark.parametrize(
    ("column", "x", "y", "sex", "call"),
    [
        ("cn", 1, None, "", 0),
        ("cn", 1, None, "F", -1),
        ("cn", 2, None, "male", 1),
        ("cn", 2, 1, "", 1),
        ("cn", 2, 0, "", 0),
        ("cn", 0, 1, "", -2),
        ("log2", -0.9, None, "", 0),
        ("log2", -0.9, None, "female", -1),
        ("log2", 0.05, None, "male", 0),
    ],
)
def test_a_mans_single_x_is_no_loss(read, network, write, frame, column, x, y, sex, call):
    lines = [f"ID,chrom,start,end,{column}", f"a,X,1,150e6,{x}", f"a,Y,1,50e6,{y}"]
    omics = {"x": write("c.seg", "\n".join(lines[: 2 if y is None else 3]))}
    context = Context({"segments.build": "hg38", "segments.calls": True})
    found = load_cohort(network, context, omics=omics, labels=write("y.csv", f"id,sex\na,{sex}"))
    assert frame(found).loc["a", "AR"] == call


def test_a_deep_deletion_inside_a_gene_is_not_diluted(read, frame):
    start, _ = span("PTEN", "grch38")
    lines = [
        f"a,10,1,{start + 99},2",
        f"a,10,{start + 100},{start + 999},0",
        f"a,10,{start + 1000},1e8,2",
    ]
    assert frame(read(lines, "ID,chrom,start,end,cn", build="hg38")).loc["a", "PTEN"] == 0


def test_a_sample_with_no_usable_segment_stops_the_load(read):
    with pytest.raises(InputError, match=r"1 of 5 segments have no value.*nothing of 1 \('b'\)"):
        read([*genome("a,{place},9,{log2}"), "b,8,1,9,9,NA"])
