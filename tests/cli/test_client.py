import asyncio
import inspect
import json
import threading
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from decimal import Decimal
from http.server import BaseHTTPRequestHandler

import numpy as np
import pandas as pd
import polars as pl
import pytest

from linc import AsyncClient, Client, LincError
from tests.support import TICKETS, calibrate, finished, listening, ok

TEXTS = [row["text"] for row in TICKETS[-3:]]


@pytest.fixture(scope="module")
def client(api):
    calibrate(api, "t")
    with Client(str(api.base_url), "key") as client:
        yield client


@pytest.mark.parametrize("kind", [Client, AsyncClient])
def test_both_clients_do_the_same(api, kind, tmp_path):
    async def run():
        client, task = kind(str(api.base_url), "key"), kind.__name__

        async def call(name, *arguments, **options):
            method = getattr(client, name)
            assert inspect.iscoroutinefunction(method) == (kind is AsyncClient)
            answer = method(*arguments, **options)
            return await answer if kind is AsyncClient else answer

        assert (await call("calibrate", task, TICKETS[12:24], shots=0)).version == 1
        assert (await call("add_examples", task, TICKETS[10:12])).parent == 1
        assert (await call("compare", task, 1, 2)).examples == 12
        assert (await call("activate", task, 1)) == await call("task", task)
        assert (await call("version", task, 1)).active
        predicted = await call("predict", task, ["hello"])
        assert predicted.version == 1
        assert (await call("evaluate", task, TICKETS[10:12])).metrics.examples == 2
        assert task in [each.task for each in await call("tasks")]

        await call("export_task", task, tmp_path / "moved")
        assert (await call("import_task", f"{task}-copy", tmp_path / "moved")).active_version == 1
        copied = await call("predict", f"{task}-copy", ["hello"])
        assert copied.predictions[0].confidence == pytest.approx(
            predicted.predictions[0].confidence, abs=1e-4
        )

        await call("erase_example", task, "r12")
        assert {row.id for row in await call("examples", task)} == {f"r{n}" for n in range(13, 24)}
        await call("delete_version", task, 2)
        assert len((await call("task", task)).versions) == 1
        await call("delete_task", task)
        with pytest.raises(LincError) as caught:
            await call("export_task", task, tmp_path / "moved")
        assert (caught.value.status, caught.value.code) == (404, "unknown_task")
        assert [(path.name, path.stat().st_size > 0) for path in tmp_path.iterdir()] == [
            ("moved", True)
        ]

    asyncio.run(run())


def test_both_clients_stream_a_batchs_results(api, client):
    inputs = [{"id": "a\u2028b", "text": "hello"}]
    job = ok(api.post("/batches", json={"task": "t", "inputs": inputs}), 202)
    finished(api, job["id"])
    path = f"/jobs/{job['id']}/results"

    async def read():
        async with AsyncClient(str(api.base_url), "key") as other:
            return [line async for line in other.lines(path)]

    assert asyncio.run(read()) == list(client.lines(path))
    assert [json.loads(line)["id"] for line in client.lines(path)] == ["a\u2028b"]


def test_a_name_cannot_lead_to_another_route(client):
    for name in ("..", "../../t", "."):
        with pytest.raises(LincError):
            client.erase_example("t", name)
    with pytest.raises(LincError, match="slash"):
        client.delete_task("t/examples/r0")
    assert len(client.examples("t")) == 16


@pytest.mark.parametrize(
    "container",
    [
        lambda texts: pd.DataFrame({"text": texts, "other": [None, 1, 2]}, index=[7, 7, 1]),
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pd.DataFrame({"text": texts}).itertuples(),
        lambda texts: pd.DataFrame({"text": texts}).to_records(),
        lambda texts: pl.DataFrame({"text": texts}),
        pl.Series,
        np.array,
        lambda texts: np.array(texts)[:, None],
        lambda texts: (text for text in texts),
        lambda texts: map(namedtuple("Row", "text"), texts),
    ],
)
def test_any_container_gives_a_prediction_for_each_row(client, container):
    expected = [row.confidence for row in client.predict("t", TEXTS).predictions]
    found = client.predict("t", container(TEXTS), top_k=np.int64(1)).predictions
    assert [row.confidence for row in found] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "wrong",
    [
        "a text",
        b"a text",
        np.array("a text"),
        {"text": "a"},
        {"a", "b"},
        pl.LazyFrame({"text": []}),
    ],
)
def test_what_is_not_a_list_of_rows_is_refused(client, wrong):
    with pytest.raises(TypeError, match="list of rows"):
        client.predict("t", wrong)


def test_scalars_dates_and_missing_cells_are_stored_as_from_a_file(client):
    spelled = [
        (np.float32(0.1), "0.1"),
        (np.int8(3), "3"),
        (np.bool_(True), "true"),
        (Decimal("1.50"), "1.50"),
        (date(2024, 1, 2), "2024-01-02"),
        (datetime(2024, 1, 2, 3), "2024-01-02 03:00:00"),
        (pd.Timestamp("2024-01-02 03:00"), "2024-01-02 03:00:00"),
        (np.datetime64("2024-01-02T03:00", "ns"), "2024-01-02 03:00:00"),
        (pd.Timedelta(hours=1), str(timedelta(hours=1))),
        *((gap, "") for gap in (None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s"))),
    ]
    rows = [
        {
            "id": np.float64(index),
            "text": f"row {index}",
            "more": value,
            "label": np.int64(index % 2),
        }
        for index, (value, _) in enumerate(spelled)
    ]
    made = client.calibrate("values", rows, template="{text} {more}\nKind: {label}", shots=0)
    assert made.labels == ["0", "1"]
    stored = {row.id: row.more for row in client.examples("values")}
    assert stored == {str(index): text for index, (_, text) in enumerate(spelled)}


def test_a_missing_text_or_label_is_its_rows_error(client):
    frame = pd.DataFrame({"id": [1, None, 3], "text": ["a", "b", None], "label": ["x", None, "y"]})
    found = client.predict("t", frame.assign(other=1)).predictions
    assert [(row.id, bool(row.error)) for row in found] == [(1, False), (None, False), (3, True)]
    with pytest.raises(LincError, match=r"examples\[1\]"):
        client.calibrate("gaps", frame[:2])


@pytest.fixture
def answering():
    """A client of a server that gives every request the same answer."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(Handler.content)

    def start(content):
        Handler.content = content.encode()
        return Client(url)

    with listening(Handler) as url:
        yield start


@pytest.mark.parametrize("content", ["<html>Sign in</html>", "", '{"task": "t"}'])
def test_an_answer_that_cannot_be_parsed_is_a_linc_error(answering, content):
    with pytest.raises(LincError) as caught:
        answering(content).task("t")
    assert (caught.value.code, caught.value.status) == ("unexpected_reply", 200)


def test_a_newer_services_fields_are_accepted(api, client, answering):
    newer = ok(api.get("/tasks/t/versions/1")) | {"a_new_field": 1}
    assert answering(json.dumps(newer)).version("t", 1).version == 1


def test_threads_that_share_a_client_close_none_of_one_anothers_connections():
    threads = 32  # more than httpx keeps open
    all_asking = threading.Barrier(threads, timeout=30)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            all_asking.wait()
            self.send_response(204)
            self.send_header("Caller-Port", self.client_address[1])
            self.end_headers()

    def port_used(_):
        return client.request("GET", "/").headers["Caller-Port"]

    with listening(Handler) as url, ThreadPoolExecutor(threads) as pool, Client(url) as client:
        first, second = (set(pool.map(port_used, range(threads))) for _ in range(2))
    assert (len(first), first) == (threads, second)


def test_a_closed_client_sends_nothing_even_while_a_stream_is_open(api, client):
    job = ok(api.post("/batches", json={"task": "t", "inputs": TEXTS}), 202)
    finished(api, job["id"])
    with Client(str(api.base_url), "key") as other:
        unfinished = other.lines(f"/jobs/{job['id']}/results")
        next(unfinished)
    with pytest.raises(RuntimeError, match="closed"):
        other.tasks()
