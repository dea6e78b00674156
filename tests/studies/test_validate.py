import numpy as np
import pandas as pd
import pytest

from graphpath.data import Cohort, Dataset, Layer, Outcome
from graphpath.experiment import predict
from graphpath.studies.overlap import find_overlap
from graphpath.studies.validation import balanced_halves

pytestmark = pytest.mark.usefixtures("no_report")


def dataset(values, prefix, labels=None, groups=None):
    values = np.array(values, np.float32)
    ids = [f"{prefix}{number}" for number in range(len(values))]
    layer = Layer.of(values, ids, [f"G{number}" for number in range(values.shape[1])])
    outcome = Outcome("binary", np.array(labels or [0] * len(ids)), ("a", "b"))
    cohort = Cohort({"cna": layer}, pd.DataFrame(index=ids))
    return Dataset(cohort, outcome, np.array(groups or ids))


def test_rates_are_those_of_the_mean_score_on_unseen_samples(
    invoke, inputs, training, external, tmp_path
):
    for name in ("cna", "mutation", "labels"):
        table = getattr(external, name)
        table.loc["COPY"] = getattr(training, name).loc["S007"]
        table.index = table.index.str.replace("X001", "S001")
    external.cna = external.cna.iloc[:, 49::-1]
    external.cna.loc[["X000", "X003", "X006"], "G00"] = 0  # sick, but not recognisably
    external.labels["state"] = external.labels["state"].map({"sick": "M1", "well": "M0"})
    out = tmp_path / "out"
    options = [*external.options("--external-"), "--external-positive=M1", "--model=lasso"]
    assert "Dropped 2 of 46" in invoke("validate", *inputs, *options, "--out", out)

    dropped = pd.read_csv(out / "dropped.csv").to_numpy().tolist()
    assert dropped == [["COPY", "S007", "same profile"], ["S001", "S001", "same id"]]
    result = pd.read_csv(out / "validation.csv").iloc[0]
    assert result[["tpr", "tnr", "positives", "negatives"]].tolist() == [12 / 15, 1, 15, 29]
    omics = dict(
        o.removeprefix("--omics=").split("=") for o in external.options("--") if "omics=" in o
    )
    each = [
        predict(out / f"runs/balanced-{n}", omics=omics).table.set_index("sample") for n in (1, 2)
    ]
    averaged = pd.read_csv(out / "predictions.csv", index_col="sample")["score"]
    np.testing.assert_allclose(averaged, (each[0]["score"] + each[1]["score"])[averaged.index] / 2)


@pytest.mark.parametrize(
    ("positives", "negatives", "size"), [(333, 680, 333), (40, 50, 25), (90, 20, 20)]
)
def test_the_two_samples_are_balanced_and_share_none_of_the_larger_class(
    positives, negatives, size
):
    labels = [1] * positives + [0] * negatives
    cohort = dataset(np.ones((len(labels), 1)), "S", labels)
    first, second = balanced_halves(cohort, seed=0)
    for rows in (first, second):
        assert np.bincount(cohort.outcome.values[np.unique(rows)]).tolist() == [size, size]
    assert int(positives > negatives) not in cohort.outcome.values[np.intersect1d(first, second)]


def test_a_profile_matches_through_gaps_and_rounding_but_not_by_being_quiet():
    profile, quiet = [8.12345, 7.54321, 9.11111, 6.98765, 8.55555, 7.00049], [0, 0, 0, 2, 0, 0]
    training = dataset([profile, quiet], "S")
    rows = [[np.nan, *np.round(profile[1:], 3)], quiet, [9, *profile[1:]], [1] * 6]
    external = dataset(rows, "X", groups=["p", "q", "r", "p"])
    assert find_overlap(training, external).to_numpy().tolist() == [
        ["X0", "S0", "same profile"],
        ["X3", "S0", "same patient"],
    ]


def test_refusals(invoke, inputs, training, external, tmp_path):
    def refusal(*options):
        return invoke("validate", *inputs, *options, "--out", tmp_path / "out", status=2)

    assert "Name the external cohort" in refusal()
    assert "Every external sample is also in training" in refusal(*training.options("--external-"))
    renamed = [
        option.replace("omics=", "omics=other-") for option in external.options("--external-")
    ]
    assert "share no gene" in refusal(*renamed)
