"""How the promise that an audit watches is doing."""

from dataclasses import dataclass, replace

import numpy as np

from calibrators.metrics import accuracy_interval
from calibrators.promises.promise import rows_needed
from calibrators.promises.refutation import likeliest_start
from linc.inference.arrays import Flags, Integers
from linc.inference.parents import Parents
from linc.schemas.audit import AuditPoint, AuditStatus
from service.evidence.audited import Audited
from service.evidence.choice import ChosenEvidence
from service.evidence.promising import USUAL_LEVEL, Precision, as_served, audit_refutes, promise_of

FEWEST_ROWS_A_POINT, MOST_POINTS = 25, 20


@dataclass(frozen=True)
class Watch:
    audited: Audited
    has_promise: bool  # but for the audit
    status: AuditStatus
    # The audited rows that the promise covers, by their arrival, and which of them were mistakes.
    places: Integers
    mistakes: Flags

    @property
    def fell_after(self) -> int:
        """The number in the record after which the rows seem to have changed, or else 0."""
        if self.status != "refuted":
            return 0
        start = likeliest_start(self.mistakes, self.audited.settings.target_precision)
        if start == 0:
            return int(self.audited.arrived.min()) - 1
        return int(self.audited.arrived[self.places[start - 1]])

    def series(self) -> list[AuditPoint]:
        if not len(self.places):
            return []
        count = int(np.clip(len(self.places) // FEWEST_ROWS_A_POINT, 1, MOST_POINTS))
        points = []
        for part in np.array_split(np.arange(len(self.places)), count):
            times = [self.audited.times[place] for place in self.places[part]]
            wrong = int(self.mistakes[part].sum())
            point = AuditPoint(
                since=min(times),
                until=max(times),
                accepted=len(part),
                wrong=wrong,
                precision=1 - wrong / len(part),
                interval=accuracy_interval(1 - wrong / len(part), len(part)),
            )
            points.append(point)
        return points


def watch(chosen: ChosenEvidence, parents: Parents | None) -> Watch | None:
    """The labels' promise; or the parents', where only it is made or only it is refuted.

    None for a task without an audit.
    """
    if chosen.audited is None:
        return None
    of_labels = _watch(chosen)
    if parents is None or of_labels.status == "refuted":
        return of_labels
    of_parents = _watch(chosen.by_parent(parents))
    if of_parents.status == "refuted" or (of_parents.has_promise and not of_labels.has_promise):
        return of_parents
    return of_labels


def _watch(chosen: ChosenEvidence) -> Watch:
    audited = chosen.audited
    assert audited
    claim = Precision(audited.settings.target_precision, None)
    before_audit = promise_of(claim, replace(chosen, audited=None), USUAL_LEVEL)
    promise = as_served(claim, chosen, *before_audit)
    if promise.threshold is None:
        return Watch(audited, False, "too_few", np.zeros(0, dtype=int), np.zeros(0, dtype=bool))

    places = np.flatnonzero(
        claim.covered(audited.evidence, promise.threshold) & audited.unrefused(promise)
    )
    places = places[np.argsort(audited.arrived[places])]
    status: AuditStatus = "holding"
    if audit_refutes(audited, claim, promise):
        status = "refuted"
    elif len(places) < rows_needed(claim.target, USUAL_LEVEL):
        status = "too_few"
    return Watch(audited, True, status, places, ~audited.evidence.correct[places])
