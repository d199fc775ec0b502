"""Wherever no promise is made, the quickest way to one."""

from calibrators.promises.promise import Promise
from service.data.sample import ROWS_TO_TAKE_OVER

NEW_SAMPLE = f"Label {ROWS_TO_TAKE_OVER} random rows of today's text, and fit again."


def precision_advice(promise: Promise, more_rows: int, best_target: float | None) -> str | None:
    match promise.status:
        case "met":
            return None
        case "too_few_examples":
            return f"Label about {more_rows} more random rows, and fit again."
        case "unattainable" if best_target:
            return f"Ask for {best_target:.0%}, which is met, or label more random rows."
        case "refuted":
            return f"{NEW_SAMPLE} An audit's labelled rows count."
        case "unlike_examples":
            return f"Label {ROWS_TO_TAKE_OVER} of these very rows, picked at random, and fit again."
        case _:
            return NEW_SAMPLE


def recall_advice(promise: Promise) -> str | None:
    if promise.status == "too_few_examples":
        return f"Label random rows until {promise.more_examples} more have that label."
    return precision_advice(promise, 0, None)
