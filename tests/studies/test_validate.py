import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from graphpath.data import Cohort, Dataset, Layer, Outcome
from graphpath.evaluation.calibration import calibration
from graphpath.experiment import predict
from graphpath.inputs.assembly.overlap import Roster, find_overlap
from graphpath.studies.balanced import balanced_halves

pytestmark = pytest.mark.usefixtures("no_report")

PLUGIN = """
from graphpath.plugin import Model, hookimpl


class First:
    def predict(self, cohort):
        return cohort.layers["cna"].dense()[:, 0] / 2


def fit(training):
    (layer,) = training.everything.cohort.layers.values()
    assert layer.values.shape == (150 if training.final else 120, 30)
    assert set(layer.dense().flat) == {0, 2}
    return First()


@hookimpl
def register_models(register):
    register(Model("mine", "The first column", fit))
"""


def dataset(values, prefix, labels=None, groups=None):
    values = np.array(values, np.float32)
    ids = [f"{prefix}{number}" for number in range(len(values))]
    layer = Layer.of(values, ids, [f"G{number}" for number in range(values.shape[1])])
    outcome = Outcome("binary", np.array(labels or [0] * len(ids)), ("a", "b"))
    cohort = Cohort({"cna": layer}, pd.DataFrame(index=ids))
    return Dataset(cohort, outcome, np.array(groups or ids))


def test_rates_are_those_of_the_unseen_samples(invoke, inputs, training, external, tmp_path):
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
    assert result["tpr_low"] == pytest.approx(0.548, abs=0.001)  # Wilson's, for 12 of 15
    assert len(pd.read_csv(out / "predictions.csv")) == 44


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
    assert find_overlap(Roster.of(training), Roster.of(external)).to_numpy().tolist() == [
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


def with_outcomes(tables, seed):
    rng, sick = np.random.default_rng(seed), tables.labels["state"] == "sick"
    tables.cna["G01"] = 2 * (np.arange(len(sick)) % 3 == 1)
    tables.labels["grade"] = np.where(sick, "a", np.where(tables.cna["G01"], "b", "c"))
    tables.labels["size"] = 3 * sick + rng.normal(size=len(sick))
    tables.labels["months"] = rng.exponential(np.where(sick, 3, 40))
    tables.labels["died"] = (rng.random(len(sick)) < 0.8).astype(int)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("outcome", "columns"),
    [
        (["--target=grade"], ["score_a", "score_b", "score_c", "prediction_set"]),
        (["--target=size", "--task=regression"], ["prediction_low", "prediction_high"]),
        (["--time=months", "--event=died", "--external-time=os"], ["event"]),
    ],
)
def test_the_other_outcomes(invoke, inputs, training, external, tmp_path, outcome, columns):
    with_outcomes(training, 0)
    with_outcomes(external, 1)
    external.labels = external.labels.rename(columns={"months": "os"})
    options = [*inputs[:2], *training.options(), *external.options("--external-"), *outcome]
    invoke("validate", *options, "--model=ridge", "--jobs=1", "--out", tmp_path / "out")
    rows = pd.read_csv(tmp_path / "out" / "predictions.csv")
    assert set(rows) == {"model", "sample", "label", "prediction", "score", *columns}
    result = pd.read_csv(tmp_path / "out" / "validation.csv").iloc[0]
    assert 0.55 < result["concordance_low"] <= result["concordance"] <= result["concordance_high"]
    bins = pd.read_csv(tmp_path / "out" / "calibration.csv")
    assert bins["predicted"].corr(bins["observed"]) > 0.9
    if "--task=regression" in outcome:
        tau = rows["label"].corr(rows["score"], "kendall")
        assert result["concordance"] == pytest.approx((tau + 1) / 2)


def test_a_plugin_that_cannot_be_saved_gets_the_shared_features(invoke, inputs, external, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    external.cna = external.cna.where(external.cna == 2, 0).iloc[:, 29::-1]
    options = [each for each in external.options("--external-") if "mutation=" not in each]
    options += [f"--plugin={tmp_path / 'mine.py'}", "--model=mine"]
    printed = invoke("validate", *inputs, *options, "--out", tmp_path / "out")
    assert "only deep events" in printed
    kept = pd.read_csv(tmp_path / "out" / "harmonising.csv", index_col="layer")["shared_genes"]
    assert kept.to_dict() == {"cna": 30, "mutation": 0}
    assert pd.read_csv(tmp_path / "out" / "validation.csv")["auc"].item() == 1


def test_calibration_recovers_a_known_distortion():
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 1.5, 20_000)
    outcome = Outcome("binary", (rng.random(20_000) < expit(truth)).astype(int), ("a", "b"))
    assert calibration(outcome, expit(2 * truth))[1]["calibration_slope"] == pytest.approx(
        0.5, 0.05
    )
    bins, line = calibration(outcome, expit(truth + 1))
    slope, low, high, intercept = line.values()
    assert [slope, intercept] == pytest.approx([1, -1], abs=0.05)
    assert low < 1 < high
    assert (bins["high"] < bins["predicted"]).all()


def test_overlap_among_thousands_is_that_of_comparing_every_pair():
    rng = np.random.default_rng(0)
    ours, theirs = (rng.random((2, 2500, 40)) < 0.12).astype(float)
    theirs[::50] = ours[:50]
    theirs[rng.random(theirs.shape) < 0.0002] = np.nan
    found = find_overlap(Roster.of(dataset(ours, "S")), Roster.of(dataset(theirs, "X")))
    alike = np.nan_to_num(theirs) @ (1 - ours).T + np.nan_to_num(1 - theirs) @ ours.T == 0
    expected = np.flatnonzero(alike.any(axis=1) & (np.nansum(theirs, axis=1) >= 5))
    assert len(expected) > 10
    assert found["sample"].tolist() == [f"X{row}" for row in expected]


def test_the_positive_class_is_trainings_whatever_the_others_are_called(
    invoke, inputs, external, tmp_path
):
    external.labels["state"] = external.labels["state"].replace("well", "spared")
    external.labels["other"] = 1
    options = [*external.options("--external-"), "--model=ridge", "--out", tmp_path / "out"]
    assert "30 'well', 15 'sick' (positive)" in invoke("validate", *inputs, *options)


def test_other_labels_do_not_replace_a_validation_unasked(invoke, inputs, external, tmp_path):
    def validate(*more, status=0):
        options = [*external.options("--external-"), "--model=ridge", "--out", tmp_path / "out"]
        printed = invoke("validate", *inputs, *options, *more, status=status)
        return printed, pd.read_csv(tmp_path / "out" / "validation.csv")["auc"].item()

    external.labels["other"] = external.labels["state"].map({"sick": "well", "well": "sick"})
    first = validate()[1]
    assert validate()[1] == first > 0.9
    assert validate("--external-target=other", status=2)[1] == first
    external.labels["state"] = external.labels["other"]
    printed, kept = validate(status=2)
    assert "labels.csv has changed" in printed
    assert kept == first
    assert validate("--overwrite")[1] == pytest.approx(1 - first)


def test_an_interrupted_overwrite_leaves_the_old_results_with_the_old_model(
    invoke, inputs, external, tmp_path, monkeypatch
):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    def agree():
        omics = {name: external.folder / f"{name}.csv" for name in ("cna", "mutation")}
        scores = predict(out, omics=omics).table["score"]
        reported = pd.read_csv(out / "predictions.csv")
        np.testing.assert_allclose(scores, reported["score"], atol=1e-6)
        return reported["model"][0]

    out = tmp_path / "out"
    command = ["validate", *inputs, *external.options("--external-"), "--out", out]
    invoke(*command, "--model=ridge")
    with monkeypatch.context() as patch:
        patch.setattr("graphpath.studies.validation.assess_external", interrupt)
        invoke(*command, "--model=burden", "--overwrite", status=130)
    assert agree() == "ridge"
    invoke(*command, "--model=burden", "--overwrite")
    assert agree() == "burden"
    assert not (out / "unfinished").exists()
