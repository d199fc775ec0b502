"""The workbench and the API reference. They hold no data, so they need no key."""

from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import HTMLResponse
from starlette.staticfiles import StaticFiles

from service.web.page import render_page

router = APIRouter(include_in_schema=False)

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
)
# With trusted types and no policy for them, the browser refuses to make markup of any string.
WORKBENCH_POLICY = (
    POLICY + "img-src 'self'; require-trusted-types-for 'script'; trusted-types 'none'"
)
REFERENCE_POLICY = POLICY + "img-src 'self' data:"
# Asked for again each time, so that an upgrade never mixes old modules with new.
HEADERS = {
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def _page(request: Request, name: str, policy: str) -> Response:
    headers = HEADERS | {"Content-Security-Policy": policy}
    return HTMLResponse(render_page(name, request.scope["root_path"]), headers=headers)


async def _file(request: Request, folder: object, path: str) -> Response:
    response = await StaticFiles(directory=str(folder)).get_response(path, request.scope)
    response.headers.update(HEADERS)
    return response


@router.get("/")
async def workbench(request: Request) -> Response:
    return _page(request, "workbench.html", WORKBENCH_POLICY)


@router.get("/docs")
async def reference(request: Request) -> Response:
    return _page(request, "reference.html", REFERENCE_POLICY)


@router.get("/static/examples/{name}.csv")
async def example(request: Request, name: str) -> Response:
    return await _file(request, files("linc_examples"), f"{name}.csv")


@router.get("/static/swagger/{name}")
async def swagger(request: Request, name: Annotated[str, Path(pattern="^swagger-ui")]) -> Response:
    return await _file(request, files("fastapi_swagger.resources"), name)


@router.get("/static/{path:path}")
async def asset(request: Request, path: str) -> Response:
    return await _file(request, files("service.web") / "static", path)
