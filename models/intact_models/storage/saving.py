"""An estimator to a checkpoint, and back."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import TypeAdapter

import intact_models
from intact_models.answers.flags import Flags
from intact_models.answers.model import Model
from intact_models.answers.overlap import OverlapFlags, ScoreGrid
from intact_models.answers.patients import PatientIndex
from intact_models.answers.rarity import Rarity
from intact_models.data.schema import Schema
from intact_models.errors import CheckpointError
from intact_models.question.outcomes import OUTCOMES
from intact_models.question.question import MAX_ARMS, MAX_OUTCOMES, Arms, Question
from intact_models.storage.checkpoint import (
    Checkpoint,
    nested,
    pack,
    require,
    require_array,
    unpack,
    within,
)
from intact_models.storage.upgrades import upgrade_checkpoint
from intact_models.survival.timeline import Timeline

if TYPE_CHECKING:
    from intact_models.estimator import Estimator


def dump(estimator: "Estimator[Any]") -> Checkpoint:
    question, flags, patients = estimator.question_, estimator.flags_, estimator.patients_
    header = _describe(estimator.model_) | {
        "seed": int(estimator.seed),
        "schema": estimator.schema_.model_dump(mode="json"),
        "question": {
            "outcomes": [{"type": one.type, **asdict(one)} for one in question.outcomes],
            "arms": asdict(question.arms),
        },
        "metrics": estimator.metrics_,
    }
    parts = {"model": estimator.model_.to_arrays(), "rarity": flags.rarity._asdict()}
    parts |= {f"timeline{place}": own._asdict() for place, own in estimator.timelines_.items()}
    if flags.overlap is not None:
        parts |= {f"grid{arm}": asdict(own) for arm, own in enumerate(flags.overlap.grids, 1)}
        if (scorer := flags.overlap.scorer) is not estimator.model_:
            header["scorer"], parts["scorer"] = _describe(scorer), scorer.to_arrays()
    model = pack(header, nested(parts) | {"typical": estimator.typical_})
    return Checkpoint(model, None if patients is None else pack({}, patients.to_arrays()))


def restore(checkpoint: Checkpoint, wanted: "type[Estimator[Any]]") -> "Estimator[Any]":
    header, arrays = unpack(checkpoint.model)
    patients = None if checkpoint.patients is None else unpack(checkpoint.patients)[1]
    kind = intact_models.METHODS.get(header["method"])
    if kind is None or not issubclass(kind, wanted):
        message = f"The checkpoint's method, {header['method']}, is not {wanted.__name__}'s."
        raise CheckpointError(message)
    upgrade_checkpoint(header, arrays, patients)
    estimator, asked = kind(header["seed"], **header["options"]), header["question"]
    schema = Schema.model_validate(header["schema"])
    outcomes = [
        TypeAdapter(OUTCOMES[own.pop("type")]).validate_python(own) for own in asked["outcomes"]
    ]
    question = Question(tuple(outcomes), TypeAdapter(Arms).validate_python(asked["arms"]))
    require(0 < len(outcomes) <= MAX_OUTCOMES and 2 <= (arms := len(question.arms)) <= MAX_ARMS)
    timelines = {
        place: Timeline(**within(f"timeline{place}", arrays)).checked(len(own.measures) - 1, arms)
        for place, own in enumerate(outcomes)
        if own.horizon is not None
    }
    covariates, typical = len(schema.covariates), arrays["typical"]
    require_array(typical, "float64", (covariates,), -np.inf, np.inf)

    def load(part: str, described: dict[str, Any]) -> Model:
        own = intact_models.METHODS[described["method"]]
        options = own.Options(**described["options"])
        return own.Model.from_arrays(within(part, arrays), options, covariates, question)

    model, overlap = load("model", header), None
    if kind.has_score or "scorer" in header:
        scorer = load("scorer", header["scorer"]) if "scorer" in header else model
        grids = tuple(ScoreGrid(**within(f"grid{arm}", arrays)) for arm in range(1, arms))
        overlap = OverlapFlags(scorer, grids).checked(typical)
    estimator.model_, estimator.metrics_, estimator.typical_ = model, header["metrics"], typical
    estimator.flags_ = Flags(Rarity(**within("rarity", arrays)).checked(covariates), arms, overlap)
    index = None if patients is None else PatientIndex.from_arrays(patients, question, timelines)
    estimator.patients_, estimator.timelines_ = index, timelines
    estimator.schema_, estimator.question_ = schema, question
    return estimator


def _describe(model: Model) -> dict[str, Any]:
    return {"method": model.method, "options": model.options.model_dump(mode="json")}
