"""The patient page: a form made from a model's schema, and the answer to it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import quote

from intact_models import Covariate, DataError, Report, Schema, VerdictRule, as_label
from intact_service.access.keys import Caller
from intact_service.dashboard.curves import Chart, patient_charts
from intact_service.dashboard.weights import WeightEntry, read_weights, weight_entries
from intact_service.predictions.resident import Answer, ResidentModel
from intact_service.registry.schemas import Version
from intact_service.registry.versions import get_version
from intact_service.service import Service
from intact_service.wording.answers import Wording
from intact_service.wording.choices import ChoiceWording
from intact_service.wording.studies import StudyWording

DRIVERS_SHOWN = 6


@dataclass
class Entry:
    """One covariate in the form."""

    covariate: Covariate
    options: tuple[str, ...]
    """Empty for a measurement."""
    typical: str
    value: str = ""
    error: str | None = None
    extrapolated: bool = False

    @property
    def key(self) -> str:
        """Quoted, since a browser rewrites the line ends in a field's name."""
        return f"x.{quote(self.covariate.name)}"

    def fill(self, value: str) -> None:
        self.value = value
        # On its own, since a whole record is told only its first fault.
        encoded = Schema(covariates=(self.covariate,)).encode_records(
            [{self.covariate.name: value}]
        )
        self.error = encoded.errors[0].message if encoded.errors else None
        if span := self.covariate.range:
            self.extrapolated = bool(
                ((encoded.values < span[0]) | (encoded.values > span[1])).any()
            )
        if self.error or not self.options:
            return
        if math.isnan(code := encoded.values[0, 0]):
            self.value = ""
        elif self.covariate.type != "numeric":
            self.value = self.options[int(code)]
        elif as_label(code) in self.options:
            self.value = as_label(code)
        else:
            self.error = f"'{self.covariate.name}' must be {' or '.join(self.options)}."


@dataclass
class PatientPage:
    version: Version
    report: Report | None
    entries: list[Entry]
    answer: Answer | None = None
    patient_id: str = ""
    problems: list[str] = field(default_factory=list)
    weights: dict[str, float] | None = None
    """The patient's own."""

    @classmethod
    def blank(cls, service: Service, ref: str) -> "PatientPage":
        version = get_version(service.db, ref)
        report = service.reports.find(version.model)
        typical = report.typical_patient if report else {}
        entries = [
            Entry(covariate, options_of(covariate, report), _text(typical.get(covariate.name, "")))
            for covariate in version.input_schema.covariates
        ]
        return cls(version, report, entries)

    @property
    def words(self) -> Wording:
        return self.study.primary

    @cached_property
    def study(self) -> StudyWording:
        return StudyWording(self.version.study)

    @cached_property
    def choice(self) -> ChoiceWording:
        """For the answer of a model with several arms or outcomes."""
        assert self.answer is not None
        rule = VerdictRule.of(self.report) if self.report else VerdictRule(None)
        return ChoiceWording(self.version.study, rule, self.answer, self.weights)

    @cached_property
    def weight_entries(self) -> list[WeightEntry]:
        return weight_entries(self.study) if self.report else []

    @property
    def marked(self) -> bool:
        """Whether a field has an error."""
        return any(e.error for e in self.entries) or any(e.error for e in self.weight_entries)

    def weigh(self, form: Mapping[str, str]) -> None:
        self.weights = read_weights(self.weight_entries, form)

    @property
    def has_curves(self) -> bool:
        return any(words.timing for words in self.study.outcomes.values())

    @property
    def charts(self) -> list[Chart]:
        assert self.answer is not None
        curves = self.answer.get("curves", ())
        return [
            chart
            for name, words in self.study.outcomes.items()
            for chart in patient_charts([own for own in curves if own["outcome"] == name], words)
        ]

    def estimate(self, resident: ResidentModel, caller: Caller, form: Mapping[str, str]) -> None:
        """From the prior: the form is about a patient who is yet to be treated."""
        for entry in self.entries:
            entry.fill(form.get(entry.key, ""))
        self.weigh(form)
        if self.marked:
            return
        record = {entry.covariate.name: entry.value for entry in self.entries}
        try:
            self.answer = resident.answer_one(
                record,
                caller,
                prior=True,
                contributions=len(self.study.arms) == 2,
                curves=self.has_curves,
                weights=self.weights,
            )
        except DataError as error:
            self.problems = [error.message]

    def prefill(self, resident: ResidentModel, caller: Caller, record: Mapping[str, str]) -> None:
        """Answer at once if the record names every covariate. None is taken for missing."""
        given = [entry for entry in self.entries if entry.covariate.name in record]
        weights = {
            entry.key: record.get(entry.parameter, "")
            for entry in self.weight_entries
            if not resident.has_covariate(entry.parameter)
        }
        if len(given) == len(self.entries):
            form = {entry.key: record[entry.covariate.name] for entry in given}
            self.estimate(resident, caller, form | weights)
            return
        self.weigh(weights)
        for entry in given:
            entry.fill(record[entry.covariate.name])

    @property
    def drivers(self) -> list[tuple[Entry | None, float]]:
        """The largest contributions, and then the sum of the rest."""
        assert self.answer is not None
        if "contributions" not in self.answer or (self.report and self.report.loses_to_constant):
            return []
        parts = self.answer["contributions"]["covariates"]
        ranked: list[tuple[Entry | None, float]] = [
            (entry, part) for entry in self.entries if (part := parts[entry.covariate.name])
        ]
        ranked.sort(key=lambda pair: -abs(pair[1]))
        if len(ranked) <= DRIVERS_SHOWN + 1:
            return ranked
        return [*ranked[:DRIVERS_SHOWN], (None, sum(part for _, part in ranked[DRIVERS_SHOWN:]))]


def options_of(covariate: Covariate, report: Report | None) -> tuple[str, ...]:
    """A covariate's values, if they are few. Only the report knows of a number that has two."""
    if covariate.range is None:
        return covariate.levels or ("no", "yes")
    rows = report.baseline if report else []
    paired = any(row.covariate == covariate.name and row.kind == "level" for row in rows)
    return tuple(map(as_label, covariate.range)) if paired else ()


def _text(value: Any) -> str:
    return ("no", "yes")[value] if isinstance(value, bool) else as_label(value)
