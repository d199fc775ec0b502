"""Two versions on the scored rows that both have."""

from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from calibrators.metrics import change_interval
from linc.schemas.calibration import Difference
from linc.schemas.common import Notice
from service.evidence.outcomes import Outcomes, places_of
from service.reading.rows import as_sent

# Lax, since a missed fall costs more than a needless look: three rows broken and none fixed warn.
WORSE_SIGNIFICANCE = 0.2


class SharedRow(NamedTuple):
    before: int  # its place in each version's outcomes
    after: int
    fixed: bool
    broken: bool


def shared_rows(before: Outcomes | None, after: Outcomes | None) -> list[SharedRow]:
    """Each text that both versions score, once."""
    if not (before and after):
        return []
    was_right, is_right = before.evidence.correct.tolist(), after.evidence.correct.tolist()
    earlier = places_of(before.facts["fingerprint"])
    shared = []
    for text, new in places_of(after.facts["fingerprint"]).items():
        old = earlier.get(text)
        if old is not None and not (
            before.facts["forfeited"][old] or after.facts["forfeited"][new]
        ):
            fixed, broken = (
                is_right[new] and not was_right[old],
                was_right[old] and not is_right[new],
            )
            shared.append(SharedRow(old, new, fixed, broken))
    return sorted(shared, key=lambda row: row.after)


def difference(before: Outcomes | None, after: Outcomes | None) -> Difference:
    shared = shared_rows(before, after)
    fixed, broken = sum(row.fixed for row in shared), sum(row.broken for row in shared)
    return Difference(
        examples=len(shared),
        fixed=fixed,
        broken=broken,
        accuracy_change=(fixed - broken) / len(shared) if shared else None,
        interval=change_interval(fixed, broken, len(shared)) if shared else None,
    )


def labels_in(outcomes: Outcomes, columns: np.ndarray) -> str | list[str]:
    """One row of the outcomes' `truth` or `chosen`, as names."""
    return as_sent(
        [outcomes.labels[each] for each in np.flatnonzero(columns)], outcomes.multi_label
    )


def worse_warnings(found: Difference, parent: int, remedy: str) -> list[Notice]:
    """By the sign test on the rows that changed."""
    if binom.cdf(found.fixed, found.fixed + found.broken, 0.5) > WORSE_SIGNIFICANCE:
        return []
    detail = (
        f"This version looks worse than version {parent}: on the same {found.examples} rows it "
        f"fixes {found.fixed} and breaks {found.broken}. {remedy}, or roll back."
    )
    return [Notice(code="worse_than_parent", detail=detail)]
