import uuid

import pytest

from testbed.simulated import EVEN, Problem, World, without_ngrams
from tests.support import ok, serving

CLEAR = Problem(EVEN, 3.0)
LABELS = [f"label{index}" for index in range(4)]


class CountingWorld(World):
    """Knows which rows it has been asked to read."""

    def __init__(self):
        super().__init__()
        self.asked = []

    async def read(self, model, prompts, wanted, *, normalised=True):
        self.asked += [query for query in prompts.queries if query.startswith("row ")]
        return await super().read(model, prompts, wanted, normalised=normalised)


class Desk:
    """A task with a pool, and a person who knows the truth."""

    def __init__(self, api, rows, **settings):
        self.api, self.task, self.truth = api, uuid.uuid4().hex, {}
        self.rows = rows
        self.add(rows, **settings)

    def path(self, rest=""):
        return f"/tasks/{self.task}{rest}"

    def post(self, rest, **body):
        return ok(self.api.post(self.path(rest), json=body))

    def get(self, rest, **query):
        return ok(self.api.get(self.path(rest), params=query))

    def add(self, rows, **settings):
        self.truth |= {row["id"]: row["label"] for row in rows}
        inputs = [{name: row[name] for name in row if name != "label"} for row in rows]
        return self.post("/pool", inputs=inputs, **settings)

    def queue(self, count=20, **options):
        return self.post("/queue", count=count, **options)["items"]

    def answer(self, items):
        answers = [{"id": item["id"], "label": self.truth[item["id"]]} for item in items]
        return self.post("/answers", answers=answers)

    def label(self, count, rounds=1, **options):
        done = []
        for _ in range(rounds):
            self.answer(items := self.queue(count, wait=True, **options))
            done += items
        return done

    def examples(self):
        return {row["id"]: row for row in self.get("/examples")["items"]}


@pytest.fixture(scope="module")
def world():
    return CountingWorld()


@pytest.fixture(scope="module")
def api(world, new_database):
    with without_ngrams(), serving(world, new_database(), batch_chunk_rows=50) as client:
        yield client


@pytest.fixture
def new_desk(api, world):
    """Each test draws the same rows, whichever ran before it."""
    world.__init__()

    def make(count=300, problem=CLEAR, **settings):
        return Desk(api, world.draw(problem, count), **{"labels": LABELS} | settings)

    yield make
    for each in ok(api.get("/tasks"))["items"]:
        api.post(f"/tasks/{each['task']}/queue", json={"count": 1, "wait": True})
        ok(api.delete(f"/tasks/{each['task']}"), 204)
