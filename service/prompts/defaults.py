"""The prompt for a user who gives none. docs/benchmarks.md has the trials behind it."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence

DEFAULT_TEMPLATE = "Text: {text}\nLabel: {label}"
MOST_AUTO_SHOTS = 8
ROWS_PER_AUTO_SHOT = 5
AUTO_TEXT_TOKENS = 128
TAIL_SHARE = 0.25


def auto_shots(rows: int) -> int:
    """A demonstration is a row lost to fitting, so few rows get few."""
    return min(MOST_AUTO_SHOTS, rows // ROWS_PER_AUTO_SHOT)


def instruction_with_labels(
    instruction: str | None, verbalizers: Iterable[str], multi_label: bool
) -> str:
    request = "Label each text with any of" if multi_label else "Classify each text as one of"
    return f"{instruction or ''} {request}: {', '.join(verbalizers)}.".strip()


def draw_demonstrations(
    labels: Sequence[str], lengths: Sequence[int], shots: int, seed: int
) -> list[int]:
    """Up to `shots` of these distinct rows, a label at a time in turn, never a label's last row.

    A shown row is neither fitted nor scored, so a label gives over a fifth of its rows only once
    every other has.
    """
    generator = random.Random(seed)
    long = sorted(lengths)[len(lengths) * 3 // 4] if lengths else 0
    order = generator.sample(range(len(labels)), len(labels))
    by_label = defaultdict(list)
    for row in sorted(order, key=lambda row: lengths[row] > long):
        by_label[labels[row]].append(row)
    turns = [
        (turn >= len(rows) // ROWS_PER_AUTO_SHOT, turn, len(rows) <= 2, row)
        for rows in by_label.values()
        for turn, row in enumerate(rows[:-1])
    ]
    return [row for *_, row in sorted(turns, key=lambda turn: turn[:3])[:shots]]
