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
    """Each label's verbalizer: in the declared order, else for the labels seen, sorted."""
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
    spoken = {name: name.replace("_", " ").strip() for name in names}
    clashing = {"", *_repeated(spoken.values())}
    verbalizers = {
        label.name: label.verbalizer
        or (label.name if spoken[label.name] in clashing else spoken[label.name])
        for label in labels
    }
    if repeated := _repeated(verbalizers.values()):
        raise InvalidInput(
            "duplicate_verbalizer",
            f"Several labels have the verbalizer {listed(repeated)}. Give each its own.",
        )
    return verbalizers


def label_warnings(labels: Sequence[str], fitted: Sequence[Sequence[str]]) -> list[Notice]:
    """About `labels`, given the labels of each row that was fitted on."""
    warnings = []
    spellings = defaultdict(list)
    for label in labels:
        spellings[plain_spelling(label).replace(" ", "")].append(label)
    if alike := [listed(group) for group in spellings.values() if len(group) > 1]:
        detail = (
            f"These labels differ only in how they are spelt, and count as different: "
            f"{'; '.join(alike[:NAMES_IN_A_MESSAGE])}. Spell them alike if they are the same."
        )
        warnings.append(Notice(code="similar_labels", detail=detail))
    counts = Counter(label for row in fitted for label in row)
    for count, code, amount in ((0, "unseen_labels", "no"), (1, "rare_labels", "only one")):
        if fitted and (rare := [label for label in labels if counts[label] == count]):
            detail = (
                f"There is {amount} example to fit on for {listed(rare)}. The metrics say little "
                "about such a label: add examples of it."
            )
            warnings.append(Notice(code=code, detail=detail))
    once = [label for label in labels if counts[label] == 1]
    if len(once) >= MANY_LONE_LABELS and len(once) > len(labels) / 3:
        detail = (
            f"{len(once)} of the {len(labels)} labels occur only once, so new rows will often need "
            "a label that the task lacks. Merge labels, or check that the column holds the class."
        )
        warnings.append(Notice(code="many_rare_labels", detail=detail))
    if joined := _joined(labels):
        detail = (
            f"{listed(joined)} look like several labels joined together. If a row can have "
            "several, send `label` as a list (--label-separator on the command line)."
        )
        warnings.append(Notice(code="joined_labels", detail=detail))
    return warnings


def _joined(labels: Sequence[str]) -> list[str]:
    """Labels with separators, where each part of them turns up in another label too."""
    parts = {label: {part.strip() for part in SEPARATORS.split(label)} for label in labels}
    counts = Counter(part for each in parts.values() for part in each)
    return [
        label
        for label, each in parts.items()
        if len(each) > 1 and all(counts[part] > 1 for part in each)
    ]


def listed(names: Sequence[str]) -> str:
    return shortened([repr(name[:80]) for name in names], NAMES_IN_A_MESSAGE)


def shortened(items: Sequence[str], most: int) -> str:
    rest = len(items) - most
    return ", ".join(items[:most]) + (f" and {rest} more" if rest > 0 else "")


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
