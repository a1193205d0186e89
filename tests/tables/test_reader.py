import csv
import datetime
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lunglens.tables import TableError, read_table, reader, write_csv

ROWS = [{"file": "007.png", "temp_c": "38.5", "name": "José"}, {"file": "b.png", "temp_c": "37", "name": "王芳"}]
CLEAN = "File,Temp (°C),Name\n007.png,38.5,José\nb.png,37,王芳\n"


def rows(data, **options):
    return [dict(row) for row in read_table(data.encode() if isinstance(data, str) else data, **options).rows]


def workbook(*sheets, merge=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for cells in sheets:
        sheet = book.create_sheet()
        for row in cells:
            sheet.append(row)
    if merge:
        book.worksheets[0].merge_cells(merge)
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("007.png", '="007.png"'),
        CLEAN.replace("b.png", "File,Temp (°C),Name\nb.png"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Ward 3\n\n" + CLEAN,
        "Ward 3,,\nExported by:,Ana,\n,,\n" + CLEAN,
        "Ward 3, March, 2024\n" + CLEAN.replace(",", ";"),
    ],
)
@pytest.mark.parametrize("expect", [(), ("file",)])
def test_a_table_reads_the_same_however_it_was_saved(saved, expect):
    assert rows(saved, expect=expect) == ROWS


def test_decimal_commas_do_not_pass_for_delimiters():
    table = read_table(b"file;temp, C\na;38,5\nb;1,234\n")
    assert table.numbers("temp_c") == [38.5, 1.234]


def test_headings_are_kept_as_typed_and_rows_know_their_lines():
    table = read_table(b'Title\n\nFile Name,Notes\na,"two\nlines"\n\nb,x\n')
    assert (table.columns, table.headers) == (("file_name", "notes"), ("File Name", "Notes"))
    assert [(row.line, row["notes"]) for row in table.rows] == [(4, "two\nlines"), (7, "x")]


def test_an_unnamed_index_column_and_short_rows_are_kept():
    assert rows(",file,age\n0,a,4\n1,b\n") == [
        {"column_1": "0", "file": "a", "age": "4"},
        {"column_1": "1", "file": "b", "age": ""},
    ]


def test_a_spreadsheet_gives_the_text_that_it_shows():
    cells = [["Ward 3"], [], [None, "ID", "Age", "Day", "HIV"], [None, "007", 45.0, datetime.date(2024, 3, 1), True]]
    table = read_table(workbook([*cells, [None, 12, 0.1 + 0.2]]))
    assert [(row.line, *row.values()) for row in table.rows] == [
        (4, "007", "45", "2024-03-01", "True"),
        (5, "12", "0.3", "", ""),
    ]


def test_the_sheet_with_the_expected_headings_is_read():
    assert rows(workbook([["Read me"], ["x"]], [["file"], ["a"]]), expect=["file"]) == [{"file": "a"}]


def test_a_cell_merged_down_belongs_to_each_row():
    data = workbook([["patient", "file"], ["P1", "a"], [None, "b"], [None, "c"]], merge="A2:A3")
    assert [row["patient"] for row in rows(data)] == ["P1", "P1", ""]


def test_a_stray_cell_far_down_a_sheet_is_refused_before_it_fills_memory():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "file", "x"
    stream = io.BytesIO()
    book.save(stream)
    with pytest.raises(TableError, match="XFD1048576"):
        read_table(stream.getvalue())


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "list.csv is empty"),
        (b"file,temp\na,37\nb,38,5\nc,36\n", "row 3: 3 cells under 2 headings"),
        (b"file,temp\na,37,5\nb,38,5\nc,36,1\n", "row 2: 3 cells under 2 headings"),
        (b'file,notes\na,"open\nb,x\n', "row 2: a quotation mark is not closed"),
        (b"file,Age,age\na,1,2\n", "two columns are named 'age'"),
        ("file,name\na,b\nc,José\n".encode("cp1252"), "row 3: the text encoding is not UTF-8, so an accent"),
        ("file,temp °C\na,38\n".encode("cp1252"), 'a sign such as ° would be misread. Save it as "CSV UTF-8"'),
        (b"file,age\0\0\0,x", "not a text table"),
        (b"PK\x03\x04 cut short", "not a spreadsheet, is damaged"),
    ],
)
@pytest.mark.parametrize("expect", [(), ("file",)])
def test_errors_name_the_row_and_the_cause(data, words, expect):
    with pytest.raises(TableError, match=words):
        read_table(data, "list.csv", expect)


def test_a_bad_cell_is_named_by_row_and_heading():
    with pytest.raises(TableError, match=r"t.csv, row 3, column 'Age \(y\)': 'old' is not a number"):
        read_table(b"file,Age (y)\na,1\nb,old\n", "t.csv").numbers("age_y")


def test_a_missing_column_is_named_beside_those_that_exist():
    with pytest.raises(TableError, match=r"t.csv has no column 'age'. Its columns are: file, age_y."):
        read_table(b"file,Age (y)\na,1\n", "t.csv").numbers("age")


def test_missing_and_oversized_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(TableError, match=r"Cannot read .*absent\.csv"):
        read_table(tmp_path / "absent.csv")
    monkeypatch.setattr(reader, "MAX_BYTES", 3)
    with pytest.raises(TableError, match="over the limit"):
        read_table(b"a,b\n")


def test_written_text_is_never_a_formula(tmp_path):
    path = tmp_path / "out.csv"
    write_csv(path, ["a", "b"], [["=1+1", -0.5], {"a": " @SUM(A1)", "b": float("nan")}, ["-3", "+cmd"], ["é", None]])
    assert path.read_bytes().decode() == "\ufeffa,b\r\n'=1+1,-0.5\r\n' @SUM(A1),\r\n-3,'+cmd\r\né,\r\n"


CELLS = st.text(st.sampled_from('ab1 ,;\t|"\n=-é王'), max_size=8).map(str.strip)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6))
def test_what_is_written_is_read_back(tmp_path_factory, pairs):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    written = [(f"{at}.png", *pair) for at, pair in enumerate(pairs)]
    write_csv(path, ["file", "x", "y"], written)
    assert [tuple(row.cells) for row in read_table(path).rows] == written


@given(st.binary(max_size=60) | st.text('a1,;"\t\r\n ', max_size=60).map(str.encode))
def test_any_bytes_give_a_square_table_or_a_table_error(data):
    try:
        table = read_table(data)
    except TableError as error:
        assert str(error).startswith("The table")
    else:
        assert all(len(row.cells) == len(table.columns) for row in table.rows)


def test_a_real_manifest_reads_as_the_csv_module_reads_it(data_folder):
    with (data_folder / "manifest.csv").open(encoding="utf-8", newline="") as stream:
        images = [row["image"] for row in csv.DictReader(stream)]
    assert read_table(data_folder / "manifest.csv").column("image") == images
