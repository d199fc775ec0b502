"""POST /calibrate."""

from typing import Annotated, Any

from fastapi import APIRouter, Body

from linc.schemas.calibration import CalibrateRequest, Calibration
from service.api.bodies import JsonRoute
from service.api.dependencies import MAY_BE_A_JOB, Work

router = APIRouter(route_class=JsonRoute, tags=["classify"])

EXAMPLE = {
    "task": "reviews",
    "examples": [
        {"text": "A warm, funny film.", "label": "positive"},
        {"text": "Dull from start to finish.", "label": "negative"},
        {"text": "The best thing I have seen this year.", "label": "positive"},
        {"text": "A waste of a good cast.", "label": "negative"},
        {"text": "Moving, and beautifully shot.", "label": "positive"},
        {"text": "I nearly fell asleep.", "label": "negative"},
    ],
}


@router.post("/calibrate", response_model=Calibration, responses=MAY_BE_A_JOB)
async def calibrate(body: Annotated[CalibrateRequest, Body(examples=[EXAMPLE])], work: Work) -> Any:
    """Make a new version of a task from labelled rows. Only `task` and `examples` are needed."""
    return await work.run("calibrate", body.task, body)
