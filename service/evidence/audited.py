"""From an audit's rows to evidence on one version."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from calibrators.evidence import Evidence, counted_wrong
from linc.inference.arrays import Flags, Integers
from linc.inference.policy import Promise
from service.data.audit import GivenAnswer, tested_rows
from service.data.naming import Naming
from service.data.record import Label
from service.evidence.outcomes import Outcomes, row_facts
from service.store.audit import AuditSettings, StoredAudit


@dataclass(frozen=True)
class Audited:
    """The audit's rows that bear on a version, in the order in which they were drawn."""

    settings: AuditSettings
    evidence: Evidence  # in the version's columns. A repeat is a text of its own
    arrived: Integers
    times: list[datetime]
    has_label: Flags

    def unrefused(self, promise: Promise) -> Flags:
        """The rows that were not given a label which the promise leaves out."""
        return np.asarray(~self.evidence.chosen[:, list(promise.refused_labels)].any(axis=1))


def audited_for(
    audit: StoredAudit,
    version: int,
    labels: Sequence[str],
    multi_label: bool,
    estimate: Outcomes | None,
) -> Audited:
    """The audit's snapshot must have the version's names."""
    tested = tested_rows(audit.snapshot, audit.settings.row_set)
    binding = _binding_rows(audit, version, estimate)
    rows = [number for number in tested if number in binding]
    given, answers = [tested[number] for number in rows], [audit.answers[number] for number in rows]
    naming = audit.snapshot.scope.naming
    return Audited(
        audit.settings,
        _outcomes(given, answers, naming, multi_label).under(labels, Naming()),
        arrived=np.array(rows, dtype=int),
        times=[answer.created_at for answer in answers],
        has_label=np.array([label is not None for label in given], dtype=bool),
    )


def _binding_rows(audit: StoredAudit, version: int, estimate: Outcomes | None) -> set[int]:
    """The version's own rows, and those of earlier versions until newer rows have lifted them.

    Otherwise a rename would undo a refutation. A version's rows are lifted once they are the
    sample, and any row is once most of the sample is newer than it.
    """
    own = {number for number, answer in audit.answers.items() if answer.version == version}
    if estimate is None:
        return own
    sampled = estimate.facts["number"][~estimate.facts["newcomer"]].tolist()
    lifted = max((audit.answers[x].version for x in sampled if x in audit.answers), default=0)
    middle = float(np.median(estimate.facts["arrived"]))
    return own | {
        number
        for number, answer in audit.answers.items()
        if lifted < answer.version < version and middle <= number
    }


def _outcomes(
    given: Sequence[Label | None], answers: Sequence[GivenAnswer], naming: Naming, multi_label: bool
) -> Outcomes:
    """With a column for each name that was given or answered, so that no mistake is lost."""
    categories = {category for answer in answers for category in answer.probabilities}
    categories.update(category for label in given if label for category in label.categories)
    name_of = {category: naming.name_of(category) for category in categories}
    names, count = sorted(set(name_of.values())), len(given)
    column_of = {category: names.index(name) for category, name in name_of.items()}
    truth, chosen = np.zeros((2, count, len(names)), dtype=bool)
    probabilities = np.zeros((count, len(names)))
    for place, (label, answer) in enumerate(zip(given, answers, strict=True)):
        for category in label.categories if label else ():
            truth[place, column_of[category]] = True
        for category in answer.chosen:
            chosen[place, column_of[category]] = True
        for category, probability in answer.probabilities.items():
            probabilities[place, column_of[category]] += probability
    evidence = Evidence(
        truth=truth,
        chosen=chosen,
        probabilities=probabilities,
        confidence=np.array([answer.confidence for answer in answers]),
        familiar=np.array([answer.familiar for answer in answers], dtype=bool),
        texts=np.arange(count),
        weights=np.ones(count),
        carried=np.zeros(count, dtype=bool),
    )
    unlabelled = np.array([label is None for label in given], dtype=bool)
    evidence = counted_wrong(evidence, unlabelled, multi_label)
    return Outcomes(names, names, multi_label, evidence, row_facts(count))
