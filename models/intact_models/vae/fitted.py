"""A fitted VAE: its answers for unseen patients. It holds no training row."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import numpy as np

from intact_models.answers.estimates import Estimates
from intact_models.answers.model import Model
from intact_models.arrays import Array, Floats
from intact_models.question.question import Question
from intact_models.storage.checkpoint import nested, require, require_array, within
from intact_models.vae.arrays import (
    StoredEnsemble,
    assignment_arrays,
    ensemble_arrays,
    load_assignment,
)
from intact_models.vae.ensemble.ensemble import Ensemble
from intact_models.vae.ensemble.members import one_torch_thread
from intact_models.vae.ensemble.propensity import Assignment
from intact_models.vae.model.arms import count_columns
from intact_models.vae.model.design import Design
from intact_models.vae.model.lending import Loan
from intact_models.vae.options import VAEOptions

T = TypeVar("T")


@dataclass
class VAEModel(Model):
    method = "intact_vae"

    options: VAEOptions
    question: Question
    design: Design
    assignment: Assignment
    ensembles: dict[int, Ensemble] = field(default_factory=dict)
    """By the outcome's place in the question, in the order of their fits."""
    loans: dict[int, Loan] = field(default_factory=dict)
    """Those of all but the last."""

    def estimate(self, values: Floats) -> Estimates:
        parts = self._in_turn(values, Ensemble.answer, lambda answer: answer.outcomes)
        return Estimates.beside(parts).within(self.question.measures)

    def levels(self, values: Floats) -> Floats:
        parts = self._in_turn(values, lambda own, x: own.levels(x), lambda levels: levels[:, 0])
        return np.concatenate(parts, 1)

    def _in_turn(
        self, values: Floats, ask: Callable[[Ensemble, Floats], T], outcomes: Callable[[T], Floats]
    ) -> list[T]:
        """What each outcome's ensemble says, in the question's order."""
        x, found = self.design.columns(values), {}
        for place, ensemble in self.ensembles.items():
            found[place] = ask(ensemble, ensemble.padded(x))
            if loan := self.loans.get(place):
                lent = loan.columns(outcomes(found[place]), ensemble.members.network.likelihood)
                x = np.concatenate([x, lent])
        return [found[place] for place in range(len(found))]

    def propensity(self, values: Floats) -> Floats:
        chances = self.assignment.chances(self.design.columns(values))
        return chances.T if len(chances) > 2 else chances[1, :]

    def to_arrays(self) -> dict[str, Array]:
        parts = {"design": vars(self.design), "propensity": assignment_arrays(self.assignment)}
        parts |= {f"outcome{place}": ensemble_arrays(own) for place, own in self.ensembles.items()}
        parts["loans"] = {str(place): np.array(loan) for place, loan in self.loans.items()}
        return nested(parts) | {"order": np.array(list(self.ensembles))}

    @classmethod
    @one_torch_thread()
    def from_arrays(
        cls, arrays: dict[str, Array], options: Any, covariates: int, question: Question
    ) -> Self:
        design, arms = Design(**within("design", arrays)), len(question.arms)
        require_array(design.source, "int64", (None,), 0, covariates)
        require_array(design.level, "int64", (len(design),))
        for array in (design.centre, design.scale, design.low, design.high):
            require_array(array, "float64", (len(design),))
        assignment = load_assignment(within("propensity", arrays), len(design), arms)
        model, order = cls(options, question, design, assignment), arrays["order"].tolist()
        require(sorted(order) == list(range(len(question.outcomes))))
        for done, place in enumerate(order):
            columns = len(design) + 2 * done + count_columns(arms)
            own, outcome = within(f"outcome{place}", arrays), question.outcomes[place]
            stored = StoredEnsemble(own, options, outcome, columns, arms)
            model.ensembles[place] = stored.load(assignment)
            if place != order[-1]:
                require_array(loan := arrays[f"loans.{place}"], "float64", (2, 2))
                model.loans[place] = Loan(*loan)
        return model
