"""What a new version takes over from the active one."""

from dataclasses import dataclass

from pydantic import BaseModel

from linc.inference.parents import Parents
from linc.schemas.calibration import TaskSettings
from service.context import Context
from service.data.record import Scope
from service.errors import Conflict, Gone
from service.evidence.choice import Drift, choose_evidence
from service.evidence.outcomes import Outcomes
from service.evidence.watching import watch
from service.reading.plan import ReadingPlan, ReferenceAnswers
from service.store.tasks import TaskState
from service.store.versions import RowUse


@dataclass(frozen=True)
class Parent:
    number: int
    settings: TaskSettings
    labels: list[str]
    multi_label: bool
    had_student: bool
    scope: Scope
    row_use: RowUse
    estimate: Outcomes | None
    drift: Drift | None
    fell_after: int  # where its audit has refuted it, the number after which its rows changed


class ReadingSetup(BaseModel):
    """A way of reading rows whose stored readings a new fit may use again."""

    settings: TaskSettings
    key: str
    plan: ReadingPlan
    reference: ReferenceAnswers
    found_probes: bool  # from rows, and not from the labels alone


def active_as_parent(context: Context, task: TaskState) -> Parent | None:
    if task.active_version is None:
        return None
    stored = context.versions.get(task.name, task.active_version, "settings", "summary", "row_use")
    history, summary = context.cache.history(task.name, task.active_version), stored["summary"]
    chosen = choose_evidence(history)
    settings = TaskSettings(**stored["settings"])
    parents = Parents.of(history.labels, settings.parents) if settings.parents else None
    watched = watch(chosen, parents)
    return Parent(
        number=task.active_version,
        settings=settings,
        labels=summary["labels"],
        multi_label=summary["multi_label"],
        had_student=summary["student_share"] is not None,
        scope=history.scope,
        row_use=RowUse(**stored["row_use"]),
        estimate=history.estimate,
        drift=chosen.drift,
        fell_after=watched.fell_after if watched else 0,
    )


async def setup_of(context: Context, task: str, parent: Parent) -> ReadingSetup | None:
    """The parent's way of reading, if the backend still answers as it did then."""
    try:
        cached = await context.cache.load(task, parent.number)
        await context.model_check.ensure(cached, now=True)
    except (Conflict, Gone):
        return None
    return ReadingSetup(
        settings=parent.settings,
        key=cached.plan_key,
        plan=cached.version.plan,
        reference=cached.version.fingerprint,
        found_probes=cached.version.novelty is not None,
    )
