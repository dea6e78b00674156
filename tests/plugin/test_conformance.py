import hashlib
import zipfile
from itertools import count

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from graphpath import PathwayNetwork, load_network
from graphpath.data import Layer, Study
from graphpath.files import read_lines
from graphpath.plugin import CohortLoader, Model, OmicsLoader, PathwaySource, scikit_model
from graphpath.plugin.registry import Registry
from graphpath.testing import check_cohort_loader, check_model, check_omics_loader, check_source
from graphpath_plugins.loaders import p1000

REGISTRY = Registry()
TICKS = count()


def built_in(specs):
    return [name for name, spec in specs.items() if "graphpath_plugins" in REGISTRY.origin(spec)]


@pytest.mark.parametrize("name", built_in(REGISTRY.sources))
def test_built_in_sources(
    name, write, table_folder, kegg_folder, reactome_folder, wikipathways_file
):
    location = {
        "simulated": None,
        "table": table_folder,
        "ppi": table_folder,
        "kegg": kegg_folder,
        "reactome": reactome_folder,
        "wikipathways": wikipathways_file,
        "gmt": wikipathways_file,
    }[name]
    pairs = str(write("pairs.tsv", "G1\tG2\nG2\tG3\n"))
    check_source(name, location, settings={"ppi.interactions": pairs, "ppi.source": "table"})


@pytest.mark.parametrize("name", built_in(REGISTRY.models))
@pytest.mark.slow
def test_built_in_models(name, write):
    ids = [f"R-HSA-{number}" for number in range(6)]
    sets = {id_: [f"G{5 * start + step}" for step in range(7)] for start, id_ in enumerate(ids)}
    write("ReactomePathways.txt", "".join(f"{id_}\t{id_}\n" for id_ in ids))
    write("ReactomePathwaysRelation.txt", "".join(f"{ids[0]}\t{id_}\n" for id_ in ids[1:]))
    lines = ["\t".join([id_, id_, *genes]) for id_, genes in sets.items()]
    folder = str(write("ReactomePathways.gmt", "\n".join(lines)).parent)
    network = load_network("reactome", folder)
    signature = str(write("signature.txt", "\n".join(sets[ids[-1]])))
    settings = {
        "pnet.reactome": folder,
        "published.genes": signature,
        "published.layer": "mutation",
    }
    check_model(name, network=network, settings=settings, epochs=20)


@pytest.fixture
def samples(write, tmp_path):
    """A small input for each built-in loader."""
    import anndata

    cells = anndata.AnnData(pd.DataFrame([[0.5, 1.0], [2.0, 0.0]], ["S1", "S2"], ["TP53", "AR"]))
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad(tmp_path / "cells.h5ad")
    maf = "Hugo_Symbol\tTumor_Sample_Barcode\tVariant_Classification\nAR\tS1\tMissense_Mutation\n"
    write("study/data_mutations.txt", maf)
    meta = "genetic_alteration_type: MUTATION_EXTENDED\ndatatype: MAF\n"
    write("study/meta_mutations.txt", f"{meta}data_filename: data_mutations.txt\n")
    write("study/meta_study.txt", "cancer_study_identifier: small\n")
    return {
        "matrix": write("cna.csv", "sample,TP53,AR\nS1,0,2\nS2,-1,0\n"),
        "maf": write("calls.maf", maf),
        "segments": write("c.hg19.seg", "ID,chrom,start,end,seg.mean\nS1,17,1,9000000,0.5\n"),
        "vcf": write(
            "S1.vcf",
            '##fileformat=VCFv4.2\n##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: '
            'Allele|Consequence|SYMBOL">\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n'
            "17\t5\t.\tC\tT\t.\t.\tCSQ=T|stop_gained|TP53\n",
        ),
        "anndata": tmp_path / "cells.h5ad",
        "mudata": tmp_path / "cells.h5ad",
        "cbioportal": tmp_path / "study",
    }


@pytest.mark.parametrize("name", built_in(REGISTRY.omics_loaders))
def test_built_in_omics_loaders(name, samples):
    check_omics_loader(name, samples[name])


@pytest.mark.parametrize("name", built_in(REGISTRY.cohort_loaders))
def test_built_in_cohort_loaders(name, samples, write, monkeypatch):
    matrix = ",TP53,AR\nS1,0,2\nS2,1,0\n"
    with zipfile.ZipFile(write("_database.zip", b""), "w") as archive:
        for file, text in {
            "processed/P1000_data_CNA_paper.csv": matrix,
            "processed/P1000_final_analysis_set_cross_important_only.csv": matrix,
            "processed/response_paper.csv": "id,response\nS1,0\nS2,1\n",
            "external_validation/Met500/Met500_cnv.txt": "gene\tM1\tM2\nTP53\t0\t1\nAR\t2\t0\n",
            "external_validation/Met500/Met500_mut_matrix.csv": matrix.replace("\nS", "\nM"),
            "external_validation/PRAD/cnv_matrix.csv": matrix,
            "external_validation/PRAD/mut_matrix.csv": matrix,
        }.items():
            archive.writestr(f"_database/prostate/{file}", text)
    for file in p1000.HASHES:
        digest = hashlib.sha256(zipfile.Path(archive.filename, file).read_bytes()).hexdigest()
        monkeypatch.setitem(p1000.HASHES, file, digest)
    settings = {"p1000.archive": archive.filename, "p1000.prostate": str(write("ids", "M1\nM2"))}
    check_cohort_loader(name, samples.get(name, name), network=load_network(), settings=settings)


def one_gene(gene):
    return PathwayNetwork([("p", "P")], [("p", gene)])


@pytest.mark.parametrize(
    ("load", "problem"),
    [
        (lambda where, _, context: {}, "not a PathwayNetwork"),
        (lambda where, _, context: one_gene(f"G{next(TICKS)}"), "two loads"),
        (lambda where, _, context: one_gene("TP53\n"), "padded"),
        (lambda where, _, context: one_gene(read_lines(where)[0]), "context.locate"),
        (lambda where, _, context: context.locate(where) and one_gene("A"), "accepts a damaged"),
        (lambda where, _, context: one_gene(context.locate(where).read_text()), "InputError"),
    ],
)
def test_broken_sources_are_caught(write, load, problem):
    with pytest.raises(AssertionError, match=problem):
        check_source(PathwaySource("broken", "", load), write("genes.txt", "TP53"))


@pytest.mark.parametrize(
    ("suffixes", "layer", "problem"),
    [
        ([], ([[1]], ["s"], ["G"]), "does not recognise"),
        ([".mine", ".table"], ([[1]], ["s"], ["G"]), "claims a plain"),
        ([".mine"], ([[1, 2]], ["s", "t"], ["G"]), "for 2 samples"),
        ([".mine"], ([[1]], [7], ["G"]), "must be text"),
        ([".mine"], ([[np.inf]], ["s"], ["G"]), "infinity"),
    ],
)
def test_broken_omics_loaders_are_caught(write, suffixes, layer, problem):
    def load(path, options, context):
        return read_lines(path) and Layer.of(*layer)

    loader = OmicsLoader("broken", "", lambda path: path.suffix in suffixes, load)
    with pytest.raises(AssertionError, match=problem):
        check_omics_loader(loader, write("sample.mine", "x"))


LAYERS = {"cna": Layer.of([[1]], ["s"], ["G"])}


@pytest.mark.parametrize(
    ("recognises", "study", "problem"),
    [
        (bool, Study(LAYERS), "claims other"),
        ("mine".__eq__, LAYERS, "not a Study"),
        ("mine".__eq__, Study(LAYERS, target="y"), "no column 'y'"),
        ("mine".__eq__, Study(LAYERS, pd.DataFrame({"id": ["s"]})), "index has no sample"),
    ],
)
def test_broken_cohort_loaders_are_caught(recognises, study, problem):
    with pytest.raises(AssertionError, match=problem):
        check_cohort_loader(CohortLoader("broken", "", recognises, lambda *_: study), "mine")


class Scorer:
    def __init__(self, score):
        self.predict = lambda cohort: score(cohort.layers["mutation"].dense())


def clobber(training):
    training.train.outcome.values[:] = 0
    return Scorer(None)


@pytest.mark.parametrize(
    ("fit", "problem"),
    [
        (lambda _: None, "no predict method"),
        (lambda _: Scorer(lambda x: x[:, :2]), "shape"),
        (lambda _: Scorer(lambda x: x.sum(axis=1)), "probabilities"),
        (lambda _: Scorer(lambda x: x.mean(axis=1) * np.nan), "NaN"),
        (lambda _: Scorer(lambda x: np.random.default_rng().random(len(x))), "two fits differ"),
        (lambda _: Scorer(lambda x: x.sum(axis=1) / x.sum()), "other samples"),
        (lambda _: Scorer(lambda x: x[:, :9].mean(axis=1)), "order of genes"),
        (lambda _: Scorer(lambda x: 1 - x.mean(axis=1)), "must rise"),
        (lambda _: Scorer(lambda x: np.zeros(len(x))), "must rise"),
        (clobber, "changes its training data"),
    ],
)
def test_broken_models_are_caught(fit, problem):
    with pytest.raises(AssertionError, match=problem):
        check_model(Model("broken", "", fit, tasks=("binary",)))


def test_a_scikit_learn_estimator_conforms():
    check_model(scikit_model("logistic", "", classifier=LogisticRegression()))


def test_a_plugin_that_is_not_installed_fails():
    with pytest.raises(AssertionError, match="Did you mean 'kegg'"):
        check_source("keg")
