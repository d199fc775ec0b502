"""The prompt for a user who gives none."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

DEFAULT_TEMPLATE = "Text: {text}\nLabel: {label}"
# With 100 examples, eight gained 11 points over none, and twenty gained no more.
MOST_AUTO_SHOTS = 8
ROWS_PER_AUTO_SHOT = 5
# `benchmarks.budgets`: 64 lost five points on news articles. 256 gained one article in a hundred,
# and nothing on abstracts, in twice the time.
AUTO_TEXT_TOKENS = 128
# The end is read too, because a pasted log has its verdict there.
TAIL_SHARE = 0.25


def auto_shots(rows: int) -> int:
    """Choose how many demonstrations to show. Each is a row lost to fitting, so few get few."""
    return min(MOST_AUTO_SHOTS, rows // ROWS_PER_AUTO_SHOT)


def instruction_with_labels(
    instruction: str | None, verbalizers: Iterable[str], multi_label: bool
) -> str:
    request = "Label each text with any of" if multi_label else "Classify each text as one of"
    return f"{instruction or ''} {request}: {', '.join(verbalizers)}.".strip()


class _Priority(NamedTuple):
    """The lowest is shown first."""

    over_quota: bool  # the label has already given a fifth of its rows
    turn: int  # how many rows the label has given
    tiny_label: bool


def draw_demonstrations(
    labels: Sequence[str], lengths: Sequence[int], shots: int, seed: int
) -> list[int]:
    """Draw up to `shots` of these distinct rows, round-robin by label, never a label's last row.

    A shown row is neither fitted nor scored, so a label gives over a fifth of its rows only once
    every other has. Within a label, rows from the longest quarter come last.
    """
    upper_quartile = sorted(lengths)[len(lengths) * 3 // 4] if lengths else 0
    shuffled = random.Random(seed).sample(range(len(labels)), len(labels))
    rows_by_label = defaultdict(list)
    for row in sorted(shuffled, key=lambda row: lengths[row] > upper_quartile):
        rows_by_label[labels[row]].append(row)

    priority = {}
    for rows in rows_by_label.values():
        quota = len(rows) // ROWS_PER_AUTO_SHOT
        for turn, row in enumerate(rows[:-1]):
            priority[row] = _Priority(
                over_quota=turn >= quota, turn=turn, tiny_label=len(rows) <= 2
            )
    return sorted(priority, key=lambda row: priority[row])[:shots]
