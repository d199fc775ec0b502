"""Scores a batch's chunks. Before the first, the batch is judged once on a sample of its rows."""

import asyncio
import json
import random
from collections.abc import Collection, Mapping
from typing import Any

from linc.schemas.prediction import PredictOptions
from service.backends.replies import KeptReplies, keeping, kept_replies
from service.context import Context
from service.errors import Gone
from service.evidence.rules import DecisionRules
from service.files.blocks import Block
from service.jobs.terms import UNJUDGED
from service.pool.batch import inputs_for_the_model, label_rows
from service.serving.predict import UnreadableRow, judge_sample, predict_block

# These rows may be read twice, so the sample is a small share of a large batch.
FEWEST_ROWS_JUDGED, MOST_ROWS_JUDGED, SHARE_JUDGED = 150, 1_000, 0.01

Job = Mapping[Any, Any]

# By job, a model server's replies for the sample that this replica judged. Its chunks use them.
_sample_replies: dict[str, KeptReplies] = {}


def jobs_with_samples() -> set[str]:
    return set(_sample_replies)


def forget_samples(job_ids: Collection[str]) -> None:
    for job_id in job_ids:
        _sample_replies.pop(job_id).close()


async def score(context: Context, job: Job, first_index: int) -> None:
    try:
        await _score(context, job, first_index)
    except Gone as error:  # going on with another version would put two promises in one result
        detail = (
            f"Version {job['version']}, which this batch was using, showed an example that has "
            "been erased. The results so far stay. Send the other rows as a new batch."
        )
        raise Gone(error.code, detail) from error


async def _score(context: Context, job: Job, first_index: int) -> None:
    entries = await asyncio.to_thread(_entries, context, job["id"], first_index)
    if not entries:  # it has been scored
        return
    options, rules = PredictOptions(**job["request"]), DecisionRules(**job["terms"])
    is_unjudged = UNJUDGED in job["terms"]
    is_whole_batch = len(entries) == job["total"] and not _pool_ids(entries)
    judges_sample = is_unjudged and not is_whole_batch
    if judges_sample and job["id"] not in _sample_replies:
        _sample_replies[job["id"]] = KeptReplies()
    if replies := kept_replies.get():
        replies.earlier = _sample_replies.get(job["id"])
    if judges_sample:
        with keeping(_sample_replies[job["id"]]):
            rules = await _judged_rules(context, job, options)

    if ids := _pool_ids(entries):
        block = Block.of(await label_rows(context, options, ids, rules))
    else:
        judges_rows = is_unjudged and is_whole_batch
        answer, rules = await predict_block(
            context,
            options,
            _inputs(entries),
            first_index=first_index,
            rules=rules,
            judges_rows=judges_rows,
        )
        block = answer["predictions"]
        if judges_rows:
            await _keep_rules(context, job["id"], rules)
    await asyncio.to_thread(
        lambda: context.jobs.complete_chunk(job["id"], first_index, block.dump(), block.count)
    )


async def _judged_rules(context: Context, job: Job, options: PredictOptions) -> DecisionRules:
    async with context.task_lock(f"{job['task']}/{job['id']}"):
        terms = (await asyncio.to_thread(context.jobs.get, job["id"]))["terms"]
        rules = DecisionRules(**terms)
        if UNJUDGED not in terms:
            return rules
        entries = await asyncio.to_thread(_sample, context, job)
        ids = _pool_ids(entries)
        inputs = await inputs_for_the_model(context, options, ids) if ids else _inputs(entries)
        rules = await judge_sample(context, options, inputs, rules)
        return await _keep_rules(context, job["id"], rules)


async def _keep_rules(context: Context, job_id: str, rules: DecisionRules) -> DecisionRules:
    """Returns those that stand: another replica may have stored its own first."""

    def judged(terms: dict[str, Any]) -> dict[str, Any]:
        if UNJUDGED not in terms:
            return terms
        others = {name: value for name, value in terms.items() if name != UNJUDGED}
        return others | rules.model_dump(mode="json")

    return DecisionRules(**await asyncio.to_thread(context.jobs.change_terms, job_id, judged))


def _sample(context: Context, job: Job) -> list[Any]:
    """Rows from all over the batch, since a file may be sorted."""
    total = job["total"]
    count = min(max(round(SHARE_JUDGED * total), FEWEST_ROWS_JUDGED), MOST_ROWS_JUDGED, total)
    sample: list[Any] = []
    start, entries = 0, list[Any]()
    for index in sorted(random.Random(0).sample(range(total), count)):
        if index >= start + len(entries):
            chunk = context.jobs.chunk(job["id"], index)
            if not (chunk and chunk["inputs"]):  # the job has ended, or been judged elsewhere
                break
            start, entries = chunk["first_index"], json.loads(chunk["inputs"])
        sample.append(entries[index - start])
    return sample


def _entries(context: Context, job_id: str, first_index: int) -> list[Any]:
    chunk = context.jobs.chunk(job_id, first_index)
    return list(json.loads(chunk["inputs"])) if chunk and chunk["inputs"] else []


def _pool_ids(entries: list[Any]) -> list[str]:
    if entries and isinstance(entries[0], dict) and "pool_row" in entries[0]:
        return [entry["pool_row"] for entry in entries]
    return []


def _inputs(entries: list[Any]) -> list[Any]:
    return [entry if type(entry) is str else _input(entry) for entry in entries]


def _input(entry: dict[str, Any]) -> Any:
    return UnreadableRow(**entry["unreadable"]) if "unreadable" in entry else entry["input"]
