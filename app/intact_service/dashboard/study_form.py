"""The form that gives each column its role, to a job and back. Fields name columns by position."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from intact_models import METHODS, as_label, read_number
from intact_service.datasets.store import Dataset
from intact_service.datasets.table import quoted
from intact_service.jobs.schemas import JobRequest
from intact_service.problems import from_faults, validated
from intact_service.studies import spec
from intact_service.studies.review import Review
from intact_service.studies.spec import PLAIN_FIELDS, POOLED_FIELDS, JobSpec

ROLES = {name: spec.ROLES[name].title for name in ("covariates", *spec.ROLES)}
READINGS = {"match_case": "categorical", "at_limit": "numeric"}
"""Declarations that stand among the types, each with the type that it implies."""


@dataclass(frozen=True)
class Option:
    """One of a method's options."""

    name: str
    description: str
    default: str
    choices: list[str]
    """Empty for one that is typed."""


@cache
def method_options(method: str) -> list[Option]:
    return [
        Option(
            name,
            field.get("description", "").replace("`", "'"),
            _text(field.get("default")),
            ["false", "true"] if field.get("type") == "boolean" else field.get("enum", []),
        )
        for name, field in METHODS[method].Options.model_json_schema()["properties"].items()
    ]


def read_study(dataset: Dataset, form: Mapping[str, str]) -> JobRequest:
    job: dict[str, Any] = {name: form[name].strip() for name in PLAIN_FIELDS if form.get(name)}
    chosen, declared, found = defaultdict[str, list[str]](list), {}, Review()
    for place, column in enumerate(dataset.columns):
        if (role := form.get(f"role.{place}", "")) in ROLES:
            chosen[role].append(column.name)
            if declaration := _declaration(form, place, column.name, found):
                declared[column.name] = declaration
    job |= _roles(chosen, found)
    if form.get("never_censored"):
        job.setdefault("status_column", None)
    if known := form.get("propensity", "").strip():
        if chosen["propensity"]:
            message = "Give the known propensity once: as a number, or as a column."
            found.refuse("invalid_propensity", "propensity", message)
        elif (probability := read_number(known)) is None:
            message = "The known propensity must be a number between 0 and 1, such as 0.5."
            found.refuse("invalid_propensity", "propensity", message)
        else:
            job["propensity"] = probability
    if found.faults:
        raise from_faults(found.faults)
    prefix = f"option.{job.get('method')}."
    options = {
        name.removeprefix(prefix): value.strip()
        for name, value in form.items()
        if name.startswith(prefix) and value.strip()
    }
    rest = {"dataset_id": dataset.id, "columns": declared, "options": options}
    return validated(JobRequest, job | rest)


def fill_form(dataset: Dataset, job: JobSpec) -> tuple[dict[str, str], list[str]]:
    """The form for an earlier job, and what of that job it cannot hold."""
    lost = []
    if job.outcomes:
        if further := [quoted(one.outcome) for one in job.outcomes[1:]]:
            lost.append(f"It had further outcomes: {', '.join(further)}.")
        job = job.by_outcome()[0]
    if isinstance(job.propensity, dict):
        lost.append("Its known propensity was given by arm.")
        job = job.model_copy(update={"propensity": None})
    pooled = [name for name in POOLED_FIELDS if isinstance(getattr(job, name), list)]
    lost += [f"{name} was a list of values." for name in pooled]
    form = {name: _text(getattr(job, name)) for name in PLAIN_FIELDS if name not in pooled}
    if not job.worthwhile:
        form["worthwhile"] = ""
    if job.status_column is None and "status_column" in job.model_fields_set:
        form["never_censored"] = "true"
    form |= {f"option.{job.method}.{name}": _text(v) for name, v in job.options.items()}
    if not isinstance(job.propensity, str):
        form["propensity"] = _text(job.propensity)
    places = {column.name: place for place, column in enumerate(dataset.columns)}
    for role, name in reversed(job.roles()):  # a cluster counts for more than an id
        place, declared = places[name], job.declared(name)
        if form.setdefault(f"role.{place}", role) != role:
            lost.append(f"{quoted(name)} also had the role {ROLES[role]}.")
        codes = list(map(_text, declared.missing))
        if _codes(", ".join(codes)) != codes:
            lost.append(f"The codes for missing in {quoted(name)} held a comma or a semicolon.")
        kind = declared.type or dataset.columns[place].type
        cased = "match_case" if declared.match_case and kind == "categorical" else None
        form |= {
            f"type.{place}": "at_limit" if declared.at_limit else _text(cased or declared.type),
            f"unit.{place}": _text(declared.unit),
            f"missing.{place}": ", ".join(codes),
            f"real.{place}": ", ".join(map(_text, declared.real)),
            f"bounds.{place}": " to ".join(map(_text, declared.bounds or ())),
        }
    return form, lost


def _roles(chosen: Mapping[str, list[str]], found: Review) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for role, label in ROLES.items():
        if not (names := chosen.get(role)):
            if role == "outcome" or spec.ROLES[role].is_required():
                found.refuse("missing", role, f"Give a column the role {label}.")
        elif role == "covariates":
            fields[role] = names
        elif len(names) == 1:
            fields[role] = names[0]
        else:
            message = f"Only one column can have the role {label}: {', '.join(map(quoted, names))}."
            found.refuse("repeated_role", role, message)
    return fields


def _declaration(form: Mapping[str, str], place: int, name: str, found: Review) -> dict[str, Any]:
    kind, unit, missing, real, bounds = (
        form.get(f"{field}.{place}", "").strip()
        for field in ("type", "unit", "missing", "real", "bounds")
    )
    if None in (numbers := list(map(read_number, _codes(real)))):
        message = f"Write the real values of {quoted(name)} as numbers, such as 99, -1."
        found.refuse("invalid_declaration", name, message)
    ends = [read_number(end.strip()) for end in bounds.split("to")] if bounds else []
    if bounds and (len(ends) != 2 or None in ends):
        message = f"Write the bounds of {quoted(name)} as in 18 to 110."
        found.refuse("invalid_bounds", name, message)
    given = {
        "type": READINGS.get(kind, kind),
        **{reading: kind == reading for reading in READINGS},
        "unit": unit,
        "missing": _codes(missing),
        "real": numbers,
        "bounds": ends,
    }
    return {field: value for field, value in given.items() if value}


def _codes(text: str) -> list[str]:
    return [code.strip() for code in text.replace(";", ",").split(",") if code.strip()]


def _text(value: Any) -> str:
    return "" if value is None else as_label(value)
