"""Two versions on the scored rows that both have."""

from collections.abc import Sequence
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
CLEARLY_WORSE_SIGNIFICANCE = 0.01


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
    return difference_of([row.broken for row in shared], [row.fixed for row in shared])


def difference_of(was_right: Sequence[bool], is_right: Sequence[bool]) -> Difference:
    pairs = list(zip(was_right, is_right, strict=True))
    fixed, broken = pairs.count((False, True)), pairs.count((True, False))
    return Difference(
        examples=len(pairs),
        fixed=fixed,
        broken=broken,
        accuracy_change=(fixed - broken) / len(pairs) if pairs else None,
        interval=change_interval(fixed, broken, len(pairs)) if pairs else None,
    )


def labels_in(outcomes: Outcomes, columns: np.ndarray) -> str | list[str]:
    """One row of the outcomes' `truth` or `chosen`, as names."""
    return as_sent(
        [outcomes.labels[each] for each in np.flatnonzero(columns)], outcomes.multi_label
    )


def is_clearly_worse(found: Difference) -> bool:
    return _chance_of_loss(found) <= CLEARLY_WORSE_SIGNIFICANCE


def _chance_of_loss(found: Difference) -> float:
    """The one-sided sign test on the rows that changed (McNemar's exact test)."""
    return float(binom.cdf(found.fixed, found.fixed + found.broken, 0.5))


def worse_warnings(found: Difference, live: int) -> list[Notice]:
    if _chance_of_loss(found) > WORSE_SIGNIFICANCE:
        return []
    detail = f"This version looks worse than version {live}: {_in_words(found)}."
    return [Notice(code="worse_than_parent", detail=detail)]


def held_back_warning(found: Difference, live: int, task: str) -> Notice:
    detail = (
        f"This version was held back, because it is clearly worse than version {live}: "
        f"{_in_words(found)}."
    )
    remedy = f"Check the rows that were sent. PUT /tasks/{task}/active makes it serve all the same."
    return Notice(code="held_back", detail=detail, remedy=remedy)


def _in_words(found: Difference) -> str:
    return f"on the same {found.examples} rows it fixes {found.fixed} and breaks {found.broken}"
