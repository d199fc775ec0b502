"""The one choice of evidence. Predictions, batches, evaluations and reports all rest on it."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import accumulate

import numpy as np

from calibrators.evidence import Evidence, difference_p_value, pooled
from linc.schemas.prediction import AnswerWith
from service.versions.cache import CachedVersion
from service.versions.history import History, PastEvaluation
from service.versions.outcomes import Outcomes

FEWEST_FRESH_TEXTS = 30
DRIFT_SIGNIFICANCE = 0.05
# A drift gives way to as many newer random rows as showed it, or to this many.
MOST_ROWS_TO_OVERRULE = 200


@dataclass(frozen=True)
class Fall:
    """Fresh rows did clearly worse than estimated, and nothing has overruled them."""

    seen_at: datetime
    outcomes: Outcomes  # the best picture of how things are now
    rows_to_overrule: int


@dataclass(frozen=True)
class Standing:
    estimate: Evidence | None  # cross-validation, unless a fall has withdrawn it
    fresh: Evidence | None = None  # the version's own evaluations, pooled
    looks: list[int] = field(default_factory=list)  # the size of `fresh` after each of them
    fall: Fall | None = None
    estimate_looks: list[int] = field(default_factory=list)  # its size at earlier fits


def has_fallen(before: Evidence, after: Evidence) -> bool:
    def worse(counting: int) -> bool:
        return (
            after.deduplicated_and_full[counting].accuracy
            < before.deduplicated_and_full[counting].accuracy
        )

    return (worse(0) or worse(-1)) and difference_p_value(before, after) < DRIFT_SIGNIFICANCE


def standing_of(cached: CachedVersion, way: AnswerWith = "auto") -> Standing:
    known: dict[str, Standing] = cached.derived.setdefault("standings", {})
    if way not in known:
        known[way] = choose_evidence(cached.history.way(way))
    return known[way]


def choose_evidence(history: History) -> Standing:
    """Go through the evaluations in order. A fall makes all that came before it out of date."""
    estimate = history.estimate.evidence if history.estimate else None
    own: list[Outcomes] = []
    falls: list[PastEvaluation] = []
    since: list[PastEvaluation] = []
    for evaluation in history.evaluations:
        outcomes, is_own = evaluation.outcomes, evaluation.version == history.version
        if outcomes.evidence.text_count < FEWEST_FRESH_TEXTS:
            continue
        if evaluation.fell:
            own, since = own if falls else [], []
            falls.append(evaluation)
        elif falls:
            if _overrule([*since, evaluation], falls, estimate):
                own = [each.outcomes for each in since if each.version == history.version]
                falls = []
            since.append(evaluation)
        if is_own:
            unknown = own and not own[0].knows_texts and not falls
            if unknown or (own and has_fallen(pooled(_new_rows(own)), outcomes.evidence)):
                own = []
            own.append(outcomes)

    parts = _new_rows(own)
    fresh = pooled(parts) if parts else None
    fall = None
    if falls:
        picture = replace(own[0], evidence=fresh) if fresh else falls[-1].outcomes
        fall = Fall(falls[-1].created_at, picture, _rows_to_overrule(falls))
    looks = list(accumulate(map(len, parts)))
    earlier = history.estimate.looks if history.estimate else []
    return Standing(None if fall else estimate, fresh, looks, fall, earlier)


def _new_rows(evaluations: list[Outcomes]) -> list[Evidence]:
    """Each evaluation without the rows that an earlier one had, which would count twice."""
    seen: set[tuple[int, bytes]] = set()
    parts = []
    for outcomes in evaluations:
        evidence = outcomes.evidence
        rows = list(
            zip(
                evidence.texts.tolist(),
                map(bytes, np.packbits(evidence.truth, axis=1)),
                strict=True,
            )
        )
        parts.append(evidence[np.array([row not in seen for row in rows])])
        seen.update(rows)
    return [part for part in parts if len(part)]


def _answers(evaluations: list[PastEvaluation]) -> Evidence:
    """Only whether each row was right, since the versions may differ in their labels."""
    each = [evaluation.outcomes.evidence for evaluation in evaluations]
    columns = [(one, one.correct[:, None]) for one in each]
    return pooled(
        [
            replace(one, truth=np.ones_like(right), chosen=right, probabilities=1.0 * right)
            for one, right in columns
        ]
    )


def _rows_to_overrule(falls: list[PastEvaluation]) -> int:
    return min(_answers(falls).text_count, MOST_ROWS_TO_OVERRULE)


def _overrule(
    since: list[PastEvaluation], falls: list[PastEvaluation], estimate: Evidence | None
) -> bool:
    """Enough new texts, which bear out the estimate and not the fall."""
    newer, fallen = _answers(since), _answers(falls)
    newer = newer[~np.isin(newer.texts, fallen.texts)]
    if estimate is None or newer.text_count < _rows_to_overrule(falls):
        return False
    halfway = (estimate.accuracy + fallen.accuracy) / 2
    return newer.accuracy > halfway and not has_fallen(estimate, newer)
