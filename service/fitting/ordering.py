"""Finds the best order of the demonstrations."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from calibrators import ordering
from linc.schemas.calibration import OrderScore
from linc.schemas.common import Notice
from service.backends.protocol import Prompts
from service.data.record import Row
from service.data.texts import Fields
from service.fitting.draft import Draft
from service.prompts.prompt import Prompt
from service.prompts.template import Template
from service.reading.plan import ReadingPlan
from service.reading.reader import Reader, ReportProgress
from service.telemetry import backend_call

# With at most 24 orders, this bounds the search.
MOST_PROMPTS_PER_ORDER = 128
MOST_PROBING_ROWS = 64
FEWEST_PROBING_ROWS = 2


@dataclass
class OrderSearch:
    best: Sequence[int]
    scores: list[OrderScore] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    labels_used: set[int] = field(default_factory=set)  # fingerprints of rows whose labels chose it


async def search_orders(
    reader: Reader,
    plan: ReadingPlan,
    draft: Draft,
    rows: Sequence[Row],
    progress: ReportProgress | None,
) -> OrderSearch:
    """Score each order on some probing rows, by GlobalE, LocalE (Lu et al., 2022) or accuracy.

    `plan` reads whole labels after the given order, and `rows` are the examples not shown.
    """
    measure, seed = draft.settings.ordering, draft.settings.seed
    shown = plan.prompt.demonstrations
    search = OrderSearch(range(len(shown)))
    if measure in {"auto", "given"} or len(shown) < 2:
        return search
    orders = ordering.candidate_orders(len(shown), seed)
    prompts = [plan.prompt.showing([shown[index] for index in order]) for order in orders]
    affordable = MOST_PROMPTS_PER_ORDER // len(plan.trie.wanted)
    limit = max(min(MOST_PROBING_ROWS, affordable), FEWEST_PROBING_ROWS)
    generator = random.Random(seed)

    targets = np.empty(0, dtype=int)
    if measure == "validation":
        # These rows are no longer scored, so most are left for that.
        chosen = generator.sample(rows, min(limit, len(rows) // 3))
        probing = [row.fields for row in chosen]
        targets = np.array([plan.prompt.labels.index(row.labels[0]) for row in chosen], dtype=int)
        search.labels_used = {row.fingerprint for row in chosen}
    else:
        if isinstance(draft.probing_rows, list):
            probing = draft.probing_rows
        elif draft.probing_rows == "generate" or not rows:
            probing = await generate_rows(reader, plan.model, prompts, seed)
        else:
            probing = [row.fields for row in rows]
        probing = [row for row in probing if any(text.strip() for text in row.values())]
        probing = generator.sample(probing, min(limit, len(probing)))

    reads = []
    if len(probing) >= FEWEST_PROBING_ROWS:
        for prompt in prompts:
            reads.append(await reader.read(plan.changed(prompt=prompt), probing))
            if progress:
                await progress(len(reads) * len(probing), len(prompts) * len(probing))
    usable = ~np.any([read.failed for read in reads], axis=0)
    if not reads or usable.sum() < FEWEST_PROBING_ROWS:
        detail = "There were too few usable rows to compare orders on, so the given order was kept."
        remedy = "Send more examples, or a `probing_set` of short rows."
        notice = Notice(code="unusable_probing_set", detail=detail, remedy=remedy)
        return OrderSearch(search.best, warnings=[notice])

    for order, read in zip(orders, reads, strict=True):
        probabilities = read.rows[usable].features("label_probability")
        if measure == "validation":
            score = ordering.validation_accuracy(probabilities, targets[usable])
        elif measure == "global_entropy":
            score = ordering.global_entropy(probabilities)
        else:
            score = ordering.local_entropy(probabilities)
        search.scores.append(OrderScore(order=list(order), score=score))
    search.scores.sort(key=lambda entry: -entry.score)
    search.best = search.scores[0].order
    return search


async def generate_rows(
    reader: Reader, model: str, prompts: Sequence[Prompt], seed: int
) -> list[Fields]:
    """The inputs that the model writes when it continues each prompt. Its labels are dropped."""
    starts = [prompt.for_generation() for prompt in prompts]
    with backend_call():
        written = await reader.backend.generate(model, Prompts("", starts), seed)
    reader.spend(len(starts), written.prompt_tokens)
    rows = [row for text in written.texts for row in _inputs_in(text, prompts[0].template)]
    return list({tuple(row.values()): row for row in rows}.values())


def _inputs_in(continuation: str, template: Template) -> list[Fields]:
    rows: list[Fields] = [*template.find_rows(template.lead.rstrip(" ") + continuation)]
    first_line = continuation.strip().partition("\n")[0]
    if not rows and first_line and len(template.fields) == 1:
        # A small model seldom gets as far as the label, but its first line is an input anyway.
        return [{template.fields[0]: first_line}]
    return rows
