"""A batch's terms are fixed when it is submitted, so that equal rows get equal decisions."""

import asyncio
from collections.abc import Mapping
from typing import Any

from linc.schemas.pool import PoolBatchRequest
from linc.schemas.prediction import PredictOptions
from service.context import Context
from service.evidence.terms import Terms, serving_terms
from service.versions.cache import CachedVersion


async def batch_record(cached: CachedVersion, options: PredictOptions) -> dict[str, Any]:
    terms, version = (
        await serving_terms(cached, options, options.coverage, options.answer_with),
        cached.version,
    )
    about = {"labels": version.labels, "multi_label": version.multi_label}
    about |= {"student": True} if version.student else {}
    about |= {"target_precision": options.target_precision} if options.target_precision else {}
    of_pool = {"pool": True} if isinstance(options, PoolBatchRequest) else {}
    return terms.model_dump(mode="json") | about | of_pool


async def terms_of(context: Context, job: Mapping[str, Any]) -> Terms:
    if job["terms"] is None:  # submitted to the first release
        cached = await context.cache.load(job["task"], job["version"])
        record = await batch_record(cached, PredictOptions(**job["request"]))
        await asyncio.to_thread(context.jobs.keep_terms, job["id"], record)
        return Terms(**(await asyncio.to_thread(context.jobs.get, job["id"]))["terms"])
    return Terms(**job["terms"])


def shown_terms(job: Mapping[Any, Any]) -> dict[str, Any]:
    shown = {name: value for name, value in (job["terms"] or {}).items() if name != "policy"}
    return {"task": job["task"], "version": job["version"], **shown}
