"""The parts of FHIR R4 resources that are read. Every other element is ignored."""

import calendar
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, PlainValidator, StrictBool, StrictFloat, StrictInt
from pydantic.alias_generators import to_camel

UCUM = "http://unitsofmeasure.org"
_DATE = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?")


class Span(NamedTuple):
    """A FHIR date may be only a year or a month. It stands for any time from `first` to `last`."""

    first: datetime
    last: datetime
    label: str


def _span(text: Any) -> Span:
    with suppress(ValueError, TypeError, OverflowError):  # their messages would repeat the value
        if match := _DATE.fullmatch(text):
            year, month, day = match.groups()
            first = datetime(int(year), int(month or 1), int(day or 1), tzinfo=UTC)
            last_month = int(month or 12)
            last_day = int(day or calendar.monthrange(first.year, last_month)[1])
            return Span(first, datetime(first.year, last_month, last_day, 23, 59, tzinfo=UTC), text)
        moment = datetime.fromisoformat(text)
        utc = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        return Span(utc, utc, moment.date().isoformat())
    raise ValueError("must be a FHIR date, such as 2024-05-31 or 2024-05-31T09:30:00Z")


Time = Annotated[Span, PlainValidator(_span)]


class Element(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, allow_inf_nan=False)


class Coding(Element):
    system: str = ""
    code: str = ""


class Concept(Element):
    coding: tuple[Coding, ...] = ()

    @property
    def codes(self) -> set[str]:
        return {f"{coding.system}|{coding.code}" for coding in self.coding}

    def has(self, codes: Iterable[str]) -> bool:
        return not self.codes.isdisjoint(codes)

    def says(self, *words: str) -> bool:
        """For a status, whose code system is fixed."""
        return any(coding.code in words for coding in self.coding)


class Quantity(Element):
    value: StrictFloat | None = None
    comparator: str | None = None
    unit: str | None = None
    system: str = UCUM
    code: str | None = None

    @property
    def stated_unit(self) -> str | None:
        return self.code if self.code and self.system == UCUM else self.unit


class Period(Element):
    start: Time | None = None
    end: Time | None = None


class Reference(Element):
    reference: str | None = None

    @property
    def id(self) -> str | None:
        """From `Patient/1`, a full or versioned URL, or `urn:uuid:…`. It is never followed."""
        return self.reference and re.split("[/:]", self.reference.partition("/_history/")[0])[-1]


class Resource(Element):
    id: str | None = None
    subject: Reference = Reference()
    modifier_extension: tuple[Any, ...] = ()
    """Any of these may change what the resource means, so one that has some is not relied on."""


class Patient(Resource):
    gender: str | None = None
    birth_date: Time | None = None
    deceased_boolean: StrictBool = False
    deceased_date_time: Time | None = None


class Result(Element):
    """An Observation's own code and value, or a component's."""

    code: Concept = Concept()
    value_quantity: Quantity | None = None
    value_integer: StrictInt | None = None
    value_codeable_concept: Concept = Concept()
    modifier_extension: tuple[Any, ...] = ()


class Observation(Resource, Result):
    status: str | None = None
    effective_date_time: Time | None = None
    effective_instant: Time | None = None
    effective_period: Period = Period()
    component: tuple[Result, ...] = ()

    @property
    def time(self) -> Span | None:
        period = self.effective_period
        return self.effective_date_time or self.effective_instant or period.end or period.start


class Condition(Resource):
    code: Concept = Concept()
    clinical_status: Concept = Concept()
    verification_status: Concept = Concept()


class Order(Resource):
    """A MedicationRequest, a ServiceRequest or another draft order."""

    code: Concept = Concept()
    medication_codeable_concept: Concept = Concept()
    medication_reference: Reference = Reference()
    contained: tuple[dict[str, Any], ...] = ()


class Issue(Element):
    severity: str | None = None


class Outcome(Element):
    """An OperationOutcome."""

    issue: tuple[Issue, ...] = ()


class Link(Element):
    relation: str | None = None


class Entry(Element):
    resource: dict[str, Any] | None = None


class Bundle(Element):
    link: tuple[Link, ...] = ()
    entry: tuple[Entry, ...] = ()
    total: int = 0
