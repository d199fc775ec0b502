"""Picks the live rows that an audit keeps."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from service.data.audit import ID_PREFIX, GivenAnswer, LiveRow, rank_at
from service.data.record import Row
from service.data.texts import Fields, normalised_hash
from service.evidence.outcomes import LIKELIEST_KEPT
from service.reading.rows import cells_of, given_id
from service.serving.stages import Responses
from service.versions.cache import CachedVersion

_random = np.random.default_rng()


def audit_share(cached: CachedVersion) -> float:
    audited = cached.assessment.history.audited
    return audited.settings.share if audited else 0.0


def picked_rows(
    cached: CachedVersion, inputs: Sequence[Any], rows: Sequence[Fields], found: Responses
) -> list[LiveRow]:
    """Each row with the audit's chance, whatever its text and its answer. Not one that failed."""
    is_picked = _random.random(len(rows)) < audit_share(cached)
    if not is_picked.any():
        return []
    if found.read:
        is_picked[found.by_model[found.read.failed]] = False
    now, guesses = datetime.now(UTC), found.guesses
    categories = cached.scope.naming.categories_of(cached.version.labels)
    # A parent's promise is watched on the sums of its labels' probabilities.
    likeliest_kept = len(categories) if cached.version.parents else LIKELIEST_KEPT
    features, picked = cached.version.details.config.feature_fields, []
    for index in np.flatnonzero(is_picked).tolist():
        chances, chosen = guesses.probabilities[index], np.flatnonzero(guesses.chosen[index])
        kept = {*np.argsort(-chances)[:likeliest_kept], *chosen}
        answer = GivenAnswer(
            version=cached.number,
            created_at=now,
            probabilities={categories[label]: float(chances[label]) for label in kept},
            chosen=[categories[label] for label in chosen],
            confidence=float(guesses.confidence[index]),
            familiar=bool(found.familiar[index]),
        )
        row = Row(
            id=ID_PREFIX + secrets.token_hex(8),
            fields=rows[index],
            normalised_hash=normalised_hash(rows[index]),
            rank=rank_at(now, _random.exponential()),
            cells=cells_of(inputs[index], rows[index], features),
        )
        picked.append(LiveRow(row, given_id(inputs[index]), answer))
    return picked
