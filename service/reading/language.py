"""Chooses an embedder that can read the language of a task's text."""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from linc.schemas.common import Notice
from service.backends.embedders import Embedders
from service.backends.protocol import Embedder
from service.data.record import Row
from service.errors import BackendUnavailable
from service.reading.plan import ReadingPlan
from service.reading.reader import Reader
from service.settings import MULTILINGUAL_EMBEDDER

ROWS_SAMPLED = 60
CHARACTERS_SAMPLED = 300
# With fewer letters, a text's language is a guess.
FEWEST_LETTERS = 12
FOREIGN_SHARE = 0.4
COMMON_ENGLISH = re.compile(
    r"\b(the|and|of|with|for|that|this|your?|ha(s|ve)|not|are|were|wh(at|y|en|ere)|how|it|my|can)\b",
    re.IGNORECASE,
)
# Two sentences in English, Russian, Japanese and Arabic.
TRANSLATIONS = (
    ("The weather is cold today.", "I want to buy a new car."),
    ("Сегодня холодная погода.", "Я хочу купить новую машину."),
    ("今日は天気が寒いです。", "新しい車を買いたいです。"),
    ("الطقس بارد اليوم.", "أريد شراء سيارة جديدة."),
)
# A tokenizer made for English takes several times the tokens for other scripts.
MOST_TOKENS_PER_ENGLISH_TOKEN = 1.8


async def embedder_for_language(
    reader: Reader, plan: ReadingPlan, usual: str | None, rows: Sequence[Row]
) -> tuple[str | None, list[Notice]]:
    """Return the `usual` embedder, or the multilingual one if many rows are not in English.

    There is a warning where neither an embedder nor the model at hand can read them well.
    """
    embedder, language = await _best_embedder(reader.embedders, usual, rows)
    if not language or await _model_is_multilingual(reader, plan):
        return embedder, []
    readers = "the model and the embedder read" if usual else "the model reads"
    return usual, [_warning(language, readers, "calibrate again")]


async def embedder_for_rows(
    embedders: Embedders, rows: Sequence[Row]
) -> tuple[Embedder | None, list[Notice]]:
    """The same for rows that only an embedder is to read. None if the service has none."""
    if embedders.default is None:
        return None, []
    name, language = await _best_embedder(embedders, embedders.default.name, rows)
    assert name
    warnings = [_warning(language, "the embedder reads", "try again")] if language else []
    return await embedders.named(name), warnings


async def _best_embedder(
    embedders: Embedders, usual: str | None, rows: Sequence[Row]
) -> tuple[str | None, str | None]:
    """Return its name; and the code of the rows' language, if even it reads that poorly."""
    stride = max(len(rows) // ROWS_SAMPLED, 1)
    texts = []
    for row in rows[::stride]:
        texts.append(" ".join(text[:CHARACTERS_SAMPLED] for text in row.fields.values()))
    language = await asyncio.to_thread(_foreign_language, texts)
    if not language or (usual and await _is_multilingual(await embedders.named(usual))):
        return usual, None
    if embedders.has(MULTILINGUAL_EMBEDDER):
        with suppress(BackendUnavailable):  # it cannot be downloaded
            return (await embedders.named(MULTILINGUAL_EMBEDDER)).name, None
    return usual, language


def _warning(language: str, readers: str, then: str) -> Notice:
    detail = (
        f"Much of the text is not in English (its language code looks like {language!r}), and "
        f"{readers} other languages poorly."
    )
    remedy = (
        "Start the service with a multilingual embedder, such as "
        f"LINC_EMBEDDING_MODEL={MULTILINGUAL_EMBEDDER}, and {then}."
    )
    return Notice(code="language_read_poorly", detail=detail, remedy=remedy)


def _foreign_language(texts: Sequence[str]) -> str | None:
    """Return the code of the commonest language other than English, if many texts are in others."""
    wordy = [text for text in texts if _is_wordy(text)]
    if not wordy or _plainly_english(wordy):
        return None
    import py3langid  # its tables take 100 MB, which English tasks are spared

    counts = Counter(str(py3langid.classify(text)[0]) for text in wordy)
    del counts["en"]
    if counts.total() < FOREIGN_SHARE * len(texts):
        return None
    language, _ = counts.most_common(1)[0]
    return language


def _is_wordy(text: str) -> bool:
    letters = sum(map(str.isalpha, text))
    return letters >= FEWEST_LETTERS and letters >= len(text) / 2


def _plainly_english(texts: Sequence[str]) -> bool:
    others = sum(not COMMON_ENGLISH.search(text) for text in texts)
    return others < FOREIGN_SHARE * len(texts)


async def _is_multilingual(embedder: Embedder) -> bool:
    """Test whether the embedder puts a sentence nearer its translations than another sentence."""
    vectors = await embedder.embed([text for pair in TRANSLATIONS for text in pair])
    english = vectors[:2]
    translations = vectors[2:].reshape(len(TRANSLATIONS) - 1, 2, -1)
    to_translations = (translations * english).sum(axis=2)
    to_the_other = english[0] @ english[1]
    margin = (1 - to_the_other) / 4
    return bool(np.mean(to_translations) > to_the_other + margin)


async def _model_is_multilingual(reader: Reader, plan: ReadingPlan) -> bool:
    """Test whether the tokenizer takes not many more tokens for other scripts than for English."""
    if not plan.exact:  # there is no tokenizer to ask, and hosted chat models mostly are
        return True
    texts = [" ".join(pair) for pair in TRANSLATIONS]
    english, *others = map(len, await reader.backend.tokenize(plan.model, "", texts))
    return bool(np.mean(others) <= MOST_TOKENS_PER_ENGLISH_TOKEN * english)
