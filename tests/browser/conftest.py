import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from service.backends.factory import create_backend
from service.settings import Settings
from tests.browser.visitor import KEY, ROOT_PATH, Visitor
from tests.support import missing, ok, serving

expect.set_options(timeout=60_000)


# Not for the session: while Playwright runs, no other test of this process can start an event loop.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or missing("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def api(instant_process, tmp_path_factory):
    settings = Settings(backend="vllm", backend_url=instant_process.url, backend_attempts=1)
    database = f"sqlite:///{tmp_path_factory.mktemp('database')}/linc.db"
    options = {"api_keys": KEY, "root_path": ROOT_PATH, "batch_chunk_rows": 10}
    with serving(create_backend(settings), database, **options) as client:
        client.headers["Authorization"] = f"Bearer {KEY}"
        yield client


@pytest.fixture
def visitor(browser, api, instant):
    """On a phone, at an installation with no tasks."""
    context = browser.new_context(viewport={"width": 375, "height": 700})
    context.set_default_timeout(60_000)
    visitor = Visitor(context.new_page(), f"{api.base_url}{ROOT_PATH}/")
    yield visitor
    context.close()
    for task in ok(api.get("/tasks"))["items"]:
        ok(api.delete(f"/tasks/{task['task']}"), 204)
    assert visitor.faults == []
