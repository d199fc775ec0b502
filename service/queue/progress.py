"""How far labelling has come, and whether more of it would help."""

import asyncio
from collections import Counter
from functools import partial

import numpy as np
from pydantic import BaseModel

from linc.schemas.calibration import Difference
from linc.schemas.common import Notice
from linc.schemas.pool import Advice, CurvePoint, Progress
from service.context import Context
from service.errors import NotFound, ServiceError
from service.evidence.comparison import difference
from service.evidence.figures import metrics_of
from service.evidence.outcomes import Outcomes
from service.fitting.cross_validation import fit_folds, hold_out
from service.fitting.from_pool import read_pool_as_is, remember
from service.fitting.inputs import FitInputs
from service.fitting.scoring import Scorer
from service.pool.view import PoolView, read_view
from service.queue.learner import TOO_EARLY, LearnerRevision

POINTS, FEWEST_LABELS_A_POINT = 4, 10
# The curve is drawn again once this share of the answers is new.
REDRAWN_AFTER = 0.05
FEWEST_LABELS, FEWEST_ROWS_A_LABEL = 60, 3
FEWEST_MEASURED_TO_TELL, FEWEST_MEASURED_TO_STOP = 30, 100
WORTHWHILE_GAIN = 0.02
MISSES_THAT_END_A_HUNT = 100


class Curve(BaseModel):
    learned: LearnerRevision = LearnerRevision()
    points: list[CurvePoint] = []
    gain: Difference | None = None  # from the last point but one to the last


async def progress_of(context: Context, task: str, labeller: str) -> Progress:
    """The advice is for this labeller, who may be hunting."""
    view = await asyncio.to_thread(read_view, context, task)
    measured = sum(each.has_label for each in view.sample())
    curve, warnings = await _curve(context, view) if measured else (Curve(), [])
    counts = Counter(name for label in view.labelled for name in view.names(label))
    drawn_at = {number: draw.number for draw in view.snapshot.draws for number in draw.rows}
    at_random = sum(label.number > drawn_at.get(label.row, np.inf) for label in view.labelled)
    return Progress(
        rows=view.pool.size,
        labelled=len(view.labelled),
        skipped=len(view.answers) - len(view.labelled),
        measured=measured,
        by_label={label: counts[label] for label in view.labels},
        by_purpose={"fit": len(view.labelled) - at_random, "measure": at_random},
        curve=curve.points,
        advice=_advice(view, view.pool.hunts.get(labeller), measured, curve.gain),
        warnings=view.warnings() + warnings,
    )


async def _curve(context: Context, view: PoolView) -> tuple[Curve, list[Notice]]:
    task = view.pool.task.name
    curve = Curve(**await asyncio.to_thread(context.learners.get, task, "curve") or {})
    if not curve.learned.is_behind(view.pool, max(int(REDRAWN_AFTER * len(view.labelled)), 1)):
        return curve, []
    try:
        inputs = await read_pool_as_is(context, task)
    except NotFound:
        raise
    except ServiceError as error:  # the counts need no model
        stale = Notice(code="curve_not_drawn", detail=f"The curve is out of date. {error.detail}")
        return curve, [] if error.code in TOO_EARLY else [stale]
    curve = await context.fit(partial(_draw, inputs, LearnerRevision.at(view.pool)), *inputs.size)
    await remember(context, inputs, curve=curve.model_dump())
    return curve, []


def _draw(inputs: FitInputs, learned: LearnerRevision) -> Curve:
    """Every point is scored on the whole of today's sample, so that points can be compared."""
    total = len(inputs.draft.examples)
    sizes = [total // 2**halvings for halvings in reversed(range(POINTS))]
    sizes = [size for size in sizes if size >= FEWEST_LABELS_A_POINT or size == total]
    scorer = Scorer(inputs, inputs.draft.sample)
    estimates = [_estimate_with(inputs, scorer, size) for size in sizes]
    points = []
    for size, estimate in zip(sizes, estimates, strict=True):
        if estimate:
            scores = metrics_of(estimate, "cross_validation").calibrated
            interval = scores.accuracy_interval
            points.append(CurvePoint(labels=size, accuracy=scores.accuracy, interval=interval))
    gain = difference(*estimates[-2:]) if len(points) > 1 else None
    return Curve(learned=learned, points=points, gain=gain)


def _estimate_with(inputs: FitInputs, scorer: Scorer, size: int) -> Outcomes | None:
    """What a fit would report, had it only the first `size` labels to learn from."""
    first = [row.number for row in inputs.draft.examples[:size]]
    teaches = inputs.rows.teaches & np.isin([row.number for row in inputs.rows.rows], first)
    return scorer.outcomes(hold_out(inputs, fit_folds(inputs, teaches)))


def _advice(view: PoolView, hunted: str | None, measured: int, gain: Difference | None) -> Advice:
    if len(view.answers) >= view.pool.size:
        return Advice(action="stop", reason="Every row has been answered.")
    if hunted:
        return _hunting_advice(hunted, view)
    missing = max(FEWEST_LABELS, FEWEST_ROWS_A_LABEL * len(view.labels)) - len(view.labelled)
    if missing > 0:
        reason = f"It is too early to tell. Label at least {missing} more rows."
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


def _hunting_advice(hunted: str, view: PoolView) -> Advice:
    in_order = view.labelled
    hits = [place for place, label in enumerate(in_order, 1) if hunted in view.names(label)]
    if not hits:
        reason = f"No row of {hunted!r} has been found yet. Search the pool for one, and label it."
        return Advice(action="go_on", reason=reason)
    misses = len(in_order) - hits[-1]
    found = f"{len(hits)} rows of {hunted!r} have been found, the last one {misses} answers ago."
    if misses < MISSES_THAT_END_A_HUNT:
        return Advice(action="go_on", reason=found)
    reason = f"{found} That is no proof that none is left: its share's interval bounds how many."
    return Advice(action="stop", reason=reason)
