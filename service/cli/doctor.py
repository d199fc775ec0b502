"""`linc doctor`."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial

import typer

from linc.client import Client, LincError
from service.cli.output import AsJson, print_json, results
from service.cli.serve import check_database, read_settings
from service.errors import ServiceError

Finding = tuple[str, str | None]  # what was checked, and what is wrong with it


def doctor(as_json: AsJson = False) -> None:
    """Check the service, its database, its backend and each task's model, and say what to mend."""
    with Client(timeout=300) as client:
        findings = list(_examine(client))
    if as_json:
        print_json([{"check": name, "ok": not fault, "detail": fault} for name, fault in findings])
    else:
        for name, fault in findings:
            results.print(f"FAIL  {name}: {fault}" if fault else f"ok    {name}", soft_wrap=True)
    if any(fault for _, fault in findings):
        raise typer.Exit(1)


def _fault(check: Callable[[], object]) -> str | None:
    """Run a check, and return its error's message, or None if it passes."""
    try:
        check()
    except (LincError, ServiceError) as error:
        return error.detail
    return None


def _examine(client: Client) -> Iterator[Finding]:
    """Run the checks in order, and stop at a failure that the later ones depend on."""
    fault = _fault(partial(client.request, "GET", "/health"))
    yield "service", fault
    if fault:
        yield from _examine_settings()
        return

    fault = _fault(partial(client.request, "GET", "/ready"))
    yield "database, backend and model", fault
    if fault:
        return

    fault = _fault(client.tasks)
    yield "key (LINC_API_KEY)", fault
    if fault:
        return

    for task in client.tasks():
        if task.active_version:
            yield f"task {task.task}", _fault(partial(client.predict, task.task, []))


def _examine_settings() -> Iterator[Finding]:
    """Check whether a service could start with the settings in this environment."""
    fault = _fault(read_settings)
    yield "settings", fault
    if not fault:
        yield "database", _fault(lambda: check_database(read_settings()))
        yield "backend and model", _fault(lambda: asyncio.run(_check_backend()))


async def _check_backend() -> None:
    from service.backends.factory import create_backend, create_embedder

    settings = read_settings()
    backend = create_backend(settings)
    embedder = create_embedder(settings)
    try:
        await backend.check()
        if embedder:
            await embedder.embed(["a check"])
    finally:
        await backend.aclose()
        if embedder:
            await embedder.aclose()
