"""The kinds of long work. Each runs the same way at once, or as a job."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from linc.schemas.calibration import AddExamplesRequest, CalibrateRequest, DistillRequest
from linc.schemas.discovery import DiscoverRequest
from linc.schemas.jobs import JobKind
from linc.schemas.pool import FitRequest
from linc.schemas.prediction import EvaluateRequest
from linc.schemas.shares import SharesRequest
from service.context import Context
from service.evaluation.evaluate import evaluate
from service.fitting.distill import distill, rows_to_learn
from service.fitting.new_version import add_examples, calibrate, check_calibration, fit_pool
from service.pool.discover import described_groups, discover
from service.pool.grouping import column_named
from service.pool.listing import get_pool
from service.pool.shares import shares_of
from service.reading.reader import ReportProgress


@dataclass(frozen=True)
class Operation:
    request: type[BaseModel]
    # Given a job's id, it ends that job in the transaction that writes its result.
    run: Callable[[Context, str, Any, ReportProgress | None, str | None], Awaitable[Any]]
    # Refuses what it can before a job is made.
    check: Callable[[Context, str, Any], Awaitable[object]]
    makes_version: bool = True  # then `run` returns its number, and else the answer itself
    # Where the answer shows text, which may be erased, this makes it afresh from the job's result.
    described: Callable[[Context, str, dict[str, Any]], BaseModel] | None = None


async def _rows_are_usable(context: Context, task: str, request: CalibrateRequest) -> None:
    await asyncio.to_thread(check_calibration, request)


async def _task_exists(context: Context, task: str, request: object) -> None:
    await context.cache.state(task)


async def _version_exists(context: Context, task: str, request: EvaluateRequest) -> None:
    await context.cache.load(task, request.version)


async def _pool_exists(context: Context, task: str, request: object) -> None:
    await get_pool(context, task)


async def _column_exists(context: Context, task: str, request: SharesRequest) -> None:
    pool = await get_pool(context, task)
    if request.by is not None:
        column_named(pool, request.by)


OPERATIONS: dict[JobKind, Operation] = {
    "calibrate": Operation(CalibrateRequest, calibrate, _rows_are_usable),
    "examples": Operation(AddExamplesRequest, add_examples, _task_exists),
    "fit": Operation(FitRequest, fit_pool, _pool_exists),
    "distill": Operation(DistillRequest, distill, rows_to_learn),
    "evaluate": Operation(EvaluateRequest, evaluate, _version_exists, makes_version=False),
    "shares": Operation(SharesRequest, shares_of, _column_exists, makes_version=False),
    "discover": Operation(
        DiscoverRequest, discover, _pool_exists, makes_version=False, described=described_groups
    ),
}
