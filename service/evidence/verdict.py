"""A version as it stands now: its figures, and one sentence on whether to trust it."""

from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from linc.schemas.calibration import Metrics, Verdict
from linc.schemas.prediction import AnswerWith
from service.evidence.choice import standing_of
from service.evidence.figures import metrics_of
from service.evidence.notices import missed_label_warnings
from service.versions.cache import CachedVersion

# How far ECE may stand above its floor before the verdict warns of it.
TOLERABLE_EXCESS_ECE = 0.05


def recorded_metrics(cached: CachedVersion) -> Metrics | None:
    """As the version was made. Format 1 lacks the newer figures, which its evidence gives."""
    metrics, estimate = cached.version.details.metrics, cached.history.estimate
    if metrics is None or metrics.majority_accuracy is not None or estimate is None:
        return metrics
    if "recorded" not in (derived := cached.derived):
        now = metrics_of(estimate, metrics.estimated_by)
        newer = ("majority_accuracy", "micro_f1", "by_label")
        derived["recorded"] = metrics.model_copy(update={n: getattr(now, n) for n in newer})
    completed: Metrics = derived["recorded"]
    return completed


def current_metrics(cached: CachedVersion, way: AnswerWith = "auto") -> Metrics | None:
    """While a drift stands, those of the fresh rows."""
    known: dict[str, Metrics | None] = cached.derived.setdefault("metrics", {})
    if way not in known:
        estimate = cached.history.estimate
        if fall := standing_of(cached, way).fall:
            borrowed = way == "student" and not standing_of(cached, way).fresh
            known[way] = None if borrowed else metrics_of(fall.outcomes, "held_out")
        elif estimate and way in estimate.ways:
            known[way] = metrics_of(estimate.way(way), "cross_validation")
        else:
            known[way] = recorded_metrics(cached)
    return known[way]


def verdict_on(cached: CachedVersion) -> Verdict:
    standing, metrics = standing_of(cached), current_metrics(cached)
    if standing.fall and metrics:
        right = f"{metrics.calibrated.accuracy:.0%} were right"
        return Verdict(tone="bad", text=f"Fresh rows did worse than estimated: {right}.")
    if not (metrics and standing.estimate):
        return Verdict(tone="unsure", text="Nothing is known about this classifier's accuracy.")
    scores = metrics.calibrated
    if standing.estimate.text_count < FEWEST_ROWS_TO_CHOOSE:
        return Verdict(tone="unsure", text="There are too few examples to judge this classifier.")
    if scores.accuracy_interval[0] <= (metrics.majority_accuracy or 0):
        text = "This classifier is not clearly better than always giving the commonest answer."
        return Verdict(tone="bad", text=text)
    does = "gets all of a row's labels right" if cached.version.multi_label else "is right"
    right = f"This classifier {does} about {scores.accuracy:.0%} of the time"
    if missed_label_warnings(metrics):
        return Verdict(tone="unsure", text=f"{right}, but it misses many rows of the rarer labels.")
    if scores.ece > metrics.ece_floor + TOLERABLE_EXCESS_ECE:
        return Verdict(tone="unsure", text=f"{right}, but its stated confidence is off.")
    return Verdict(tone="good", text=f"{right}, and its stated confidence matches its results.")
