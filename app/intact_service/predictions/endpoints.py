import tempfile
from collections import Counter
from functools import partial
from typing import IO, Annotated, Any

import orjson
from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from intact_service.datasets.endpoints import UPLOAD, uploaded_file
from intact_service.datasets.table import Columns
from intact_service.demo.cohort import NEW_PATIENT
from intact_service.predictions.resident import ResidentModel
from intact_service.predictions.schemas import (
    WITH_CURVES,
    Format,
    ModelArmsPrediction,
    ModelPrediction,
    Predictions,
    PredictRequest,
    ScoreOptions,
)
from intact_service.predictions.scoring import MEDIA_TYPES, score_file, write_table
from intact_service.predictions.weights import WEIGHTS_QUERY, read_weights
from intact_service.problems import invalid
from intact_service.registry.endpoints import ModelRef
from intact_service.web.downloads import from_file
from intact_service.web.requests import ApiRequest
from intact_service.web.routing import GuardedRoute, api_router, needs


class BatchRoute(GuardedRoute):
    records_setting = "max_batch_records"


router = api_router("predictions", BatchRoute)

INLINE_RECORDS = 16
"""So few are answered sooner than they could be handed to a thread."""
OPTIONS = {"basis": ("prior",), "contributions": ("true", "false"), "curves": ("true", "false")}
"""What a query may hold besides the record. A covariate of the same name comes first."""
RECORD_QUERY = {
    "name": "record",
    "in": "query",
    "style": "form",
    "explode": True,
    "description": "One parameter for each covariate; an empty one is a missing value.",
    "schema": {"type": "object", "additionalProperties": True},
    "example": NEW_PATIENT,
}
CURVES_QUERY = {
    "name": "curves",
    "in": "query",
    "description": WITH_CURVES,
    "schema": {"type": "boolean"},
}


@router.get(
    "/models/{ref}/effect",
    response_model=ModelPrediction | ModelArmsPrediction,
    openapi_extra=needs("predict") | {"parameters": [RECORD_QUERY, CURVES_QUERY, WEIGHTS_QUERY]},
)
async def effect(request: ApiRequest, ref: ModelRef) -> Response:
    """Answer one record. `basis=prior` answers a training patient as unseen.

    `contributions=true` adds each covariate's part in the effect.
    """
    resident = await request.service.models.get(ref)
    fields = request.query_params.multi_items()
    record = dict(fields)
    if len(record) < len(fields):
        for name, count in Counter(name for name, _ in fields).items():
            if count > 1 and (name in OPTIONS or resident.has_covariate(name)):
                raise invalid("repeated_field", name, f"'{name}' is given more than once.")
    prior = _option(resident, record, "basis") == "prior"
    curves = _option(resident, record, "curves") == "true"
    weights = None
    if resident.is_several:  # for other models these are further fields, which are ignored
        weights = read_weights(field for field in fields if not resident.has_covariate(field[0]))
    if _option(resident, record, "contributions") != "true":
        return _json(
            resident.answer_one(record, request.caller, prior, curves=curves, weights=weights)
        )
    explain = partial(resident.answer_one, contributions=True, curves=curves, weights=weights)
    return _json(await run_in_threadpool(explain, record, request.caller, prior))


@router.post("/models/{ref}/predict", response_model=Predictions, openapi_extra=needs("predict"))
async def predict(request: ApiRequest, ref: ModelRef, body: PredictRequest) -> Response:
    """Answer each record, in order. One that cannot be answered has an `error` in its place."""
    resident = await request.service.models.get(ref)

    def respond() -> Response:
        answers = resident.answer(
            body.records,
            request.caller,
            body.basis == "prior",
            body.contributions,
            body.curves,
            weights=body.weights,
        )
        return _json({"model": resident.model, "predictions": answers})

    quick = len(body.records) <= INLINE_RECORDS and not body.contributions
    return respond() if quick else await run_in_threadpool(respond)


@router.get(
    "/models/{ref}/patients/{patient_id:path}/effect",
    response_model=ModelPrediction | ModelArmsPrediction,
    openapi_extra=needs("cohort") | {"parameters": [WEIGHTS_QUERY]},
)
async def patient_effect(
    request: ApiRequest,
    ref: ModelRef,
    patient_id: str,
    curves: Annotated[bool, Query(description=WITH_CURVES)] = False,
) -> Response:
    """Answer a training patient, found by their value in the job's `id_column`."""
    models, weights = request.service.models, read_weights(request.query_params.multi_items())
    return _json(await models.look_up(ref, patient_id, request.caller, curves, weights=weights))


@router.post(
    "/models/{ref}/score",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
    openapi_extra=needs("predict") | {"requestBody": UPLOAD, "parameters": [WEIGHTS_QUERY]},
)
async def score(
    request: ApiRequest, ref: ModelRef, options: Annotated[ScoreOptions, Query()]
) -> Response:
    """Answer each row of a file, in any format that a data set may have. Nothing is stored.

    The rows come back in order, with their effects or with an `error` as further columns.
    """
    resident, settings = await request.service.models.get(ref), request.service.settings
    prior, weights = options.basis == "prior", read_weights(request.query_params.multi_items())

    def respond(file: IO[bytes]) -> Response:
        table = score_file(resident, file, request.caller, settings, options, prior, weights)
        return _download(table, options.format)

    async with uploaded_file(request) as upload:
        return await run_in_threadpool(respond, upload.file)


def _option(resident: ResidentModel, query: dict[str, str], name: str) -> str | None:
    if name not in query or resident.has_covariate(name):
        return None
    if (value := query[name].lower()) not in OPTIONS[name]:
        allowed = " or ".join(f"'{word}'" for word in OPTIONS[name])
        raise invalid("invalid_value", name, f"'{name}' must be {allowed}, or left out.")
    return value


def _download(table: Columns, format: Format) -> Response:
    file = tempfile.TemporaryFile()  # noqa: SIM115 - `from_file` closes it
    write_table(table, format, file)
    headers = {
        "Content-Disposition": f'attachment; filename="effects.{format}"',
        "Intact-Refused-Rows": str(table["error"].count()),
    }
    return from_file(file, headers, MEDIA_TYPES[format])


def _json(content: dict[str, Any]) -> Response:
    return Response(orjson.dumps(content), media_type="application/json")
