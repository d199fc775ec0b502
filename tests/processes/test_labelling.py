"""Labelling on real processes, which are killed or work side by side."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from testbed.processes import wait_until
from tests.processes.test_failures import SLOW, replica
from tests.support import TICKETS, ok

TRUTH = {f"{row['id']}-{copy}": row for row in TICKETS for copy in range(10)}
POOL = {
    "inputs": [{"id": name, "text": f"{row['text']} {name}"} for name, row in TRUTH.items()],
    "method": "wide",
}


def label(api, count, **options):
    items = ok(api.post("/tasks/t/queue", json={"count": count, **options}))["items"]
    answers = [{"id": item["id"], "label": TRUTH[item["id"]]["label"]} for item in items]
    ok(api.post("/tasks/t/answers", json={"answers": answers}))
    return items


def labelled(api):
    page = ok(api.get("/tasks/t/pool", params={"status": "labelled", "limit": 1000}))
    return {row["id"] for row in page["items"]}


def test_kill_9_loses_no_answer_and_learning_goes_on(instant, new_database):
    acknowledged = set()
    with replica(instant, new_database()) as server:
        api = server.http
        ok(api.post("/tasks/t/pool", json=POOL))
        instant.http.post("/fault", json=SLOW)  # so that it dies while it learns

        def work():
            with suppress(httpx.TransportError):
                while True:
                    acknowledged.update(item["id"] for item in label(api, 2, wait=False))

        person = threading.Thread(target=work)
        person.start()
        wait_until(lambda: len(acknowledged) >= 30)
        server.kill()
        person.join()
        instant.http.post("/fault", json={})
        server.restart()
        assert labelled(api) >= acknowledged
        wait_until(lambda: label(api, 1, purpose="fit", wait=False)[0]["suggestion"])


def test_replicas_share_the_rows_and_what_is_learned(instant, postgres):
    database = postgres.new_database()
    first, second = replica(instant, database), replica(instant, database)
    with first, second, ThreadPoolExecutor(4) as people:
        ok(first.http.post("/tasks/t/pool", json=POOL))
        turns = people.map(lambda x: label(x.http, 10, wait=True), [first, second] * 6)
        served = [item["id"] for items in turns for item in items]
        assert len(served) == len(labelled(second.http)) == 120
        assert all(
            label(x.http, 1, purpose="fit", wait=True)[0]["suggestion"] for x in (first, second)
        )
        assert ok(second.http.post("/tasks/t/fit"))["version"] == 1
        assert "failed" not in first.log + second.log
