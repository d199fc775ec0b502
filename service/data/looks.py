"""Part 6 of the rule: every look at a sample is counted, by whichever route it came.

Whoever adds rows and fits until a promise is met will meet it by luck in the end. So each fit notes
the texts that it scored, and later fits on those texts must pass a stricter test.
"""

from collections.abc import Sequence

# The fingerprints of the sample that one fit had.
Look = frozenset[int]


def earlier_looks(past: Sequence[Look], now: Look) -> list[Look]:
    """The looks that had other rows than `now`, but mostly rows that it still has."""
    return [look for look in past if look != now and 2 * len(look & now) > len(look)]


def first_looks(looks: Sequence[Look], texts: Sequence[int]) -> list[int]:
    """For each text, the index of the first look that had it, or else the number of looks."""
    first: dict[int, int] = {}
    for index in reversed(range(len(looks))):
        first.update(dict.fromkeys(looks[index], index))
    return [first.get(text, len(looks)) for text in texts]
