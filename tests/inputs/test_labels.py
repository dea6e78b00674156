"""Clinical tables as people bring them."""

import pandas as pd
import pytest

from graphpath.errors import InputError

TABLES = {
    "row numbers": lambda t: t.reset_index().to_csv(),
    "study first": lambda t: pd.DataFrame(
        {"Study ID": "s", "Patient ID": [*"abcdefghij"], "Sample ID": t.index, "y": t["response"]}
    ).to_csv(index=False),
    "ids last": lambda t: t.assign(array_id=t.index).to_csv(index=False),
    "header from R": lambda t: t.to_csv(sep="\t", index_label=False),
    "a row a treatment": lambda t: pd.concat([t.assign(drug="a"), t.assign(drug="b")]).to_csv(),
    "utf-16": lambda t: t.assign(site="Malmö").to_csv(sep="\t").encode("utf-16"),
}


@pytest.mark.parametrize("name", TABLES)
def test_labels_join_their_own_samples(load, write, labels, name):
    dataset = load(y=write("y.txt", TABLES[name](labels[::-1])))
    assert list(dataset.cohort.samples) == list(labels.index)
    assert dataset.outcome.values.tolist() == labels["response"].tolist()


def test_row_numbers_do_not_join_numbered_samples(load, matrix):
    ids = [str(number) for number in range(10)]
    table = pd.DataFrame({"sample_id": ids[::-1], "other": ids[1:] + ids[:1], "label": [0, 1] * 5})
    assert load(matrix.set_axis(ids), table).outcome.values.tolist() == [1, 0] * 5
    table["label"] = [0] * 5 + [1] * 5
    assert load(matrix.set_axis(ids), table, id="other").outcome.values.tolist()[:2] == [1, 0]


def test_ids_that_r_rewrote_join_only_one_to_one(load, matrix, labels):
    ids = ["1-a", "b-1", "b 1", *"cdefghi"]
    dataset = load(matrix.set_axis(["X1.a", "b.1", "z", *ids[3:]]), labels.set_axis(ids))
    assert list(dataset.cohort.samples) == ["1-a", *ids[3:]]


@pytest.mark.parametrize("name", ["_PATIENT", "Patient ID", "bcr_patient_barcode", "subjectId"])
def test_patients_are_grouped_however_the_column_is_spelled(load, labels, name):
    assert len(set(load(y=labels.assign(**{name: [*"aabbccddee"]})).groups)) == 5


@pytest.mark.parametrize(
    "pair",
    [
        ("Relapse-free", "Relapse"),
        ("normal", "cancer"),
        ("Unmethylated", "Methylated"),
        ("Wild type", "Altered"),
        ("-", "+"),
        ("ND", "Relapse"),
    ],
)
def test_the_positive_class_is_the_one_that_has_something(load, labels, pair):
    assert load(y=labels.assign(response=pair * 5)).outcome.classes == pair


def test_unknowns_join_no_class_and_what_is_pooled_is_listed(load, labels):
    values = ["Pos"] * 3 + ["Neg", "Neg", "Low", "Not Evaluated", "-", "ND", "Equivocal"]
    assert len(load(y=labels.assign(response=values), positive="Pos")) == 6
    assert "pools 2 'Neg', 1 'Low'" in load.told


@pytest.mark.parametrize("name", ["censorship", "OS_censor", "CNSR", "is_alive", "event_free"])
def test_a_column_named_for_censoring_must_say_which_is_the_event(load, labels, name):
    table = pd.DataFrame({"t": range(1, 11), name: [0] * 3 + [1] * 7}, labels.index)
    with pytest.raises(InputError, match="--positive 0"):
        load(y=table, time="t", event=name)
    assert load(y=table, time="t", event=name, positive=0).outcome.events.sum() == 3


@pytest.mark.parametrize("time", ["days_to_death", "days_to_last_followup"])
def test_deaths_and_follow_up_may_have_a_column_each(load, labels, time):
    columns = {
        "status": ["Dead"] * 4 + ["Alive"] * 6,
        "days_to_death": [5, 6, 7, 8] + ["'--"] * 6,
        "days_to_last_followup": [1, "", "", "", *range(9, 15)],
        "months_of_follow_up": 1,
    }
    table = pd.DataFrame(columns, labels.index)
    assert load(y=table, time=time, event="status").outcome.values.tolist() == [*range(5, 15)]
    with pytest.raises(InputError, match="nobody would be censored"):
        load(y=table.drop(columns="days_to_last_followup"), time="days_to_death", event="status")


def test_normals_stay_only_as_a_class(load, matrix):
    ids = [f"TCGA-AA-000{number % 7}-{'11' if number > 6 else '01'}" for number in range(10)]
    table = pd.DataFrame({"stage": [*"aaabbbb", *"aaa"], "tissue": [*"TTTTTTTNNN"]}, ids)
    assert len(load(matrix.set_axis(ids), table, target="stage")) == 7
    assert "left out normal tissue" in load.told
    assert len(load(matrix.set_axis(ids), table, target="tissue")) == 10


def test_cls_is_named(load, write):
    with pytest.raises(InputError, match="CLS file, which has no sample ids"):
        load(y=write("p.cls", "2 2 1\n# A B\n0 1\n"))
