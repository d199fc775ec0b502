"""Looking at tasks, and changing which version serves."""

import asyncio
from collections.abc import Sequence
from typing import Any

import numpy as np

from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from calibrators.metrics import calibration_error
from linc.schemas.calibration import Calibration
from linc.schemas.common import Page
from linc.schemas.tasks import Change, Comparison, Feature, Parameters, Task, VersionSummary
from service.context import Context
from service.evidence.choice import choose_evidence
from service.evidence.comparison import difference, labels_in, shared_rows
from service.evidence.notices import drift_warnings
from service.scratch import sweep_scratch
from service.store.tasks import unknown_task
from service.versions.cache import CachedVersion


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
    found = {
        pool["task"]: Task(
            task=pool["task"],
            active_version=None,
            versions=[],
            pool_rows=pool["size"],
            answered_at=pool["answered_at"],
            second_opinions=pool["second_opinions"],
        )
        for pool in await asyncio.to_thread(context.pools.summaries, names)
    }
    for row in await asyncio.to_thread(context.versions.summaries, names):
        task = found.setdefault(
            row["task"], Task(task=row["task"], active_version=None, versions=[])
        )
        task.active_version = row["active_version"]
        summary = row["summary"]
        if row["ever_drifted"]:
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
    for name, activated in (await asyncio.to_thread(context.versions.activations, names)).items():
        if name in found:
            found[name].previous_version = _previous_version(found[name], activated)
    for name, share in (await asyncio.to_thread(context.audits.shares, names)).items():
        if name in found:
            found[name].audit_share = share
    for name, target in (await asyncio.to_thread(context.tasks.targets, list(found))).items():
        found[name].target_precision = target
    return [found[name] for name in names if name in found]


def _previous_version(task: Task, activated: Sequence[int]) -> int | None:
    """The last version that served before the active one. Each rollback goes one further back."""
    can_serve = {each.version for each in task.versions if not each.erased or each.active}
    served: list[int] = []
    for version in activated:
        if version in served:
            del served[served.index(version) :]
        if version in can_serve:
            served.append(version)
    return served[-2] if len(served) > 1 else None


def _after_drift(context: Context, task: str, number: int) -> dict[str, Any]:
    """The figures that replace those of a version's summary while a drift stands."""
    drift = choose_evidence(context.cache.history(task, number)).drift
    if drift is None:
        return {}
    fresh = drift.outcomes.evidence
    ece = calibration_error(fresh.confidence, 1.0 * fresh.correct)
    return {"drifted": True, "accuracy": fresh.accuracy, "ece": ece, "examples": len(fresh)}


async def get_version(context: Context, task: str, number: int) -> Calibration:
    return await asyncio.to_thread(described, await context.cache.load(task, number))


def described(cached: CachedVersion) -> Calibration:
    details = cached.version.details
    warnings = [*drift_warnings(cached.assessment.evidence().drift), *details.warnings]
    is_active = cached.state.active_version == cached.number
    if is_active:
        warnings = [warning for warning in warnings if warning.code != "held_back"]
    return Calibration(
        task=cached.task,
        version=cached.number,
        parent=cached.parent,
        active=is_active,
        created_at=cached.created_at,
        verdict=cached.assessment.verdict(),
        **dict(details) | {"warnings": warnings},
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
        embedded = version.fingerprint.embedding.shape[1] if "embedding" in version.kinds else 0
        fields = version.coding.column_names() if "field" in version.kinds else []
        features += [Feature(kind="embedding", name=str(index)) for index in range(embedded)]
        features += [Feature(kind="field", name=name) for name in fields]
        ngrams = A.shape[1] - len(features)
        features += [Feature(kind="ngram", name=str(index)) for index in range(ngrams)]
    else:
        features = [Feature(kind=version.kinds[0], name=label) for label in labels]
        A = np.take(A, declared, axis=1)
    return Parameters(
        labels=labels, features=features, A=A.tolist(), b=version.b[declared].tolist()
    )


async def activate(context: Context, task: str, number: int) -> Task:
    await context.model_check.ensure(await context.cache.load(task, number), now=True)
    await context.audit_buffer.flush()  # an activation drops the rows that are on their way
    await asyncio.to_thread(context.versions.activate, task, number)
    context.cache.forget(task)
    return await get_task(context, task)


async def set_target(context: Context, task: str, precision: float) -> Task:
    await asyncio.to_thread(context.tasks.set_target, task, precision)
    context.cache.forget(task)
    return await get_task(context, task)


async def delete_task(context: Context, task: str) -> None:
    await asyncio.to_thread(context.tasks.delete, task, being_made=task in context.being_made)
    await asyncio.to_thread(sweep_scratch)
    context.cache.forget(task)


async def delete_version(context: Context, task: str, number: int) -> None:
    await context.cache.state(task)
    await asyncio.to_thread(context.versions.delete, task, number)
    context.cache.forget(task)


async def compare(context: Context, task: str, first: int, second: int) -> Comparison:
    """What the second version fixes and breaks. The broken rows are listed first."""
    state = await context.cache.state(task)

    def work() -> Comparison:
        before, after = (context.cache.history(task, n).estimate for n in (first, second))
        comparison = Comparison(**dict(difference(before, after)), changes=[])
        if not (before and after):
            return comparison
        changed = [each for each in shared_rows(before, after) if each.fixed or each.broken]
        numbers = after.facts["number"].tolist()
        rows = context.record.rows(state, (numbers[each.after] for each in changed))
        for each in sorted(changed, key=lambda each: each.fixed):
            if row := rows.get(numbers[each.after]):
                change = {
                    "id": row.id,
                    "label": labels_in(after, after.evidence.truth[each.after]),
                    "before": labels_in(before, before.evidence.chosen[each.before]),
                    "after": labels_in(after, after.evidence.chosen[each.after]),
                    "fixed": each.fixed,
                }
                comparison.changes.append(Change.model_validate(row.fields | change))
        return comparison

    return await asyncio.to_thread(work)
