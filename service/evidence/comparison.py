"""Two versions on the scored rows that both have."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from calibrators.metrics import change_interval
from linc.schemas.calibration import Difference
from linc.schemas.common import Notice
from linc.schemas.tasks import Change
from service.reading.rows import Row, as_sent
from service.versions.outcomes import Outcomes

# Lax, since a missed fall costs more than a needless look: three rows broken and none fixed warn.
WORSE_SIGNIFICANCE = 0.2


@dataclass(frozen=True)
class Scored:
    rows: Sequence[Row]  # in the order of the outcomes
    outcomes: Outcomes | None

    def answer(self, index: int) -> str | list[str]:
        assert self.outcomes
        chosen = np.flatnonzero(self.outcomes.evidence.chosen[index])
        return as_sent([self.outcomes.labels[each] for each in chosen], self.outcomes.multi_label)


def _pairs(before: Scored, after: Scored) -> list[tuple[int, int, int]]:
    """For each text in both: its place in each, and 1 if it was fixed or -1 if it was broken."""
    if not (before.outcomes and after.outcomes):
        return []
    then, now = before.outcomes.evidence.correct, after.outcomes.evidence.correct
    first, second = (
        {row.digest: index for index, row in enumerate(each.rows) if not row.erased}
        for each in (before, after)
    )
    shared = [(first[digest], index) for digest, index in second.items() if digest in first]
    return [(old, new, int(now[new]) - int(then[old])) for old, new in shared]


def difference(before: Scored, after: Scored) -> Difference:
    moves = [move for *_, move in _pairs(before, after)]
    fixed, broken = moves.count(1), moves.count(-1)
    return Difference(
        examples=len(moves),
        fixed=fixed,
        broken=broken,
        accuracy_change=(fixed - broken) / len(moves) if moves else None,
        interval=change_interval(fixed, broken, len(moves)) if moves else None,
    )


def changes(before: Scored, after: Scored) -> list[Change]:
    """The broken rows first."""
    multi_label = bool(after.outcomes and after.outcomes.multi_label)
    return [
        Change.model_validate(
            after.rows[new].fields
            | {"id": after.rows[new].id, "label": as_sent(after.rows[new].labels, multi_label)}
            | {"before": before.answer(old), "after": after.answer(new), "fixed": move > 0}
        )
        for old, new, move in sorted(_pairs(before, after), key=lambda pair: pair[2])
        if move
    ]


def worse_warnings(found: Difference, parent: int, remedy: str) -> list[Notice]:
    if binom.cdf(found.fixed, found.fixed + found.broken, 0.5) > WORSE_SIGNIFICANCE:
        return []
    detail = (
        f"This version looks worse than version {parent}: on the same {found.examples} rows it "
        f"fixes {found.fixed} and breaks {found.broken}. {remedy}, or roll back."
    )
    return [Notice(code="worse_than_parent", detail=detail)]
