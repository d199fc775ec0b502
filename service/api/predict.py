"""POST /predict and POST /tasks/{task}/evaluate."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Response
from pydantic_core import to_json

from linc.schemas.prediction import EvaluateRequest, Evaluation, Predictions, PredictRequest
from service.api.bodies import JsonRoute
from service.api.dependencies import MAY_BE_A_JOB, ServiceContext, TaskInPath, Work
from service.serving.predict import predict as predict_rows

router = APIRouter(route_class=JsonRoute, tags=["classify"])

PREDICT_EXAMPLE = {"task": "reviews", "inputs": ["I loved it.", {"id": "t7", "text": "Too long."}]}
EVALUATE_EXAMPLE = {
    "examples": [
        {"text": "A delight.", "label": "positive"},
        {"text": "Clumsy and slow.", "label": "negative"},
    ]
}


@router.post("/predict", response_model=Predictions)
async def predict(
    body: Annotated[PredictRequest, Body(examples=[PREDICT_EXAMPLE])], context: ServiceContext
) -> Response:
    """Calibrated labels, in the order of the inputs."""
    answer = await predict_rows(context, body, body.inputs, neighbours=body.neighbours)
    return Response(to_json(answer), media_type="application/json")


@router.post("/tasks/{task}/evaluate", response_model=Evaluation, responses=MAY_BE_A_JOB)
async def evaluate(
    task: TaskInPath,
    body: Annotated[EvaluateRequest, Body(examples=[EVALUATE_EXAMPLE])],
    work: Work,
) -> Any:
    """Test a version on fresh labelled rows. Its guarantees then rest on them."""
    return await work.run("evaluate", task, body)
