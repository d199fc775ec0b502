"""A workbook gives the rows that a person sees in it."""

import io
from datetime import date, datetime
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pytest

from service.api.uploads import XLSX
from service.errors import InvalidInput, TooLarge
from service.files.cells import as_text
from service.files.reading import open_table
from service.files.source import Source
from tests.cli.test_files import read
from tests.support import FIXTURES, calibrate, finished, ok, refused, results, serving

SHEET = "xl/worksheets/sheet1.xml"
NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
STRICT_NAMESPACES = {
    NAMESPACE: "spreadsheetml/main",
    "http://schemas.openxmlformats.org/officeDocument/2006/relationships": (
        "officeDocument/relationships"
    ),
}


def workbook_of(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for cells in rows:
            sheet.append(cells)
    return workbook


def save_as_excel_does(path, rows, texts):
    """`rows` and `texts` are XML. Excel keeps a workbook's texts in one shared list."""
    workbook_of(rows=[]).save(empty := io.BytesIO())
    with ZipFile(empty) as source, ZipFile(path, "w", ZIP_DEFLATED) as target:
        parts = {name: source.read(name).decode() for name in source.namelist()}
        parts[SHEET] = f'<worksheet xmlns="{NAMESPACE}"><sheetData>{rows}</sheetData></worksheet>'
        parts["xl/sharedStrings.xml"] = f'<sst xmlns="{NAMESPACE}">{texts}</sst>'
        kind = XLSX.replace(".sheet", ".sharedStrings+xml")
        parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(
            "</Types>", f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
        )
        for name, content in parts.items():
            target.writestr(name, content)
    return path


def row_of(*indexes):
    return "<row>" + "".join(f'<c t="s"><v>{index}</v></c>' for index in indexes) + "</row>"


HEADER = "<si><t>text</t></si><si><t>label</t></si>"


@pytest.mark.parametrize(
    ("stored", "seen"),
    [
        ("<t>line one_x000D_\nline two</t>", "line one\nline two"),
        ("<t>a_x000d_b_x000A_c_x0009_d</t>", "a\nb\nc\td"),
        ("<t>type _x005F_x000D_ or max005F_1</t>", "type _x000D_ or max005F_1"),
        ("<t>a _xD83D__xDE00_ _xD83D_</t>", "a \U0001f600 \ufffd"),
        ('<r><t>東</t></r><r><t>京</t></r><rPh sb="0" eb="2"><t>トウキョウ</t></rPh>', "東京"),
    ],
)
def test_escapes_and_runs_are_read_as_excel_shows_them(tmp_path, stored, seen):
    texts = f"{HEADER}<si>{stored}</si><si><t>x_x0020_y</t></si>"
    path = save_as_excel_does(tmp_path / "a.xlsx", row_of(0, 1) + row_of(2, 3), texts)
    assert read(path) == [{"text": seen, "label": "x y"}]


def test_a_cell_merged_down_is_in_each_of_its_rows(tmp_path):
    rows = [["Export"], ["label", "text", "seen"], [None, None, "by"], ["x", "a"], [None, "b"]]
    rows += [[None, "c"], ["y", "a tall row"], [], ["z", "d"]]
    workbook = workbook_of(rows=rows)
    for span in ("A1:C1", "A2:A3", "B2:B3", "A4:A6", "A7:A8", "B7:C8"):
        workbook["rows"].merge_cells(span)
    workbook.save(path := tmp_path / "a.xlsx")
    assert [(row["text"], row["label"]) for row in read(path)] == [
        ("a", "x"),
        ("b", "x"),
        ("c", "x"),
        ("a tall row", "y"),
        ("d", "z"),
    ]
    workbook["rows"].unmerge_cells("A4:A6")
    workbook.save(path)
    with pytest.raises(InvalidInput, match="2 rows with no label"):
        read(path)


def test_a_sheet_can_be_chosen_and_is_asked_for_where_several_would_do(tmp_path):
    sheets = {name: [["text", "label"], [name, "x"]] for name in ("old", "train", "test")}
    workbook = workbook_of(**sheets)
    workbook["old"].sheet_state, workbook.active = "hidden", 1
    workbook.save(path := tmp_path / "a.xlsx")
    assert [read(path, sheet=name)[0]["text"] for name in ("Test", "old")] == ["test", "old"]
    with pytest.raises(InvalidInput, match=r"have the columns: 'train', 'test'\."):
        read(path)
    with pytest.raises(InvalidInput, match=r"no sheet 'tset'. It has 'old', 'train', 'test'"):
        read(path, sheet="tset")
    with pytest.raises(InvalidInput, match="Only a workbook"):
        read(tmp_path / "a.csv", sheet="test")


@pytest.mark.parametrize(
    ("rows", "texts"),
    [
        ('<row r="6000"><c r="XFD6000"><v>1</v></c></row>', ""),
        ('<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>', ""),
        (row_of(2, 2) * 4_000, f"<si><t>{'a' * 30_000}</t></si>"),
    ],
    ids=["a far cell", "the last cell", "one long text in every cell"],
)
def test_a_small_file_of_a_vast_sheet_is_refused(tmp_path, rows, texts):
    with pytest.raises(TooLarge, match="too much memory"):
        read(save_as_excel_does(tmp_path / "a.xlsx", row_of(0, 1) + rows, HEADER + texts))


SHOWN = [
    (7, "00000", "00007"),
    (0.25, "0%", "25%"),
    (0.2567, "0.0%", "25.67%"),
    (1.1, "0.00", "1.10"),
    (1.1, "General", "1.1"),
    (-1234.5, '#,##0.00 "€"', "-1234.50"),
    (12345678, "000\\-00\\-0000", "012-34-5678"),
    (7, '"INV-"000', "INV-007"),
    (date(2026, 3, 4), "dd/mm/yyyy", "2026-03-04"),
    (datetime(2026, 3, 4), "yyyy-mm-dd hh:mm", "2026-03-04 00:00:00"),
]


def test_cells_are_read_as_they_are_shown_in_strict_open_xml_too(tmp_path):
    workbook = workbook_of(rows=[[], [None, "text", "label"]])
    for value, number_format, _ in SHOWN:
        workbook["rows"].append([None, "a", value])
        workbook["rows"].cell(workbook["rows"].max_row, 3).number_format = number_format
    workbook.save(tmp_path / "a.xlsx")
    with ZipFile(tmp_path / "a.xlsx") as usual, ZipFile(tmp_path / "strict.xlsx", "w") as strict:
        for name in usual.namelist():
            content = usual.read(name).decode()
            for old, new in STRICT_NAMESPACES.items():
                content = content.replace(old, f"http://purl.oclc.org/ooxml/{new}")
            strict.writestr(name, content)
    for name in ("a.xlsx", "strict.xlsx"):
        assert [str(row["label"]) for row in read(tmp_path / name)] == [row[2] for row in SHOWN]


@pytest.mark.parametrize("name", ["rows.xls", "rows.ods"])
def test_older_and_open_workbooks_are_read(name):
    table = open_table(Source(FIXTURES / name), ["text"])
    assert table.header == ["id", "text", "day", "share", "label"]
    assert [[*map(as_text, row.cells)] for row in table.records()] == [
        ["00007", "Café, late", "2026-03-04", "25%", "1.10"],
        ["00008", "Thanks", "2026-03-05", "50%", "1.1"],
    ]


@pytest.fixture(scope="module")
def swollen(tmp_path_factory):
    path = tmp_path_factory.mktemp("swollen") / "a.xlsx"
    return save_as_excel_does(path, row_of(0, 1), HEADER + " " * 101_000_000)


def test_a_workbook_that_unpacks_to_too_much_is_refused(swollen):
    with pytest.raises(TooLarge, match="limit is 100 MB"):
        read(swollen)


def test_batches_take_workbooks_within_the_same_limits(backend, sqlite_url, swollen):
    workbook = workbook_of(May=[["id", "text"], ["m", "a"]], June=[["id", "text"], ["j", "b"]])
    workbook.save(file := io.BytesIO())
    with serving(backend, sqlite_url, max_batch_bytes=200_000, max_body_bytes=20_000) as api:

        def send(content, query="", kind=XLSX):
            headers = {"Content-Type": kind}
            return api.post(f"/batches?task=t{query}", content=content, headers=headers)

        calibrate(api, "t")
        job = finished(api, ok(send(file.getvalue(), "&sheet=June"), 202)["id"])
        assert [(row["id"], row["error"]) for row in results(api, job["id"])] == [("j", None)]
        assert "?sheet=" in refused(send(file.getvalue()), 422, "ambiguous_sheet")
        assert "100 MB" in refused(send(swollen.read_bytes()), 413, "file_too_large")
        refused(send(b"text\na"), 422, "unreadable_file")
        for kind, limit in (("text/csv", "200000"), ("application/json", "20000")):
            detail = refused(send(b" " * 200_001, kind=kind), 413, "body_too_large")
            assert limit in detail
            assert "/batches" not in detail
