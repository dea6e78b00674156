import csv

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphpath.files.spreadsheet import escape, read_csv, unescape, write_csv

FORMULAS = ["=1+1", "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1", "a\r=1"]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_no_cell_or_heading_starts_a_formula(tmp_path, dtype):
    frame = pd.DataFrame({"name": pd.Series(FORMULAS, dtype=dtype), "=heading": -1.5})
    write_csv(frame, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        heading, *rows = csv.reader(file)
    assert heading == ["name", "'=heading"]
    assert [row[0] for row in rows] == [f"'{text}" for text in FORMULAS[:-1]] + FORMULAS[-1:]
    assert {row[1] for row in rows} == {"-1.5"}


def test_names_read_back_as_they_were(tmp_path):
    names = [*FORMULAS, "007", "NA", "null", "1e5", "-1", "'=quoted", "'plain", 'a,"b"\nc']
    write_csv(pd.DataFrame({"sample": names, "score": 0.3}), tmp_path / "t.csv")
    table = read_csv(tmp_path / "t.csv")
    assert table["sample"].tolist() == names
    assert table["score"].tolist() == pytest.approx([0.3] * len(names))


def test_labels_that_are_signed_numbers_are_left_alone():
    assert [escape(text) for text in ("-1", "+1", "-2.5e3")] == ["-1", "+1", "-2.5e3"]


@settings(max_examples=300)
@given(st.text("'=+-@ \t1a.", max_size=5))
def test_escaping_is_reversible(text):
    assert unescape(escape(text)) == text
