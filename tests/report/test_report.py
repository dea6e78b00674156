import csv
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from graphpath.data import Cohort, Dataset, Outcome
from graphpath.report import payload, summary_html, words, write_report
from graphpath.report.methods import methods, references
from graphpath.report.results import RunView
from graphpath.store.description import describe


@pytest.mark.parametrize(
    ("classes", "column", "names"),
    [
        (("0", "1"), ["primary", "metastatic"] * 2, {"0": "primary", "1": "metastatic"}),
        (("0", "1"), ["primary", "metastatic", "primary", "bone"], {}),
        (("0", "1"), ["same"] * 4, {}),
        (("0", "1"), ["2", "1"] * 2, {}),
        (("0", "1"), ["", "yes"] * 2, {}),
        (("0", "1"), [None, "yes"] * 2, {}),
        (("well", "sick"), ["north", "south"] * 2, {}),
    ],
)
def test_only_codes_are_named_and_only_by_words_that_match_them(classes, column, names):
    cohort = Cohort({}, pd.DataFrame(index=list("abcd")))
    dataset = Dataset(cohort, Outcome("binary", np.array([0, 1, 0, 1]), classes), np.arange(4))
    dataset = replace(dataset, clinical=pd.DataFrame({"other": column}, cohort.samples))
    assert describe(dataset)["class_names"] == names


def test_numbers_and_names_are_written_as_a_reader_would():
    assert [words.number(x, "+.3f") for x in (-0.0002, 0.25, np.nan)] == ["0.000", "+0.250", "n/a"]
    assert words.p_value(0.9123) == "0.91"
    assert words.p_value(3.2e-7) == f"3e{words.MINUS}7"
    assert words.readable("KEGG_Cell_cycle") == "Cell cycle"
    assert words.readable("WP_") == "WP"


@pytest.mark.slow
def test_the_page_needs_no_other_file_and_names_stay_text(runs):
    run = runs("hostile")
    page = (run.folder / "report.html").read_text(encoding="utf-8")
    assert not re.findall(r"""(?:src|href)=["']?(?:https?:)?//|@import|<script src|<img""", page)
    fragment = summary_html(run)
    assert "&lt;img" in fragment
    assert not re.findall(r"<(?:script|img|button)", fragment)
    for path in run.folder.glob("*.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row), path


@pytest.mark.slow
def test_the_methods_say_what_each_run_did_and_no_more(runs):
    binary, survival, baselines = (
        methods(RunView(runs(name).folder)) for name in ("binary", "survival", "baselines")
    )
    for wanted in ("metastatic from primary in 120 samples", "1 round of", "ridge", "rewired"):
        assert wanted in binary
    assert f"numpy {np.__version__}" in binary
    assert re.search("included age.*log-rank", survival)
    assert not re.search("log-rank|included", binary)
    assert not re.search("controls|ranked", baselines)
    assert "A cohort made for this test." in references(RunView(runs("binary").folder))


@pytest.mark.slow
def test_the_first_screen_says_that_the_model_is_additive_and_nothing_claims_attention(
    runs, opened
):
    with opened(runs("binary")) as page:
        assert "The model is additive here" in page.inner_text("#fitted")
        assert "Attention" not in page.text_content("#network")
        assert page.locator("#figure-activity image").count()


@pytest.mark.slow
def test_a_page_that_would_be_too_large_lists_fewer_rows_and_says_so(
    runs, opened, tmp_path, monkeypatch
):
    folder = shutil.copytree(runs("binary").folder, tmp_path / "run")
    monkeypatch.setattr(payload, "_MOST_BYTES", 30_000)
    monkeypatch.setattr("graphpath.report.page.write_figures", lambda results: {})
    with opened(write_report(folder)) as page:
        assert 10_000 < len(page.text_content("#data")) <= 30_000
        page.fill("#patients-table input", "S0-119")
        assert "of 120 samples; the CSV files have them all" in page.inner_text("#patients-table")
