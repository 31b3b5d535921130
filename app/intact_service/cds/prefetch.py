"""One patient's resources, as a request brought them. Nothing is ever fetched."""

from collections.abc import Iterable
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from intact_service.cds.fhir import Bundle, Outcome, Patient, Resource
from intact_service.cds.mapping import PATIENT
from intact_service.problems import Problem, from_validation, invalid

Kind = TypeVar("Kind", bound=Resource)
Parsed = TypeVar("Parsed", bound=BaseModel)


class Found(NamedTuple, Generic[Kind]):
    resources: list[Kind]
    complete: bool
    """False for one page of a longer result, or for a search that failed in part."""


class Prefetch:
    def __init__(
        self, given: dict[str, Any], needed: Iterable[str], patient_id: str | None
    ) -> None:
        if absent := [key for key in needed if key not in given or _is_outcome(given[key])]:
            message = (
                f"The prefetch lacks {', '.join(absent)}. This service calls no FHIR server: "
                "send every key that discovery lists, as null where there is no data."
            )
            raise Problem(412, "missing_prefetch", message, f"prefetch.{absent[0]}")
        if not patient_id:
            raise invalid("missing", "context.patientId", "The context needs a patientId.")
        self._given, self._patient_id = given, patient_id
        self.patient = next(iter(self.read(PATIENT, Patient).resources), Patient())

    def read(self, key: str, kind: type[Kind]) -> Found[Kind]:
        """The resources of one kind under a key, which holds a bundle, one of them, or null."""
        value, field = self._given[key], f"prefetch.{key}"
        if not value:
            return Found([], True)
        if _type(value) == kind.__name__:
            found = Found([parse(kind, value, field)], True)
        elif _type(value) == "Bundle":
            bundle = parse(Bundle, value, field)
            resources = [
                parse(kind, entry.resource, f"{field}.entry.{position}.resource")
                for position, entry in enumerate(bundle.entry)
                if _type(entry.resource) == kind.__name__
            ]
            found = Found(resources, _is_whole(bundle, field))
        else:
            message = f"{field} must be a FHIR {kind.__name__}, a Bundle of them, or null."
            raise invalid("wrong_resource", field, message)
        for resource in found.resources:
            owner = resource.id if isinstance(resource, Patient) else resource.subject.id
            if owner not in (None, self._patient_id):
                message = f"{field} has data of another patient than context.patientId."
                raise invalid("wrong_patient", field, message)
        return found


def parse(kind: type[Parsed], value: Any, field: str) -> Parsed:
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        raise from_validation(error, field) from None


def _is_whole(bundle: Bundle, field: str) -> bool:
    """A search may add OperationOutcomes to its matches, to warn or to tell of a failure."""
    notes = [parse(Outcome, e.resource, field) for e in bundle.entry if _is_outcome(e.resource)]
    if any(issue.severity in ("error", "fatal") for note in notes for issue in note.issue):
        return False
    more = any(link.relation == "next" for link in bundle.link)
    return not more and bundle.total <= len(bundle.entry) - len(notes)


def _type(resource: Any) -> Any:
    return resource.get("resourceType") if isinstance(resource, dict) else None


def _is_outcome(value: Any) -> bool:
    """A record system may send the error of a query in place of its result."""
    return bool(_type(value) == "OperationOutcome")
