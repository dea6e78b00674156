import numpy as np
import pandas as pd
import pytest

from graphpath.inputs import load_cohort, load_network

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def network(real_data):
    return load_network("table", real_data / "pathways/kegg511")


def test_p1000_is_the_same_from_its_archive_and_its_tables(load, frame, real_data):
    folder = real_data / "cohorts/p1000"
    tables = {"cna": folder / "cna.csv.gz", "mutation": folder / "mutations.csv.gz"}
    plain, packed = load(tables, folder / "labels.csv"), load(cohort=folder / "_database.zip")
    assert np.bincount(packed.outcome.values).tolist() == [680, 333]
    np.testing.assert_array_equal(plain.outcome.values, packed.outcome.values)
    assert [layer.assayed.sum() for layer in packed.cohort.layers.values()] == [1013, 1011]
    for name, layer in packed.cohort.layers.items():
        assert (layer.values != plain.cohort.layers[name].values).nnz == 0
    expected = pd.read_csv(tables["cna"], index_col=0, usecols=["sample", "AR", "PTEN"])
    found = frame(packed, "cna").loc[expected.index, expected.columns]
    np.testing.assert_array_equal(found, expected)


def test_prad_mskcc_2017(load, real_data):
    dataset = load(cohort=real_data / "cohorts/prad_mskcc_2017", target="SAMPLE_TYPE")
    assert dataset.outcome.classes == ("Primary", "Metastasis")
    assert np.bincount(dataset.outcome.values).tolist() == [276, 228]
    assert len(set(dataset.groups)) == 451
    assert [layer.assayed.sum() for layer in dataset.cohort.layers.values()] == [501, 504]


def test_tcga_brca_from_its_raw_files(load, real_data):
    folder = real_data / "cohorts/tcga_brca"
    files = {"cna": folder / "all_thresholded.by_genes.txt.gz", "mutation": folder / "mc3.maf.gz"}
    dataset = load(files, folder / "labels.csv")
    assert (len(dataset), len(dataset.outcome.classes)) == (981, 5)
    assert all(layer.assayed.all() for layer in dataset.cohort.layers.values())
    survival = load(files["mutation"], folder / "labels.csv", time="os_days", event="os_event")
    assert (len(survival), survival.outcome.events.sum()) == (981 - 1 - 13, 132)


def test_gse3143_with_former_symbols_and_entrez_pathways(load, real_data):
    folder = real_data / "cohorts/gse3143"
    files = folder / "expression.csv.gz", folder / "labels.csv"
    settings = {"genes.hgnc": str(real_data / "pathways/hgnc.tsv.gz")}
    dataset = load(*files, settings)
    assert np.bincount(dataset.outcome.values).tolist() == [48, 110]
    assert "AARS1" in dataset.cohort.layers["x"].genes
    wiki = load_network("wikipathways", next(real_data.glob("pathways/wikipathways-*.gmt")))
    assert "2099" in load(*files, settings, wiki).cohort.layers["x"].genes


@pytest.mark.parametrize(
    ("name", "assayed"),
    [("acbc_mskcc_2015.tar.gz", {"cna": 12, "mutation": 12}), ("study_es_0", {"cna": 788})],
)
def test_cbioportals_own_studies(network, real_data, name, assayed):
    layers = load_cohort(network, cohort=real_data / "formats" / name).layers
    assert {name: layers[name].assayed.sum() for name in assayed} == assayed


def test_laml_joins_patients_to_aliquots(load, real_data):
    folder = real_data / "formats"
    files = {"a": folder / "LAML_all_thresholded.by_genes.txt.gz", "b": folder / "tcga_laml.maf.gz"}
    dataset = load(files, folder / "tcga_laml_annot.tsv", target="Overall_Survival_Status")
    assert [layer.assayed.sum() for layer in dataset.cohort.layers.values()] == [191, 193]


def test_fraser2017_keeps_names_with_commas_whole(network, real_data):
    omics = {"mutation": real_data / "cohorts/fraser2017/mut_matrix.csv.gz"}
    assert load_cohort(network, omics=omics).layers["mutation"].values.shape == (130, 15005)
