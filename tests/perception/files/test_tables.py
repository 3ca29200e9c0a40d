import gzip

import numpy as np
import pytest

from perception.common.errors import InputError
from perception.files import tables
from perception.files.tables import open_table

PLAIN_CSV = "name,x,y\nRené,1.5,-2\n007,3,4.25\n"
CSV_VARIANTS = {
    "plain": PLAIN_CSV,
    "gzip": gzip.compress(PLAIN_CSV.encode()),
    "byte order mark": PLAIN_CSV.encode("utf-8-sig"),
    "utf-16": PLAIN_CSV.replace(",", "\t").encode("utf-16"),
    "cp1252 and crlf": PLAIN_CSV.replace("\n", "\r\n").encode("cp1252"),
    "cr line endings": PLAIN_CSV.replace("\n", "\r"),
    "decimal commas": PLAIN_CSV.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'name,x,y\nRené,"1,5",−2\n007,3,"4,25"\n',
    "preamble": 'sep=,\n"Trial 3, left"\n\n' + PLAIN_CSV,
    "blank rows": PLAIN_CSV.replace("\n", "\n\n,,\n  \n"),
    "nul padding": PLAIN_CSV.replace("René", "René\0\0"),
    "trailing commas": "name,x,y\nRené,1.5,-2,\n007,3,4.25,\n",
    "spaces and quotes": ' Name, "X" , "Y"\n René , 1.5 , -2\n "007", 3, 4.25',
    "extra columns": "y,note,x,name\n-2,a b,1.5,René\n4.25,,3,007\n",
}


def parse_content(path, content):
    """Write `content` to `path`, and return the table's strings, numbers and line numbers."""
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    table = open_table(path, is_header=lambda columns: "x" in columns, expected="a column x")
    numeric_indices = [table.get_column_index("x"), table.get_column_index("y")]
    chunks = list(table.read_chunks(numeric_indices, [table.get_column_index("name")]))
    return [
        np.concatenate([getattr(chunk, field) for chunk in chunks]).tolist()
        for field in ("strings", "numbers", "line_numbers")
    ]


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_detects_encoding_and_dialect(tmp_path, variant):
    names, numbers, _ = parse_content(tmp_path / "t.csv", CSV_VARIANTS[variant])
    assert (names, numbers) == ([["René"], ["007"]], [[1.5, -2], [3, 4.25]])


def test_line_numbers_count_preamble_and_blank_rows_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_CHUNK_CELLS", 6)
    content = "title\n\nname,x,y\nNA,1,\n\n\n\n,NaN,2\nno,3,4\n"
    names, numbers, line_numbers = parse_content(tmp_path / "t.csv", content)
    assert (names, line_numbers) == ([["NA"], [""], ["no"]], [4, 8, 9])
    np.testing.assert_array_equal(numbers, [[1, np.nan], [np.nan, 2], [3, 4]])


@pytest.mark.parametrize(("keep_string_rows", "expected_lines"), [(False, [4]), (True, [2, 4])])
def test_keeps_rows_without_numbers_only_on_request(tmp_path, keep_string_rows, expected_lines):
    (tmp_path / "t.csv").write_text("name,x\na,\n,\nb,1\n")
    table = open_table(tmp_path / "t.csv", is_header=lambda columns: "x" in columns, expected="a column x")
    (chunk,) = table.read_chunks([1], [0], keep_string_rows=keep_string_rows)
    assert chunk.line_numbers.tolist() == expected_lines


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header row with a column x"),
        (bytes(range(256)) * 4, "no header row"),
        (PLAIN_CSV + "b,five,6\n", r"t.csv:4: 'five' in column 'x' is not a number"),
        (PLAIN_CSV + "b,5,5,6\n", "t.csv:4: the row has more cells"),
        (PLAIN_CSV + "b,5,5,6,1\n", "line 4"),
        ("name,x,y\nb,5,5,,1\n", "more cells"),
        ("name,x,X,y\n", "t.csv:1: the header has more than one column 'x'"),
        (gzip.compress(PLAIN_CSV.encode() * 50)[:-12], "cannot be read"),
    ],
)
def test_rejects_malformed_table(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        parse_content(tmp_path / "t.csv", content)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_rejects_oversized_table_before_parsing(tmp_path, monkeypatch, compress):
    monkeypatch.setattr(tables, "MAX_BYTES", 1000)
    (tmp_path / "t.csv").write_bytes(compress(PLAIN_CSV.encode() * 100))
    with pytest.raises(InputError, match="at most"):
        open_table(tmp_path / "t.csv", is_header=lambda columns: True, expected="")
