"""A patient's values and id travel in the body, so that no browser's history keeps them."""

import asyncio

from fastapi import Response

from intact_models import DataError
from intact_service.dashboard.endpoints.routing import PageRequest, page_router
from intact_service.dashboard.patient import PatientPage
from intact_service.problems import Problem
from intact_service.web.errors import as_problem
from intact_service.web.routing import needs

router = page_router()


@router.api_route("/models/{ref}/patient", methods=["GET", "POST"], openapi_extra=needs("predict"))
async def patient_page(request: PageRequest, ref: str) -> Response:
    page = await asyncio.to_thread(PatientPage.blank, request.service, ref)
    if request.method == "POST":
        resident = await request.service.models.get(page.version.model)
        await asyncio.to_thread(page.estimate, resident, request.caller, request.fields)
    return await show(request, "patient", page)


@router.api_route("/models/{ref}/look-up", methods=["GET", "POST"], openapi_extra=needs("cohort"))
async def look_up_page(request: PageRequest, ref: str) -> Response:
    page = await asyncio.to_thread(PatientPage.blank, request.service, ref)
    if request.method == "POST":
        page.patient_id = request.fields.get("patient_id", "").strip()
        page.weigh(request.fields)
        try:
            if not page.marked:
                page.answer = await request.service.models.look_up(
                    page.version.model,
                    page.patient_id,
                    request.caller,
                    curves=page.has_curves,
                    weights=page.weights,
                )
        except (Problem, DataError) as error:
            page.problems = [str(as_problem(error))]
    return await show(request, "look_up", page)


async def show(request: PageRequest, template: str, page: PatientPage) -> Response:
    refused = page.problems or page.marked
    values = {"page": page, "version": page.version, "words": page.words}
    return await asyncio.to_thread(request.page, template, 422 if refused else 200, **values)
