import gc
import os

import pytest
from hypothesis import settings

from service.backends.factory import create_backend
from service.settings import Settings
from testbed.processes import instant_server
from tests.postgres import Postgres
from tests.support import EMBEDDER, MODEL, serving

# These go first, so that none of their files runs alone at the end.
SLOW_FOLDERS = {"docs", "processes", "browser", "promises"}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("LINC_")]:
    del os.environ[name]


def pytest_addoption(parser):
    for server in ("vllm", "llamacpp"):
        parser.addoption(f"--{server}-url", help="Test against this server, not its recording.")
    parser.addoption("--record", action="store_true", help="Save those servers' replies.")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.parent.name not in SLOW_FOLDERS)


def pytest_collection_finish():
    gc.freeze()  # the libraries are loaded for good, so spare the collector from scanning them
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def postgres():
    cluster = Postgres()
    yield cluster
    cluster.remove()


@pytest.fixture(scope="session")
def backend():
    """A real model, in float32, so that its numbers can be compared closely."""
    from service.backends.local.backend import LocalBackend  # most tests can do without torch

    return LocalBackend(MODEL, device="cpu", dtype="float32", cached_prefixes=8)


@pytest.fixture(scope="session")
def embedder():
    from service.backends.local.embedder import LocalEmbedder

    return LocalEmbedder(EMBEDDER, "cpu", "auto")


@pytest.fixture(scope="module")
def new_backend(request, instant_process):
    """Gives the backend behind `api`: the stand-in, unless the test is marked `on_a_real_model`."""
    if getattr(request, "param", None) == "real":
        backend = request.getfixturevalue("backend")
        return lambda: backend
    return lambda: create_backend(Settings(backend="vllm", backend_url=instant_process.url))


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def new_database(request, tmp_path_factory):
    """Makes an empty database of each kind in turn."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('database')}/linc.db"


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/linc.db"


@pytest.fixture(scope="module")
def api(new_backend, new_database):
    with serving(new_backend(), new_database(), batch_chunk_rows=4) as client:
        yield client


@pytest.fixture(scope="session")
def instant_process():
    with instant_server() as server:
        yield server


@pytest.fixture
def instant(instant_process):
    """The stand-in model server, free of faults."""
    yield instant_process
    if instant_process.process.poll() is not None:
        instant_process.restart()
    instant_process.http.post("/fault", json={})
