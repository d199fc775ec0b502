import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from service.backends.factory import create_backend
from service.settings import Settings
from tests.browser.visitor import KEY, ROOT_PATH, Visitor
from tests.support import missing, ok, serving

expect.set_options(timeout=60_000)

GIVE_NAME = f"localStorage.setItem('linc labeller {ROOT_PATH}/', 'first')"


# Not for the session: while Playwright runs, no other test of this process can start an event loop.
@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium") or missing("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture(scope="package")
def api(instant_process, tmp_path_factory):
    settings = Settings(backend="vllm", backend_url=instant_process.url, backend_attempts=1)
    database = f"sqlite:///{tmp_path_factory.mktemp('database')}/linc.db"
    options = {"api_keys": KEY, "root_path": ROOT_PATH, "batch_chunk_rows": 10}
    with serving(create_backend(settings), database, **options) as client:
        client.headers["Authorization"] = f"Bearer {KEY}"
        yield client


@pytest.fixture(scope="package")
def phone(browser, api):
    """One tab for all the tests, since opening one costs more than most of them."""
    context = browser.new_context(viewport={"width": 375, "height": 700}, reduced_motion="reduce")
    context.set_default_timeout(60_000)
    context.add_init_script(f"if (location.pathname === '{ROOT_PATH}/') {GIVE_NAME}")
    page = context.new_page()
    return Visitor(page, f"{api.base_url}{ROOT_PATH}/")


@pytest.fixture
def colleague(browser, api):
    """Somebody at another browser, who has not given a name yet."""
    page = browser.new_page(viewport={"width": 375, "height": 700}, reduced_motion="reduce")
    other = Visitor(page, f"{api.base_url}{ROOT_PATH}/")
    yield other
    page.close()
    assert other.faults == []


@pytest.fixture
def visitor(phone, api, instant):
    """Signed out, at an installation with no tasks. A reused name's versions count on."""
    yield phone
    phone.page.unroute_all()
    if not phone.page.url.startswith(phone.url):
        phone.page.goto(f"{phone.url}#/left")
    phone.page.evaluate(f"sessionStorage.clear(); localStorage.clear(); {GIVE_NAME}")
    phone.page.evaluate("location.hash = '/left'")
    for task in ok(api.get("/tasks"))["items"]:
        ok(api.delete(f"/tasks/{task['task']}"), 204)
    faults, phone.faults = phone.faults, []
    assert faults == []
