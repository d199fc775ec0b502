"""Files as people save them give the rows of the clean file."""

import codecs
import json
import re
from collections import deque
from zipfile import ZipFile

import openpyxl
import pandas
import pytest

from service.errors import InvalidInput, TooLarge
from service.files.examples import read_examples
from service.files.reading import open_table
from service.files.row_labels import LabelOptions
from service.files.source import Source
from tests.support import csv_rows, write_rows

ROWS = [
    {"text": 'Café, "two"\nlines', "label": "NA"},
    {"text": "b; c", "label": "None"},
    {"text": "d", "label": "007"},
]
VERDICTS = ("accept", "reject", "ignore")
CLEAN = 'text,label\n"Café, ""two""\nlines",NA\n"b; c",None\nd,007\n'


def delimited(delimiter):
    return (
        CLEAN.replace('",', '"' + delimiter)
        .replace("text,", "text" + delimiter)
        .replace("d,", "d" + delimiter)
    )


def examples_in(path, encoding=None, text_column=None, sheet=None, skip_bad_rows=False, **labels):
    source = Source(path, text_column, sheet, encoding)
    return read_examples(source, ["text"], LabelOptions(**labels), skip_bad_rows=skip_bad_rows)


def read(path, *arguments, **options):
    return examples_in(path, *arguments, **options).rows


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
        ("body.json", json.dumps({"task": "t", "examples": ROWS, "shots": 0}, indent=2)),
        *(
            (f"{orient}.json", pandas.DataFrame(ROWS).to_json(orient=orient))
            for orient in ("columns", "split", "table")
        ),
        ("lists.json", json.dumps(pandas.DataFrame(ROWS).to_dict("list"))),
        ("spaced.csv", '"text", "label"\n"Café, ""two""\nlines", "NA"\nb; c, None\nd, 007\n'),
        (
            "qualtrics.csv",
            CLEAN.replace(
                "\n", '\nWhat?,Why?\n"{""ImportId"":""Q1""}","{""ImportId"":""Q2""}"\n', 1
            ),
        ),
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


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('text\nHello, world\ntext\n"a, b"\n', ["Hello, world", "text", "a, b"]),
        ("Export, May\nid,text\n1,a\nid,text\n2,b\n", ["a", "b"]),
        ('id\ttext\n1\t"open\n2\t"Great" film\n3\t5"\n', ['"open', '"Great" film', '5"']),
        ('id\ttext\n1\t"a ""b"""\n', ['a "b"']),
        ('id\tnote\ttext\n1\t\t"open\n2\n3\t\t"a\nb"\n', ['"open', None, "a\nb"]),
        ('id\ttext\n1\t"open\n2\tshut\n3\t5"\n', ['"open', "shut", '5"']),
        ('text\na\n""\n\nb\n', ["a", "", "b"]),
        ("ResponseId,text\nResponse ID,What went wrong?\nR_1,a\n", ["a"]),
        ("Respondent ID,text\n,Open-Ended Response\n1,a\n", ["a"]),
    ],
)
def test_texts_come_through_whole(tmp_path, content, texts):
    (path := tmp_path / "rows.csv").write_text(content)
    assert [row.cells[-1] for row in open_table(Source(path), ["text"]).records()] == texts


def test_a_value_is_not_taken_for_the_header(tmp_path):
    (path := tmp_path / "rows.csv").write_text("n,channel,body\n1,mail,a\n2,text,b\n3,mail,c\n")
    with pytest.raises(InvalidInput, match="it has 'n', 'channel', 'body'"):
        open_table(Source(path), ["text"])


def test_half_a_character_is_a_wrong_encoding(tmp_path):
    (path := tmp_path / "rows.csv").write_text("text,label\n+2AA-,a\n")
    with pytest.raises(InvalidInput, match="not utf-7"):
        read(path, "utf-7")


def test_a_workbook_loses_nothing_in_silence(tmp_path):
    workbook = openpyxl.Workbook()
    for cells in (["column", "meaning"], ["text", "the message"]):
        workbook.active.append(cells)
    for title in ("May", "June"):
        sheet = workbook.create_sheet(title)
        for cells in (["Text"], ["a", None, "a note"], ["#N/A"]):
            sheet.append(cells)
    workbook.save(path := tmp_path / "rows.xlsx")
    with pytest.raises(InvalidInput, match="Several sheets have the columns: 'May', 'June'"):
        open_table(Source(path), ["text"])
    table = open_table(Source(path, sheet="May"), ["text"])
    assert [(row.cells, values) for row, values in table.inputs({"text": "text"})] == [
        (["a", None, "a note"], {"text": "a"}),
        (["#N/A", None, None], {}),
    ]


def test_long_numbers_survive_a_workbook_and_damage_is_named(tmp_path):
    write_rows(path := tmp_path / "rows.xlsx", ["text", "label"], [[1234567890123456789, 5]])
    assert read(path) == [{"text": "1234567890123456789", "label": 5}]
    with ZipFile(path) as whole, ZipFile(tmp_path / "cut.xlsx", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: -150 if "sheet1" in name else None])
    with pytest.raises(InvalidInput, match="damaged"):
        read(tmp_path / "cut.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("a.csv", 'text,label\n"open,x\nb,y\n', "line 2"),
        ("a.csv", "text,label\na,b,c\n", "Line 2"),
        ("a.csv", "text,text,label\na,b,c\n", "Several columns"),
        ("a.csv", "", "empty"),
        ("a.xlsx", "text,label", "not an Excel"),
        ("a.csv", "text,topic,urgent,open\na,x1,1,0\n", "--label-column"),
        ("a.csv", "text,x,y\na,1,0\nb,0,?\nc,1,1\n", "'y' is not 1, 0, .*: line 3"),
        ("a.csv", "text,x,x\na,1,0\n", "--label-column"),
        ("a.json", "{}\n{}", ".jsonl"),
        ("a.json", '[{"text": "a", "label": NaN}]', "'label' is empty: item 1"),
        ("a.json", '[{"text": "a", "label": "x"}, {"text": "b', "not JSON"),
        ("a.json", '[{"text": "a", "label": "x"},]', "not JSON"),
        ("a.json", "[" * 5000, "too deep"),
        ("a.parquet", "text,label", "not Parquet"),
        ("a.csv", "Late again,delivery\nCall me,other\n", "--no-header"),
        ("a.csv", 'text,label\na,"[1,0,0]"\nb,"[0,1,1]"\n', "lists of 0 and 1"),
        ("a.csv", "text,label\na,[1. 0.]\nb,[0. 1.]\n", "lists of 0 and 1"),
        ("a.jsonl", '{"text": "a", "label": [0.2, 0.8]}', "lists of 0 and 1"),
        ("a.jsonl", '{"text": "a", "label": [["x", "other"], ["y", "other"]]}', "two different"),
    ],
)
def test_a_broken_file_is_refused_by_cause(tmp_path, name, content, named):
    (tmp_path / name).write_text(content)
    with pytest.raises(InvalidInput, match=named):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("label", "options"),
    [
        (["billing"], {}),
        ({"choices": ["billing"]}, {}),
        ({"billing": 1.0, "account": 0.0}, {}),
        ('["billing"]', {}),
        ("['billing']", {}),
        ([{"taxonomy": [["money", "billing"]]}], {}),
        ("[{'taxonomy': [['money', 'billing']]}]", {}),
        ([0, 1], {"declared": ["account", "billing"], "declared_in_order": True}),
        ("billing;", {"separator": ";"}),
        ([{"value": {"choices": ["billing"]}}], {"columns": ["label.0.value"]}),
    ],
)
def test_a_labelling_tools_label_is_read(tmp_path, label, options):
    (path := tmp_path / "rows.jsonl").write_text(
        json.dumps({"data": {"text": "a"}, "label": label})
    )
    assert read(path, text_column="data.text", **options) == [{"text": "a", "label": "billing"}]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('text,label\na,"[""x"", ""y""]"\nb,[]\nc,y\n', {}),
        ("text,labels\na,\"['x', 'y']\"\nb,[]\nc,\"('y',)\"\n", {}),
        ("text,label\na,['x' 'y']\nb,[]\nc,['y']\n", {}),
        ("text,label\na,x | y\nb,\nc,y\n", {"separator": "|"}),
        ('text,label\na,"[x, y]"\nb,[]\nc,[y]\n', {}),
        ('text,label\na,"{x,""y""}"\nb,{}\nc,{y}\n', {}),
        ("text,Labels,Labels\na,x,y\nb,,\nc,,y\n", {}),
        ("text,label,label.1\na,x,y\nb,,\nc,y,\n", {}),
        (
            'text,label\na,"[1,1,0]"\nb,[0 0 0]\nc,"[false, true, false]"\n',
            {"declared": ["x", "y", "z"], "declared_in_order": True},
        ),
        ("text,x,y\na,1,1.0\nb,0,\nc,no,TRUE\n", {}),
        ("text,x,y,note\na,x,x,hm\nb,,,\nc,,x,\n", {"columns": ["x", "y"]}),
        ("text,label,labels\na,x,['x' 'y']\nb,x,\nc,y,y\n", {}),
    ],
)
def test_several_labels_a_row_read_alike(tmp_path, content, options):
    (path := tmp_path / "rows.csv").write_text(content)
    labels = [row["label"] for row in read(path, **options | {"multi_label": True})]
    assert labels == [["x", "y"], [], "y"]


def test_a_label_in_brackets_stays_a_label(tmp_path):
    (path := tmp_path / "rows.csv").write_text('text,label\na,[other]\nb,"(0, 10]"\nc,"x, y"\n')
    assert [row["label"] for row in read(path)] == ["[other]", "(0, 10]", "x, y"]
    path.write_text('text,label\na,"[0, 10]"\n')
    assert read(path, multi_label=False) == [{"text": "a", "label": "[0, 10]"}]


def test_rows_that_nobody_labelled_do_not_pass_in_silence(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text('{"text": "a", "label": ["x"]}\n{"text": "b", "label": []}\n')
    with pytest.raises(InvalidInput, match=r"line 2.*--multi-label"):
        read(path)
    with pytest.raises(InvalidInput, match="'label' is empty: line 2"):
        read(path, multi_label=False)
    path.write_text('{"text": "a", "label": ["x"]}\n{"text": "b", "label": null}\n')
    with pytest.raises(InvalidInput, match="'label' is empty: line 2"):
        read(path, multi_label=True)


def test_only_zeros_say_by_themselves_that_no_label_applies(tmp_path):
    (path := tmp_path / "rows.csv").write_text("text,x,y\na,1,0\nb,0,0\n")
    assert [row["label"] for row in read(path)] == ["x", []]
    path.write_text("text,x,y\na,1,0\nb,,\n")
    with pytest.raises(InvalidInput, match=r"line 3.*--multi-label"):
        read(path)


def test_the_labelled_part_of_a_file_is_not_taken_for_a_sample(tmp_path):
    (path := tmp_path / "rows.csv").write_text("text,label\n" + "a,x\n" * 38 + "b,\n" * 2)
    assert len(read(path, skip_bad_rows=True)) == 38
    path.write_text("text,label\n" + "a,x\n" * 37 + "b,\n" * 3)
    with pytest.raises(InvalidInput, match=r"not a random sample.*linc pool"):
        read(path, skip_bad_rows=True)
    found = read_examples(
        Source(path), ["text"], LabelOptions(), skip_bad_rows=True, as_sample=False
    )
    assert len(found.rows) == 37


def test_every_unusable_row_is_named_by_line(tmp_path):
    rows = ["1,fine,x", "2,,x", '3,"two\nlines",', "4,a,b,c", "5,,y", "1,again,x", '6,a,"x\ny"']
    rows += [f"7,{'a' * 1_000_001},x", "8,fine,y"]
    (path := tmp_path / "rows.csv").write_text("\n".join(["id,text,label", *rows]))
    with pytest.raises(InvalidInput, match="8 rows") as caught:
        read(path)
    named = re.findall(r"[Ll]ine (\d+)", caught.value.detail)
    assert sorted(map(int, named)) == [2, 3, 4, 6, 7, 8, 9, 11]


@pytest.mark.parametrize("name", ["rows.csv", "rows.tsv", "rows.jsonl", "rows.json"])
def test_a_field_of_a_million_characters_is_read(tmp_path, name):
    rows = [{"text": "\U0001f600" * 1_000_000, "label": "x"}]
    write_rows(path := tmp_path / name, ["text", "label"], [rows[0].values()])
    if name == "rows.jsonl":
        path.write_text(json.dumps(rows[0]))  # twelve characters for each
    assert read(path) == rows


@pytest.mark.parametrize("name", ["rows.csv", "rows.xlsx"])
def test_our_own_output_reads_back_as_it_was(tmp_path, name):
    rows = [{"text": "=1+1", "label": "+"}, {"text": "a _x000D_ b", "label": "@home"}]
    write_rows(tmp_path / name, ["text", "label"], [list(row.values()) for row in rows])
    assert read(tmp_path / name) == rows


def test_a_number_that_an_export_kept_as_text(tmp_path):
    (path := tmp_path / "rows.csv").write_text('text,label\na,="007"\n')
    assert read(path) == [{"text": "a", "label": "007"}]


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [("a.csv", "text,label\n", "a,x\n"), ("a.jsonl", "", '{"text": "a", "label": "x"}\n')],
)
def test_too_many_examples_are_refused_at_the_limit(tmp_path, name, header, row):
    (tmp_path / name).write_text(header + row * 20_001)
    with pytest.raises(InvalidInput, match="over 20000 rows"):
        read(tmp_path / name)


def test_python_writes_nan_and_half_an_emoji(tmp_path):
    rows = [{"text": "cut \ud83d", "label": "x", "score": float("nan"), "note": "\\ud83d"}]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    (tmp_path / "a.jsonl").write_text(json.dumps(rows[0]))
    for name in ("a.json", "a.jsonl"):
        assert read(tmp_path / name) == [rows[0] | {"text": "cut \ufffd", "score": ""}]


@pytest.mark.parametrize("piece", [1, 7, 50])
def test_a_json_list_may_be_cut_anywhere(tmp_path, monkeypatch, piece):
    monkeypatch.setattr("service.files.json_rows.PIECE_CHARACTERS", piece)
    texts = [1.5e30, 'a "},{" b', 12345, True, "é\U0001f600", -7] * 5
    rows = [
        {"text": text, "more": [{"a": 1}, {"b": 2}]} if n % 4 else text
        for n, text in enumerate(texts)
    ]
    (path := tmp_path / "a.json").write_text(json.dumps(rows))
    assert [row.cells[0] for row in open_table(Source(path), ["text"]).records()] == texts


def test_a_name_that_holds_the_separator_is_not_split(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        'text,label\na,"Fees, charges, Delivery"\nb,"[delivery, fees, charges]"\n'
    )
    rows = read(path, separator=",", declared=["Fees, charges", "Delivery"])
    assert [row["label"] for row in rows] == [
        ["Fees, charges", "Delivery"],
        ["delivery", "fees, charges"],
    ]


def test_a_label_that_a_tool_rejected_is_no_example(tmp_path):
    rows = [{"text": verdict, "label": "x", "answer": verdict} for verdict in VERDICTS]
    (path := tmp_path / "a.json").write_text(json.dumps(rows))
    found = examples_in(path)
    assert found.rows == [{"text": "accept", "label": "x", "answer": "accept"}]
    assert "item 2, item 3" in found.warnings[0]
    rows = [{"text": "a", "notes": [{"label": "x", "was_cancelled": on}]} for on in (True, False)]
    path.write_text(json.dumps(rows))
    assert examples_in(path, columns=["notes.0.label"]).places == ["item 2"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("label,labelled_by\na,x,model\nb,y,person\nc,,", [("x", "model"), ("y", None)]),
        (
            "label,linc_label,labelled_by\na,old,x,model\nb,old,y,person",
            [("x", "model"), ("y", None)],
        ),
        ("label,confidence,entropy,error\na,x,0.9,0.1,\nb,,,,no text", [("x", "model")]),
        ("label,predicted_label,confidence,entropy\na,x,y,0.9,0.1", [("x", None)]),
        ("label,confidence,entropy,labelled_by\na,x,0.9,0.1,person", [("x", None)]),
        ("label,confidence\na,x,high", [("x", None)]),
    ],
)
def test_our_own_labels_are_known_for_a_models(tmp_path, content, expected):
    (path := tmp_path / "a.csv").write_text(f"text,{content}\n")
    assert [(row["label"], row.get("labelled_by")) for row in read(path)] == expected


def test_bad_rows_are_left_out_only_on_request(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,text,label\n1.0,a,x\n2.0,,y\n3.0,c,y\n")
    with pytest.raises(InvalidInput, match=r"line 3.*--skip-bad-rows"):
        read(path)
    found = examples_in(path, skip_bad_rows=True)
    assert ([row["id"] for row in found.rows], found.unusable) == (["1", "3"], 1)
    assert "line 3" in found.warnings[0]


def test_a_txt_file_has_a_text_on_each_line_unless_it_has_a_header(tmp_path):
    texts = ['"Late", again', "text", "Hi, all", "Bye, now"]
    for lines in (texts, ["Text", *texts[1:]]):
        (path := tmp_path / "a.txt").write_text("\n".join(lines))
        found = [row.cells[0] for row in open_table(Source(path), ["text"]).records()]
        assert found == [line for line in lines if line != "Text"]


@pytest.mark.parametrize(
    ("text", "written"),
    [
        *((text, text) for text in ("+44 20 7946 0000", "-", "-5.5%", "a\n- b", "a; -3", "a@b")),
        *((text, f"'{text}") for text in ("=1+1", "\uff1d1+1", " @SUM(1)", "-1+1", "+cmd|x")),
        ("ok;=1+1", "ok;'=1+1"),
        ('ok;"=1+1"', 'ok;\'"=1+1"'),
        ("ok\t-A1", "ok\t'-A1"),
        ("ok\n=1+1", "ok\n'=1+1"),
        ("ok\n- SUM(1)", "ok\n'- SUM(1)"),
    ],
)
def test_only_what_can_run_is_guarded(tmp_path, text, written):
    write_rows(path := tmp_path / "a.csv", ["text", "label"], [[text, "é"]])
    assert path.read_bytes().startswith(codecs.BOM_UTF8)
    assert csv_rows(path) == [{"text": written, "label": "é"}]
    assert read(path)[0]["text"] == text.strip()


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("a.csv", lambda: "text" + ",a" * 1_000_000 + "\nb\n", "too_many_columns"),
        ("a.csv", lambda: "text,n\n" + "," * 3_000_000, "line_too_long"),
        ("a.csv", lambda: "text" + ",a" * 16_000 + "\nb" * 2_000, "file_too_large"),
        ("a.jsonl", lambda: "".join(f'{{"{n}": 1}}\n' for n in range(17_000)), "too_many_columns"),
        (
            "a.json",
            lambda: '[{"text": {' + ",".join(f'"{n}": 1' for n in range(99_000)) + "}}]",
            "line_too_long",
        ),
        ("a.json", lambda: "[" + '"a",' * 20_000 + '"a"]', "too_many_rows"),
    ],
)
def test_a_file_of_a_costly_shape_is_refused(tmp_path, name, content, code):
    (path := tmp_path / name).write_text(content())
    with pytest.raises(TooLarge) as caught:
        deque(open_table(Source(path, most_rows=20_000), ["text"]).records(), 0)
    assert caught.value.code == code


def test_a_tsv_full_of_stray_quotes_is_read_line_by_line(tmp_path):
    (path := tmp_path / "a.tsv").write_text("id\ttext\n" + '5"\t"open\n' * 20_000)
    assert {row.cells[1] for row in open_table(Source(path), ["text"]).records()} == {'"open'}


def test_a_thousand_columns_of_one_name_come_back(tmp_path):
    header = ["text", "a.1", *["a"] * 1_000]
    write_rows(tmp_path / "a.csv", header, [range(1_002)])
    assert open_table(Source(tmp_path / "a.csv"), ["text"]).header == header
    write_rows(tmp_path / "a.jsonl", header, [range(1_002)])
    assert list(json.loads((tmp_path / "a.jsonl").read_text()).values()) == list(range(1_002))
