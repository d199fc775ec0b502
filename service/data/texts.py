"""The hashes by which a text is recognised, and the ids that are made from them."""

import hashlib
import json
from collections.abc import Container

from linc.schemas.common import MAX_NAME_CHARACTERS

Fields = dict[str, str]

ID_DIGITS = 16


def exact_hash(fields: Fields) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:32]


def normalised_hash(fields: Fields) -> str:
    """Equal for texts that differ only in case or spacing, which count as repeats."""
    words = {name: text.casefold().split() for name, text in fields.items()}
    return hashlib.sha256(json.dumps(words, sort_keys=True).encode()).hexdigest()[:32]


def textless_hash(name: str) -> str:
    """Stands for the normalised hash of a row that has this id and no text."""
    return exact_hash({"id": name})


def fingerprint(secret: str, text_hash: str) -> int:
    """A normalised hash, keyed with the task's secret. It is all that outlasts an erasure."""
    keyed = hashlib.blake2b(text_hash[:15].encode(), key=secret.encode(), digest_size=7)
    return int.from_bytes(keyed.digest())


def numbered_id(wanted: str, taken: Container[str]) -> str:
    """The first of `wanted`, `wanted-2`, `wanted-3`... that is free."""
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name


def longer_id(wanted: str, text_hash: str) -> str:
    """The id of a row whose own id names another text already."""
    return f"{wanted[: MAX_NAME_CHARACTERS - ID_DIGITS - 1]}-{text_hash[:ID_DIGITS]}"
