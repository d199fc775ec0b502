"""The rows of a pool that the active version is unsure of. A new category would be among them."""

from collections.abc import Sequence

import numpy as np

from linc.inference.arrays import Flags
from service.context import Context
from service.data.record import Row
from service.evidence.rules import Goals
from service.pool.view import PoolView
from service.reading.features import feature_values
from service.reading.reader import ReportProgress
from service.reading.rows import fields_of
from service.serving.stages import Stages


async def are_unsure(
    context: Context, view: PoolView, rows: Sequence[Row], progress: ReportProgress | None
) -> Flags:
    """Those that are unfamiliar or not accepted at the task's target, and that nobody has labelled.

    Where the target is not met, no row is accepted. A row's own confidence must then reach it.
    """
    cached = await context.cache.load(view.pool.task.name, None)
    target = cached.state.target_precision
    rules = await cached.assessment.remembered_rules(Goals(target))
    stages = Stages(context, cached, context.reader(), rules.answer_with or "auto", progress)
    await stages.check_backend()

    names = cached.version.plan.prompt.template.fields
    features = cached.version.details.config.feature_fields
    found = await stages.respond(
        [fields_of(row.columns | row.fields, names, row.name) for row in rows],
        [feature_values(row.columns, features) for row in rows],
    )
    if rules.guarantee and rules.guarantee.status == "met":
        refusals = rules.policy.decide(found.guesses, found.familiar).refusals or []
        is_sure = np.array([reason is None for reason in refusals])
    else:
        is_sure = found.familiar & (found.guesses.confidence >= target)
    answers = map(view.label_of, rows)
    is_labelled = np.array([bool(answer and answer.is_persons_label) for answer in answers])
    return np.asarray(~is_sure & ~is_labelled)
