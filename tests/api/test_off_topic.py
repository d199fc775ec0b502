import sqlite3
from contextlib import closing

import pytest

from service.backends.local.backend import LocalBackend
from service.settings import DEFAULT_LOCAL_MODEL
from tests.support import TICKETS, add, calibrate, ok, predict, serving

OFF_TOPIC = [
    "What is the capital of Australia?",
    "Preheat the oven and whisk three eggs with the sugar.",
    "The home side scored twice in the last ten minutes.",
    "My cat sleeps on the windowsill all afternoon.",
    "Shall I compare thee to a summer's day?",
    "Photosynthesis turns light into chemical energy.",
    "Il pleut depuis ce matin sur la ville.",
    "def square(x): return x * x",
    "asdf qwer zxcv 1234",
    "Can you recommend a good film for tonight?",
]


def unfamiliar(api, inputs, **options):
    answers = predict(api, "t", inputs, target_precision=0.9, **options)["predictions"]
    return [answer["reason"] == "unfamiliar_text" for answer in answers]


@pytest.mark.parametrize(("model", "most_accepted"), [("tiny", 2), ("default", 0)])
def test_off_topic_text_is_turned_away_from_the_tickets(
    backend, embedder, sqlite_url, model, most_accepted
):
    """The default model needs no embedder for that."""
    if model == "default":
        embedder = None
        backend = LocalBackend(DEFAULT_LOCAL_MODEL, device="cpu", dtype="auto", cached_prefixes=1)
    with serving(backend, sqlite_url, embedder) as api:
        calibrate(api, "t", TICKETS)
        answer = predict(api, "t", OFF_TOPIC, target_precision=0.9)
    assert answer["guarantee"]["accepted_share"] > 0.7
    assert sum(row["accepted"] for row in answer["predictions"]) <= most_accepted


def test_what_is_familiar_outlasts_a_rename_and_an_export(backend, sqlite_url):
    inputs = [*TICKETS[40:50], *OFF_TOPIC]
    with serving(backend, sqlite_url) as api:
        calibrate(api, "first", TICKETS[:40], shots=0, method="wide")
        ok(api.post("/tasks/t/import", content=api.get("/tasks/first/export").content))
        before = unfamiliar(api, inputs)
        assert sum(before[:10]) < sum(before[10:])
        add(api, "t", rename_labels={"billing": "bills"})
        assert unfamiliar(api, inputs, version=1) == before


def test_a_version_stored_without_labels_centres_goes_by_the_nearest_example(backend, sqlite_url):
    with serving(backend, sqlite_url) as api:
        calibrate(api, "t", TICKETS[:16], shots=0, method="wide")
        with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"))) as database, database:
            database.execute(
                "UPDATE versions SET document = json_set(document, "
                "'$.novelty.by_label', json('false'), '$.novelty.least_similarity', 0.999)"
            )
    with serving(backend, sqlite_url) as api:
        assert unfamiliar(api, TICKETS[:24]) == [False] * 16 + [True] * 8
