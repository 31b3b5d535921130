"""An answer's further measures: as the API's `estimates`, and as columns of a table."""

from typing import Any

from intact_client.payloads import Estimate, MeasureEstimates

ENDS = "_low", "_high"


def as_columns(estimates: list[MeasureEstimates]) -> dict[str, float]:
    """Each measure but the first, under the names that a scored file gives it."""
    columns = {}
    for own in estimates[1:]:
        labels = sorted(own["arms"], key=own["effects"].__contains__)  # the control first
        parts = {f"mu{place}": own["arms"][label] for place, label in enumerate(labels)}
        for name, part in (parts | {"cate": own["effects"][labels[1]]}).items():
            values = part["estimate"], *part["interval"]
            for end, value in zip(("", *ENDS), values, strict=True):
                columns[f"{own['measure']}_{name}{end}"] = value
    return columns


def from_columns(row: dict[str, Any], study: dict[str, Any]) -> list[MeasureEstimates]:
    """From a row of a scored file, and the `study` of the version that scored it."""
    labels = study["control_value"], study["treated_value"]
    further = [name for name in ("restricted_mean", "competing_risk") if f"{name}_cate" in row]
    prefixes = {study["measure"]: ""} | {name: f"{name}_" for name in further}

    def part(name: str) -> Estimate:
        return {"estimate": row[name], "interval": [row[name + end] for end in ENDS]}

    return [
        {
            "outcome": study["outcome"],
            "measure": measure,
            "horizon": study["horizon"],
            "arms": {label: part(f"{prefix}mu{place}") for place, label in enumerate(labels)},
            "effects": {labels[1]: part(f"{prefix}cate")},
        }
        for measure, prefix in prefixes.items()
    ]
