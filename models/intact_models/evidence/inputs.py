"""What a report is made from. These arrays are patient data, and are never stored."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from typing import Any, Self

from intact_models.answers.model import HeldOut
from intact_models.arrays import Floats, Mask
from intact_models.data.study import Study
from intact_models.evidence.parts import Reason, SecondOpinion
from intact_models.evidence.preferences import Preferences

LeftOutRows = dict[Reason, tuple[int, ...]]
"""For each reason, the rows of each arm, and then those of unknown arm."""


@dataclass(frozen=True)
class ReportInputs:
    study: Study
    method: str
    """That of the model on which the report is."""
    names: list[str]
    """The model's covariates."""
    values: Floats
    """The study's rows, as the model encodes them."""
    effect: Callable[..., Floats]
    """As `Model.effects`."""
    first_measures: tuple[int, ...] = field(default=(0,), kw_only=True)
    """Where each outcome's measures start among the model's own."""
    fits: dict[str, HeldOut] = field(default_factory=dict)
    """Each method fitted to this study, by name."""
    frozen: HeldOut | None = None
    """The model's predictions, where it was trained on another study."""
    share_seen: float = 0.0
    """The share of this study that a frozen model recognises from its training."""
    score: HeldOut | None = None
    """The predictions of a method that has a prognostic score, and that method's metrics."""
    score_metrics: dict[str, Any] = field(default_factory=dict)
    scarce: Mask | None = None
    """Rows × arms, by the propensity that flags answers."""
    warnings: list[str] = field(default_factory=list)
    """Those of the model's own fit."""
    second_opinions: list[SecondOpinion] = field(default_factory=list)
    left_out: LeftOutRows = field(default_factory=dict)
    preferences: Preferences = field(default_factory=Preferences)
    seed: int = 0

    @property
    def model(self) -> HeldOut:
        return self.frozen or self.fits[self.method]

    @property
    def higher_is_better(self) -> bool | None:
        return self.preferences.higher_is_better[0]

    def of_pair(self, arm: int) -> Self:
        """For this arm and the control."""
        if self.study.arms == 2:
            return self
        rows = self.study.pair_rows(arm)
        return replace(
            self._with_each(lambda fit: fit.of_pair(arm, rows)),
            study=self.study.pair(arm),
            values=self.values[rows],
            effect=partial(self.effect, arm=arm),
            scarce=None if self.scarce is None else self.scarce[rows][:, [0, arm]],
            left_out={reason: (n[0], n[arm], n[-1]) for reason, n in self.left_out.items()},
        )

    def of_outcome(self, place: int) -> Self:
        if not self.study.further:
            return self
        span, (directions, weights, worthwhile) = (
            self.study.question.spans[place],
            astuple(self.preferences),
        )
        metrics = [self.score_metrics, *self.score_metrics.get("further_outcomes", [{}] * place)]
        return replace(
            self._with_each(lambda fit: fit.of_measures(span)),
            study=self.study.of_outcome(place),
            effect=partial(self.effect, measure=self.first_measures[place]),
            score_metrics=metrics[place],
            preferences=Preferences(
                (directions[place],), weights and (weights[place],), worthwhile
            ),
        )

    def of_measure(self, place: int) -> Self:
        """With that measure first in every prediction, and with its own direction of benefit."""
        direction = self.study.question.measures[place].higher_is_better(self.higher_is_better)
        later = self._with_each(lambda fit: fit.of_measures(slice(place, None)))
        return replace(later, preferences=Preferences((direction,)))

    def _with_each(self, change: Callable[[HeldOut], HeldOut]) -> Self:
        fits = {name: change(fit) for name, fit in self.fits.items()}
        frozen, score = (fit and change(fit) for fit in (self.frozen, self.score))
        return replace(self, fits=fits, frozen=frozen, score=score)
