"""What a report is made from. These arrays are patient data, and are never stored."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from intact_models.answers.contributions import Effect
from intact_models.answers.model import HeldOut
from intact_models.arrays import Floats, Integers
from intact_models.data.study import Study
from intact_models.evidence.report import Reason, SecondOpinion

LeftOutRows = dict[Reason, tuple[int, int, int]]
"""For each reason, the controls, the treated, and the rows of unknown arm."""


@dataclass(frozen=True)
class ReportInputs:
    study: Study
    method: str
    """That of the model on which the report is."""
    names: list[str]
    """The model's covariates."""
    values: Floats
    """The study's rows, as the model encodes them."""
    effect: Effect
    fits: dict[str, HeldOut] = field(default_factory=dict)
    """Each method fitted to this study, by name."""
    frozen: HeldOut | None = None
    """The model's predictions, where it was trained on another study."""
    share_seen: float = 0.0
    """The share of this study that a frozen model recognises from its training."""
    score: HeldOut | None = None
    """The predictions of a method that has a prognostic score, and that method's metrics."""
    score_metrics: dict[str, Any] = field(default_factory=dict)
    scarce: Integers | None = None
    """Each row's scarce arm, by the propensity that flags answers."""
    warnings: list[str] = field(default_factory=list)
    """Those of the model's own fit."""
    second_opinions: list[SecondOpinion] = field(default_factory=list)
    left_out: LeftOutRows = field(default_factory=dict)
    higher_is_better: bool | None = None
    seed: int = 0

    @property
    def model(self) -> HeldOut:
        return self.frozen or self.fits[self.method]

    def of_measure(self, place: int) -> Self:
        """With that measure first in every prediction, and with its own direction of benefit."""
        return replace(
            self,
            fits={name: fit.of_measure(place) for name, fit in self.fits.items()},
            frozen=self.frozen and self.frozen.of_measure(place),
            higher_is_better=self.study.question.measures[place].higher_is_better(
                self.higher_is_better
            ),
        )
