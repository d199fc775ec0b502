"""A promise in words, for every front end. Wherever none is made, the quickest way to one."""

from linc.inference.policy import Promise
from linc.schemas.prediction import Guarantee
from service.data.sample import ROWS_TO_TAKE_OVER

NEW_SAMPLE = f"Label {ROWS_TO_TAKE_OVER} random rows of today's text, and make a new version."
WHY_NOT = {
    "too_few_examples": "there are too few examples to show {target}",
    "unattainable": "the examples do not show {target}",
    "refuted": "fresh rows fell short of {target}",
    "unlike_examples": "these rows are unlike the examples",
}


def precision_statement(
    guarantee: Guarantee, target: float | None = None, label: str | None = None
) -> str:
    """`target` may be left out for rows that are unlike the examples."""
    of_label = "" if label is None else f" for {label!r}"
    if guarantee.status != "met":
        sought = f"a precision of {_percent(target)}{of_label}"
        return f"No row is accepted: {WHY_NOT[guarantee.status].format(target=sought)}."
    as_label = "" if label is None else f" as {label!r}"
    statement = (
        f"About {guarantee.accepted_share:.0%} of rows like the examples are accepted{as_label}, "
        f"and at least {_percent(target)} of those are right."
    )
    if refused := ", ".join(guarantee.unreliable_labels):
        statement += f" These labels fall short of that, and are never accepted: {refused}."
    return statement


def of_parents(statement: str) -> str:
    return f"By parent: {statement}"


def recall_statement(
    promise: Promise, target: float | None = None, label: str | None = None
) -> str:
    """`target` and `label` may be left out for rows that are unlike the examples."""
    if promise.status != "met":
        sought = f"a recall of {_percent(target)} for {label!r}"
        return f"Every row is flagged: {WHY_NOT[promise.status].format(target=sought)}."
    return (
        f"About {promise.share:.0%} of rows like the examples are flagged, and they hold at least "
        f"{_percent(target)} of the rows of {label!r}."
    )


def _percent(target: float | None) -> str:
    """Never rounded, since 99.5% is not 100%."""
    return f"{100 * (target or 0):g}%"


def precision_advice(promise: Promise, more_rows: int, best_target: float | None) -> str | None:
    match promise.status:
        case "met":
            return None
        case "too_few_examples":
            return f"Label about {more_rows} more random rows, and make a new version."
        case "unattainable" if best_target:
            return f"Ask for {best_target:.0%}, which is met, or label more random rows."
        case "refuted":
            return f"{NEW_SAMPLE} An audit's labelled rows count."
        case "unlike_examples":
            return (
                f"Label {ROWS_TO_TAKE_OVER} of these very rows at random, and make a new version."
            )
        case _:
            return NEW_SAMPLE


def recall_advice(promise: Promise) -> str | None:
    if promise.status == "too_few_examples":
        return f"Label random rows until {promise.more_examples} more have that label."
    return precision_advice(promise, 0, None)
