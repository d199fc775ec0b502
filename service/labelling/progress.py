"""How far labelling has come, and whether more of it would help."""

import asyncio
from collections import Counter
from dataclasses import replace
from functools import partial

from pydantic import BaseModel

from linc.schemas.calibration import Difference
from linc.schemas.common import Notice
from linc.schemas.pool import Advice, CurvePoint, Progress
from service.context import Context
from service.errors import NotFound, ServiceError
from service.evidence.comparison import difference
from service.labelling.learner import TOO_EARLY, Learned
from service.labelling.preparing import Prepared, prepare_as_is, remember
from service.labelling.sample import Answers, read_answers
from service.labelling.scheme import scheme_of
from service.store.members import Role
from service.store.pool import Pool
from service.training.fitting import fit_folds, hold_out
from service.training.scoring import Estimate, estimate

POINTS, FEWEST_LABELS_A_POINT = 4, 10
# The curve is drawn again once this share of the answers is new.
REDRAWN_AFTER = 0.05
FEWEST_LABELS, FEWEST_ROWS_A_LABEL = 60, 3
FEWEST_MEASURED_TO_TELL, FEWEST_MEASURED_TO_STOP = 30, 100
WORTHWHILE_GAIN = 0.02
MISSES_THAT_END_A_HUNT = 100


class Curve(BaseModel):
    learned: Learned = Learned()
    points: list[CurvePoint] = []
    gain: Difference | None = None  # from the last point but one to the last


async def progress_of(context: Context, task: str) -> Progress:
    pool = await asyncio.to_thread(context.pools.get, task)
    answers = await asyncio.to_thread(read_answers, context, task)
    labels = (await scheme_of(context, pool)).labels(answers.marks)
    curve, warnings = await _curve(context, pool, answers)
    counts = Counter(label for mark in answers.labelled for label in mark.labels or ())
    drawn = sum(mark.drawn for mark in answers.labelled)
    return Progress(
        rows=pool.size,
        labelled=len(answers.labelled),
        skipped=sum(mark.skipped for mark in answers.marks),
        measured=len(answers.sample),
        by_label={label: counts[label] for label in labels},
        by_purpose={"fit": len(answers.labelled) - drawn, "measure": drawn},
        curve=curve.points,
        advice=_advice(pool, answers, len(labels), curve),
        warnings=answers.warnings() + warnings,
    )


async def _curve(context: Context, pool: Pool, answers: Answers) -> tuple[Curve, list[Notice]]:
    if not answers.sample:
        return Curve(), []
    found = await asyncio.to_thread(context.learners.get, pool.task, "curve")
    curve = Curve(**found["curve"] or {})
    if not curve.learned.is_behind(pool, max(int(REDRAWN_AFTER * len(answers.labelled)), 1)):
        return curve, []
    try:
        prepared = await prepare_as_is(context, pool.task)
    except NotFound:
        raise
    except ServiceError as error:  # the counts need no model
        stale = Notice(code="curve_not_drawn", detail=f"The curve is out of date. {error.detail}")
        return curve, [] if error.code in TOO_EARLY else [stale]
    made = prepared.made
    curve = await context.fit(partial(_draw, prepared), len(made.rows), len(made.draft.verbalizers))
    await remember(context, prepared, curve=curve.model_dump())
    return curve, []


def _draw(prepared: Prepared) -> Curve:
    """Every point is scored on the whole of today's sample, so that points can be compared."""
    total = len(prepared.made.draft.current)
    sizes = [total >> halvings for halvings in reversed(range(POINTS))]
    sizes = [size for size in sizes if size >= FEWEST_LABELS_A_POINT or size == total]
    found = [(size, _estimate_with(prepared, size)) for size in sizes]
    points = [
        CurvePoint(labels=size, accuracy=scores.accuracy, interval=scores.accuracy_interval)
        for size, each in found
        if each.metrics and (scores := each.metrics.calibrated)
    ]
    gain = difference(found[-2][1].scored, found[-1][1].scored) if len(points) > 1 else None
    return Curve(learned=Learned.at(prepared.pool), points=points, gain=gain)


def _estimate_with(prepared: Prepared, size: int) -> Estimate:
    """What a fit would report, had it only the first `size` labels to learn from."""
    made, draft = prepared.made, prepared.made.draft
    arrival = {mark.digest: mark.change or 0 for mark in prepared.answers.labelled}
    in_order = sorted(draft.current, key=lambda row: arrival.get(row.digest, 0))
    later = {id(row): replace(row, role=row.role & ~Role.CURRENT) for row in in_order[size:]}
    rows = [later.get(id(row), row) for row in made.rows]
    data = made.gathered.data
    held_out = hold_out(fit_folds(made.method, draft, data, rows, made.shown), draft, data, rows)
    return estimate(draft, made.parent, made.rows, held_out, data.rows, made.search.labels_used)


def _advice(pool: Pool, answers: Answers, label_count: int, curve: Curve) -> Advice:
    labelled, measured, gain = len(answers.labelled), len(answers.sample), curve.gain
    if sum(mark.answered for mark in answers.marks) >= pool.size:
        return Advice(action="stop", reason="Every row has been answered.")
    if pool.hunted:
        return _hunting_advice(pool.hunted, answers)
    if labelled < (fewest := max(FEWEST_LABELS, FEWEST_ROWS_A_LABEL * label_count)):
        reason = f"It is too early to tell. Label at least {fewest - labelled} more rows."
        return Advice(action="go_on", reason=reason)
    change = (gain.accuracy_change if gain else None) or 0.0
    doubling = f"The later half of the labels changed accuracy by {100 * change:+.1f} points"
    if measured >= FEWEST_MEASURED_TO_TELL and change >= WORTHWHILE_GAIN:
        return Advice(action="go_on", reason=f"{doubling}, so more are likely to help.")
    if measured < FEWEST_MEASURED_TO_STOP:
        reason = (
            f"{measured} random rows are too few to tell how good the classifier is, or whether it "
            f"is still improving. Measure {FEWEST_MEASURED_TO_STOP - measured} more."
        )
        return Advice(action="measure_more", reason=reason)
    if not (gain and gain.interval):
        return Advice(action="go_on", reason="There is no learning curve to go by yet.")
    low, high = (100 * each for each in gain.interval)
    reason = f"{doubling} (between {low:+.1f} and {high:+.1f}), so more are unlikely to add much."
    return Advice(action="stop", reason=reason)


def _hunting_advice(hunted: str, answers: Answers) -> Advice:
    in_order = sorted(answers.labelled, key=lambda mark: mark.change or 0)
    hits = [place for place, mark in enumerate(in_order, 1) if hunted in (mark.labels or ())]
    if not hits:
        reason = f"No row of {hunted!r} has been found yet. Search the pool for one, and label it."
        return Advice(action="go_on", reason=reason)
    misses = len(in_order) - hits[-1]
    found = f"{len(hits)} rows of {hunted!r} have been found, the last one {misses} answers ago."
    if misses < MISSES_THAT_END_A_HUNT:
        return Advice(action="go_on", reason=found)
    reason = f"{found} That is no proof that none is left: its share's interval bounds how many."
    return Advice(action="stop", reason=reason)
