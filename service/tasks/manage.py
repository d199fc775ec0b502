"""Looking at tasks, and changing which version serves."""

import asyncio
from collections.abc import Sequence
from typing import Any

import numpy as np

from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from calibrators.metrics import calibration_error
from linc.schemas.calibration import Calibration
from linc.schemas.common import Page
from linc.schemas.tasks import Comparison, Feature, Parameters, Task, VersionSummary
from service.context import Context
from service.evidence.choice import choose_evidence, standing_of
from service.evidence.comparison import Scored, changes, difference
from service.evidence.notices import drift_warnings
from service.evidence.verdict import recorded_metrics, verdict_on
from service.store.members import Members, Role
from service.store.tasks import unknown_task
from service.versions.cache import CachedVersion
from service.versions.history import member_rows


async def list_tasks(
    context: Context, cursor: str, limit: int, among: Sequence[str] | None = None
) -> Page[Task]:
    names = await asyncio.to_thread(context.tasks.names, cursor, limit + 1, among)
    following = names[limit - 1] if len(names) > limit else None
    return Page(items=await _tasks(context, names[:limit]), next=following)


async def get_task(context: Context, task: str) -> Task:
    for found in await _tasks(context, [task]):
        return found
    raise unknown_task(task)


async def _tasks(context: Context, names: Sequence[str]) -> list[Task]:
    sizes = await asyncio.to_thread(context.pools.sizes, names)
    found = {
        name: Task(task=name, active_version=None, versions=[], pool_rows=size)
        for name, size in sizes.items()
    }
    for row in await asyncio.to_thread(context.versions.summaries, names):
        task = found.setdefault(
            row["task"], Task(task=row["task"], active_version=None, versions=[])
        )
        task.active_version = row["active_version"]
        summary = row["summary"]
        if row["ever_fell"]:
            summary |= await asyncio.to_thread(_after_drift, context, row["task"], row["number"])
        task.versions.append(
            VersionSummary(
                version=row["number"],
                parent=row["parent"],
                active=row["number"] == row["active_version"],
                erased=row["erased"],
                created_at=row["created_at"],
                few_examples=summary["examples"] < FEWEST_ROWS_TO_CHOOSE,
                **summary,
            )
        )
    return [found[name] for name in names if name in found]


def _after_drift(context: Context, task: str, number: int) -> dict[str, Any]:
    if not (fall := choose_evidence(context.cache.history(task, number)).fall):
        return {}
    fresh = fall.outcomes.evidence
    ece = calibration_error(fresh.confidence, 1.0 * fresh.correct)
    return {"drifted": True, "accuracy": fresh.accuracy, "ece": ece, "examples": len(fresh)}


async def get_version(context: Context, task: str, number: int) -> Calibration:
    return await asyncio.to_thread(described, await context.cache.load(task, number))


def described(cached: CachedVersion) -> Calibration:
    details = cached.version.details
    warnings = [*drift_warnings(standing_of(cached)), *details.warnings]
    return Calibration(
        task=cached.task,
        version=cached.number,
        parent=cached.parent,
        active=cached.state.active_version == cached.number,
        created_at=cached.created_at,
        verdict=verdict_on(cached),
        **dict(details) | {"metrics": recorded_metrics(cached), "warnings": warnings},
    )


async def get_parameters(context: Context, task: str, number: int) -> Parameters:
    """A and b, with labels in their declared order."""
    version = (await context.cache.load(task, number)).version
    labels = version.details.labels
    declared = [version.plan.prompt.labels.index(label) for label in labels]
    A = version.A[declared]
    if "probe" in version.kinds:
        tokens = version.plan.probes
        names = [f"token_id:{token}" if isinstance(token, int) else token for token in tokens]
        features = [Feature(kind="probe", name=name) for name in names]
        embedded = version.fingerprint.embedding.shape[1] * ("embedding" in version.kinds)
        for kind, width in (
            ("embedding", embedded),
            ("ngram", A.shape[1] - len(tokens) - embedded),
        ):
            features += [Feature(kind=kind, name=str(index)) for index in range(width)]
    else:
        features = [Feature(kind=version.kinds[0], name=label) for label in labels]
        A = np.take(A, declared, axis=1)
    return Parameters(
        labels=labels, features=features, A=A.tolist(), b=version.b[declared].tolist()
    )


async def activate(context: Context, task: str, number: int) -> Task:
    await context.model_check.ensure(await context.cache.load(task, number), now=True)
    await asyncio.to_thread(context.versions.activate, task, number)
    context.cache.forget(task)
    return await get_task(context, task)


async def delete_task(context: Context, task: str) -> None:
    await asyncio.to_thread(context.tasks.delete, task, being_made=task in context.calibrating)
    context.cache.forget(task)


async def delete_version(context: Context, task: str, number: int) -> None:
    await context.cache.state(task)
    await asyncio.to_thread(context.versions.delete, task, number)
    context.cache.forget(task)


async def compare(context: Context, task: str, first: int, second: int) -> Comparison:
    def scored(number: int) -> Scored:
        members = Members(**context.versions.get(task, number, "members")["members"])
        rows = member_rows(context.rows, task, members, members.having(Role.SCORED))
        return Scored(rows, context.cache.history(task, number).estimate)

    def work() -> Comparison:
        before, after = scored(first), scored(second)
        return Comparison(**dict(difference(before, after)), changes=changes(before, after))

    await context.cache.state(task)
    return await asyncio.to_thread(work)
