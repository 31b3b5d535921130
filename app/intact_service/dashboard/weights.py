"""The fields in which a patient says what each outcome counts for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from intact_models import as_label, read_number
from intact_service.wording.studies import StudyWording


@dataclass
class WeightEntry:
    outcome: str
    value: str
    error: str | None = None

    @property
    def parameter(self) -> str:
        """Its name in a query, as in the API."""
        return f"weight.{self.outcome}"

    @property
    def key(self) -> str:
        return quote(self.parameter)


def weight_entries(study: StudyWording) -> list[WeightEntry]:
    """Filled with the job's weights. There are none unless outcomes can be weighed."""
    if len(study.outcomes) < 2 or study.undirected:
        return []
    given = {name: as_label(weight) for name, weight in study.weights.items()}
    return [WeightEntry(name, given.get(name, "")) for name in study.outcomes]


def read_weights(
    entries: Sequence[WeightEntry], form: Mapping[str, str]
) -> dict[str, float] | None:
    """None if all are blank, which keeps the job's. An entry that cannot be read gets an error."""
    texts = [form.get(entry.key, "").strip() for entry in entries]
    if not any(texts):
        return None
    weights = {}
    for entry, text in zip(entries, texts, strict=True):
        entry.value, weight = text, read_number(text)
        if weight is not None and weight >= 0:
            weights[entry.outcome] = weight
        else:
            entry.error = "Give a number, 0 or more."
    return weights
