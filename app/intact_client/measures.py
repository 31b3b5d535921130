"""An answer's measures and arms: as the API nests them, and as columns of a table."""

from collections.abc import Mapping
from typing import Any

from intact_client.payloads import Estimate, MeasureEstimates, Prediction

ENDS = "", "_low", "_high"
FURTHER = "restricted_mean", "competing_risk"
Row = dict[str, Any]


def column_name(kind: str, *about: str) -> str:
    """A column of a model with several arms or outcomes, such as `effect:days:risk:Lev`.

    A colon or a backslash within a name or a label gets a backslash before it.
    """
    return ":".join([kind, *(part.replace("\\", r"\\").replace(":", r"\:") for part in about)])


def as_columns(answer: Prediction) -> Row:
    """What an answer nests, under the names that a scored file gives it."""
    estimates, columns = answer.get("estimates", []), Row()
    if "cate" in answer and len({own["outcome"] for own in estimates}) < 2:
        for own in estimates[1:]:
            labels = sorted(own["arms"], key=own["effects"].__contains__)  # the control first
            parts = {f"mu{place}": own["arms"][label] for place, label in enumerate(labels)}
            for name, part in (parts | {"cate": own["effects"][labels[1]]}).items():
                columns |= {f"{own['measure']}_{name}{end}": v for end, v in _ends(part)}
        return columns

    def add(kind: str, by_arm: Mapping[str, Estimate], *about: str) -> None:
        for arm, part in by_arm.items():
            columns.update({column_name(kind + end, *about, arm): v for end, v in _ends(part)})

    add("net_benefit", answer.get("net_benefit", {}))
    for outcome, by_arm in answer.get("verdicts", {}).items():
        columns |= {column_name("verdict", outcome, arm): said for arm, said in by_arm.items()}
    for own in estimates:
        add("level", own["arms"], own["outcome"], own["measure"])
        add("effect", own["effects"], own["outcome"], own["measure"])
    return columns


def _ends(part: Estimate) -> list[tuple[str, float]]:
    return list(zip(ENDS, (part["estimate"], *part["interval"]), strict=True))


def from_columns(row: Row, study: Mapping[str, Any]) -> Row:
    """The nested fields, from a scored row and the `study` of the version that scored it."""
    if len(study.get("arms", ())) > 2 or len(study.get("outcomes", ())) > 1:
        return _of_several(row, study)
    return {} if study["horizon"] is None else {"estimates": _of_pair(row, study)}


def _estimate(row: Row, kind: str, *about: str) -> Estimate:
    value, *interval = (row[column_name(kind + end, *about)] for end in ENDS)
    return {"estimate": value, "interval": interval}


def _of_pair(row: Row, study: Mapping[str, Any]) -> list[MeasureEstimates]:
    labels = study["control_value"], study["treated_value"]
    further = {name: f"{name}_" for name in FURTHER if f"{name}_cate" in row}
    return [
        {
            "outcome": study["outcome"],
            "measure": measure,
            "horizon": study["horizon"],
            "arms": {label: _estimate(row, f"{prefix}mu{n}") for n, label in enumerate(labels)},
            "effects": {labels[1]: _estimate(row, f"{prefix}cate")},
        }
        for measure, prefix in ({study["measure"]: ""} | further).items()
    ]


def _of_several(row: Row, study: Mapping[str, Any]) -> Row:
    arms, names = study["arms"], [own["outcome"] for own in study["outcomes"]]

    def by_arm(kind: str, labels: list[str], *about: str) -> dict[str, Estimate]:
        return {arm: _estimate(row, kind, *about, arm) for arm in labels}

    fields: Row = {
        "estimates": [
            {
                "outcome": name,
                "measure": measure,
                "horizon": own["horizon"],
                "arms": by_arm("level", arms, name, measure),
                "effects": by_arm("effect", arms[1:], name, measure),
            }
            for name, own in zip(names, study["outcomes"], strict=True)
            for measure in (own["measure"], *FURTHER)
            if column_name("level", name, measure, arms[0]) in row
        ]
    }
    if column_name("verdict", names[0], arms[1]) in row:
        fields["verdicts"] = {
            name: {arm: row[column_name("verdict", name, arm)] for arm in arms[1:]}
            for name in names
        }
    if column_name("net_benefit", arms[1]) in row:
        fields["net_benefit"] = by_arm("net_benefit", arms[1:])
    return fields
