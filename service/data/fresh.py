"""Part 1 of the rule, for a test on fresh rows: which of the rows that were sent are scored.

The record keeps no text of a test, only each row's fingerprint and outcome.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from service.data.record import Row


@dataclass(frozen=True)
class FreshRows:
    rows: list[Row]
    # The indexes of the earlier tests that are being sent again. Their rows all count again, on
    # the labels that they first had, so that dropping or relabelling the mistakes gains nothing.
    repeated_tests: list[int]


def fresh_rows(
    sent: Sequence[Row], sampled: Collection[int], earlier_tests: Sequence[set[int]]
) -> FreshRows:
    """`sampled` and `earlier_tests` are the fingerprints of the version's sample and of each test.

    A row of the sample is scored already, and chance put it there, so it is left out. Any other row
    that the version learned from stays in: it may have been learned because it was a mistake.
    """
    tested = set[int]().union(*earlier_tests)
    rows = [
        row
        for row in sent
        if not row.by_model and (row.fingerprint in tested or row.fingerprint not in sampled)
    ]
    texts = {row.fingerprint for row in rows}
    repeated = [
        index
        for index, test in enumerate(earlier_tests)
        if 2 * len(test & texts) > min(len(test), len(texts))
    ]
    return FreshRows(rows, repeated)
