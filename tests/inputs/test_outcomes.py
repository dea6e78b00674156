import numpy as np
import pandas as pd
import pytest

from graphpath.data import Assay
from graphpath.errors import InputError
from graphpath.inputs import Expected, load_new_samples
from graphpath.plugin import Context

THREE = ["a", "b", "c"] * 3 + ["a"]
NUMBERS = [0.5 + number for number in range(10)]


@pytest.fixture
def table(matrix):
    return lambda **columns: pd.DataFrame(columns, matrix.index)


@pytest.mark.parametrize(
    ("values", "fields", "classes"),
    [
        (["1", "0", "1.0", "0.0", "1", "0", "1", "0", "1", "0"], {}, ("0", "1")),
        (["Metastasis", "Primary"] * 4 + ["metastasis", "Primary"], {}, ("Primary", "Metastasis")),
        (["responder", "non-responder"] * 5, {}, ("non-responder", "responder")),
        (["1:DECEASED", "0:LIVING"] * 5, {}, ("0:LIVING", "1:DECEASED")),
        ([0, 1] * 5, {"positive": 0}, ("1", "0")),
        (["a", "b", "a", "c"] * 2 + ["a", "b"], {"positive": "A"}, ("not a", "a")),
    ],
)
def test_binary_labels_keep_their_names_with_the_positive_last(
    load, table, values, fields, classes
):
    outcome = load(y=table(y=values), **fields).outcome
    assert (outcome.task, outcome.classes) == ("binary", classes)
    assert outcome.values.tolist() == [1, 0] * 5


def test_multiclass_and_regression(load, table):
    outcome = load(y=table(y=THREE)).outcome
    assert outcome.task == "multiclass"
    assert [outcome.classes[value] for value in outcome.values] == THREE
    assert load(y=table(y=[2, 10, 1] * 3 + [1]), task="multiclass").outcome.classes == (
        "1",
        "2",
        "10",
    )
    assert load(y=table(y=NUMBERS), task="regression").outcome.values.tolist() == NUMBERS


def test_missing_labels_are_left_out_and_told(load, table):
    assert len(load(y=table(y=["NA", "[Not Available]", "", "Unknown", *"010101"]))) == 6
    assert "missing values: 4" in load.told


def test_survival_leaves_out_missing_and_non_positive_times(load, table):
    times = ["", "0", "-Inf", 4, 5, 6, 7, 8, 9, 10]
    status = ["1:DECEASED"] * 5 + ["0:LIVING", "Dead", "alive", "1.0", "[Not Available]"]
    outcome = load(y=table(t=times, e=status), time="t", event="e").outcome
    assert outcome.values.tolist() == [4, 5, 6, 7, 8, 9]
    assert outcome.events.tolist() == [True, True, False, True, False, True]
    assert "missing values: 2" in load.told
    assert "not positive: 2" in load.told


@pytest.mark.parametrize(
    ("columns", "fields", "message"),
    [
        ({"y": [1] * 10}, {}, "labels.csv, column 'y': all samples have the one class '1'"),
        ({"y": [1, 1] + [0] * 8}, {}, "class '1' has only 2 patients"),
        ({"y": [1, 0] * 5, "g": [*"axbyazbwav"]}, {"group": "g"}, "class '1' has only 2 patients"),
        ({"y": NUMBERS}, {}, "continuous.*--task regression"),
        ({"y": NUMBERS}, {"task": "binary"}, "continuous"),
        ({"y": NUMBERS}, {"task": "multiclass"}, "continuous"),
        ({"y": [1, 2, 3] * 3 + [1]}, {}, "--task multiclass or --task regression"),
        ({"y": ["maybe", *"101010101"]}, {}, "sample 000, column 'y': 'maybe'"),
        ({"y": THREE}, {"task": "binary"}, "--positive"),
        ({"y": THREE}, {"positive": "z"}, "no value 'z'"),
        ({"y": [2] * 10}, {"task": "regression"}, "same value"),
        ({"y": ["inf", *NUMBERS[1:]]}, {"task": "regression"}, "sample 000, column 'y': 'inf'"),
        ({"y": THREE, "z": THREE}, {}, "--target"),
        ({"grade": THREE}, {"target": "grede"}, "Did you mean 'grade'"),
        ({"y": THREE}, {"target": "y", "covariates": ["Y"]}, "is the outcome"),
        ({"y": THREE, "c": ["old", *NUMBERS[1:]]}, {"covariates": ["c"]}, "'old' is not"),
        ({"t": NUMBERS}, {"time": "t"}, "both --time COLUMN and --event"),
        ({"t": NUMBERS, "e": [1, 2] * 5}, {"time": "t", "event": "e"}, "'2' is neither"),
        ({"t": NUMBERS, "e": [0] * 10}, {"time": "t", "event": "e"}, "event has only 0"),
    ],
)
@pytest.mark.slow
def test_an_unusable_outcome_is_refused(load, table, columns, fields, message):
    with pytest.raises(InputError, match=message):
        load(y=table(**columns), **fields)


def test_covariates_are_opt_in_and_typed(load, table):
    clinical = table(label=THREE, age=["NA", *NUMBERS[1:]], sex=["F", "m", "f", "", "M"] * 2)
    assert load(y=clinical).cohort.covariates.shape == (10, 0)
    covariates = load(y=clinical, covariates=["age", "sex"]).cohort.covariates
    np.testing.assert_array_equal(covariates["age"], [np.nan, *NUMBERS[1:]])
    assert covariates["sex"].fillna("?").tolist() == [*"fmf?m"] * 2


def test_patients_and_named_groups_both_stay_together(load, table, matrix):
    clinical = table(label=[0, 1] * 5, patient_id=[*"aab", *[""] * 7], site=["", *"xx", *[""] * 7])
    assert len(set(load(y=clinical).groups)) == 9
    groups = load(y=clinical, group="site").groups
    assert (len(set(groups)), len(set(groups[:3]))) == (8, 1)
    ids = [f"TCGA-AA-000{number // 2}-0{1 + number % 2 * 5}" for number in range(10)]
    assert len(set(load(matrix.set_axis(ids), clinical[["label"]].set_axis(ids)).groups)) == 5


def test_new_labels_follow_a_saved_models_classes(network, write, matrix, table):
    def labelled(values, task, classes, **fields):
        files = {"omics": {"x": write("x.csv", matrix)}, "labels": write("y.csv", table(y=values))}
        expected = Expected(Assay(layers={}), task, classes)
        new = load_new_samples(network, Context(), expected, **files, **fields)
        return new.everyone, new.rows, new.labelled.outcome

    cohort, rows, outcome = labelled(["", "C"] + ["a"] * 8, "multiclass", ("c", "b", "a"))
    assert (len(cohort), rows.tolist()) == (10, list(range(1, 10)))
    assert outcome.values.tolist() == [0] + [2] * 8
    assert labelled(THREE, "binary", ("not b", "b"))[2].values.tolist() == [0, 1, 0] * 3 + [0]
    assert labelled(THREE, "binary", ("0", "1"), positive="c")[2].values.sum() == 3
    with pytest.raises(InputError, match="not among the model's classes"):
        labelled(THREE, "binary", ("0", "1"))


def test_an_external_cohort_keeps_its_labelled_samples(network, write, matrix, table, frame):
    labels = write("y.csv", table(y=["NA", "met"] + ["primary"] * 8))
    fields = {"omics": {"x": write("x.csv", matrix)}, "labels": labels, "positive": "met"}
    expected = Expected(Assay(layers={}), "binary", ("0", "1"))
    dataset = load_new_samples(network, Context(), expected, needs_outcome=True, **fields).labelled
    assert dataset.outcome.values.tolist() == [1] + [0] * 8
    np.testing.assert_allclose(frame(dataset), matrix[1:], rtol=1e-6)


@pytest.mark.parametrize(
    ("negative", "positive"), [("NDB", "DCB"), ("NCB", "CB"), ("RD", "pCR"), ("CRPC", "NEPC")]
)
def test_an_abbreviation_that_negates_is_not_the_positive_class(load, labels, negative, positive):
    assert load(y=labels.replace({0: negative, 1: positive})).outcome.classes[1] == positive


@pytest.mark.parametrize("written", ["2019-02-0{}", "{}/2/19", "4350{}", "2019020{}", "201{}"])
def test_a_date_is_no_duration(load, labels, written):
    table = labels.assign(seen=[written.format(1 + day % 9) for day in range(10)])
    with pytest.raises(InputError, match="needs a duration"):
        load(y=table, time="seen", event="response")


def test_a_redacted_number_is_at_its_bound_but_is_no_calendar_year(load, labels):
    table = labels.assign(
        days=[">32485", *range(20_000, 20_009)],
        age=[">89", "<18", *range(50, 58)],
        YEAR_DEATH=[">89", *range(2001, 2010)],
        band=["<50", ">=50"] * 5,
    )
    named = ["age", "YEAR_DEATH", "band"]
    dataset = load(y=table, time="days", event="response", covariates=named)
    age, year, band = dataset.cohort.covariates.iloc[0]
    assert (dataset.outcome.values[0], age, np.isnan(year), band) == (32485, 89, True, "<50")
    assert "bounds read as the bound itself: 2 ('>89', '<18')" in load.told


def test_ids_join_in_any_letter_case_unless_that_is_ambiguous(load, matrix, labels):
    ids = [*"abcdefgh", "k", "K"]
    dataset = load(matrix.set_axis([*"ABCDEFGH", "k", "K"]), labels.set_axis(ids))
    found = dataset.cohort.to_frame()["x:AR"][ids]
    np.testing.assert_allclose(found, matrix["AR"], rtol=1e-6)
