"""Plans what to read for a new version, and reads whatever the task has not read already."""

import random
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from calibrators.arrays import Flags, Integers
from calibrators.method import FitData, MethodSpec
from calibrators.methods.baselines import CONTENT_FREE_INPUTS
from calibrators.methods.wide import FEW_ROWS_A_LABEL, MANY_LABELS
from calibrators.readings import Readings
from linc.schemas.common import Notice
from service.backends.protocol import ModelInfo
from service.errors import InvalidInput
from service.prompts.labels import listed
from service.prompts.probes import choose_probes
from service.reading.plan import ReadingPlan
from service.reading.reader import Reader, ReadResult, ReportProgress, same_text_rows
from service.reading.rows import Fields, Row, hash_of, truth_matrix
from service.reading.stored import StoredReadings
from service.store.members import Role
from service.store.rows import RowStore
from service.training.draft import Draft
from service.training.ordering import generate_rows
from service.training.reuse import Reusable

ROWS_TO_FIND_PROBES = 32
LOW_LABEL_MASS = 0.01
CONTINUATIONS_TO_GENERATE = 24
# A parent's choice of these is kept, so that its readings can be.
FOLLOWS_PARENT = {"probes", "plain_embedding", "reads_ngrams"}


@dataclass
class Gathered:
    data: FitData
    unlabelled: list[Fields]  # what was fitted on, where there are no examples
    truncated: Flags  # of the rows that had to be read
    warnings: list[Notice]


async def settle_readings(
    store: RowStore,
    reader: Reader,
    model: ModelInfo,
    label_plan: ReadingPlan,
    method: MethodSpec,
    draft: Draft,
    rows: Sequence[Row],
    parent: Reusable | None,
) -> StoredReadings:
    """`label_plan` has the final prompt, and reads whole labels and nothing else."""
    widely = method.reads_widely
    ngrams = widely and (draft.multi_label or len(draft.verbalizers) <= MANY_LABELS)
    plan = label_plan.changed(
        embedder=reader.embedder.name if reader.embedder and widely else None,
        reads_whole_labels=not draft.multi_label and _affordable(label_plan, model, method),
        plain_embedding=False,
        reads_ngrams=ngrams,
    )
    if parent and _reads_alike(parent, plan, method):
        plan = parent.plan.changed(reads_ngrams=ngrams)
        stored = StoredReadings(store, draft.task, parent.key, plan, parent.reference)
        if parent.label_names:
            stored.keep(list(map(hash_of, _label_words(plan))), parent.label_names.readings())
        return stored
    sample = random.Random(draft.settings.seed).sample(rows, min(ROWS_TO_FIND_PROBES, len(rows)))
    likely = await reader.likely_tokens(plan, [row.fields for row in sample])
    plan = plan.changed(
        probes=await choose_probes(reader.backend, model, plan.label_tokens, likely)
    )
    reference = await reader.reference_answers(plan)
    return StoredReadings(store, draft.task, uuid.uuid4().hex, plan, reference)


def _affordable(label_plan: ReadingPlan, model: ModelInfo, method: MethodSpec) -> bool:
    trie = label_plan.trie
    in_one_pass = len(trie.wanted[0].tokens) <= model.max_tokens_per_pass
    return method.continuations is None or (
        in_one_pass and trie.continuations <= method.continuations
    )


def _reads_alike(parent: Reusable, plan: ReadingPlan, method: MethodSpec) -> bool:
    then, now = (each.model_dump(exclude=FOLLOWS_PARENT) for each in (parent.plan, plan))
    return then == now and (parent.found_probes or not method.reads_widely)


async def gather_readings(
    reader: Reader,
    stored: StoredReadings,
    method: MethodSpec,
    draft: Draft,
    rows: Sequence[Row],
    progress: ReportProgress | None,
) -> Gathered:
    """`rows` are those to fit on or to score."""
    plan, unlabelled = stored.plan, []
    fields = [row.fields for row in rows]
    # No text: a failed job keeps its error, where an erasure does not reach.
    names = [f"the example {row.name}, of {row.length} characters," for row in rows]
    if not rows and method.needs == "rows":
        fields = unlabelled = await _unlabelled_rows(reader, plan, draft)
        names = [f"probing_set[{index}]" for index in range(len(fields))]
    found = await stored.read(reader, fields, progress)
    read = found.all(names)
    warnings = _label_mass_warnings(stored) + _unshown_label_warnings(plan, found.fresh)
    truncated = found.fresh.truncated if found.fresh else np.empty(0, dtype=bool)

    async def read_also(texts: Sequence[Fields]) -> Readings:
        also = await stored.read(reader, texts)
        return also.all([repr(next(iter(each.values()))) for each in texts])

    truth = truth_matrix(rows, plan.prompt.labels)
    fewest = truth[[row.plays(Role.CURRENT) for row in rows]].sum(axis=0).min() if rows else 0
    names_help = draft.multi_label or fewest <= FEW_ROWS_A_LABEL
    content_free = label_words = None
    if method.reads_content_free(draft.options):
        content_free = await read_also(same_text_rows(plan.prompt, CONTENT_FREE_INPUTS))
    if method.reads_widely and names_help and len(plan.prompt.template.fields) == 1:
        label_words = await read_also(_label_words(plan))
    sampled = {row.id for row in rows if row.plays(Role.SAMPLED)}
    data = FitData(
        read,
        truth if draft.multi_label else truth.argmax(axis=1),
        _groups(rows),
        plan.first_probe,
        content_free,
        label_words,
        draft.settings.seed,
        np.array([row.id in sampled for row in rows], dtype=bool) if rows else None,
    )
    return Gathered(data, unlabelled, truncated, warnings)


def _label_words(plan: ReadingPlan) -> list[Fields]:
    return same_text_rows(plan.prompt, list(plan.prompt.verbalizers.values()))


def _groups(rows: Sequence[Row]) -> Integers:
    """Repeats of a text go together, and so do a row and its correction."""
    first: dict[tuple[str, str], int] = {}
    links = [
        (index, first.setdefault(key, index))
        for index, row in enumerate(rows)
        for key in (("id", row.id), ("text", row.digest))
    ]
    if not links:
        return np.empty(0, dtype=int)
    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(len(rows), len(rows)))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=int)


async def _unlabelled_rows(reader: Reader, plan: ReadingPlan, draft: Draft) -> list[Fields]:
    rows = draft.unlabelled_rows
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
        "among them means little. Only `wide` does not depend on that; for the others, "
        "add demonstrations, or give verbalizers that the model would write."
    )
    return [Notice(code="low_label_mass", detail=detail)] if mass < LOW_LABEL_MASS else []


def _unshown_label_warnings(plan: ReadingPlan, read: ReadResult | None) -> list[Notice]:
    if not (read and read.label_not_shown.any()):
        return []
    shares = read.label_not_shown.mean(axis=0)
    worst = [plan.prompt.labels[index] for index in np.argsort(-shares) if shares[index]]
    detail = (
        f"The server shows only its likeliest tokens. {shares.mean():.0%} of the labels' values "
        f"fell outside them and were filled in, most often for {listed(worst)}. "
        "The backends `local`, `vllm` and `llamacpp` read exact values."
    )
    return [Notice(code="labels_outside_top_k", detail=detail)]
