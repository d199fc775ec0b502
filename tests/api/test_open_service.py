"""A service that asks for no key."""

import pytest

from service.backends.factory import create_backend
from service.settings import Settings
from tests.forks import ForkedGateway
from tests.support import calibrate, ok, refused, serving

FOREIGN = {"Host": "evil.example:8000", "Origin": "http://evil.example:8000"}


@pytest.fixture
def remote(instant):
    return create_backend(Settings(backend="vllm", backend_url=instant.url))


def test_a_page_in_the_browser_is_refused(remote, sqlite_url):
    with serving(remote, sqlite_url, allowed_hosts="Linc.test:80, http://notebook.test") as api:
        calibrate(api, "t")
        for headers in (
            FOREIGN,
            *({"Host": host} for host in ("localhost.evil.example", "0.0.0.0", "[", "")),
            *({"Origin": origin} for origin in ("null", "https://127.0.0.1.evil.example")),
        ):
            for method, path in (("GET", "/tasks/t/examples"), ("DELETE", "/tasks/t")):
                reply = api.request(method, path, headers=headers)
                assert "LINC_ALLOWED_HOSTS" in refused(reply, 403, "foreign_host")
        for host in ("localhost", "127.0.0.1:9", "[::1]:9", "linc.test:8443", "NOTEBOOK.test"):
            ok(api.get("/tasks/t", headers={"Host": host, "Origin": f"https://{host}"}))


def test_scoped_keys_count_only_while_the_service_asks_for_a_key(remote, sqlite_url):
    body = {"name": "n", "role": "predict", "tasks": ["t"]}
    with serving(remote, sqlite_url, api_keys="root") as api:
        made = ok(api.post("/keys", json=body, headers=FOREIGN | {"Authorization": "Bearer root"}))
    with serving(remote, sqlite_url) as api:
        assert "LINC_API_KEYS" in refused(api.post("/keys", json=body), 409, "no_api_keys")
        listed = ok(api.get("/keys", headers={"Authorization": f"Bearer {made['key']}"}))
        assert [key["id"] for key in listed["items"]] == [made["id"]]


def test_no_auth_serves_any_host(instant, sqlite_url):
    settings = {"backend": "vllm", "backend_url": instant.url, "database_url": sqlite_url}
    with ForkedGateway("--no-auth", **settings) as server:
        ok(server.http.get("/tasks", headers=FOREIGN))
