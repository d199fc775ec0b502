"""The one choice of evidence. Predictions, batches, evaluations and reports all rest on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from calibrators.evidence import Evidence, is_worse, pooled, seen_by_parent
from linc.inference.parents import Parents
from linc.schemas.common import Basis
from linc.schemas.prediction import AnswerWith
from service.data.record import Scope
from service.evidence.audited import Audited
from service.evidence.outcomes import Outcomes

FEWEST_TEXTS_FOR_A_DRIFT = 30
DRIFT_SIGNIFICANCE = 0.05
# A drift gives way to a test of as many newer rows as showed it, or of this many.
MOST_ROWS_TO_OVERRULE = 200


@dataclass(frozen=True)
class FreshTest:
    number: int
    version: int
    task_wide: bool  # it tested the sample that the task was serving from
    drifted: bool  # clearly below its version's estimate
    outcomes: Outcomes


@dataclass(frozen=True)
class History:
    """What is on record about a version, even once its document has been erased."""

    version: int
    labels: list[str]
    scope: Scope
    estimate: Outcomes | None  # from cross-validation
    tests: list[FreshTest]  # of the whole task, oldest first
    audited: Audited | None = None


@dataclass(frozen=True)
class Drift:
    """Fresh rows did clearly worse than estimated, and nothing has overruled them."""

    number: int  # of the last test that showed it
    outcomes: Outcomes  # the best picture of how things are now


@dataclass(frozen=True)
class ChosenEvidence:
    """Each list of tests is oldest first, in the version's columns, with a row in it only once."""

    estimate: Outcomes | None = None  # a drift withdraws it, but it can still be refuted
    drift: Drift | None = None
    own: list[Evidence] = field(default_factory=list)
    # Rows that can refute what the estimate promises, and those that can refute what `own` does.
    against_estimate: list[Evidence] = field(default_factory=list)
    against_own: list[Evidence] = field(default_factory=list)
    # The tests of each version that this one grew from, unless they were of the same rows.
    inherited: list[list[Evidence]] = field(default_factory=list)
    audited: Audited | None = None  # live rows, which can refute any promise

    @property
    def fresh(self) -> Evidence | None:
        return pooled(self.own) if self.own else None

    def resting_on(self, basis: Basis) -> Evidence | None:
        """The rows behind a promise with this basis."""
        return self.fresh if basis == "held_out" else self.standing_estimate

    @property
    def picture(self) -> Outcomes | None:
        """The outcomes that the version's figures are of."""
        return self.drift.outcomes if self.drift else self.estimate

    @property
    def standing_estimate(self) -> Evidence | None:
        return self.estimate.evidence if self.estimate and not self.drift else None

    @property
    def best_first(self) -> list[Evidence]:
        """The rows that a promise could rest on."""
        return [each for each in (self.fresh, self.standing_estimate) if each]

    def by_parent(self, parents: Parents) -> "ChosenEvidence":
        """The same rows in the parents' columns, so that the same tests make their promise."""

        def each_of(tests: list[Evidence]) -> list[Evidence]:
            return [seen_by_parent(each, parents) for each in tests]

        audited = self.audited
        if audited:
            audited = replace(audited, evidence=seen_by_parent(audited.evidence, parents))
        return ChosenEvidence(
            estimate=self.estimate.by_parent(parents) if self.estimate else None,
            drift=self.drift,
            own=each_of(self.own),
            against_estimate=each_of(self.against_estimate),
            against_own=each_of(self.against_own),
            inherited=list(map(each_of, self.inherited)),
            audited=audited,
        )


def has_drifted(estimate: Evidence, fresh: Evidence) -> bool:
    enough = fresh.text_count >= FEWEST_TEXTS_FOR_A_DRIFT
    return enough and is_worse(estimate, fresh, DRIFT_SIGNIFICANCE)


def choose_evidence(history: History, answer_with: AnswerWith = "auto") -> ChosenEvidence:
    estimate = history.estimate.answering(answer_with) if history.estimate else None
    arrivals = estimate.facts["arrived"] if estimate else np.zeros(1)
    bearing = [
        replace(
            test,
            drifted=test.drifted or answer_with in test.outcomes.drifted_alone,
            outcomes=test.outcomes.answering(answer_with),
        )
        for test in history.tests
        if test.version == history.version or _is_relative(test, history, arrivals.min())
    ]
    current, drifts = _since_last_change(bearing, estimate.evidence if estimate else None)
    own = _since_last_fall([test for test in current if test.version == history.version])

    def evidence_of(tests: Sequence[FreshTest]) -> list[Evidence]:
        return _new_rows([x.outcomes.under(history.labels, history.scope.naming) for x in tests])

    # Another version's test stops binding once most of the sample is newer than it.
    middle = np.median(arrivals)
    binding = [x for x in current if x.version == history.version or middle <= x.number]
    against_estimate = evidence_of(binding)
    if estimate:
        against_estimate.insert(0, estimate.evidence[estimate.facts["newcomer"]])

    own_texts = {text for test in own for text in test.outcomes.fingerprints}
    others = [test for test in binding if not own_texts.issuperset(test.outcomes.fingerprints)]
    inherited = [
        evidence_of([test for test in others if test.version == ancestor])
        for ancestor in history.scope.ancestors
    ]
    chosen = ChosenEvidence(
        estimate=estimate,
        own=evidence_of(own),
        against_estimate=against_estimate,
        against_own=evidence_of([x for x in binding if own and x.number >= own[0].number]),
        inherited=[tests for tests in inherited if tests],
        audited=history.audited,
    )
    if not drifts:
        return chosen
    picture = drifts[-1].outcomes
    if fresh := chosen.fresh:
        facts = np.zeros(len(fresh), dtype=picture.facts.dtype)
        picture = replace(own[0].outcomes, evidence=fresh, facts=facts)
    return replace(chosen, drift=Drift(drifts[-1].number, picture))


def _is_relative(test: FreshTest, history: History, first_arrival: int) -> bool:
    """Whether another version's test says something of rows that this one is scored on."""
    is_related = test.version in history.scope.ancestors or (test.task_wide and history.estimate)
    return bool(is_related) and first_arrival <= test.number


def _since_last_change(
    tests: list[FreshTest], estimate: Evidence | None
) -> tuple[list[FreshTest], list[FreshTest]]:
    """The tests since a drift last began or ended, and those of them that show one that stands."""
    current: list[FreshTest] = []
    drifts: list[FreshTest] = []
    for test in tests:
        if test.drifted and not drifts:
            current = []
        current.append(test)
        if test.drifted:
            drifts.append(test)
        elif drifts:
            newer = [each for each in current if each.number > drifts[-1].number]
            if estimate and _overrule(newer, drifts, estimate):
                current, drifts = newer, []
    return current, drifts


def _overrule(newer: list[FreshTest], drifts: list[FreshTest], estimate: Evidence) -> bool:
    """Whether there are enough new texts, and they bear out the estimate and not the drift."""
    since, drifted = _right_or_wrong(newer), _right_or_wrong(drifts)
    since = since[~np.isin(since.texts, drifted.texts)]
    if since.text_count < min(drifted.text_count, MOST_ROWS_TO_OVERRULE):
        return False
    halfway = (estimate.accuracy + drifted.accuracy) / 2
    return since.accuracy > halfway and not has_drifted(estimate, since)


def _right_or_wrong(tests: list[FreshTest]) -> Evidence:
    """The tests' rows in one column, since their versions may differ in their labels."""
    parts = []
    for test in tests:
        evidence = test.outcomes.evidence
        right = evidence.correct[:, None]
        parts.append(
            replace(evidence, truth=np.ones_like(right), chosen=right, probabilities=1.0 * right)
        )
    return pooled(parts)


def _since_last_fall(own: list[FreshTest]) -> list[FreshTest]:
    """A version's tests are put together, back to one that did clearly worse than those before."""
    kept: list[FreshTest] = []
    for test in own:
        if kept:
            before = pooled(_new_rows([each.outcomes.evidence for each in kept]))
            # Without fingerprints, a row that is sent again would count twice.
            unrecognisable = not any(kept[0].outcomes.fingerprints)
            if unrecognisable or has_drifted(before, test.outcomes.evidence):
                kept = []
        kept.append(test)
    return kept


def _new_rows(tests: list[Evidence]) -> list[Evidence]:
    """Each test without the rows that an earlier one had with the same outcome."""
    seen: set[tuple[int, bool]] = set()
    parts = []
    for evidence in tests:
        rows = list(zip(evidence.texts.tolist(), evidence.correct.tolist(), strict=True))
        is_new = np.array([row not in seen for row in rows])
        seen.update(rows)
        if is_new.any():
            parts.append(evidence[is_new])
    return parts
