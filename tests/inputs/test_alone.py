"""Any subset of patients, in any order and layout, gets the same scores from every loader."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from graphpath.data import PathwayNetwork
from graphpath.experiment import RunConfig, run_experiment
from graphpath.experiment.scoring import score
from graphpath.files import gene_positions
from graphpath.inputs import load_cohort, load_dataset
from graphpath.plugin import Context
from graphpath.store.models import load_model

pytestmark = pytest.mark.slow

PLACES = gene_positions().dropna().query("chromosome != 'Y'").iloc[::600]
GENES = PLACES.index.tolist()
NETWORK = PathwayNetwork(
    [(f"p{n}", f"P{n}") for n in range(5)], [(f"p{n % 5}", g) for n, g in enumerate(GENES[:50])]
)
SAMPLES = [str(number) for number in range(1, 61)]  # ids that could be row numbers or Entrez ids
LABELS = pd.Series([0, 1] * 30, SAMPLES)


@cache
def data(name):
    random, shape = np.random.default_rng(0), (len(SAMPLES), len(GENES))
    signal = np.outer(LABELS, np.arange(len(GENES)) < 12) * random.integers(0, 2, shape)
    values = {
        "logs": (random.normal(8, 1, shape) + 2 * signal).round(2),
        "counts": random.poisson(random.lognormal(5, 1, shape) * (1 + 9 * signal)),
        "cna": np.where(signal, 2, random.choice([-2, -1, 0, 1], shape, p=[0.05, 0.1, 0.75, 0.1])),
        "mutation": signal | (random.random(shape) < 0.1),
    }
    return pd.DataFrame(values[name], pd.Index(SAMPLES, name="sample"), GENES)


def pairs(table):
    return table.rename_axis(columns="gene").stack().rename("value").reset_index()


def alterations(table):
    return pairs(table).query("value != 0")


def maf(table):
    listed = alterations(table).set_axis(["Tumor_Sample_Barcode", "Hugo_Symbol", "n"], axis=1)
    return listed.assign(Variant_Classification="Missense_Mutation")


def saved(make, name="x.tsv", **options):
    def write(table, folder):
        make(table).to_csv(folder / name, **{"sep": "\t", "index": False} | options)
        return {"omics": {"x": folder / name}}

    return write


def by(writer, name):
    def write(table, folder):
        writer(table, folder / name)
        return {"omics": {"x": folder / name}}

    return write


def anndata(table, path):
    library = pytest.importorskip("anndata")
    library.settings.allow_write_nullable_strings = True
    library.AnnData(table.astype(float)).write_h5ad(path)


def gct(table, path):
    rows = table.T.assign(Description="na").set_index("Description", append=True)
    path.write_text("#1.2\n{}\t{}\n".format(*rows.shape) + rows.to_csv(sep="\t"))


def file_each(table, folder):
    folder.mkdir()
    for sample, values in table.iterrows():
        values.to_csv(folder / f"{sample}.counts", sep="\t", header=False)


def vcf_each(table, folder):
    folder.mkdir()
    head = '##fileformat=VCFv4.2\n##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: '
    head += 'Allele|Consequence|SYMBOL">\n#CHROM POS ID REF ALT QUAL FILTER INFO\n'.replace(
        " ", "\t"
    )
    for sample, values in table.iterrows():
        genes = enumerate(values.index[values > 0], 1)
        rows = (f"1\t{n}\t.\tC\tT\t.\tPASS\tCSQ=T|stop_gained|{gene}\n" for n, gene in genes)
        (folder / f"{sample}.vcf").write_text(head + "".join(rows))


def segments(table):
    rows = pairs(table).join(PLACES, on="gene")
    rows = rows[["sample", "chromosome", "start_grch38", "end_grch38", "value"]]
    return rows.set_axis(["ID", "chrom", "loc.start", "loc.end", "seg.mean"], axis=1)


def study(make, kind, datatype):
    def write(table, folder):
        saved(make, "data.txt")(table, folder)
        meta = f"genetic_alteration_type: {kind}\ndatatype: {datatype}\ndata_filename: data.txt\n"
        (folder / "meta_data.txt").write_text(meta + "stable_id: x\n")
        return {"cohort": folder}

    return write


def portal_matrix(table):
    return table.T.reset_index(names="Hugo_Symbol")


def portal_list(table):
    return alterations(table).set_axis(["Sample_Id", "Hugo_Symbol", "Value"], axis=1)


WORDS = {2: "Amp", 1: "Gain", -1: "Loss", -2: "Del"}
ANY_VALUES = {
    "samples by genes": saved(lambda table: table.reset_index(), index=True),
    "genes by samples": saved(lambda table: table.T.rename_axis(columns=None), index=True),
    "from R": saved(lambda table: table.T, index=True, index_label=False),
    "long": saved(pairs),
    "parquet": by(lambda table, path: table.T.to_parquet(path), "x.parquet"),
    "excel": by(lambda table, path: table.to_excel(path), "x.xlsx"),
    "gct": by(gct, "x.gct"),
    "anndata": by(anndata, "x.h5ad"),
    "folder": by(file_each, "each"),
    "frame": lambda table, folder: {"omics": {"x": table}},
}
LAYOUTS = {
    "logs": ANY_VALUES | {"study": study(portal_matrix, "MRNA_EXPRESSION", "CONTINUOUS")},
    "counts": {name: ANY_VALUES[name] for name in ("genes by samples", "long", "folder")},
    "cna": {
        "genes by samples": ANY_VALUES["genes by samples"],
        "long": saved(pairs),
        "alterations": saved(alterations),
        "words": saved(lambda table: alterations(table).replace({"value": WORDS})),
        "study": study(portal_matrix, "COPY_NUMBER_ALTERATION", "DISCRETE"),
        "long study": study(portal_list, "COPY_NUMBER_ALTERATION", "DISCRETE_LONG"),
    },
    "mutation": {
        "alterations": saved(alterations),
        "maf": saved(maf),
        "vcf": by(vcf_each, "each"),
        "study": study(maf, "MUTATION_EXTENDED", "MAF"),
    },
}
NAMES = {"logs": "expression", "counts": "expression", "cna": "cna", "mutation": "mutation"}


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    context = Context()

    @cache
    def trained(name):
        dataset = load_dataset(NETWORK, omics={NAMES[name]: data(name)}, labels=LABELS)
        folder = tmp_path_factory.mktemp("run")
        run = run_experiment(dataset, NETWORK, RunConfig(jobs=1), folder, splits=())
        return load_model(run, context.registry, None, "auto", "cpu")

    def scores(name, fields):
        model = trained(name)
        if "omics" in fields:
            fields = {"omics": {NAMES[name]: fields["omics"]["x"]}}
        cohort = load_cohort(NETWORK, context, model.provenance.profile.assay, **fields)
        return pd.Series(score(model, cohort, context).scores, cohort.samples)

    return scores


def subsets(table):
    random = np.random.default_rng(1)
    for count in (1, 2, 3, 10):
        yield table.sample(count, random_state=random).sample(frac=1, axis=1, random_state=random)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "layout"), [(n, each) for n in LAYOUTS for each in LAYOUTS[n]])
def test_a_score_depends_on_that_patient_alone(scorer, tmp_path_factory, name, layout):
    together = scorer(name, {"omics": {"x": data(name)}})
    assert together[LABELS == 1].mean() > together[LABELS == 0].mean() + 0.2
    for part in subsets(data(name)):
        found = scorer(name, LAYOUTS[name][layout](part, tmp_path_factory.mktemp("new")))
        assert sorted(found.index) == sorted(part.index)
        np.testing.assert_allclose(found, together[found.index], atol=1e-5)


def test_segments_give_a_patient_the_same_values_alone(tmp_path_factory):
    def read(table):
        fields = saved(segments)(table, tmp_path_factory.mktemp("new"))
        return load_cohort(NETWORK, Context({"segments.build": "GRCh38"}), **fields).to_frame()

    table = data("cna") * 0.41
    together = read(table)
    for part in subsets(table):
        pd.testing.assert_frame_equal(found := read(part), together.loc[found.index])
