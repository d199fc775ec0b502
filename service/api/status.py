"""Liveness, readiness, metrics, and who is calling."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from linc.schemas.access import Access
from service.api.dependencies import Caller, ServiceContext
from service.errors import BackendUnavailable, ServiceError
from service.store.database import DATABASE_OUTAGES
from service.tasks.audit import every_audit
from service.telemetry import show_audits

open_router = APIRouter(tags=["status"])
router = APIRouter(tags=["status"])

READY_SECONDS = 10
# Prometheus gives a scrape ten seconds by default.
AUDIT_SECONDS = 4


@open_router.get("/health")
async def health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@open_router.get("/ready")
async def ready(context: ServiceContext) -> dict[str, str]:
    """The database answers and has room, and the model answers."""
    await asyncio.to_thread(context.outages.check)
    try:
        await asyncio.wait_for(context.backend.check(), READY_SECONDS)
    except TimeoutError as error:
        raise BackendUnavailable("backend_timeout", "The model server is not answering.") from error
    except ServiceError as error:
        raise BackendUnavailable(error.code, error.detail) from error
    return {"status": "ready"}


@router.get("/me")
async def me(context: ServiceContext, caller: Caller) -> Access:
    """What the key that was sent may do."""
    return Access(keys_required=bool(context.settings.api_keys), key=caller)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(context: ServiceContext) -> Response:
    """This replica's Prometheus metrics. Those of audits are the same on every replica."""
    with suppress(TimeoutError, *DATABASE_OUTAGES):  # the last values stay
        show_audits(await asyncio.wait_for(every_audit(context), AUDIT_SECONDS))
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
