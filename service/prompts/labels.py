"""A task's labels, and the words that stand for them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from linc.schemas.calibration import Label
from linc.schemas.common import MAX_LABELS, Notice
from linc.spellings import plain_spelling
from service.errors import InvalidInput

NAMES_IN_A_MESSAGE = 10
MANY_LONE_LABELS = 5
SEPARATORS = re.compile(r"[,;|+/]")


def resolve_labels(declared: Sequence[str | Label] | None, seen: Iterable[str]) -> dict[str, str]:
    """Check a task's labels, and return each one's verbalizer.

    The labels are those `declared`, in their order; or else those `seen`, sorted.
    """
    entries = sorted(set(seen)) if declared is None else declared
    labels = [Label(name=entry) if isinstance(entry, str) else entry for entry in entries]
    names = [label.name for label in labels]
    if repeated := _repeated(names):
        raise InvalidInput("duplicate_label", f"`labels` has {listed(repeated)} more than once.")
    if len(labels) < 2:
        found = f"only {listed(names)}" if names else "none"
        raise InvalidInput(
            "too_few_labels",
            f"A classifier needs at least two labels, and there is {found}. "
            "Add examples of another label, or declare it in `labels`.",
        )
    if len(labels) > MAX_LABELS:
        raise InvalidInput(
            "too_many_labels",
            f"There are {len(labels)} labels, and the limit is {MAX_LABELS}. "
            "Check that `label` holds the class, or split the task.",
        )
    defaults = _default_verbalizers(names)
    verbalizers = {label.name: label.verbalizer or defaults[label.name] for label in labels}
    if repeated := _repeated(verbalizers.values()):
        raise InvalidInput(
            "duplicate_verbalizer",
            f"Several labels have the verbalizer {listed(repeated)}. Give each its own.",
        )
    return verbalizers


def _default_verbalizers(names: Sequence[str]) -> dict[str, str]:
    """Turn each name's underscores into spaces, unless that leaves it empty or like another."""
    spaced = {name: name.replace("_", " ").strip() for name in names}
    unusable = {"", *_repeated(spaced.values())}
    return {name: name if words in unusable else words for name, words in spaced.items()}


def label_warnings(labels: Sequence[str], fitted: Sequence[Sequence[str]]) -> list[Notice]:
    """Warn of labels that are spelt alike, rare, or several joined into one.

    `fitted` has the labels of each row that was fitted on.
    """
    warnings = []
    spellings = defaultdict(list)
    for label in labels:
        spellings[plain_spelling(label).replace(" ", "")].append(label)
    alike = [listed(group) for group in spellings.values() if len(group) > 1]
    if alike:
        detail = (
            f"These labels differ only in how they are spelt, and count as different: "
            f"{'; '.join(alike[:NAMES_IN_A_MESSAGE])}."
        )
        remedy = "Spell them alike if they are the same."
        warnings.append(Notice(code="similar_labels", detail=detail, remedy=remedy))

    counts = Counter(label for row in fitted for label in row)
    unseen = [label for label in labels if counts[label] == 0]
    seen_once = [label for label in labels if counts[label] == 1]
    if fitted and unseen:
        warnings.append(_too_few_examples("unseen_labels", "no", unseen))
    if seen_once:
        warnings.append(_too_few_examples("rare_labels", "only one", seen_once))
    if len(seen_once) >= MANY_LONE_LABELS and len(seen_once) > len(labels) / 3:
        detail = (
            f"{len(seen_once)} of the {len(labels)} labels occur only once, so new rows will often "
            "need a label that the task lacks."
        )
        remedy = "Merge labels, or check that the column holds the class."
        warnings.append(Notice(code="many_rare_labels", detail=detail, remedy=remedy))

    if joined := _joined(labels):
        detail = f"{listed(joined)} look like several labels joined together."
        remedy = (
            "If a row can have several, send `label` as a list (--label-separator on the "
            "command line)."
        )
        warnings.append(Notice(code="joined_labels", detail=detail, remedy=remedy))
    return warnings


def _too_few_examples(code: str, amount: str, labels: Sequence[str]) -> Notice:
    detail = (
        f"There is {amount} example to fit on for {listed(labels)}. The figures say little "
        "about such a label."
    )
    return Notice(code=code, detail=detail, remedy="Add examples of it.")


def _joined(labels: Sequence[str]) -> list[str]:
    """Find the labels with separators whose every part turns up in another label too."""
    parts_of = {}
    for label in labels:
        parts_of[label] = {part.strip() for part in SEPARATORS.split(label)}
    counts = Counter(part for parts in parts_of.values() for part in parts)
    return [
        label
        for label, parts in parts_of.items()
        if len(parts) > 1 and all(counts[part] > 1 for part in parts)
    ]


def listed(names: Sequence[str]) -> str:
    """Quote the first few names for a message."""
    return shortened([repr(name[:80]) for name in names], NAMES_IN_A_MESSAGE)


def shortened(items: Sequence[str], most: int) -> str:
    """Join up to `most` items with commas, and say how many more there are."""
    rest = len(items) - most
    return ", ".join(items[:most]) + (f" and {rest} more" if rest > 0 else "")


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
