import hashlib
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

from graphpath.data import Layer, Study
from graphpath.errors import InputError
from graphpath.inputs import load_cohort, load_dataset
from graphpath.plugin import CohortLoader, Context
from graphpath_plugins.loaders import p1000

SAMPLES = [f"S{number}" for number in range(8)]


def rows(*lines):
    return "".join(line.replace(" ", "\t") + "\n" for line in lines)


@pytest.fixture
def study(write):
    """S6 was sequenced and has no mutation, S7 never was, and S0 is on the small panel."""

    def add(name, kind, datatype, content, stable_id=""):
        meta = f"genetic_alteration_type: {kind}\ndatatype:{datatype}\nstable_id: {stable_id}\n"
        write(f"study/meta_{name}.txt", f"{meta}data_filename: {name}.data")
        return write(f"study/{name}.data", content).parent

    samples = (f"P{min(i, 6)} {name} {['Primary', 'Met'][i % 2]}" for i, name in enumerate(SAMPLES))
    add(
        "s",
        "CLINICAL",
        "SAMPLE_ATTRIBUTES",
        rows("#a b c", "#1 1 1", "PATIENT_ID SAMPLE_ID TYPE", *samples),
    )
    patients = (f"P{i} {10 + i} 1:DECEASED" for i in range(7))
    add("p", "CLINICAL", "PATIENT_ATTRIBUTES", rows("PATIENT_ID OS_MONTHS OS_STATUS", *patients))
    calls = rows("Hugo_Symbol Entrez_Gene_Id Sample_Id Value", "AR 367 S7 2", "PTEN  S1 -2")
    add("c", "COPY_NUMBER_ALTERATION", "DISCRETE_LONG", calls, "cna")
    mutations = (f"TP53 Missense_Mutation {name}" for name in SAMPLES[:6])
    header = "Hugo_Symbol Variant_Classification Tumor_Sample_Barcode"
    add("m", "MUTATION_EXTENDED", "MAF", rows(header, *mutations), "mutations")
    panels = rows("SAMPLE_ID mutations", "S0 SMALL", *(f"{name} BIG" for name in SAMPLES[1:7]))
    for name, genes in {"SMALL": "TP53", "BIG": "TP53\tAR"}.items():
        write(f"study/data_gene_panel_{name}.txt", f"stable_id: {name}\ngene_list:\t{genes}")
    for name, ids in {"sequenced": SAMPLES[:7], "cna": SAMPLES}.items():
        write(
            f"study/case_lists/{name}.txt", f"stable_id: s_{name}\ncase_list_ids: " + "\t".join(ids)
        )
    return add("g", "GENE_PANEL_MATRIX", "GENE_PANEL_MATRIX", panels)


@pytest.mark.parametrize("form", ["folder", "gztar", "zip", "download"])
def test_a_cbioportal_study_in_any_form(load, frame, study, server, form):
    location = study
    if form != "folder":
        location = shutil.make_archive(
            study, form.replace("download", "gztar"), study.parent, "study"
        )
    if form == "download":
        location = "cbioportal:study"
    dataset = load(
        cohort=location, target="TYPE", positive="Met", settings={"cbioportal.url": server.url}
    )
    assert dataset.outcome.values.tolist() == [0, 1] * 4
    assert len(set(dataset.groups)) == 7
    assert frame(dataset, "cna").to_dict("list") == {"AR": [0] * 7 + [2], "PTEN": [0, -2] + [0] * 6}
    mutation = frame(dataset, "mutation")
    np.testing.assert_array_equal(mutation["TP53"], [1] * 6 + [0, np.nan])
    np.testing.assert_array_equal(mutation["AR"], [np.nan] + [0] * 6 + [np.nan])
    assert "off the sample's gene panel" in load.told


def test_patient_attributes_reach_their_samples(load, study):
    dataset = load(cohort=study, task="survival", settings={"cbioportal.layers": "cna"})
    assert dataset.outcome.values.tolist() == [10, 11, 12, 13, 14, 15, 16, 16]
    assert list(dataset.cohort.layers) == ["cna"]
    assert study / "c.data" in dataset.files


def test_own_labels_keep_the_studys_patients(load, study, write):
    labels = write("own.csv", rows("id mine", *(f"{s} {i // 4}" for i, s in enumerate(SAMPLES))))
    dataset = load(cohort=study, labels=labels)
    assert dataset.outcome.values.tolist() == [0] * 4 + [1] * 4
    assert dataset.groups[6] == dataset.groups[7]


def test_a_meta_file_cannot_name_a_file_outside_the_study(load, study, write):
    write("outside.data", (study / "c.data").read_text())
    meta = study / "meta_c.txt"
    meta.write_text(meta.read_text().replace("c.data", "../outside.data"))
    with pytest.raises(InputError, match="not in the study's folder"):
        load(cohort=study, target="TYPE")


def add_expression(write, name, samples, value, datatype="CONTINUOUS"):
    meta = f"genetic_alteration_type: MRNA_EXPRESSION\ndatatype: {datatype}\nstable_id: {name}\n"
    write(f"study/meta_{name}.txt", f"{meta}data_filename: data_{name}.txt")
    values = " ".join([f"{value}.25"] * samples)
    write(
        f"study/data_{name}.txt", rows("Hugo_Symbol " + " ".join(SAMPLES[:samples]), f"AR {values}")
    )


def test_expression_is_chosen_by_coverage_or_by_name(load, frame, study, write):
    def chosen(**settings):
        dataset = load(cohort=study, target="TYPE", settings=settings)
        return int(frame(dataset, "expression")["AR"].iloc[0])

    add_expression(write, "agilent_normalized", 4, 1)
    add_expression(write, "mirna", 8, 2)
    add_expression(write, "rna_seq_normal_samples", 8, 3)
    assert chosen() == 1
    add_expression(write, "rna_seq_zscores_ref_normal_samples", 8, 4, "Z-SCORE")
    assert chosen() == 4
    add_expression(write, "rna_seq", 8, 5)
    assert chosen() == 5
    assert "data_rna_seq.txt, with 8 samples" in load.told and "normalized.txt (4)" in load.told
    assert chosen(**{"cbioportal.expression": "agilent_normalized"}) == 1
    with pytest.raises(InputError, match="Did you mean 'rna_seq'"):
        chosen(**{"cbioportal.expression": "rnaseq"})


@pytest.mark.parametrize("how", ["unasked", "folder", "url", "download", "by id", "checkout"])
def test_panel_lists_come_from_the_datahub_only_when_asked(load, frame, study, server, write, how):
    for name in ("SMALL", "BIG"):
        own = study / f"data_gene_panel_{name}.txt"
        shared = write(f"reference_data/gene_panels/{own.name.lower()}", own.read_text()).parent
        own.unlink()
    settings = {"cbioportal.url": server.url}
    places = {"folder": str(shared), "url": f"{server.url}/reference_data/gene_panels"}
    if how in ("folder", "url", "download"):
        settings["cbioportal.panels"] = places.get(how, how)
    if how == "by id":
        shutil.make_archive(study, "gztar", study.parent, "study")
        study = "cbioportal:study"
    if how == "checkout":
        study = shutil.move(study, write("public/README", "").parent)
    mutation = frame(load(cohort=study, target="TYPE", settings=settings), "mutation")
    assert ("lacks the gene lists" in load.told) == (how == "unasked") == ("AR" not in mutation)
    if how != "unasked":
        np.testing.assert_array_equal(mutation["AR"][:2], [np.nan, 0])


@pytest.mark.parametrize("name", ["meta-m.txt", "Meta_m.txt", "my-study_meta_m.txt", "meta2"])
def test_meta_files_are_named_as_the_importer_allows(load, study, write, name):
    (study / "meta_m.txt").rename(study / name)
    write("study/meta_c.txt~", (study / "meta_c.txt").read_text().replace("c.data", "gone"))
    assert list(load(cohort=study, target="TYPE").cohort.layers) == ["cna", "mutation"]


def test_without_lists_a_gene_is_measured_on_the_panels_that_show_it(load, frame, study, write):
    for path in study.glob("data_gene_panel*"):
        path.unlink()
    write("study/m.data", (study / "m.data").read_text() + rows("AR Missense_Mutation S1"))
    found = frame(load(cohort=study, target="TYPE"), "mutation")
    np.testing.assert_array_equal(found["AR"][:3], [np.nan, 1, 0])


def test_a_panel_whose_file_has_another_name_is_downloaded(load, frame, study, server, write):
    write("study/g.data", (study / "g.data").read_text().replace("BIG", "IMPACT-HEME-400"))
    write("panels/data_gene_panel_heme400.txt", "stable_id: IMPACT-HEME-400\ngene_list: TP53\tFAS")
    dataset = load(
        cohort=study, target="TYPE", settings={"cbioportal.panels": f"{server.url}/panels"}
    )
    np.testing.assert_array_equal(frame(dataset, "mutation")["FAS"][:2], [np.nan, 0])


def test_patient_ids_that_join_no_sample_are_named(load, study):
    (study / "p.data").write_text(rows("PATIENT_ID OS_MONTHS OS_STATUS", "X1 3 1:DECEASED"))
    with pytest.raises(InputError, match=r"no PATIENT_ID of the samples \('P0'.*'X1'"):
        load(cohort=study, task="survival")


def test_a_study_whose_samples_have_no_alteration_is_read(network, frame, study):
    for name in ("m.data", "c.data"):
        (study / name).write_text((study / name).read_text().splitlines()[0] + "\n")
    cohort = load_cohort(network, cohort=study)
    assert frame(cohort, "mutation")["TP53"].tolist()[:7] == [0] * 7


@pytest.mark.parametrize(
    ("defaults", "fields", "expected"),
    [
        ({"target": "t", "task": "regression"}, {}, ("regression", ("t",))),
        ({"target": "t", "task": "regression"}, {"target": "e"}, ("binary", ("e",))),
        ({"time": "t", "event": "e"}, {}, ("survival", ("t", "e"))),
    ],
)
def test_a_loaders_default_outcome_gives_way_to_the_users(
    network, matrix, labels, defaults, fields, expected
):
    clinical = pd.DataFrame({"t": range(1, 11), "e": labels["response"]})
    study = Study({"x": Layer.of(matrix, matrix.index, matrix.columns)}, clinical, **defaults)
    context = Context()
    context.registry.cohort_loaders["own"] = CohortLoader("own", "", "own".__eq__, lambda *_: study)
    dataset = load_dataset(network, context, cohort="own", **fields)
    assert (dataset.outcome.task, dataset.target) == expected


def test_an_unknown_cohort_lists_the_loaders(load):
    with pytest.raises(InputError, match=r"'p100' does not exist.*p1000"):
        load(cohort="p100")


@pytest.fixture
def database(tmp_path, matrix, labels, monkeypatch):
    """A small archive in the published layout, whose hashes stand in for the published ones."""
    tables = [matrix, matrix[1:], labels.rename_axis("id")]
    files = {name: table.to_csv() for name, table in zip(p1000.HASHES, tables, strict=True)}
    hashes = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in files.items()}
    monkeypatch.setattr(p1000, "HASHES", hashes)
    external = "_database/prostate/external_validation/"
    files |= {
        external + "Met500/Met500_cnv.txt": rows(
            "gene M1 M2 M3 M4 M5 001", "AR 2 1 0 0 2 2", "MYC 0 -2 0 0 0 0"
        ),
        external
        + "Met500/Met500_mut_matrix.csv": ",TP53,MYC\nM1.a,1,\nM2.b.c,,1\nM3.a,,\nM9.a,1,\n"
        "M5.a,1,\n001.a,1,\n",
        external + "PRAD/cnv_matrix.csv": ",AR\nC1,0\nC2,-1\nC3,0\n",
        external + "PRAD/mut_matrix.csv": ",PTEN\nC1,1\nC2,0\nC3,0\n",
        "_database/genes/tcga_prostate_expressed_genes_and_cancer_genes.csv": "genes\nAR\nMYC\n",
        "_database/genes/HUGO_genes/protein-coding_gene_with_coordinate_minimal.txt": rows(
            "X 1 2 AR"
        ),
    }
    with zipfile.ZipFile(tmp_path / "_database.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return tmp_path / "_database.zip"


def test_p1000_is_downloaded_once_and_then_read_from_the_cache(load, database, server):
    settings = {"p1000.archive": f"{server.url}/_database.zip?download=1"}
    assert len(load(cohort=database)) == len(load(cohort="p1000", settings=settings)) == 10
    database.unlink()
    assert load(cohort="p1000", settings=settings).outcome.values.tolist() == [0, 1] * 5


def test_a_failed_download_says_what_to_fetch_and_how_to_pass_it(load, server):
    with pytest.raises(InputError, match=r"_database\.zip.*--cohort path/to/_database\.zip"):
        load(cohort="p1000", settings={"p1000.archive": f"{server.url}/_database.zip"})


def test_a_changed_p1000_is_refused(load, database, monkeypatch):
    monkeypatch.setitem(p1000.HASHES, next(iter(p1000.HASHES)), "0" * 64)
    with pytest.raises(InputError, match=r"_database\.zip.*CNA.*SHA-256"):
        load(cohort=database)


def test_the_external_cohort_is_met500s_new_prostate_samples_and_prad(load, frame, database, write):
    settings = {"p1000.archive": str(database)}
    with pytest.raises(InputError, match=r"many cancers.*p1000\.prostate"):
        load(cohort="p1000-external", settings=settings)
    settings["p1000.prostate"] = str(write("prostate.txt", "M1\nM2\nM3\nM4\n001\n"))
    dataset = load(cohort="p1000-external", settings=settings)
    assert list(dataset.cohort.samples) == ["C1", "C2", "C3", "M1", "M2", "M3"]
    assert dataset.outcome.values.tolist() == [0, 0, 0, 1, 1, 1]
    assert frame(dataset, "cna")["AR"].tolist() == [0, -2, 0, 2, 0, 0]
    np.testing.assert_array_equal(frame(dataset, "cna")["MYC"], [np.nan] * 3 + [0, -2, 0])
    assert frame(dataset, "mutation")["TP53"].tolist() == [0, 0, 0, 1, 0, 0]


def test_gene_lists_come_from_the_archive_that_was_read(database):
    context = Context()
    assert p1000.gene_lists(context) is None
    context.record(database)
    assert p1000.gene_lists(context) == ({"AR", "MYC"}, {"AR"})
