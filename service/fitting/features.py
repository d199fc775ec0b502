"""What a version says of its `feature_fields`."""

import numpy as np

from calibrators.metrics import accuracy_interval
from linc.schemas.calibration import FieldAccuracy
from linc.schemas.common import Notice
from service.evidence.outcomes import Outcomes
from service.fitting.inputs import FitInputs
from service.prompts.labels import listed


def field_accuracies(inputs: FitInputs, estimate: Outcomes | None) -> list[FieldAccuracy]:
    """Each field that holds labels beside the version, on the scored rows that have the field."""
    if estimate is None:
        return []
    fitted, place_of = inputs.rows.rows, inputs.rows.place_of_sampled
    numbers = estimate.facts["number"].tolist()
    rows = [fitted[place_of[x]].columns if x in place_of else {} for x in numbers]
    found = []
    for field in inputs.coding.label_fields:
        said = field.encode(rows).astype(bool)
        has_it = np.asarray(said.any(axis=1))
        if has_it.any():
            own = estimate.evidence[has_it]
            is_right = (said[has_it] & own.truth).any(axis=1)
            accuracy = float(np.average(is_right, weights=own.weights))
            scores = FieldAccuracy(
                field=field.name,
                rows=len(own),
                accuracy=accuracy,
                interval=accuracy_interval(accuracy, len(own)),
                version_accuracy=own.accuracy,
            )
            found.append(scores)
    return found


def unused_field_warnings(inputs: FitInputs) -> list[Notice]:
    used = {field.name for field in inputs.coding.categories}
    used |= {field.name for field in inputs.coding.numbers}
    unused = [name for name in inputs.draft.settings.feature_fields if name not in used]
    detail = (
        f"Nothing was learned from {listed(unused)}: the examples lack it, or it holds neither "
        "labels, numbers nor values that repeat."
    )
    remedy = "Check the name in `feature_fields`."
    return [Notice(code="unused_feature_fields", detail=detail, remedy=remedy)] if unused else []
