"""The whole service over HTTP, on a made-up model whose truth is known."""

import asyncio
import threading

import numpy as np
import pytest

from testbed.simulated import World, without_ngrams
from tests.support import serving


class PausableWorld(World):
    def __init__(self):
        super().__init__()
        self.open, self.waiting, self.reads = threading.Event(), threading.Event(), 0
        self.open.set()

    async def read(self, model, prompts, *arguments, **options):
        self.reads += 1
        while not self.open.is_set() and any(self.only in query for query in prompts.queries):
            self.waiting.set()
            await asyncio.sleep(0.01)
        return await super().read(model, prompts, *arguments, **options)

    def pause(self, only=""):
        self.only = only
        self.waiting.clear()
        self.open.clear()


@pytest.fixture(scope="module")
def module_world():
    return PausableWorld()


@pytest.fixture(autouse=True)
def world(module_world):
    module_world.random = np.random.default_rng(0)
    yield module_world
    module_world.open.set()


@pytest.fixture(scope="module")
def api(module_world, new_database):
    with without_ngrams(), serving(module_world, new_database(), batch_chunk_rows=20) as client:
        yield client
