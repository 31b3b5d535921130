from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from intact_models import Schema, upgrade_schema
from intact_service.registry.design import OutcomeDesign as OutcomeDesign
from intact_service.registry.design import StudyDesign as StudyDesign


class Origin(BaseModel):
    """What an imported version was on the server that exported it."""

    model: str = Field(examples=["demo:4"])
    job_id: str | None
    created_at: datetime


class VersionSummary(BaseModel):
    model: str = Field(examples=["demo:1"])
    name: str = Field(examples=["demo"])
    version: int = Field(examples=[1])
    aliases: list[str] = Field(examples=[["current"]])
    method: str = Field(examples=["intact_vae"])
    description: str
    created_at: datetime


class Version(VersionSummary):
    """A trained model. It changes only in its aliases, and when its patients are purged."""

    study: StudyDesign
    input_schema: Annotated[Schema, BeforeValidator(upgrade_schema)]
    options: dict[str, Any]
    seed: int
    metrics: dict[str, Any]
    warnings: list[str]
    has_patients: bool = Field(description="Whether it holds what comes from single patients.")
    job_id: str | None = Field(description="Null for an imported version.")
    imported_from: Origin | None
    dataset_id: str
    data_hash: str = Field(description="SHA-256 of the values that the fit read.")
    code_version: str


class AliasRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int = Field(ge=1, lt=10**9, examples=[2])


class Alias(BaseModel):
    name: str = Field(examples=["demo"])
    alias: str = Field(examples=["current"])
    version: int = Field(examples=[2])
    history: list[int] = Field(description="Earlier versions; a rollback goes to the last.")
    updated_at: datetime
