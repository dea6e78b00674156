import gzip
import io
import tarfile
import zipfile
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from graphpath.errors import InputError
from graphpath.files import (
    limits,
    matrices,
    read_matrix,
    read_table,
    spreadsheet,
    to_numbers,
    unpacked,
)
from graphpath.files.numbers import NumberParser

CLEAN = "id,AR,TP53\n007,0.5,-2\nNA,1.25,0\n9,3,1e-3\n"
SPELLINGS = {
    "clean": CLEAN,
    "comments": "# made by a tool, version 2, today\n#more\n" + CLEAN,
    "marked header": "#" + CLEAN,
    "title": "Table S1,,\n,,\n" + CLEAN,
    "notes": "Exported:,today\n\n" + CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": ("# Zürich\n" + CLEAN).encode("cp1252"),
    "a comment between rows": CLEAN.replace("\n9", "\n#version 2\n9"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_an_untidy_file_reads_as_the_clean_one(write, spelling):
    path = write("table.dat", SPELLINGS[spelling])
    table, numbers = read_table(path), read_matrix(path)
    assert list(table) == ["id", "AR", "TP53"]
    assert table.to_numpy().tolist() == [line.split(",") for line in CLEAN.split()[1:]]
    assert numbers.labels["id"].tolist() == ["007", "NA", "9"]
    assert list(numbers.columns) == ["AR", "TP53"]
    np.testing.assert_allclose(numbers.values, [[0.5, -2], [1.25, 0], [3, 0.001]])


def test_a_header_from_r_lacks_the_first_name(write):
    table = read_matrix(write("r.txt", '"AR"\t"TP53"\n"s1"\t1\t2\n"s2"\t3\tNA\n'))
    assert list(table.columns) == ["AR", "TP53"]
    np.testing.assert_array_equal(table.values, [[1, 2], [3, np.nan]])


@given(
    arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, max_side=12),
        elements=st.floats(width=32, allow_infinity=False),
        fill=st.just(np.float32(0)),
    )
)
def test_any_matrix_survives_being_read_in_blocks(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("matrix") / "m.csv"
    pd.DataFrame(values).add_prefix("g").add_prefix("s", axis=0).to_csv(path, na_rep="NA")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrices, "_BLOCK_CELLS", 10)
        found = read_matrix(path).values
    np.testing.assert_array_equal(found.toarray() if sparse.issparse(found) else found, values)


@given(st.lists(st.sampled_from(["0", "2", "-1", "-2", "10", "", "1-", "--1", "a"]), min_size=1))
def test_calls_are_read_as_python_reads_them(cells):
    parse = partial(NumberParser(np.float32).parse, "".join(f"{cell}\n" for cell in cells), str)
    if {"1-", "--1", "a"}.intersection(cells):
        with pytest.raises(InputError):
            parse()
    else:
        np.testing.assert_array_equal(parse(), [float(cell or "nan") for cell in cells])


def test_true_and_false_are_calls(write):
    table = read_matrix(write("m.csv", "id,AR,MYC\na,True,TRUE\nb,False,NA\nc,true,true\n"))
    np.testing.assert_array_equal(table.values, [[1, 1], [0, np.nan], [1, 1]])


def test_a_sparse_table_stays_sparse(write):
    assert read_matrix(write("m.csv", pd.DataFrame(np.eye(9)).add_prefix("g"))).values.nnz == 9


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1.25", "high"), r"line 3 \(NA\), column 'AR': 'high' is not"),
        (CLEAN.replace("1e-3", "inf"), r"line 4 \(9\), column 'TP53': 'inf' is not"),
        (CLEAN.replace("1e-3", "1e99"), "'1e99' is not a finite number"),
        (CLEAN + "s4,1", "line 5: 2 cells, but the header has 3"),
        (CLEAN + "s4,1,2,3", "line 5: 4 cells"),
        ("id\tAR\ns1\t1,234\ns2\t12\n", "line 2.*decimal comma or a thousands separator"),
        ("id\tAR\ns1\t1.230\ns2\t12\n", "line 2.*a thousands separator"),
        ("id;AR\ns1;1,5\ns2;1.234\n", "decimal comma or a thousands separator"),
        (gzip.compress(CLEAN.encode())[:-12], "cut-off or damaged gzip"),
        (bytes(range(256)), "is not text"),
        (b"PK\x03\x04 and no more", "not a readable Excel workbook"),
        (b"PAR1 and no more", "damaged Parquet"),
        ("id,AR\n", "has no numbers"),
        ("", "is empty"),
    ],
)
def test_a_bad_matrix_names_the_file_and_the_place(write, content, message):
    with pytest.raises(InputError, match=f"bad.csv.*{message}"):
        read_matrix(write("bad.csv", content))


@pytest.mark.parametrize("extra", ["s4,1,2,3", "s4,1,2,3,4,5", 's4,"open,2'])
def test_a_row_that_does_not_fit_is_an_error(write, extra):
    with pytest.raises(InputError, match=r"more cells than|does not fit"):
        read_table(write("t.csv", CLEAN + "s,1,2\n" * 50 + extra))


def test_rows_are_indexed_by_line_so_that_errors_name_it(write):
    table = read_table(write("t.csv", "# note\nid,age\n\na,[Not Available]\nb,61\nc,old\n"))
    np.testing.assert_array_equal(to_numbers(table["age"].iloc[:2], "t.csv"), [np.nan, 61])
    with pytest.raises(InputError, match=r"t\.csv, line 6, column 'age': 'old'"):
        to_numbers(table["age"], "t.csv")


def test_lone_quotes_in_unread_columns_swallow_no_rows(write):
    path = write("t.maf", 'gene\tnote\nA\t"five prime\nB\tnone\nC\tthree"\n')
    assert read_table(path, columns=["GENE"])["gene"].tolist() == ["A", "B", "C"]


@pytest.mark.parametrize(
    ("limit", "unit"),
    [
        ("TEXT_BYTES", "bytes when unpacked"),
        ("LINES", "lines"),
        ("LINE_CHARACTERS", "characters"),
        ("MATRIX_ROWS", "rows"),
        ("COLUMNS", "columns"),
        ("CELLS", "cells"),
    ],
)
def test_a_table_past_a_limit_is_refused(write, monkeypatch, limit, unit):
    path = write("big.gz", gzip.compress(("id" + ",g" * 400 + ("\ns" + ",0" * 400) * 400).encode()))
    allowed = 10_000 if limit == "TEXT_BYTES" else 300
    monkeypatch.setattr(limits, limit, allowed)
    with pytest.raises(InputError, match=f"limit of {allowed:,} {unit}"):
        read_matrix(path)


def test_a_workbook_must_hold_one_table_of_a_sane_size(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Read me first"])
    for name in ("first", "second"):
        sheet = book.create_sheet(name)
        sheet.append(["id", "n"])
        sheet.append(["007", 7])
        book.save(path)
        if name == "first":
            assert read_table(path).to_numpy().tolist() == [["007", "7"]]
    with pytest.raises(InputError, match="several tables"):
        read_table(path)
    sheet["ZZ1000000"] = 1
    book.save(path)
    with pytest.raises(InputError, match="sheet cells"):
        read_table(path)


def _tar(path, entries):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in entries.items():
            info = tarfile.TarInfo(name)
            if content is None:
                info.type, info.linkname = tarfile.SYMTYPE, "elsewhere"
            info.size = len(content or b"")
            archive.addfile(info, io.BytesIO(content or b""))


def _zip(path, entries):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            info = zipfile.ZipInfo(name)
            info.external_attr = (0o120777 if content is None else 0o100644) << 16
            archive.writestr(info, content or b"", zipfile.ZIP_DEFLATED)


@pytest.fixture(params=[("a.tar.gz", _tar), ("a.zip", _zip)], ids=["tar", "zip"])
def pack(request, tmp_path):
    name, packer = request.param
    return lambda entries: packer(tmp_path / name, entries) or tmp_path / name


def test_an_archive_unpacks_without_macos_entries_and_leaves_nothing(pack):
    with unpacked(pack({"s/a.txt": b"a", "s/._a.txt": b"\0"})) as folder:
        assert [path.name for path in folder.rglob("*")] == ["s", "a.txt"]
    assert not folder.exists()


def test_an_error_inside_an_archive_names_the_archive(pack):
    path = pack({"s/a.txt": b""})
    with pytest.raises(InputError) as error, unpacked(path) as folder:
        read_table(folder / "s/a.txt")
    assert str(error.value).startswith(str(path))


@pytest.mark.parametrize("name", ["../out", "s/../../out", "..\\out", "ABSOLUTE", "link"])
def test_an_entry_that_escapes_is_refused(pack, tmp_path, name):
    entry = name.replace("ABSOLUTE", str(tmp_path / "out"))
    path = pack({entry: None if name == "link" else b"x"})
    with pytest.raises(InputError, match="unsafe"), unpacked(path):
        pass
    assert not (tmp_path / "out").exists()


def test_an_archive_that_expands_without_bound_is_refused(pack, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_FREE_BYTES", 2**20)
    with pytest.raises(InputError, match="when unpacked"), unpacked(pack({"z": bytes(2**24)})):
        pass


def test_a_tar_header_that_expands_without_bound_is_refused(write, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_FREE_BYTES", 2**20)
    header = tarfile.TarInfo("name")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 2**24
    path = write("a.tar.gz", gzip.compress(header.tobuf() + bytes(header.size)))
    with pytest.raises(InputError, match="when unpacked"), unpacked(path):
        pass


def test_a_cut_off_archive_is_refused(pack):
    path = pack({"a": np.random.default_rng(0).bytes(50_000)})
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(InputError, match="cut off"), unpacked(path):
        pass


@pytest.mark.parametrize("mark", [",", ".", " ", "\xa0"])
def test_a_mark_that_can_only_part_thousands_is_dropped(write, mark):
    text = "id\tAR\ns1\t1_500\ns2\t2_000_000\ns3\t7\n".replace("_", mark)
    assert read_matrix(write("x.tsv", text)).values.ravel().tolist() == [1500, 2e6, 7]


@pytest.mark.parametrize("columns", [slice(None), slice(1), slice(1, 2)])
def test_a_table_is_written_as_pandas_writes_it(tmp_path, columns):
    table = pd.DataFrame(
        {
            "sample": ['a,"b"', None, "007", "é\n"],
            "p": np.float32([0.1, np.nan, -2, np.inf]),
            "whole": [1.0, -0.0, 3.0, 1e22],
            "size": pd.array([1, None, 3, 4], "Int64"),
            "is_kept": [True, False, True, True],
            "mixed": [0.5, "x", np.nan, 7],
            "class": pd.Categorical(["b", "a", None, "b"]),
        }
    ).iloc[:, columns]
    spreadsheet.write_csv(table, tmp_path / "x.csv")
    assert (tmp_path / "x.csv").read_bytes() == table.to_csv(index=False).encode()
