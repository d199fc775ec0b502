"""What users stored, and the programs they wrote, keep working.

Each of `fixtures/release-*` was written by that release, with the three `tests.write_*release`
scripts. Never change one: add another.
"""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from service.backends.factory import create_backend, create_embedder
from service.data.background import BACKGROUND_TEXTS
from service.settings import Settings
from service.store.database import connect, migrate
from service.store.tables import metadata
from tests.forks import kill_a_migration
from tests.support import (
    FIXTURES,
    TICKETS,
    add,
    csv_rows,
    everything_stored,
    finished,
    ok,
    probabilities,
    refused,
    results,
    serving,
    stored,
    warning_codes,
)
from tests.write_pooled_release import MASTER, settings_for

RELEASES = sorted(FIXTURES.glob("release-*"))
# Statements in the midst of each release's upgrade. The latest format needs none.
MOMENTS_TO_KILL = {"release-2": ["INSERT INTO labels", "DROP TABLE pool_marks"]}
MOMENTS_TO_KILL["release-1"] = [
    "INSERT INTO readings",
    "DROP TABLE examples",
    *MOMENTS_TO_KILL["release-2"],
]


def test_an_empty_database_migrates_to_the_declared_tables(new_database):
    engine = connect(new_database())
    migrate(engine)
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


# A notice is known by its code. A promise is not stored: today's test works it out afresh.
MAY_CHANGE = {"detail", "guarantee", "accepted", "reason", "parent_guarantee", "parent_accepted"}


def assert_contains(now, then, within=1e-6):
    """Everything in `then` is still there, with the same value. A promise that was met still is."""
    if isinstance(then, dict):
        if (then.get("guarantee") or {}).get("status") == "met":
            assert now["guarantee"]["status"] == "met"
        for key, value in then.items():
            if key not in MAY_CHANGE:
                assert_contains(now[key], value, within)
    elif isinstance(then, list):
        if then and isinstance(then[0], dict) and "demonstration" in then[0]:  # in any order
            now, then = (sorted(rows, key=lambda row: row["id"]) for rows in (now, then))
        for pair in zip(now, then, strict=True):
            assert_contains(*pair, within)
    else:
        assert now == (pytest.approx(then, abs=within) if isinstance(then, float) else then)


@pytest.fixture
def restore(new_database, request):
    """Puts a folder's database into an empty one. Returns its URL, and what it answered then."""

    def from_folder(folder):
        url = new_database()
        kind = "sqlite" if url.startswith("sqlite") else "postgres"
        dump = gzip.decompress((folder / f"{kind}.sql.gz").read_bytes())
        if kind == "sqlite":
            with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
                connection.executescript(dump.decode())
        else:
            postgres = request.getfixturevalue("postgres")
            postgres.run("psql", "-v", "ON_ERROR_STOP=1", url, input=dump)
        return url, json.loads((folder / f"{kind}.json").read_text())

    return from_folder


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_released_database_opens_whole(release, restore, instant):
    url, expected = restore(release)
    with serving(create_backend(Settings(backend="vllm", backend_url=instant.url)), url) as api:
        for method, path, body, answer in expected["calls"]:
            assert_contains(ok(api.request(method, path, json=body)), answer)
        assert finished(api, expected["unfinished_job"])["status"] == "succeeded"
        (row,) = results(api, expected["unfinished_job"])
        assert [row["probabilities"]] == probabilities(api, "kept", ["hello"])
        added = ok(api.post("/tasks/kept/examples", json={"examples": TICKETS[-1:]}))
        assert added["usage"]["prompts"] <= 1 + 3 + len(BACKGROUND_TEXTS)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_an_edited_database_opens_whole_even_after_killed_upgrades(release, restore, instant):
    url, expected = restore(release / "edited")
    first = release.name == "release-1"
    for statement in MOMENTS_TO_KILL.get(release.name, ()):
        kill_a_migration(url, statement)
    instant.http.post(
        "/fault", json={"mode": "slow", "seconds": 2}
    )  # lists come before new versions
    with serving(create_backend(Settings(backend="vllm", backend_url=instant.url)), url) as api:
        for method, path, body, answer in expected["calls"]:
            if method == "POST":
                instant.http.post("/fault", json={})
            assert_contains(ok(api.request(method, path, json=body)), answer)
        batch, *others = (finished(api, job) for job in expected["unfinished_jobs"])
        assert [job["status"] for job in (batch, *others)] == ["succeeded"] * 4
        assert batch["result"]["guarantee"]["min_examples"] == 4
        refused(api.get("/tasks/edited/versions/1"), 410, "version_erased")

        # The corrected row is scored as it first was, and the erased one keeps its outcome.
        then, refitted = ok(api.get("/tasks/edited/versions/3")), add(api, "edited")
        assert (
            refitted["metrics"]["by_label"][0]["examples"]
            == then["metrics"]["by_label"][0]["examples"]
        )
        # Format 1 stopped scoring the row that was reworded.
        assert refitted["metrics"]["examples"] == then["metrics"]["examples"] + first
        assert refitted["usage"]["prompts"] <= len(BACKGROUND_TEXTS) + first
        assert refitted["config"]["max_text_tokens"] == (None if first else 128)
        assert "drifted" in warning_codes(add(api, "drifted"))

        ok(api.post("/tasks/copy/import", content=api.get("/tasks/edited/export").content))
        assert probabilities(api, "copy", ["a"], version=3) == probabilities(
            api, "edited", ["a"], version=3
        )
        reworded = expected["reworded"]
        for task in ("edited", "copy"):
            ok(api.delete(f"/tasks/{task}/examples/{reworded['id']}"), 204)
            rows = [*stored(api, task, version=1).values(), *stored(api, task).values()]
            assert reworded["id"] not in {row["id"] for row in rows}
        assert "wallaby" not in everything_stored(url)


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)
def test_pools_students_and_keys_open_whole(release, restore, instant):
    url, expected = restore(release / "pooled")
    settings = Settings(**settings_for(instant))
    with serving(
        create_backend(settings), url, create_embedder(settings), api_keys="master"
    ) as api:
        api.headers.update(MASTER)
        assert finished(api, expected["unfinished"])["status"] == "succeeded"
        ok(api.delete("/tasks/several/versions/3"), 204)
        for method, path, body, answer in expected["calls"]:
            # A student is solved afresh in float32, and processors round differently.
            assert_contains(ok(api.request(method, path, json=body)), answer, within=1e-3)
        labelled = csv_rows(api.get(f"/jobs/{expected['batch']}/file").content)
        assert_contains(labelled, csv_rows(expected["file"].encode()))
        scoped = {"Authorization": f"Bearer {expected['key']}"}
        ok(api.post("/predict", json={"task": "pooled", "inputs": ["a"]}, headers=scoped))
        refused(api.get("/tasks/pooled/examples", headers=scoped), 403, "forbidden")

        export = gzip.decompress((release / "pooled" / "task.linc.gz").read_bytes())
        assert ok(api.post("/tasks/copy/import", content=export))["pool_rows"] == len(TICKETS)
        assert probabilities(api, "copy", ["a"], answer_with="student")[0]
