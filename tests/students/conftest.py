"""The whole service over HTTP, on a made-up model whose texts a student can learn from."""

import uuid

import pytest

from service.errors import BackendUnavailable
from testbed.simulated import EVEN, Problem, WordyWorld
from tests.support import calibrate, ok, serving

CLEAR = Problem(EVEN, 3.0)


class WatchedWorld(WordyWorld):
    def reset(self):
        self.random.bit_generator.state = WordyWorld().random.bit_generator.state
        self._readings.clear()  # a row's number is in its text, and must not depend on other tests
        self.asked, self.down = [], False

    async def read(self, model, prompts, wanted, *, normalised=True):
        if self.down:
            raise BackendUnavailable("backend_unreachable", "It is down.")
        self.asked += [query for query in prompts.queries if query.startswith("row ")]
        return await super().read(model, prompts, wanted, normalised=normalised)


@pytest.fixture(scope="module")
def module_world():
    return WatchedWorld()


@pytest.fixture(autouse=True)
def world(module_world):
    module_world.reset()
    return module_world


@pytest.fixture(scope="module")
def api(module_world, new_database):
    with serving(module_world, new_database(), batch_chunk_rows=5) as client:
        yield client


@pytest.fixture
def task(api, world):
    """Calibrated, with no student yet."""
    calibrate(api, name := uuid.uuid4().hex, world.draw(CLEAR, 80))
    return name


def unlabelled(rows):
    return [{"id": row["id"], "text": row["text"]} for row in rows]


def distill(api, task, rows=None, **options):
    inputs = {} if rows is None else {"inputs": unlabelled(rows)}
    return ok(api.post(f"/tasks/{task}/distill", json=inputs | options))


def share_by_student(predictions):
    return sum(row["answered_by"] == "student" for row in predictions) / len(predictions)
