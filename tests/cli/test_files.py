"""Files as people save them give the rows of the clean file."""

import json

import openpyxl
import pytest

from service.cli.files import read_examples
from service.errors import InvalidInput
from service.tables.reading import open_table

ROWS = [
    {"text": 'Café, "two"\nlines', "label": "NA"},
    {"text": "b; c", "label": "None"},
    {"text": "d", "label": "007"},
]
CLEAN = 'text,label\n"Café, ""two""\nlines",NA\n"b; c",None\nd,007\n'


def delimited(delimiter):
    return (
        CLEAN.replace('",', '"' + delimiter)
        .replace("text,", "text" + delimiter)
        .replace("d,", "d" + delimiter)
    )


def read(path, encoding=None):
    return read_examples(path, ["text"], None, "label", encoding)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", CLEAN),
        ("windows.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("semicolons.csv", "sep=;\n" + delimited(";")),
        ("tabs.tsv", delimited("\t")),
        ("title.csv", "Export of May,\n\n" + CLEAN + ",\n\n"),
        ("headers.csv", CLEAN.replace("text,label", " Text , LABEL,")),
        ("spaces.csv", CLEAN.replace("b; c", " b;\xa0c ")),
        ("decomposed.csv", CLEAN.replace("é", "e\u0301")),
        ("rows.json", "\ufeff" + json.dumps(ROWS)),
        ("rows.jsonl", "\r\n\r\n".join(map(json.dumps, ROWS))),
    ],
)
def test_variants_read_alike(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read(tmp_path / name) == ROWS


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    workbook = openpyxl.Workbook()
    sheet = workbook.create_sheet("data")
    for cells in (["Export"], [], ["Text", "Label"], *(list(row.values()) for row in ROWS)):
        sheet.append(cells)
    workbook.save(tmp_path / "rows.xlsx")
    assert read(tmp_path / "rows.xlsx") == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_not_guessed(tmp_path, encoding):
    (path := tmp_path / "rows.csv").write_text(CLEAN, encoding)
    with pytest.raises(InvalidInput, match="--encoding"):
        read(path)
    assert read(path, encoding) == ROWS


def test_a_single_column_keeps_its_commas(tmp_path):
    (path := tmp_path / "rows.csv").write_text('text\nHello, world\n"a, b"\n')
    assert [row.cells for row in open_table(path, ["text"]).records()] == [
        ["Hello, world"],
        ["a, b"],
    ]


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("a.csv", 'text,label\n"open,x\nb,y\n', "line 2"),
        ("a.csv", "text,label\na,b,c\n", "Line 2"),
        ("a.csv", "text,text,label\na,b,c\n", "Several columns"),
        ("a.csv", "", "empty"),
        ("a.xlsx", "text,label", "not an Excel"),
        ("a.json", "{}\n{}", ".jsonl"),
    ],
)
def test_a_broken_file_is_refused_by_cause(tmp_path, name, content, named):
    (tmp_path / name).write_text(content)
    with pytest.raises(InvalidInput, match=named):
        read(tmp_path / name)
