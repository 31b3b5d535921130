import asyncio
from typing import Any

from fastapi import Response

from intact_models import Report
from intact_service.dashboard.curves import study_charts
from intact_service.dashboard.endpoints.routing import Offset, PageRequest, go_to, page_router
from intact_service.dashboard.overview import forests
from intact_service.dashboard.regime import draw_regime, regime_choices
from intact_service.dashboard.report_charts import baseline_rows, report_plots, training_plots
from intact_service.problems import not_found
from intact_service.registry import versions
from intact_service.registry.endpoints import ANY_READER, Name
from intact_service.registry.refs import CURRENT
from intact_service.service import Service
from intact_service.storage.paging import Paging
from intact_service.web.routing import needs
from intact_service.wording.answers import Wording
from intact_service.wording.averages import all_assumptions
from intact_service.wording.studies import StudyWording

router = page_router()

ROWS_SHOWN = 25
VERSIONS_SHOWN = 4


@router.get("/", openapi_extra=ANY_READER)
def models_page(request: PageRequest, offset: Offset = 0) -> Response:
    paging = Paging(limit=ROWS_SHOWN, offset=offset)
    page = versions.current_versions(request.service.db, paging)
    return request.page("models", page=page, paging=paging)


@router.get("/models/{ref}", openapi_extra=ANY_READER)
def model_page(request: PageRequest, ref: str) -> Response:
    return go_to(f"/models/{versions.resolve(request.service.db, ref).model}/report")


@router.get("/models/{name}/versions", openapi_extra=ANY_READER)
def versions_page(request: PageRequest, name: Name, offset: Offset = 0) -> Response:
    """The current version beside a page of the others."""
    service = request.service
    current = versions.get_version(service.db, name)
    paging = Paging(limit=VERSIONS_SHOWN, offset=offset)
    page = versions.list_versions(service.db, name, paging)
    others = [v.model for v in page.items if v.model != current.model]
    compared = [
        (version, service.reports.find(version.model), StudyWording(version.study))
        for version in (current, *(versions.get_version(service.db, model) for model in others))
    ]
    return request.page(
        "versions",
        version=current,
        compared=compared,
        previous=service.aliases.previous(name, CURRENT),
        page=page,
        paging=paging,
    )


@router.post("/models/{name}/promote/{version}", openapi_extra=needs("train"))
def promote(request: PageRequest, name: Name, version: int) -> Response:
    request.service.aliases.point(name, CURRENT, version)
    return go_to(f"/models/{name}/versions")


@router.post("/models/{name}/roll-back", openapi_extra=needs("train"))
def roll_back(request: PageRequest, name: Name) -> Response:
    request.service.aliases.roll_back(name, CURRENT)
    return go_to(f"/models/{name}/versions")


@router.get("/models/{ref}/report", openapi_extra=ANY_READER)
async def report_page(
    request: PageRequest, ref: str, x: str = "", y: str = "", evaluation: str = "", part: int = 0
) -> Response:
    """With several arms or outcomes it is a summary, and `part` numbers a comparison from 1."""
    service, caller = request.service, request.caller
    if evaluation:
        caller.require("train")
    version = await asyncio.to_thread(versions.get_version, service.db, ref)
    resident = await service.models.get(version.model) if "predict" in caller.scopes else None

    def respond() -> Response:
        whole, study = _report(service, version.model, evaluation), StudyWording(version.study)
        shared: dict[str, Any] = {"version": version, "evaluation": evaluation, "study": study}
        if not 0 <= part <= len(whole.parts):
            raise not_found("This report has no such part.")
        if study.several and not part:
            drawn, assumptions = forests(whole, study), all_assumptions(whole)
            return request.page(
                "report/overview", report=whole, forests=drawn, assumptions=assumptions, **shared
            )
        report = whole.parts[max(part - 1, 0)]
        design = version.study.part(report.outcome, report.arm) if study.several else version.study
        words = Wording(design, study.arms)
        return request.page(
            "report/page",
            **shared,
            report=report,
            part=part if study.several else 0,
            design=design,
            assumptions=report.assumptions,
            words=words,
            plots=report_plots(report, words),
            study_charts=study_charts(report, words),
            baseline=baseline_rows(report),
            training_plots=training_plots(report),
            regime=resident and draw_regime(resident, report, caller, x, y),
            choices=resident and regime_choices(resident, report),
        )

    return await asyncio.to_thread(respond)


def _report(service: Service, model: str, evaluation: str) -> Report:
    if not evaluation:
        return service.reports.get(model)
    if (report := service.reports.evaluation(model, evaluation).report) is None:
        raise not_found("This evaluation has no report.")
    return report
