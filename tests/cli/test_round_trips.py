"""What goes in comes back with the same rows, values and types, plus our columns."""

import csv
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl.utils.escape import unescape

from linc import Client
from linc.columns import ResultColumns
from service.backends.factory import create_backend
from service.files.blocks import Block
from service.files.formulas import guarded
from service.files.labelled import beside, labelled_table
from service.files.reading import open_table
from service.files.source import Source
from service.files.writing import write_table
from service.settings import Settings
from tests.support import TICKETS, calibrate, csv_rows, finished, ok, serving

OURS = ["label", "confidence", "entropy", "error", "truncated", "unfamiliar"]
TEXTS = st.text("aZ0é😀 ,;|\"'=+-\n\\", max_size=8)
NUMBERS = st.integers(-(10**14), 10**14), st.floats(-1e9, 1e9, allow_subnormal=False)
DAYS = st.dates(date(1901, 1, 1), date(2200, 1, 1))
JSON_VALUES = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), st.text()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=3,
)
SHEET_CELLS = st.one_of(
    st.tuples(st.none() | st.booleans() | TEXTS.filter(str.strip), st.just("General")),
    st.tuples(st.one_of(NUMBERS), st.sampled_from(["General", "00000", "0%", "#,##0.00"])),
    st.tuples(DAYS, st.sampled_from(["dd/mm/yyyy", "yyyy-mm-dd h:mm"])),
)
ARROW_VALUES = {
    pa.int8(): st.integers(-128, 127),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float32(): st.floats(width=32, allow_nan=False),
    pa.large_string(): st.text(),
    pa.binary(): st.binary(),
    pa.date32(): DAYS,
    pa.timestamp("ns", "Europe/Paris"): st.integers(0, 2**62),
    pa.decimal128(9, 2): st.decimals(-99, 99, places=2),
    pa.list_(pa.int16()): st.lists(st.integers(0, 9)),
    pa.struct([("a", pa.bool_())]): st.fixed_dictionaries({"a": st.booleans()}),
}

reusing_the_folder = settings(
    max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def rows_of(cells, texts=TEXTS):
    """Each row starts with its number, so that none is empty."""
    rows = st.lists(st.tuples(texts, cells, cells), min_size=1, max_size=6)
    return rows.map(lambda rows: [[str(n), *row] for n, row in enumerate(rows)])


def labelled(path):
    table = open_table(Source(path), ["text"])
    count = len(list(table.records()))
    blocks = [Block(size, {"label": ["x"] * size}) for size in (count // 2, count - count // 2)]
    output = path.with_stem("labelled")
    write_table(output, labelled_table(table, beside(table, blocks), ResultColumns()))
    return output


@pytest.mark.parametrize(("ending", "delimiter"), [("csv", ","), ("tsv", "\t")])
@reusing_the_folder
@given(rows=rows_of(TEXTS | st.text("a\r\n")))
def test_delimited_text_comes_back(tmp_path, ending, delimiter, rows):
    header = ["n", "text", "Sprint", "Sprint"]
    with (path := tmp_path / f"rows.{ending}").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([header, *rows])
    with labelled(path).open(encoding="utf-8-sig", newline="") as file:
        titles, *found = csv.reader(file, delimiter=delimiter)
    assert titles == header + OURS
    assert [row[:5] for row in found] == [[*map(guarded, row), "x"] for row in rows]


@pytest.mark.parametrize("ending", ["json", "jsonl"])
@reusing_the_folder
@given(
    rows=st.lists(st.fixed_dictionaries({"text": TEXTS}, optional={"a": JSON_VALUES}), min_size=1)
)
def test_json_comes_back(tmp_path, ending, rows):
    path = tmp_path / f"rows.{ending}"
    path.write_text(json.dumps(rows) if ending == "json" else "\n".join(map(json.dumps, rows)))
    text = labelled(path).read_text(encoding="utf-8")
    found = json.loads(text) if ending == "json" else map(json.loads, text.split("\n")[:-1])
    own = [{key: value for key, value in row.items() if key not in OURS} for row in found]
    assert json.dumps(own, sort_keys=True) == json.dumps(rows, sort_keys=True)  # 1 is not 1.0


def sheet_cells(path):
    return [
        [
            (unescape(cell.value) if cell.data_type == "s" else cell.value, cell.number_format)
            for cell in row
        ]
        for row in openpyxl.load_workbook(path).active
    ]


@settings(reusing_the_folder, max_examples=6)
@given(rows=st.lists(st.tuples(SHEET_CELLS, SHEET_CELLS, SHEET_CELLS), min_size=5, max_size=20))
def test_a_workbook_comes_back(tmp_path, rows):
    workbook = openpyxl.Workbook()
    workbook.active.append(["n", "text", "Sprint", "Sprint"])
    for number, row in enumerate(rows, start=2):
        for column, (value, number_format) in enumerate([(number, "General"), *row], start=1):
            cell = workbook.active.cell(number, column, value)
            cell.number_format = number_format
            if isinstance(value, str):
                cell.data_type = "s"
    workbook.save(path := tmp_path / "rows.xlsx")
    assert [row[:4] for row in sheet_cells(labelled(path))] == sheet_cells(path)


@reusing_the_folder
@given(data=st.data(), count=st.integers(1, 4))
def test_parquet_comes_back(tmp_path, data, count):
    def column(kind, values):
        cells = data.draw(st.lists(st.none() | values, min_size=count, max_size=count))
        return pa.array(cells * 70, kind)

    columns = {str(kind): column(kind, values) for kind, values in ARROW_VALUES.items()}
    columns["text"] = column(pa.string(), TEXTS)
    pq.write_table(pa.table(columns), path := tmp_path / "rows.parquet", row_group_size=100)
    found = pq.read_table(labelled(path))
    assert found.drop_columns(OURS).equals(pq.read_table(path))
    assert found["label"].to_pylist() == ["x"] * len(found)


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        ([1, None, 2.5], pa.float64(), [1.0, None, 2.5]),
        ([1, True], pa.string(), ["1", "true"]),
        ([2**60 + 1, 0.5], pa.string(), [str(2**60 + 1), "0.5"]),
        ([[], ["a"]], pa.list_(pa.string()), [[], ["a"]]),
        ([{}, None], pa.string(), ["{}", None]),
    ],
)
def test_a_parquet_column_gets_a_type_that_loses_nothing(tmp_path, cells, kind, values):
    (path := tmp_path / "a.json").write_text(json.dumps([{"text": cell} for cell in cells]))
    table = open_table(Source(path), ["text"])
    rows = beside(table, [Block(1) for _ in cells])
    write_table(tmp_path / "a.parquet", labelled_table(table, rows, ResultColumns()))
    found = pq.read_table(tmp_path / "a.parquet")
    assert (found["text"].type, found["text"].to_pylist()) == (kind, values)
    assert found["confidence"].type == pa.float64()


@pytest.fixture(scope="module")
def api(instant_process, tmp_path_factory):
    backend = create_backend(Settings(backend="vllm", backend_url=instant_process.url))
    with serving(backend, f"sqlite:///{tmp_path_factory.mktemp('database')}/linc.db") as client:
        calibrate(client, "t", TICKETS[:40], shots=0)
        yield client


@pytest.fixture
def client(api):
    with Client(str(api.base_url)) as client:
        yield client


MAIL = {
    "Body": ["Où est mon colis ?", None, "=1+1"],
    "label": ["mine", "", None],
    "sent": [datetime(2026, 3, 4, 5, 6, tzinfo=UTC), None, None],
    "price": [Decimal("1.10"), None, Decimal("-2.00")],
}


def test_the_three_front_ends_give_the_same_file(api, client, linc, tmp_path):
    pq.write_table(pa.table(MAIL), source := tmp_path / "mail.parquet")
    options = {"text_column": "Body", "target_precision": 0.8, "coverage": 0.9}
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    clients_job = client.label_file("t", source, **options).id
    # As the workbench asks for it.
    query = options | {"task": "t", "filename": source.name, "top_k": 1, "keep_file": True}
    pages_job = ok(api.post("/batches", params=query, content=source.read_bytes()), 202)["id"]
    finished(api, clients_job), finished(api, pages_job)
    for ending in ("csv", "xlsx", "parquet"):
        paths = [tmp_path / f"{name}.{ending}" for name in ("command", "client", "page")]
        linc(f"predict t mail.parquet -o {paths[0].name} {flags}")
        client.save_labelled_file(clients_job, paths[1])
        paths[2].write_bytes(api.get(f"/jobs/{pages_job}/file?format={ending}").content)
        # A zip holds the time at which it was made.
        first, *others = (sheet_cells(x) if ending == "xlsx" else x.read_bytes() for x in paths)
        assert others == [first, first]
        header = open_table(Source(paths[0]), ["Body"]).header
        assert header[:7] == [*MAIL, "predicted_label", "confidence", "entropy"]


def test_a_frame_has_the_labelled_files_columns(client, linc, tmp_path):
    rows = [{"id": 1, "text": "Where is it?"}, {"id": 2, "text": None}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    linc("predict t a.parquet -o b.parquet --target-precision 0.8 --coverage 0.9 --probabilities")
    file = pq.read_table(tmp_path / "b.parquet").drop_columns("text")
    answer = client.predict("t", rows, target_precision=0.8, coverage=0.9)
    frames = answer.to_pandas(probabilities=True), answer.to_polars(probabilities=True)
    for frame in pa.Table.from_pandas(frames[0]), frames[1].to_arrow():
        assert frame.column_names == file.column_names
        assert frame.drop_columns("error").to_pylist() == file.drop_columns("error").to_pylist()
    assert list(client.predict("t", []).to_pandas()) == OURS


def test_a_file_without_a_header_and_one_with_a_bad_row(linc, tmp_path):
    (tmp_path / "a.csv").write_text(
        "".join(f'"{x["text"]}",{x["label"]}\n' for x in TICKETS[:12]) + ",billing\n"
    )
    command = "calibrate bare a.csv --no-header --text-column 'column 1' --label-column 'column 2'"
    assert "line 13" in linc(command, 1).stderr
    assert "line 13" in linc(f"{command} --skip-bad-rows --shots 0").stderr
    linc("predict bare a.csv --no-header --text-column 'column 1' -o b.csv")
    assert len(csv_rows(tmp_path / "b.csv")) == 13
