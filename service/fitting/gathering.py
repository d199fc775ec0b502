"""Plans what to read for a new version, and reads whatever the task has not read already."""

import random
import uuid
from collections.abc import Sequence
from itertools import compress

import numpy as np

from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from calibrators.method import FitData, MethodSpec
from calibrators.methods.baselines import CONTENT_FREE_INPUTS
from calibrators.methods.wide import FEW_ROWS_A_LABEL, MANY_LABELS
from calibrators.readings import Readings
from linc.schemas.common import Notice
from service.backends.protocol import ModelInfo
from service.data.background import BACKGROUND_TEXTS
from service.data.record import Row
from service.data.texts import Fields
from service.errors import InvalidInput
from service.fitting.draft import Draft
from service.fitting.ordering import generate_rows
from service.fitting.parent import ReadingSetup
from service.fitting.rows import FitRows
from service.fitting.settings import method_options
from service.prompts.labels import listed
from service.prompts.probes import choose_probes
from service.reading.language import embedder_for_language
from service.reading.plan import ReadingPlan
from service.reading.reader import (
    Reader,
    ReadResult,
    ReportProgress,
    same_text_rows,
    truncation_warnings,
)
from service.reading.rows import truth_matrix
from service.reading.stored import StoredReadings
from service.store.readings import ReadingStore

ROWS_TO_FIND_PROBES = 32
LOW_LABEL_MASS = 0.01
CONTINUATIONS_TO_GENERATE = 24
# A parent's choice of these is kept, so that its readings can be.
FOLLOWS_PARENT = {"probes", "plain_embedding", "reads_ngrams", "whole_texts"}


async def settle_readings(
    store: ReadingStore,
    reader: Reader,
    label_plan: ReadingPlan,
    method: MethodSpec,
    draft: Draft,
    examples: Sequence[Row],
    earlier: ReadingSetup | None,
) -> StoredReadings:
    """Choose what to read of each row. `label_plan` has the final prompt, and reads only labels."""
    model, task = await reader.backend.describe(label_plan.model), draft.task.name
    widely = method.reads_widely
    ngrams = widely and (draft.multi_label or len(draft.verbalizers) <= MANY_LABELS)
    embedder = None
    if widely:
        embedder = reader.embedders.for_refit(earlier.plan.embedder if earlier else None)
        embedder, warnings = await embedder_for_language(
            reader, label_plan, embedder, draft.examples
        )
        draft.warnings += warnings
    plan = label_plan.changed(
        embedder=embedder,
        whole_texts=True,
        reads_whole_labels=not draft.multi_label and _affordable(label_plan, model, method),
        reads_ngrams=ngrams,
    )
    if earlier and _reads_alike(earlier, plan, method):
        plan = earlier.plan.changed(reads_ngrams=ngrams)
        return StoredReadings(store, task, earlier.key, plan, earlier.reference)

    count = min(ROWS_TO_FIND_PROBES, len(examples))
    sample = random.Random(draft.settings.seed).sample(examples, count)
    likely = await reader.likely_tokens(plan, [row.fields for row in sample])
    probes = await choose_probes(reader.backend, model, plan.label_tokens, likely)
    plan = plan.changed(probes=probes)
    return StoredReadings(store, task, uuid.uuid4().hex, plan, await reader.reference_answers(plan))


def _affordable(label_plan: ReadingPlan, model: ModelInfo, method: MethodSpec) -> bool:
    trie = label_plan.trie
    in_one_pass = len(trie.wanted[0].tokens) <= model.max_tokens_per_pass
    return method.continuations is None or (
        in_one_pass and trie.continuations <= method.continuations
    )


def _reads_alike(earlier: ReadingSetup, plan: ReadingPlan, method: MethodSpec) -> bool:
    then, now = (each.model_dump(exclude=FOLLOWS_PARENT) for each in (earlier.plan, plan))
    return then == now and (earlier.found_probes or not method.reads_widely)


async def gather_readings(
    reader: Reader,
    stored: StoredReadings,
    method: MethodSpec,
    draft: Draft,
    rows: FitRows,
    probing: Sequence[Fields],
    progress: ReportProgress | None,
) -> FitData:
    """Read `rows`, or else `probing`, and whatever else the method needs. It warns in the draft."""
    plan = stored.plan
    fields = [row.fields for row in rows.rows] or probing
    # No text: a failed job keeps its error, where an erasure does not reach.
    names = [f"the example {row.name}, of {row.length} characters," for row in rows.rows]
    names += [f"probing_set[{index}]" for index in range(len(probing))]
    found = await stored.read(reader, fields, progress)
    try:
        read = found.all(names)
    except InvalidInput as error:
        unread = compress(rows.rows, ~found.readable)
        error.rows = [row.place or row.id for row in unread]
        raise

    cut = np.array([plan.part_of(row.fields) != row.fields for row in draft.examples], dtype=bool)
    if found.fresh and found.fresh.truncated.sum() > cut.sum():  # the context was the limit
        cut = found.fresh.truncated
    draft.warnings += _label_mass_warnings(stored) + _unshown_label_warnings(plan, found.fresh)
    draft.warnings += truncation_warnings(cut)

    async def read_as_inputs(texts: Sequence[str]) -> Readings:
        also = await stored.read(reader, same_text_rows(plan.prompt, texts))
        return also.all([repr(text) for text in texts])

    truth = truth_matrix(rows.rows, plan.prompt.labels)
    names_help = draft.multi_label or truth[rows.teaches].sum(axis=0).min() <= FEW_ROWS_A_LABEL
    content_free = label_words = background = None
    if len(rows.rows) >= FEWEST_ROWS_TO_CHOOSE and method.reads_widely:
        also = await stored.read(reader, same_text_rows(plan.prompt, BACKGROUND_TEXTS))
        background = also.rows if also.readable.all() else None
    if method.reads_content_free(method_options(draft.settings)):
        content_free = await read_as_inputs(CONTENT_FREE_INPUTS)
    if method.reads_widely and names_help and len(plan.prompt.template.fields) == 1:
        label_words = await read_as_inputs(list(plan.prompt.verbalizers.values()))
    return FitData(
        rows=read,
        targets=truth if draft.multi_label else truth.argmax(axis=1),
        groups=rows.groups(),
        first_probe=plan.first_probe,
        content_free=content_free,
        names=label_words,
        background=background,
        seed=draft.settings.seed,
        sampled=rows.is_random if rows.rows else None,
    )


async def probing_rows(reader: Reader, plan: ReadingPlan, draft: Draft) -> list[Fields]:
    """The unlabelled rows to fit on: the draft's, or else some that the model writes."""
    rows = draft.probing_rows
    if not isinstance(rows, list):
        prompts = [plan.prompt] * CONTINUATIONS_TO_GENERATE
        rows = await generate_rows(reader, plan.model, prompts, draft.settings.seed)
    if not rows:
        raise InvalidInput(
            "unusable_probing_set",
            "The model wrote no rows that follow the template. Send a `probing_set` of your own.",
        )
    return rows


def _label_mass_warnings(stored: StoredReadings) -> list[Notice]:
    first_probe = stored.plan.first_probe
    columns = np.unique(first_probe[first_probe >= 0])
    mass = float(np.exp(stored.reference.log_probabilities[:, columns]).sum(axis=1).mean())
    detail = (
        f"The model puts only {mass:.2%} of its probability on the labels, so its preference "
        "among them means little."
    )
    remedy = (
        "Only `wide` does not depend on that; for the others, add demonstrations, or give "
        "verbalizers that the model would write."
    )
    notice = Notice(code="low_label_mass", detail=detail, remedy=remedy)
    return [notice] if mass < LOW_LABEL_MASS else []


def _unshown_label_warnings(plan: ReadingPlan, read: ReadResult | None) -> list[Notice]:
    if not (read and read.label_not_shown.any()):
        return []
    shares = read.label_not_shown.mean(axis=0)
    worst = [plan.prompt.labels[index] for index in np.argsort(-shares) if shares[index]]
    detail = (
        f"The server shows only its likeliest tokens. {shares.mean():.0%} of the labels' values "
        f"fell outside them and were filled in, most often for {listed(worst)}."
    )
    remedy = "The backends `local`, `vllm` and `llamacpp` read exact values."
    return [Notice(code="labels_outside_top_k", detail=detail, remedy=remedy)]
