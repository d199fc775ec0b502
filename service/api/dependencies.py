"""What handlers ask for in their signatures."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Header, Path, Query, Request, Response
from pydantic import BaseModel

from linc.schemas.common import TASK_PATTERN
from linc.schemas.jobs import Job, JobKind
from linc.schemas.keys import Key
from service.api import rights
from service.backends.protocol import is_bulk_work
from service.context import Context
from service.jobs import follow, submit
from service.jobs.operations import OPERATIONS
from service.tasks.manage import get_version


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


async def _caller(request: Request) -> Key | None:
    return rights.scoped_key(request)


async def check_rights(request: Request) -> None:
    rights.check_route(request)


ID_PATTERN = r"^[\w-]{1,64}$"

ServiceContext = Annotated[Context, Depends(_context)]
Caller = Annotated[Key | None, Depends(_caller)]  # None may do everything
TaskInPath = Annotated[str, Path(pattern=TASK_PATTERN, examples=["reviews"])]
VersionInPath = Annotated[int, Path(ge=1, le=2**31 - 1, examples=[1])]
PageSize = Annotated[int, Query(ge=1, le=1000)]
IdempotencyKey = Annotated[
    str | None,
    Header(max_length=255, description="A retry with the same key gets the first call's result."),
]
MAY_BE_A_JOB: dict[int | str, dict[str, Any]] = {
    202: {"model": Job, "description": "With `Prefer: respond-async`: the job."}
}


def accepted(request: Request, job: Job) -> Response:
    location = f"{request.scope.get('root_path', '')}/jobs/{job.id}"
    return Response(job.model_dump_json(), 202, {"Location": location}, "application/json")


@dataclass
class LongWork:
    """Runs a request at once, or as a job where its headers call for one."""

    request: Request
    context: Context
    in_background: bool
    key: str | None

    async def run(self, kind: JobKind, task: str, body: BaseModel) -> Any:
        operation, context = OPERATIONS[kind], self.context
        if not self.in_background and not self.key:
            token = is_bulk_work.set(True)
            try:
                result = await operation.run(context, task, body, None, None)
            finally:
                is_bulk_work.reset(token)
            return await get_version(context, task, result) if operation.makes_version else result

        if self.in_background:
            await operation.check(context, task, body)
        job = await submit.submit_request(
            self.context, kind, task, body, self.key, patient=self.in_background
        )
        if self.in_background:
            return accepted(self.request, job)
        return await follow.wait_for(self.context, job)


async def _long_work(
    request: Request,
    context: ServiceContext,
    prefer: Annotated[str | None, Header(description="`respond-async` for a job.")] = None,
    idempotency_key: IdempotencyKey = None,
) -> LongWork:
    return LongWork(request, context, "respond-async" in (prefer or "").lower(), idempotency_key)


Work = Annotated[LongWork, Depends(_long_work)]
