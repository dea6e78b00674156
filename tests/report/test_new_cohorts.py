"""The pages of validate and of predict --explain."""

import re

import numpy as np
import pytest

from graphpath.estimators import GraphPathClassifier
from graphpath.evaluation.metrics import HEADLINE_METRIC
from graphpath.experiment import RunConfig, predict
from graphpath.report import summary_html
from graphpath.studies.validation import validate_datasets

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("task", HEADLINE_METRIC)
def test_a_validation_has_the_same_kind_of_report(task, inputs, opened, tmp_path):
    network, dataset = inputs
    config = RunConfig(models=("ridge", "burden") if task == "binary" else ("ridge",), jobs=1)
    done = validate_datasets(
        dataset(task), dataset(task, seed=1), network, config, tmp_path / "out"
    )
    result = done.tables["estimates"].query(f"metric == '{HEADLINE_METRIC[task]}'").iloc[0]
    wanted = f"{result['estimate']:.3f} 95% interval {result['low']:.3f} to {result['high']:.3f}"
    with opened(done) as page:
        first_screen = " ".join(page.inner_text("#summary").split())
        assert first_screen.startswith("External validation")
        assert wanted in first_screen
        assert "in cross-validation on the training cohort" in first_screen
        assert re.search("No clear fault in calibration|Not well calibrated", first_screen)
        assert ("sensitivity is" in first_screen) == (task == "binary")
        assert not re.search(r"\b(nan|None|undefined|held-out)\b", page.inner_text("main"))
        assert page.inner_text("#patient-name") == "S1-000"
        assert "The external cohort had 120 samples" in page.inner_text("#methods")
        assert page.pdf().startswith(b"%PDF")
    assert f"{result['estimate']:.3f}" in summary_html(done)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_the_page_of_a_withheld_call_has_the_rank_and_the_reason(task, inputs, opened, tmp_path):
    network, dataset = inputs
    training = dataset(task)
    values = training.cohort.to_frame().filter(like="cna:")
    values.attrs.clear()  # they are calls no longer
    values += np.random.default_rng(0).normal(size=values.shape)
    GraphPathClassifier(network).fit(values, training.outcome.values).save(tmp_path / "fit")
    values.iloc[:30] += 9
    omics = {"cna": values.rename(columns=lambda name: name.removeprefix("cna:"))}
    predict(tmp_path / "fit", tmp_path / "new.csv", omics=omics, explain=True)
    with opened(tmp_path / "new.html") as page:
        facts = page.inner_text("#patient-facts")
        assert "unknown mix" in facts
        assert "Rank" in facts
        assert "Probability" not in facts
        assert not re.search(r"\b(NaN|null|undefined)\b", page.inner_text("main"))


def test_a_saved_estimator_explains_new_patients_too(inputs, opened, tmp_path):
    network, dataset = inputs
    training = dataset("binary")
    GraphPathClassifier(network).fit(training.cohort, training.outcome.values).save(
        tmp_path / "fit"
    )
    samples = dataset("binary", seed=1).cohort
    predict(tmp_path / "fit", tmp_path / "new.csv", samples=samples, explain=True)
    with opened(tmp_path / "new.html") as page:
        assert "Probability of 1" in page.inner_text("#patient-facts")
