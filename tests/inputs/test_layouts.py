"""Tables as people bring them, each of which must read as the clean one."""

import gzip

import numpy as np
import pandas as pd
import pytest

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError
from graphpath.inputs import load_cohort

ENTREZ = [367, 8085, 4609, 5728, 7157]
ENSEMBL = [f"ENSG{number:011}.3" for number in ENTREZ]


def by_gene(matrix, name="gene"):
    return matrix.T.rename_axis(name).reset_index()


def long(matrix, sample="sample", gene="gene", value="value"):
    return matrix.reset_index(names=sample).melt(sample, var_name=gene, value_name=value)


def tsv(table, **options):
    return table.to_csv(sep="\t", **{"index": False} | options)


def below_header(text, rows):
    return text.replace("\n", f"\n{rows}\n", 1)


def named(pattern):
    def rename(m):
        ids = zip(m.columns, ENTREZ, ENSEMBL, strict=True)
        return m.set_axis([pattern.format(*each) for each in ids], axis=1).to_csv()

    return rename


LAYOUTS = {
    "row numbers": lambda m: by_gene(m, "V1").set_axis(range(1, 6)).to_csv(),
    "filtered row numbers": lambda m: by_gene(m, "Name").set_axis([3, 367, 9, 7157, 2]).to_csv(),
    "row numbers twice": lambda m: by_gene(m, "feature").reset_index(names="X").to_csv(),
    "names last": lambda m: tsv(m.T.assign(hgnc_symbol=m.columns)),
    "symbols after the samples": lambda m: m.T.assign(label=m.columns).set_axis(ENSEMBL).to_csv(),
    "probes and annotation": lambda m: tsv(
        pd.concat(
            [pd.DataFrame({"ID": range(5), "Length": 900, "about": "a gene"}), by_gene(m, "x")],
            axis=1,
        )
    ),
    "statistics after the samples": lambda m: tsv(by_gene(m).assign(baseMean=1e4, padj=0.1)),
    "text between genes": lambda m: m.assign(site="lung")[["AR", "site", *m.columns[1:]]].to_csv(),
    "the ids third": lambda m: tsv(
        m.assign(a="x", b="y").reset_index().set_index(["a", "b"]), index=True
    ),
    "a row of units": lambda m: below_header(tsv(by_gene(m)), "gene_id" + "\tsignal" * 10),
    "gct 1.2": lambda m: (
        "#1.2\n5\t10\n"
        + tsv(pd.concat([pd.Series(ENSEMBL, name="Name"), by_gene(m, "Description")], axis=1))
    ),
    "gct 1.3": lambda m: (
        "#1.3\n5\t10\t1\t2\n"
        + below_header(
            tsv(
                pd.concat(
                    [pd.Series(m.columns, name="id"), by_gene(m, "rank").assign(rank=1)], axis=1
                )
            ),
            "age\tna" + "\t61" * 10 + "\ngrade\tna" + "\thigh" * 10,
        )
    ),
    "geo": lambda m: (
        '!Series_title\t"A, B"\n\n!Sample_title'
        + '\t"a"' * 10
        + "\n!series_matrix_table_begin\n"
        + tsv(by_gene(m, "ID_REF"), quoting=2)
        + "!series_matrix_table_end\n"
    ),
    "long": lambda m: tsv(long(m, "Sample ID", "Hugo_Symbol", "log2_tpm")),
    "long from melt": lambda m: long(m, "variable", "Var1").to_csv(),
    "long with two measures": lambda m: tsv(long(m, value="TPM").assign(count=7, tissue="lung")),
    "long with any header": lambda m: tsv(long(m, "patient", "marker", "level")),
    "depmap": named("{} ({})"),
    "depmap through R": named("{}..{}."),
    "bar through R": named("{}.{}"),
    "id first": named("{2}_{0}"),
    "id last": named("{0}:{2}"),
    "suffix": named("{}_rna"),
    "prefix": named("hg19_{}"),
    "several genes": named("{} /// LOC1"),
    "protein groups": named("OTHER;{}"),
    "ids through R": lambda m: m.T.add_prefix("X").to_csv(),
    "utf-16": lambda m: tsv(by_gene(m)).encode("utf-16"),
    "utf-16 in gzip": lambda m: gzip.compress(m.to_csv().encode("utf-16")),
    "windows-1252": lambda m: m.assign(site="Zürich").to_csv().encode("cp1252"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.slow
def test_a_layout_reads_as_the_clean_matrix(load, frame, write, matrix, layout):
    found = frame(load(write("x.txt", LAYOUTS[layout](matrix))))
    pd.testing.assert_frame_equal(found, matrix, check_dtype=False, check_names=False)


FILES = {
    "{}.tsv": lambda name, values: tsv(values.rename(name).reset_index()),
    "{}_htseq.counts": lambda name, values: (
        tsv(values, index=True, header=False) + "__no_feature\t9\n"
    ),
    "{}/quant.sf": lambda name, values: tsv(
        pd.DataFrame({"Name": values.index, "Length": 5, "TPM": values, "NumReads": 3})
    ),
    "x{0}/{0}.star_gene_counts.tsv": lambda name, values: (
        "# gene-model: GENCODE v36\n"
        + below_header(
            tsv(
                pd.DataFrame(
                    {"gene_id": ENSEMBL, "gene_name": values.index, "gene_type": "protein_coding"}
                ).assign(unstranded=4, stranded_first=2, tpm_unstranded=values.to_numpy())
            ),
            "N_unmapped\t\t\t9\t9\t",
        )
    ),
    "{}.genes.results": lambda name, values: tsv(values[::-1].rename("FPKM").reset_index()),
}


@pytest.mark.parametrize("pattern", FILES)
def test_a_folder_has_a_file_for_each_sample(load, frame, write, matrix, tmp_path, pattern):
    write("in/README.txt", "Counts")
    for name, values in matrix.iterrows():
        write("in/" + pattern.format(name), FILES[pattern](name, values))
    pd.testing.assert_frame_equal(
        frame(load(tmp_path / "in")), matrix, check_dtype=False, check_names=False
    )


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (lambda m: m.T.set_axis(range(1, 6)).to_csv(), "only numbered"),
        (lambda m: m.T.set_axis(ENTREZ).rename_axis("ID_REF").to_csv(), "only numbered"),
        (lambda m: m.assign(MYC="high").to_csv(), "column 'MYC': 'high' is not"),
        (lambda m: tsv(long(m, value="a").assign(b=1)), "matrix.values"),
        (lambda m: tsv(long(m).assign(value=["Amp"] * 49 + ["Fusion"])), "line 51.*'Fusion'"),
        (lambda m: "version https://git-lfs.github.com/spec/v1\nsize 1\n", "git lfs pull"),
    ],
)
def test_what_cannot_be_read_names_its_cause(load, matrix, layout, message):
    with pytest.raises(InputError, match=message):
        load(layout(matrix))


def test_samples_named_by_their_files_join_their_labels(load, matrix, labels):
    named = matrix.rename(index="bam/S{}.sorted.bam".format).T
    assert list(load(named, labels.add_prefix("S", axis=0)).cohort.samples)[:2] == ["S000", "S001"]


def test_unnamed_numbers_are_ids_beside_descriptions_and_not_beside_probes(load, matrix, network):
    network = network.replace(gene_names=[("367", "AR")])
    table = matrix.T.set_axis(ENTREZ)
    assert "AR" in load(table.assign(about="a gene"), network=network).cohort.layers["x"].genes
    with pytest.raises(InputError, match="No gene in"):
        load(table.assign(p=[f"{n}_at" for n in range(5)]), network=network)


def test_an_unlisted_pair_is_unaltered_only_among_calls(load, frame, matrix):
    assert frame(load(tsv(long(matrix.abs() + 8)[3:]))).isna().to_numpy().sum() == 3
    words = long(matrix)[5:15].assign(value=["Amp", "Gain", "HOMDEL", "loss", "Deep Deletion"] * 2)
    found = frame(load(tsv(words)))
    assert found["AR"].tolist() == [0] * 5 + [2, 1, -2, -1, -2]
    copies = words.assign(value=[9, 3, 0, 1, 0] * 2)
    pd.testing.assert_frame_equal(frame(load(tsv(copies))), found)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("names", "bands"),
    [
        (["MYC|ENSG00000136997.1", "MYC|ENSG00000268942.1"], None),
        (["MYC|ENSG00000268942", "MYC|ENSG00000136997"], ["8q24.21", "5q12.1"]),
        (["MYC", "MYC"], ["8q24.21", "5q12.1"]),
    ],
)
def test_rows_with_other_ids_or_positions_are_other_features(load, matrix, order, names, bands):
    table = by_gene(matrix)[:2].assign(gene=names)
    if bands:
        table.insert(1, "Cytoband", bands)
    layer = load(tsv(table[::order])).cohort.layers["x"]
    assert len(layer.genes) == 2
    np.testing.assert_allclose(layer.dense()[:, layer.genes.get_loc("MYC")], matrix["AR"], 1e-6)
    assert layer.bands.get("MYC") == (bands and "8q24.21")


def test_the_copy_on_y_is_left_out_and_dots_are_hyphens(load, frame, matrix):
    extra = {"AR|ENSG00000169083.1_PAR_Y": 0, "HLA.A": 1.5, "NKX2.1": 2.5, "MYC.11": 3.5}
    found = frame(load(matrix.assign(**extra)))
    assert set(found) == {*matrix, "HLA-A", "NKX2-1", "MYC.11"}
    np.testing.assert_allclose(found["AR"], matrix["AR"], rtol=1e-6)


@pytest.mark.parametrize("listed", [True, False])
def test_a_symbol_wins_over_another_genes_id(load, frame, matrix, listed):
    names = [("7157", "TP53"), ("367", "AR")] * listed
    network = PathwayNetwork([("p", "P")], [("p", "7157"), ("p", "367")], gene_names=names)
    found = frame(load(matrix[["AR", "TP53"]].add_suffix("|367"), network=network))
    np.testing.assert_allclose(found["367"], matrix["AR"], rtol=1e-6)
    assert list(found) == ["367", "7157" if listed else "TP53"]


def test_a_label_under_a_genes_name_is_not_a_feature(load, matrix, labels, network):
    network = network.replace(gene_names=[("HER2", "FAS")])
    for name in ("HER2", "FAS"):
        column = labels.set_axis([name], axis=1)
        assert list(
            load(matrix.join(column), column, network=network).cohort.layers["x"].genes
        ) == list(matrix)
    measured = load(y=labels.set_axis(["AR"], axis=1))
    assert "AR" in measured.cohort.layers["x"].genes


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_down_a_file_is_read(network, write, encoding):
    rows = "".join(f"sample{number},1.5\n" for number in range(20_000))
    path = write("x.csv", f"id,AR\n{rows}Zürich,2\n".encode(encoding))
    assert "Zürich" in load_cohort(network, omics={"x": path}).samples
