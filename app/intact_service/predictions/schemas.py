"""The payloads. Answers are built as plain objects, so their classes here only document them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from intact_models import FLAGS, MAX_OUTCOMES, MEASURES, Verdict
from intact_service.datasets.options import ReadOptions
from intact_service.demo.cohort import NEW_PATIENT
from intact_service.predictions.resident import MAX_CURVES
from intact_service.problems import Fault

Interval = tuple[float, float]
Direction = Literal["higher", "lower", "unclear", "withheld"]
Format = Literal["csv", "parquet", "json"]
AS_UNSEEN = "With `prior`, training patients too are answered as unseen."
FAVOURED = "Only where the job gave `higher_is_better` for every outcome. It follows `verdict`."
WEIGHT_PREFIX = "weight."
WITH_CURVES = "Add each arm's risk over time. Only a model of a time to an event has curves."


class PredictRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    records: list[dict[str, Any]] = Field(
        fail_fast=True,
        description="Each has all of the model's covariates; null is a missing value.",
        examples=[[NEW_PATIENT]],
    )
    basis: Literal["prior"] | None = Field(None, description=AS_UNSEEN)
    contributions: bool = Field(False, description="Add each covariate's part in the effect.")
    curves: bool = Field(False, description=f"{WITH_CURVES} For up to {MAX_CURVES:,} records.")
    weights: dict[str, Annotated[float, Field(strict=True)]] | None = Field(
        None,
        max_length=MAX_OUTCOMES,
        description="For a model of several outcomes: the patient's own weight for each, by its "
        "name. They take the place of the job's, for every record.",
        examples=[None],
    )


class ScoreOptions(ReadOptions):
    format: Format = Field("csv", description="The format of the answer.")
    basis: Literal["prior"] | None = Field(None, description=AS_UNSEEN)

    @model_validator(mode="before")
    @classmethod
    def _without_weights(cls, query: dict[str, Any]) -> dict[str, Any]:
        """Their names are the model's own, so they are read apart."""
        return {name: own for name, own in query.items() if not name.startswith(WEIGHT_PREFIX)}


class Effect(BaseModel):
    """For a time to an event, these are of the risk by the horizon."""

    mu0: float = Field(description="The expected outcome without treatment.", examples=[-5.1])
    mu1: float = Field(description="The expected outcome with treatment.", examples=[-13.4])
    cate: float = Field(description="`mu1 - mu0`, in the outcome's units.", examples=[-8.3])
    cate_interval: Interval = Field(description="Low and high, at 95%.", examples=[[-9.9, -6.7]])


class Contributions(BaseModel):
    """`typical`, all of `covariates` and `own_outcome` add up to `cate`."""

    typical: float = Field(description="The effect for the report's `typical_patient`.")
    covariates: dict[str, float] = Field(description="What each adds by differing from theirs.")
    own_outcome: float = Field(description="What being a training patient adds; otherwise 0.")


class EstimateWithInterval(BaseModel):
    estimate: float = Field(examples=[1340])
    interval: Interval = Field(description="Low and high, at 95%.", examples=[[1270, 1410]])


class MeasureEstimates(BaseModel):
    """One measure of one outcome. Arms are keyed by their label, as text."""

    outcome: str = Field(examples=["days"])
    measure: str = Field(
        description=f"One of: {', '.join(MEASURES)}. The restricted mean is the time, up to the "
        "horizon, before the event or a competing one.",
        examples=["restricted_mean"],
    )
    horizon: float | None = Field(examples=[1826])
    arms: dict[str, EstimateWithInterval]
    effects: dict[str, EstimateWithInterval] = Field(description="Each arm less the control.")


class ArmCurve(BaseModel):
    estimate: list[float] = Field(description="The risk by each of `times`.")
    interval: list[Interval] = Field(description="Low and high at each time, at 95%.")


class Curve(BaseModel):
    """Each arm's risk over time. It ends at the horizon, in the risk that `estimates` gives."""

    outcome: str = Field(examples=["days"])
    measure: Literal["risk", "competing_risk"]
    times: list[float] = Field(description="In the outcome's unit.")
    arms: dict[str, ArmCurve]


class Answer(BaseModel):
    basis: Literal["prior", "posterior", "forest", "out_of_bag"]
    flags: list[str] = Field(description=f"Any of: {', '.join(FLAGS)}.", examples=[[]])
    flagged_values: dict[str, list[str]] | None = Field(
        None, description="The covariates behind each flag that is about a record's values."
    )
    verdict: Verdict = Field(
        description="What may be said of the outcome under treatment: `higher`, `lower`, "
        "`not_worthwhile` or `unclear`. With several arms or outcomes, whether one arm is best: "
        "`clear`, `trade_off` or `unclear`. It is `withheld` under `no_support`, and while a "
        "check that undermines the effect fails."
    )
    verdicts: dict[str, dict[str, Direction]] | None = Field(
        None,
        description="With several arms or outcomes: by outcome and arm, what the arm does to it.",
    )
    net_benefit: dict[str, EstimateWithInterval] | None = Field(
        None,
        description="With weights: each arm's weighted benefits less its harms, against the "
        "control. Higher is better.",
    )
    favoured_by: Literal["patient", "study_average"] = Field(
        description="Which estimate the verdict rests on: the patient's only where the model has "
        "been shown to beat one effect for all."
    )
    model_warnings: list[str] = Field(
        description="The model's failed checks, and with `evaluation_` before them, those of its "
        "evaluations.",
        examples=[[]],
    )
    curves: list[Curve] | None = Field(None, description="On request.")


class Prediction(Answer, Effect):
    """From a model of two arms. `mu0`, `mu1` and `cate` are of the primary outcome."""

    mu0_interval: Interval = Field(examples=[[-6.2, -4.0]])
    mu1_interval: Interval = Field(examples=[[-14.6, -12.2]])
    cate_se: float | None = Field(
        None, description="From a forest: the standard error. Unlike the interval, it omits bias."
    )
    favoured_arm: Literal["treated", "control", "uncertain"] | None = Field(
        None, description=FAVOURED
    )
    own_effect: float | None = Field(
        None,
        description="Beside a posterior answer: the effect given how this patient fared. It "
        "assumes that the arms share their noise, which no data can check.",
    )
    estimates: list[MeasureEstimates] | None = Field(
        None, description="Where the model has several measures. The first is that of `cate`."
    )
    contributions: Contributions | None = Field(None, description="On request.")
    prior: Effect | None = Field(
        None, description="Beside a posterior answer: the answer for an unseen patient."
    )


class ArmsPrediction(Answer):
    """From a model of over two arms."""

    estimates: list[MeasureEstimates] = Field(description="Every measure of every outcome.")
    favoured_arm: str | None = Field(
        None, description=f"An arm's label, or `uncertain`. {FAVOURED}"
    )
    flagged_arms: dict[str, list[str]] | None = Field(
        None, description="The arms behind `limited_overlap` and `no_support`."
    )


class ModelPrediction(Prediction):
    model: str = Field(examples=["demo:1"])


class ModelArmsPrediction(ArmsPrediction):
    model: str = Field(examples=["colon:1"])


class RefusedRecord(BaseModel):
    error: Fault


class Predictions(BaseModel):
    model: str = Field(examples=["demo:1"])
    predictions: list[Prediction | ArmsPrediction | RefusedRecord]
