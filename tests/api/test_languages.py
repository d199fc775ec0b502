import pytest

from service.backends.factory import create_embedder
from service.settings import MULTILINGUAL_EMBEDDER, Settings
from tests.support import EMBEDDER, TICKETS, calibrate, predict, serving, warning, warning_codes

FOREIGN = {
    "de": ["Meine Rechnung ist viel zu hoch.", "Das Paket ist noch nicht angekommen."],
    "ja": ["先月の請求額が間違っているようです。", "注文した荷物がまだ届いていません。"],
}


def rows_in(language):
    return [{"text": text, "label": x} for text, x in zip(FOREIGN[language], "ab", strict=True)]


def test_a_task_in_another_language_gets_the_multilingual_embedder(
    new_backend, embedder, sqlite_url, monkeypatch
):
    def load_once(settings):
        if settings.embedding_model not in loaded:
            loaded[settings.embedding_model] = create_embedder(settings)
        return loaded[settings.embedding_model]

    loaded = {}
    monkeypatch.setattr("service.backends.embedders.create_embedder", load_once)
    with serving(new_backend(), sqlite_url, embedder) as api:
        assert calibrate(api, "en", TICKETS[:12])["config"]["embedding_model"] == EMBEDDER
        for language in FOREIGN:
            made = calibrate(api, language, rows_in(language))
            assert made["config"]["embedding_model"] == MULTILINGUAL_EMBEDDER
            assert "language_read_poorly" not in warning_codes(made)
    with serving(new_backend(), sqlite_url, embedder) as api:
        assert predict(api, "de", FOREIGN["de"][1:])["predictions"][0]["label"] == "b"


def test_a_language_that_nothing_at_hand_reads_well_gets_a_warning(backend, sqlite_url):
    with serving(backend, sqlite_url) as api:
        assert "language_read_poorly" not in warning_codes(calibrate(api, "en", TICKETS[:12]))
        for language in FOREIGN:
            detail = warning(calibrate(api, language, rows_in(language)), "language_read_poorly")
            assert (repr(language) in detail, MULTILINGUAL_EMBEDDER in detail) == (True, True)


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({}, EMBEDDER),
        ({"embedding_model": "none"}, None),
        ({"backend": "vllm", "backend_url": "http://127.0.0.1:1"}, None),
    ],
)
def test_the_model_inside_the_service_comes_with_an_embedder(settings, name):
    assert Settings(**settings).embedder_name == name
