"""A query's rows in, and a table of their labels out."""

import json
import shlex
import uuid

import pytest
import sqlalchemy as sa

from tests.cli.test_round_trips import api  # noqa: F401
from tests.support import ok, on_sqlite_only, predict

TEXTS = ["Where is my parcel?", "'); DROP TABLE mail; --", "100% :wrong", None]
QUERY = "SELECT id, body FROM mail WHERE id NOT LIKE '%:none' ORDER BY id; -- all of them"


@pytest.fixture
def database(new_database):
    engine = sa.create_engine(url := new_database().replace("postgresql:", "postgresql+psycopg:"))

    def run(statement, parameters=None):
        with engine.begin() as connection:
            result = connection.execute(sa.text(statement), parameters)
            return result.all() if result.returns_rows else None

    run("CREATE TABLE mail (id TEXT, body TEXT)")
    run.url = url.replace("+psycopg", "")
    run.add = lambda ids: run(
        "INSERT INTO mail VALUES (:id, :body)",
        [{"id": name, "body": TEXTS[n % 4]} for n, name in enumerate(ids)],
    )
    yield run
    engine.dispose()


def command(database, query=QUERY, into="our labels"):
    arguments = ["--from", database.url, "--query", query, "--into", into, "--text-column", "body"]
    return f"predict t {shlex.join(arguments)} --json"


def test_a_second_run_sends_only_the_new_rows(api, linc, database):  # noqa: F811
    database.add(["a", "b'", "c", "d"])
    linc(f"{command(database)} --coverage 0.9")
    found = database('SELECT id, label, error FROM "our labels" ORDER BY id')
    expected = [row["label"] for row in predict(api, "t", TEXTS[:3])["predictions"]]
    assert [row.label for row in found] == [*expected, None]
    assert [row.id for row in found if row.error] == ["d"]

    database.add(["e", "f"])
    summary = json.loads(linc(f"{command(database)} --coverage 0.9").stdout)
    assert (summary["rows"], summary["labelled_before"]) == (2, 4)
    assert ok(api.get("/jobs"))["items"][0]["total"] == 2
    assert json.loads(linc(command(database)).stdout)["rows"] == 0
    assert database('SELECT count(*) FROM "our labels"') == [(6,)]
    assert "accepted" in linc(f"{command(database)} --target-precision 0.9", 1).stderr


@pytest.mark.parametrize("new_database", ["postgres"], indirect=True)
def test_an_id_keeps_its_type(linc, database):
    database.add([name := str(uuid.UUID(int=7))])
    for _ in range(2):
        linc(command(database, "SELECT CAST(id AS uuid) AS id, body FROM mail", "public.labels"))
    assert database("SELECT id FROM labels") == [(uuid.UUID(name),)]


@on_sqlite_only
@pytest.mark.parametrize(
    ("query", "into", "named"),
    [
        ("SELECT body FROM mail", "labels", "must give the columns id, body"),
        ("SELECT 1 AS id, body FROM mail", "labels", "in several rows"),
        ("SELECT NULL AS id, body FROM mail", "labels", "Every row needs one"),
        ("SELECT * FROM post", "labels", "no such table"),
        ("DELETE FROM mail", "labels", "gives none"),
        ("SELECT * FROM mail", "mail", "lacks the columns"),
    ],
)
def test_a_wrong_query_changes_nothing(linc, database, query, into, named):
    database.add("ab")
    (line,) = linc(command(database, query, into), 1).stderr.splitlines()
    assert named in line
    assert database("SELECT name FROM sqlite_master") == [("mail",)]
    assert len(database("SELECT * FROM mail")) == 2
