"""A workbook gives the rows that a person sees in it."""

import io
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pytest

from service.api.uploads import XLSX
from service.errors import InvalidInput, TooLarge
from tests.cli.test_files import read
from tests.support import calibrate, finished, ok, refused, results, serving

SHEET = "xl/worksheets/sheet1.xml"
NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"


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
    with pytest.raises(InvalidInput, match="'label' is empty: row 5, row 6"):
        read(path)


def test_a_sheet_can_be_chosen_and_a_hidden_one_is_not_the_default(tmp_path):
    sheets = {name: [["text", "label"], [name, "x"]] for name in ("old", "train", "test")}
    workbook = workbook_of(**sheets)
    workbook["old"].sheet_state, workbook.active = "hidden", 1
    workbook.save(path := tmp_path / "a.xlsx")
    texts = [read(path, sheet=name)[0]["text"] for name in (None, "Test", "old")]
    assert texts == ["train", "test", "old"]
    with pytest.raises(InvalidInput, match=r"no sheet 'tset'. It has 'train', 'test'"):
        read(path, sheet="tset")
    with pytest.raises(InvalidInput, match="Only an xlsx"):
        read(tmp_path / "a.csv", sheet="test")


def test_too_many_examples_are_refused_before_the_rest_is_read(tmp_path):
    rows = row_of(0, 1) + row_of(1, 0) * 25_000 + "<damaged"
    with pytest.raises(InvalidInput, match="over 20000 rows"):
        read(save_as_excel_does(tmp_path / "a.xlsx", rows, HEADER))


def test_a_small_file_of_a_vast_sheet_is_refused(tmp_path):
    rows = row_of(0, 1) + '<row><c r="XFD2"><v>1</v></c></row>' + row_of(1, 0) * 4_000
    with pytest.raises(TooLarge, match="16384 columns wide"):
        read(save_as_excel_does(tmp_path / "a.xlsx", rows, HEADER))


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
