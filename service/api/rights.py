"""What a scoped key may do. A route that is not named here is closed to every one of them."""

from collections.abc import Iterable
from typing import Any

from fastapi import Request

from linc.schemas.keys import Key, KeyRole
from service.errors import Forbidden, NotFound
from service.serving.decide import BARE_MODEL, task_and_version

Roles = tuple[KeyRole, ...]

MANAGE: Roles = ("manage",)
PREDICT: Roles = ("predict", "manage")
LABEL: Roles = ("label", "manage")
EVERY_ROLE: Roles = ("predict", "label", "manage")

# A `task` in the path, the query or the JSON body is checked against the key's tasks. A route
# that finds its task in another way, or that lists, must ask for the `Caller` and check it.
ROUTES: dict[str, Roles] = {
    "POST /predict": PREDICT,
    "POST /batches": PREDICT,
    "POST /v1/systemone": PREDICT,
    "POST /v1/decisions": PREDICT,
    "GET /v1/models": PREDICT,
    "POST /calibrate": MANAGE,
    "POST /files/preview": PREDICT,
    "POST /files/examples": MANAGE,
    "GET /me": EVERY_ROLE,
    "GET /tasks": EVERY_ROLE,
    "GET /tasks/{task}": EVERY_ROLE,
    "DELETE /tasks/{task}": MANAGE,
    "PUT /tasks/{task}/active": MANAGE,
    "PUT /tasks/{task}/target": MANAGE,
    "GET /tasks/{task}/compare": MANAGE,
    "POST /tasks/{task}/evaluate": MANAGE,
    "GET /tasks/{task}/examples": MANAGE,
    "POST /tasks/{task}/examples": MANAGE,
    "DELETE /tasks/{task}/examples/{id}": MANAGE,
    "GET /tasks/{task}/export": MANAGE,
    "POST /tasks/{task}/import": MANAGE,
    "GET /tasks/{task}/versions/{n}": MANAGE,
    "DELETE /tasks/{task}/versions/{n}": MANAGE,
    "GET /tasks/{task}/versions/{n}/findings": MANAGE,
    "GET /tasks/{task}/versions/{n}/labels": EVERY_ROLE,
    "GET /tasks/{task}/versions/{n}/parameters": MANAGE,
    "GET /tasks/{task}/versions/{n}/report": MANAGE,
    "GET /tasks/{task}/versions/{n}/student": MANAGE,
    "POST /tasks/{task}/pool": MANAGE,
    "GET /tasks/{task}/pool": LABEL,
    "GET /tasks/{task}/pool/file": MANAGE,
    "DELETE /tasks/{task}/pool": MANAGE,
    "DELETE /tasks/{task}/pool/{id}": MANAGE,
    "POST /tasks/{task}/queue": LABEL,
    "POST /tasks/{task}/answers": LABEL,
    "DELETE /tasks/{task}/answers/{id}": LABEL,
    "GET /tasks/{task}/progress": LABEL,
    "GET /tasks/{task}/agreement": MANAGE,
    "GET /tasks/{task}/audit": LABEL,
    "PUT /tasks/{task}/audit": MANAGE,
    "DELETE /tasks/{task}/audit": MANAGE,
    "POST /tasks/{task}/fit": MANAGE,
    "POST /tasks/{task}/distill": MANAGE,
    "POST /tasks/{task}/discover": MANAGE,
    "POST /tasks/{task}/shares": MANAGE,
    "GET /tasks/{task}/shares/file": MANAGE,
    "GET /jobs": EVERY_ROLE,
    "GET /jobs/{id}": EVERY_ROLE,
    "DELETE /jobs/{id}": EVERY_ROLE,
    "GET /jobs/{id}/results": EVERY_ROLE,
    "GET /jobs/{id}/file": EVERY_ROLE,
    "DELETE /jobs/{id}/file": EVERY_ROLE,
}
# These show stored rows, on whichever route they are sent.
OPTIONS: dict[str, Roles] = {"neighbours": MANAGE, "pool": MANAGE}
SWITCHED_OFF = (None, 0, "0", "false")


def scoped_key(request: Request) -> Key | None:
    """None for a caller who may do everything."""
    key: Key | None = request.scope["scoped_key"]
    return key


def check_route(request: Request) -> None:
    if key := scoped_key(request):
        if "task" in request.path_params:
            check_task(key, request.path_params["task"])
        route = f"{request.method} {request.scope['route'].path_format}"
        _check_role(key, ROUTES.get(route, ()), route)
        check_fields(key, request.query_params.multi_items())


def check_fields(key: Key | None, fields: Iterable[tuple[str, Any]]) -> None:
    if key:
        for name, value in fields:
            if name == "task" and isinstance(value, str):  # any other type fails validation
                check_task(key, value)
            elif name in OPTIONS and value not in SWITCHED_OFF:
                _check_role(key, OPTIONS[name], f"`{name}`")


def check_task(key: Key | None, task: str) -> None:
    """The answer is the same whether or not the task exists."""
    if key and task not in key.tasks:
        raise NotFound(
            "unknown_task", f"This key opens no task {task[:80]!r}. GET /tasks lists its own."
        )


def check_model(key: Key | None, model: str) -> None:
    """`model` as the decision formats take it."""
    if key:
        if model == BARE_MODEL:
            raise Forbidden("forbidden", "This key opens only its tasks. Name one as `model`.")
        check_task(key, task_and_version(model)[0])


def _check_role(key: Key, roles: Roles, what: str) -> None:
    if key.role not in roles:
        needed = f"a {' or '.join(roles)} key" if roles else "one of LINC_API_KEYS"
        raise Forbidden("forbidden", f"{what} needs {needed}, and this is a {key.role} key.")
