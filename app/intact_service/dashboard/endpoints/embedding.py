"""The compact patient page. A frame in another site gets no cookie, so its address has a token."""

import asyncio
from collections import Counter
from datetime import datetime, timedelta

from fastapi import Response
from pydantic import BaseModel, ConfigDict, Field

from intact_service.access.keys import Caller
from intact_service.dashboard.endpoints.patients import show
from intact_service.dashboard.endpoints.routing import PageRequest, PageRoute, page_router
from intact_service.dashboard.patient import PatientPage
from intact_service.problems import Problem, invalid
from intact_service.registry.endpoints import ModelRef
from intact_service.registry.versions import resolve
from intact_service.web.requests import ApiRequest
from intact_service.web.routing import api_router, needs


class EmbedRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    seconds: int = Field(600, ge=1, le=3600, description="How long the token lasts.")


class EmbedToken(BaseModel):
    model: str = Field(examples=["demo:1"])
    path: str = Field(description="The page's address on this host. It holds the token.")
    expires_at: datetime


class EmbeddedRoute(PageRoute):
    async def identify(self, request: PageRequest) -> None:
        grant = await request.service.tokens.check("embed", request.path_params["token"])
        request.caller = Caller(grant.caller.key_id, frozenset({"predict"}))
        request.embedded_model = grant.model or ""

    def check_form(self, request: PageRequest) -> None:
        """No cookie counts here, so there is nothing to forge."""

    def framed_by(self, request: PageRequest) -> tuple[str, ...]:
        return request.service.settings.embed_origins

    def refuse(self, request: PageRequest, problem: Problem) -> Response:
        return request.page("embedded_error", problem.status, problem=problem)


api, router = api_router("predictions"), page_router(EmbeddedRoute)


@api.post("/models/{ref}/embed-tokens", status_code=201, openapi_extra=needs("predict"))
def create_embed_token(request: ApiRequest, ref: ModelRef, body: EmbedRequest) -> EmbedToken:
    """A short-lived address of the compact patient page, for the version that `ref` means now."""
    service = request.service
    if not service.settings.embed_origins:
        message = "No site may embed pages yet. List those that may in INTACT_EMBED_ORIGINS."
        raise Problem(409, "embedding_off", message)
    model, lifetime = resolve(service.db, ref).model, timedelta(seconds=body.seconds)
    token, end = service.tokens.issue("embed", request.caller, lifetime, model)
    path = f"{service.settings.root_path}/embed/{token}"
    return EmbedToken(model=model, path=path, expires_at=end)


@router.api_route("/embed/{token}", methods=["GET", "POST"])
async def embedded_page(request: PageRequest) -> Response:
    service, caller = request.service, request.caller
    page = await asyncio.to_thread(PatientPage.blank, service, request.embedded_model)
    resident = await service.models.get(request.embedded_model)
    if request.method == "POST":
        await asyncio.to_thread(page.estimate, resident, caller, request.fields)
    else:
        weights = [entry.parameter for entry in page.weight_entries]
        for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
            if count > 1 and (resident.has_covariate(name) or name in weights):
                raise invalid("repeated_field", name, f"'{name}' is given more than once.")
        await asyncio.to_thread(page.prefill, resident, caller, request.query_params)
    return await show(request, "embedded", page)
