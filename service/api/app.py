"""Puts the service together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer

from service.api import (
    audit,
    batches,
    calibrate,
    categories,
    examples,
    files,
    jobs,
    keys,
    labelling,
    pages,
    pool,
    predict,
    problems,
    status,
    tasks,
    transfer,
)
from service.api.dependencies import check_rights
from service.api.formats import decisions, models, systemone
from service.api.gate import RequestMiddleware
from service.api.keyring import Keyring
from service.backends.protocol import Backend, Embedder
from service.context import Context
from service.jobs import engine
from service.scratch import sweep_scratch
from service.settings import Settings
from service.store.database import migrate
from service.store.keys import KeyStore


def create_app(settings: Settings, backend: Backend, embedder: Embedder | None = None) -> FastAPI:
    """The caller owns the backend and the embedder, and closes them."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        context = app.state.context = Context(settings, backend, embedder)
        app.state.keyring = Keyring(KeyStore(context.engine))
        try:
            sweep_scratch()
            migrate(context.engine)
            async with engine.running(context):
                yield
        finally:
            await context.audit_buffer.flush()
            context.close()

    app = FastAPI(
        title="linc-gateway",
        summary="Calibrated text classifiers from a language model's log-probabilities.",
        version=version("linc-gateway"),
        lifespan=lifespan,
        dependencies=[Depends(check_rights)],
        responses=problems.DOCUMENTED,
        docs_url=None,  # its own page would load from another host
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
    )
    # The gate checks the key. This only puts it in the OpenAPI document.
    key = [Depends(HTTPBearer(auto_error=False))]
    own = (predict, calibrate, tasks, transfer, examples, files, batches, jobs, keys, status)
    for resource in (*own, pool, labelling, categories, audit, systemone, decisions, models):
        app.include_router(resource.router, dependencies=key)
    app.include_router(status.open_router)
    app.include_router(pages.router)
    problems.install(app)
    app.add_middleware(RequestMiddleware, settings=settings)
    return app
