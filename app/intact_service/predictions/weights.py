"""A patient's own weights, as a query gives them: one `weight.OUTCOME` for each outcome."""

from collections.abc import Iterable

from intact_service.datasets.table import quoted
from intact_service.predictions.resident import Weights
from intact_service.predictions.schemas import WEIGHT_PREFIX
from intact_service.problems import invalid

WEIGHTS_QUERY = {
    "name": "weights",
    "in": "query",
    "style": "form",
    "explode": True,
    "description": "For a model of several outcomes: the patient's own weights, as one "
    "`weight.OUTCOME` for each.",
    "schema": {"type": "object", "additionalProperties": {"type": "number"}},
    "example": {},
}


def read_weights(query: Iterable[tuple[str, str]]) -> Weights | None:
    weights = {}
    for name, text in query:
        if name.startswith(WEIGHT_PREFIX):
            if (outcome := name.removeprefix(WEIGHT_PREFIX)) in weights:
                raise invalid("repeated_field", name, f"{quoted(name)} is given more than once.")
            try:
                weights[outcome] = float(text)
            except ValueError:
                raise invalid(
                    "invalid_weights", name, f"{quoted(name)} must be a number."
                ) from None
    return weights or None
