"""What the checks of one study have found so far."""

from dataclasses import dataclass, field

from intact_models.evidence.disclosure import MIN_COUNT, is_small
from intact_service.problems import Fault


@dataclass
class Findings:
    faults: list[Fault] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def refuse(self, code: str, field: str, message: str) -> None:
        self.faults.append(Fault(code=code, field=field, message=message))


def discreet(count: int) -> str:
    """A count for a warning, which is stored and so must tell no more than the report."""
    return f"fewer than {MIN_COUNT}" if is_small(count) else f"{count:,}"
