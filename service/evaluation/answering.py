"""The outcome of each row of a test, such that nothing done since an earlier test improves it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibrators.evidence import Evidence, counted_wrong, pooled
from service.evidence.choice import FreshTest, History
from service.evidence.outcomes import Outcomes, places_of, row_facts

ANSWER_PARTS = ("chosen", "probabilities", "confidence", "familiar")


@dataclass(frozen=True)
class Tester:
    """In all the evidence that it takes and gives, `texts` are fingerprints."""

    history: History
    held_out: Sequence[Outcomes]  # the version's cross-validation of the rows that it learned from
    unanswerable: set[int]  # those that it learned from, and kept no such answer to
    repeated: Sequence[FreshTest]  # the tests that are being sent again, oldest first
    multi_label: bool

    def outcomes(self, answers: dict[str, Evidence]) -> Outcomes:
        """`answers` are the version's own, by `answer_with`. Missing rows are added after them."""
        fair = {name: self._fair(evidence, name) for name, evidence in answers.items()}
        evidence = fair.pop("auto")
        forfeited = np.isin(evidence.texts, list(self.unanswerable))
        facts = row_facts(len(evidence), fingerprint=evidence.texts, forfeited=forfeited)
        labels = self.history.labels
        categories = self.history.scope.naming.categories_of(labels)
        return Outcomes(labels, categories, self.multi_label, evidence, facts, fair)

    def _fair(self, evidence: Evidence, answer_with: str) -> Evidence:
        for outcomes in self.held_out:
            evidence = _with_answers_of(evidence, outcomes.answering(answer_with))
        forfeited = np.isin(evidence.texts, list(self.unanswerable))
        evidence = counted_wrong(evidence, forfeited, self.multi_label)
        for test in self.repeated:
            evidence = self._on_first_labels(evidence, test)
        for test in reversed(self.repeated):
            evidence = self._with_missing_rows(evidence, test, answer_with)
        return evidence

    def _in_own_columns(self, outcomes: Outcomes) -> Evidence:
        return outcomes.under(self.history.labels, self.history.scope.naming)

    def _on_first_labels(self, now: Evidence, test: FreshTest) -> Evidence:
        """A label that has been changed to agree with the classifier counts as it was."""
        then, truth = self._in_own_columns(test.outcomes), now.truth.copy()
        given = {(text, bytes(row)) for text, row in zip(then.texts, then.truth, strict=True)}
        known_then = np.isin(
            self.history.labels, self.history.scope.naming.labels_of(test.outcomes.categories)
        )
        first = places_of(test.outcomes.facts["fingerprint"])
        for row in np.flatnonzero(now.correct):
            text = now.texts[row]
            is_changed = text in first and (text, bytes(truth[row])) not in given
            if is_changed and known_then[truth[row]].all():  # a new label is no agreement
                truth[row] = then.truth[first[text]]
        return replace(now, truth=truth)

    def _with_missing_rows(self, now: Evidence, test: FreshTest, answer_with: str) -> Evidence:
        """Add the test's rows that were not sent again, with their outcomes then.

        Another version's right answer cannot vouch for this one. In its place stands a row that was
        right then and has been sent again.
        """
        then = self._in_own_columns(test.outcomes.answering(answer_with))
        is_missing = ~np.isin(then.texts, now.texts)
        if test.version == self.history.version:
            return pooled([now, then[is_missing]])
        of_model = self._in_own_columns(test.outcomes)  # so that every way has the same rows
        was_right = of_model.correct
        mistakes = of_model[is_missing & ~was_right]
        mistakes = replace(mistakes, carried=np.ones(len(mistakes), dtype=bool))
        stand_ins = np.flatnonzero(np.isin(now.texts, then.texts[was_right]))
        count = (is_missing & was_right).sum() if len(stand_ins) else 0
        return pooled([now, mistakes, now[np.resize(stand_ins, count)]])


def _with_answers_of(now: Evidence, held_out: Outcomes) -> Evidence:
    """A row that the version learned from gets the answer of a fit that had not seen it."""
    place_of = places_of(held_out.facts["fingerprint"])
    places = np.array([place_of.get(text, -1) for text in now.texts.tolist()])
    parts = {name: getattr(now, name).copy() for name in ANSWER_PARTS}
    for name, values in parts.items():
        values[places >= 0] = getattr(held_out.evidence, name)[places[places >= 0]]
    return replace(now, **parts)
