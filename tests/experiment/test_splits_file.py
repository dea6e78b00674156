import pandas as pd
import pytest

from graphpath.experiment import Run

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture
def table(study):
    parts = ["train"] * 100 + ["validation"] * 24 + ["test"] * 26
    return pd.DataFrame({"sample": study.labels.index, "part": parts})


@pytest.fixture
def run_with(study, invoke, tmp_path):
    def run(table, *options, status=0, **format):
        table.to_csv(tmp_path / "mine.csv", index=False, **format)
        given = ["--splits", tmp_path / "mine.csv", "--group=patient", "--out", tmp_path / "run"]
        return invoke("run", *study.noise, *given, *options, status=status)

    return run


def test_one_split_is_used_for_every_repeat(table, run_with, tmp_path):
    saved_by_excel = {"sep": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n"}
    printed = run_with(table[2:].rename(columns=str.title), "--repeats=2", **saved_by_excel)
    assert "leaves 2 of 150 samples out" in printed
    tested = Run(tmp_path / "run").predictions.groupby("repeat")["sample"].agg(list)
    assert tested.tolist() == [table["sample"][124:].tolist()] * 2


def test_a_validation_part_is_drawn_from_training_if_there_is_none(table, run_with, tmp_path):
    run_with(table.replace("validation", "train"), "--repeats=2")
    splits = (
        Run(tmp_path / "run").table("splits.csv").groupby(["part", "repeat"])["sample"].agg(set)
    )
    assert splits["test"].tolist() == [set(table["sample"][124:])] * 2
    assert splits["validation"].map(len).between(12, 18).all()
    assert splits["validation", 0] != splits["validation", 1]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.replace("S005", "S999"), "'S999'"),
        (lambda table: table.replace("validation", "valid"), "Did you mean 'validation'?"),
        (lambda table: table.replace("train", "validation"), "train part has fewer than 2"),
        (lambda table: table.assign(part=table["part"].shift(1).bfill()), "more than one part"),
        (lambda table: pd.concat([table, table[:1].assign(part="test")]), "more than one part"),
        (lambda table: table.assign(repeat="first"), "whole numbers"),
        (lambda table: table.rename(columns={"part": "set"}), "no column 'part'"),
        (lambda table: pd.concat([table.assign(repeat=r) for r in (1, 2)]), "only 2 splits"),
    ],
)
@pytest.mark.slow
def test_a_bad_file_is_refused_before_training(study, table, run_with, spoil, message):
    printed = run_with(spoil(table), "--repeats=3", status=2)
    assert message in printed
    assert "mine.csv" in printed
    assert not study.fits()


def test_a_part_that_lacks_a_class_is_refused(study, table, run_with):
    kept = (table["part"] != "test") | (study.labels["state"].to_numpy() == "well")
    assert "test part has no samples of class 'sick'" in run_with(table[kept], status=2)
