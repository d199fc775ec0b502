"""One label written in several ways, as when two exports are joined."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from linc.spellings import DECIMAL, plain_spelling


def respellings(seen: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Map each label `seen` that is a variant spelling to the spelling that should replace it.

    A `known` spelling wins, and `known` labels are never merged with each other.
    """
    known_spellings = defaultdict(list)
    for label in known:
        known_spellings[plain_spelling(label)].append(label)
    new_spellings = defaultdict(list)
    for label, _ in Counter(seen).most_common():
        if label not in known:
            new_spellings[plain_spelling(label)].append(label)
    # If merging would leave one label, the differences in spelling are meant.
    if len(new_spellings.keys() | known_spellings.keys()) < 2:
        return {}

    changes = {}
    for plain, variants in new_spellings.items():
        matches = known_spellings.get(plain, [])
        if len(matches) > 1:  # there is no telling which one is meant
            continue
        preferred = matches[0] if matches else _preferred(plain, variants)
        for label in variants:
            if label != preferred:
                changes[label] = preferred
    return changes


def _preferred(plain: str, variants: list[str]) -> str:
    """Choose among spellings, given commonest first: the plain number, or else a tidy one."""
    if plain in variants and DECIMAL.fullmatch(plain):
        return plain
    for label in variants:
        if label == unicodedata.normalize("NFC", label.strip()):
            return label
    return variants[0]
