"""`linc serve`."""

import gc
import signal
from typing import TYPE_CHECKING, Annotated

import typer

from service.errors import InvalidInput, Overloaded

if TYPE_CHECKING:
    from service.settings import Settings

DRAIN_SECONDS = 25
# Longer than clients and proxies keep an idle connection, so that none is used just as it closes.
IDLE_CONNECTION_SECONDS = 75


def serve(
    host: str = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Serve any address and host without LINC_API_KEYS.")
    ] = False,
) -> None:
    """Start the service, after bringing its database up to date."""
    from service.cli.memory import return_freed_memory
    from service.settings import ANY_HOST, is_loopback

    settings = read_settings()
    if no_auth:
        settings.allowed_hosts = [ANY_HOST]
    elif not (settings.api_keys or is_loopback(host)):
        raise InvalidInput(
            "no_api_keys", f"To listen on {host}, set LINC_API_KEYS or pass --no-auth."
        )
    return_freed_memory()
    check_database(settings)

    import uvicorn

    from service.api.app import create_app
    from service.backends.factory import create_backend, create_embedder
    from service.telemetry import configure_logging

    configure_logging()
    # Models download on a thread of their own, which a KeyboardInterrupt would wait for.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    backend = create_backend(settings)
    embedder = create_embedder(settings)
    signal.signal(signal.SIGINT, handler)
    app = create_app(settings, backend, embedder)
    gc.freeze()  # what is loaded so far lives for good, so spare the collector from scanning it
    uvicorn.run(
        app,
        host=host,
        port=port,
        log_config=None,
        access_log=False,
        timeout_keep_alive=IDLE_CONNECTION_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )


def read_settings() -> "Settings":
    """Read the settings from the environment. An error names the first variable that is wrong."""
    from pydantic import ValidationError

    from service.settings import Settings

    try:
        return Settings()
    except ValidationError as error:
        mistake = error.errors()[0]
        detail = mistake["msg"].removeprefix("Value error, ") + "."
        if mistake["loc"]:
            variable = f"LINC_{mistake['loc'][0]}".upper()
            detail = f"{variable}: {detail}"
        raise InvalidInput("invalid_setting", detail) from error


def check_database(settings: "Settings") -> None:
    """Raise a readable error unless the database opens, and has room."""
    from sqlalchemy.exc import SQLAlchemyError

    from service.store.database import connect
    from service.store.outages import OutageWatch

    try:
        engine = connect(settings.database_url)
        OutageWatch(engine).check()
        engine.dispose()
    except (Overloaded, SQLAlchemyError, ValueError, OSError) as error:
        if isinstance(error, Overloaded) and error.code == "disk_full":
            raise
        reason = str(error.__cause__ if isinstance(error, Overloaded) else error).splitlines()[0]
        raise InvalidInput(
            "database_unavailable",
            f"The database cannot be opened: {reason}. Check LINC_DATABASE_URL.",
        ) from error
