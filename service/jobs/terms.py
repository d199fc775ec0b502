"""A batch's terms are fixed before its first result, so that equal rows get equal decisions."""

from collections.abc import Mapping
from typing import Any

from linc.schemas.common import MAX_NAME_CHARACTERS
from linc.schemas.pool import PoolBatchRequest
from linc.schemas.prediction import PredictOptions
from service.evidence.rules import Goals
from service.versions.cache import CachedVersion

# It is in the terms until the batch's rows have been compared with the promise's sample.
UNJUDGED = "unjudged"
NOT_SHOWN = {"policy", "parent_policy", UNJUDGED}


async def batch_terms(cached: CachedVersion, options: PredictOptions) -> dict[str, Any]:
    """The batch's decision rules, and what it takes to lay out its results."""
    rules = await cached.assessment.remembered_rules(Goals.of(options))
    terms = rules.model_dump(mode="json")
    terms |= {"labels": cached.version.labels, "multi_label": cached.version.multi_label}
    if rules.promises_anything:
        terms[UNJUDGED] = True
    if cached.version.student:
        terms["student"] = True
    if cached.version.parents:
        terms["parents"] = True
    if options.target_precision:
        terms["target_precision"] = options.target_precision
    if filename := getattr(options, "filename", None):
        terms["filename"] = filename[-MAX_NAME_CHARACTERS:]
    if isinstance(options, PoolBatchRequest):
        terms["pool"] = True
    return terms


def shown_terms(job: Mapping[Any, Any]) -> dict[str, Any]:
    shown = {name: value for name, value in (job["terms"] or {}).items() if name not in NOT_SHOWN}
    return {"task": job["task"], "version": job["version"], **shown}
