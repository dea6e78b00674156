import numpy as np
import pandas as pd
import pytest

from graphpath import InputError
from graphpath.experiment import Run, RunConfig, load_inputs
from graphpath.inputs.assembly.pooling import harmonised_from

GENES = [f"G{number:02}" for number in range(60)]


class Studies:
    """Three studies of one disease, each on a platform of its own."""

    def __init__(self, folder):
        self.folder, self.values, self.labels = folder, {}, {}
        rng = np.random.default_rng(0)
        for name, count in {"north": 50, "south": 40, "west": 30}.items():
            ids = pd.Index([f"{name[0]}{number:02}" for number in range(count)], name="id")
            sick = np.arange(count) % 2
            values = rng.normal(size=(count, 60)) + 1.5 * np.outer(sick, np.arange(60) < 10)
            self.values[name] = pd.DataFrame(values + rng.normal(8, 3, 60), ids, GENES)
            self.labels[name] = pd.DataFrame({"sick": sick, "patient": range(count)}, ids)
        sets = (f"p{p}\tna\t" + "\t".join(GENES[6 * p : 6 * p + 6]) + "\n" for p in range(10))
        (folder / "sets.gmt").write_text("".join(sets))

    def config(self, **fields):
        for name in self.values:
            (self.folder / name).mkdir(exist_ok=True)
            self.values[name].to_csv(self.folder / name / "rna.csv")
            self.labels[name].to_csv(self.folder / name / "labels.csv")
        return RunConfig(
            plugin="gmt",
            pathways=self.folder / "sets.gmt",
            omics={"rna": [self.folder / name / "rna.csv" for name in self.values]},
            labels=[self.folder / name / "labels.csv" for name in self.values],
            target="sick",
        ).replace(**fields)

    def dataset(self, **fields):
        return load_inputs(self.config(**fields)).dataset


@pytest.fixture
def studies(tmp_path):
    return Studies(tmp_path)


@pytest.mark.slow
def test_each_study_is_left_out_in_turn(studies, invoke, tmp_path, no_report):
    config = studies.config()
    options = ["--plugin=gmt", "--pathways", config.pathways, "--target=sick", "--model=ridge"]
    options += [f"--omics=rna={file}" for file in config.omics["rna"]]
    options += [f"--labels={file}" for file in config.labels]
    printed = invoke("run", *options, "--holdout=study", "--out", tmp_path / "run")
    assert "south is on another platform or scale than north" in printed
    tested = Run(tmp_path / "run").predictions
    assert sorted(
        tested.groupby("repeat")["sample"].agg(lambda ids: "".join(set(ids.str[0])))
    ) == list("nsw")
    assert (tested["prediction"] == tested["label"]).groupby(tested["repeat"]).mean().min() > 0.85
    assert RunConfig.read(tmp_path / "run" / "config.toml").omics == config.omics


@pytest.mark.parametrize("tested", ["n", "w", "n0|s0"])
@pytest.mark.slow
def test_no_tested_value_reaches_a_training_sample(studies, tested):
    def training_values():
        dataset = studies.dataset()
        rows = np.flatnonzero(~dataset.cohort.samples.str.match(tested))
        return harmonised_from(dataset, rows).take(rows).cohort.layers["rna"].dense()

    before = training_values()
    for values in studies.values.values():
        values[values.index.str.match(tested)] *= 1.5
    np.testing.assert_array_equal(training_values(), before)


def test_genes_are_shared_and_each_patient_is_kept_once(studies):
    north, south, west = studies.values.values()
    south.loc["s01"] = north.loc["n07"]
    studies.values["west"] = west.rename({"w00": "s05"}).drop(columns="G59")
    studies.labels["west"] = studies.labels["west"].rename({"w00": "s05"})
    for name, sample in (("north", "n02"), ("west", "w03")):
        studies.labels[name] = studies.labels[name].astype(str)
        studies.labels[name].loc[sample, "patient"] = "P-0001234"
    dataset = studies.dataset()
    assert dataset.clinical["study"].value_counts().to_dict() == {
        "north": 50,
        "south": 39,
        "west": 28,
    }
    assert {"s01", "w03"}.isdisjoint(dataset.cohort.samples)
    assert len(set(dataset.groups)) == len(dataset)  # patient 1 of each study is someone else
    assert dataset.cohort.layers["rna"].genes.tolist() == GENES[:-1]


def test_one_table_may_label_all_the_studies_and_a_study_may_be_of_one_class(studies, tmp_path):
    studies.labels["north"]["sick"] = 0
    pd.concat(studies.labels.values())[["sick"]].to_csv(tmp_path / "all.csv")
    together, apart = studies.dataset(labels=tmp_path / "all.csv"), studies.dataset()
    assert together.clinical[["sick", "study"]].equals(apart.clinical[["sick", "study"]])
    assert together.outcome.values.sum() == 35


def test_lists_of_exome_mutations_keep_the_genes_that_only_one_names(studies, tmp_path):
    for number, (name, labels) in enumerate(studies.labels.items()):
        rows = {"Hugo_Symbol": GENES[number], "Tumor_Sample_Barcode": labels.index}
        maf = pd.DataFrame(rows).assign(Variant_Classification="Missense_Mutation")
        maf.to_csv(tmp_path / f"{name}.maf", sep="\t", index=False)
    omics = {"mutation": [tmp_path / f"{name}.maf" for name in studies.labels]}
    layer = studies.dataset(omics=omics, settings={"maf.panel": "exome"}).cohort.layers["mutation"]
    assert layer.alterations()[GENES[:3]].tolist() == [50, 40, 30]


def test_refusals(studies):
    with pytest.raises(InputError, match="2 for --labels, 3 for --omics rna"):
        studies.dataset(labels=studies.config().labels[:2])
    for labels, scale in zip(studies.labels.values(), (1, 30, 1), strict=True):
        labels["time"] = scale * (1 + labels["patient"])
    with pytest.raises(InputError, match="in one unit"):
        studies.dataset(target=None, time="time", event="sick")
    studies.values["west"] = studies.values["west"][:6]
    with pytest.raises(InputError, match="rna values of west are on a scale of their own"):
        studies.dataset()
    studies.labels["south"]["sick"] = studies.labels["south"]["sick"].map({0: "no", 1: "yes"})
    with pytest.raises(InputError, match="Spell them alike"):
        studies.dataset()
    studies.values["south"], studies.labels["south"] = (
        studies.values["north"],
        studies.labels["north"],
    )
    with pytest.raises(InputError, match="Every sample of south is also in north"):
        studies.dataset()


def test_one_layer_may_cover_all_the_studies_beside_another_that_is_split(studies, tmp_path):
    labels = pd.concat(studies.labels.values())[["sick"]]
    labels.to_csv(tmp_path / "all.csv")
    calls = np.random.default_rng(0).random((len(labels), 60)) < 0.2
    pd.DataFrame(calls.astype(int), labels.index, GENES).to_csv(tmp_path / "mutation.csv")
    omics = studies.config().omics | {"mutation": tmp_path / "mutation.csv"}
    dataset = studies.dataset(omics=omics, labels=tmp_path / "all.csv")
    assert (dataset.clinical["study"].str[0] == dataset.cohort.samples.str[0]).all()
    np.testing.assert_array_equal(dataset.cohort.layers["mutation"].dense(), calls)
