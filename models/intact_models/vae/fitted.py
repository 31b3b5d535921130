"""A fitted VAE: its answers for unseen patients, and its arrays, which hold no training row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit

from intact_models.answers.estimates import Estimates
from intact_models.answers.model import Model
from intact_models.arrays import Array, Floats
from intact_models.question.question import Question
from intact_models.storage.checkpoint import nested, require, require_array, within
from intact_models.survival.timeline import Timeline
from intact_models.vae.ensemble.ensemble import Ensemble, ThinData
from intact_models.vae.ensemble.members import Members, one_torch_thread
from intact_models.vae.likelihoods import LIKELIHOODS
from intact_models.vae.model.dense_parts import dense_network
from intact_models.vae.model.design import Design
from intact_models.vae.model.sparse_parts import TERM_ARRAYS, TermPrior, sparse_network
from intact_models.vae.model.terms import GRID
from intact_models.vae.options import VAEOptions
from intact_models.vae.times.decoding import TimeDecoder
from intact_models.vae.times.ensemble import TimeEnsemble

TIME_PARTS = "timeline", "member_decoder", "draw_decoder"


@dataclass
class VAEModel(Model):
    method = "intact_vae"

    options: VAEOptions
    question: Question
    design: Design
    ensemble: Ensemble

    def estimate(self, values: Floats) -> Estimates:
        return self.ensemble.answer(self.design.columns(values)).within(self.question.measures)

    def levels(self, values: Floats) -> Floats:
        return self.ensemble.levels(self.design.columns(values))

    def propensity(self, values: Floats) -> Floats:
        return np.asarray(expit(self.ensemble.thin_data.logits(self.design.columns(values))))

    def to_arrays(self) -> dict[str, Array]:
        ensemble, thin = self.ensemble, self.ensemble.thin_data
        parts = {"design": vars(self.design)}
        parts["propensity"] = {name: v.numpy() for name, v in thin.propensity.named_buffers()}
        for role, members in vars(ensemble).items():
            if isinstance(members, Members):
                state = members.network.state_dict()
                parts[role] = {f"network.{name}": v.numpy() for name, v in state.items()}
                parts[role]["scales"] = np.array([members.weights, members.centres, members.scales])
        if isinstance(ensemble, TimeEnsemble):
            parts |= {name: getattr(ensemble, name)._asdict() for name in TIME_PARTS}
        return nested(parts) | {
            "shares": np.array([ensemble.member_share, ensemble.draw_share], float),
            "shifts": ensemble.shifts,
            "shift_variances": ensemble.shift_variances,
            "thin_data": np.array([thin.intercept, thin.neighbourhoods, thin.noise]),
        }

    @classmethod
    @one_torch_thread()
    def from_arrays(
        cls, arrays: dict[str, Array], options: Any, covariates: int, question: Question
    ) -> Self:
        design, likelihood = Design(**within("design", arrays)), LIKELIHOODS[question.outcome.type]
        require_array(design.source, "int64", (None,), 0, covariates)
        require_array(design.level, "int64", (len(design),))
        for array in (design.centre, design.scale, design.low, design.high):
            require_array(array, "float64", (len(design),))

        def load(role: str) -> Members:
            require_array(scales := arrays[f"{role}.scales"], "float64", (3, None))
            state, count = within(f"{role}.network", arrays), scales.shape[1]
            if options.preset == "paper":
                require(count <= options.folds)
                sizes = count, len(design), options.latents
                network = dense_network(*sizes, likelihood, options.treatment_prior)
            else:
                curves, exact = state["decoder.expected"], role != "members"
                require_array(curves, "float32", (count, None, 2, len(GRID)))
                terms = _terms(within("prior", state), len(design), count * curves.shape[1])
                network = sparse_network(terms, torch.tensor(curves), likelihood, exact)
            network.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
            return Members(network, *scales.copy())

        members, draws = load("members"), None if options.preset == "paper" else load("draws")
        propensity = TermPrior(1, 1, _terms(within("propensity", arrays), len(design), 1))
        thin = ThinData(propensity, *arrays["thin_data"].tolist())
        require_array(shifts := arrays["shifts"], "float64", (2,))
        require_array(variances := arrays["shift_variances"], "float64", (3,), 0)
        member_share, draw_share = arrays["shares"].tolist()
        parts = members, draws, thin, member_share, draw_share, shifts, variances
        if question.outcome.horizon is None:
            return cls(options, question, design, Ensemble(*parts))
        assert draws
        timeline = Timeline(**within("timeline", arrays)).checked(len(question.measures) - 1)
        of_members, of_draws = (
            TimeDecoder(**within(name, arrays)).checked(len(own.weights), timeline)
            for name, own in (("member_decoder", members), ("draw_decoder", draws))
        )
        paces = load("paces")
        require(len(paces.weights) == len(members.weights) + len(draws.weights))
        ensemble = TimeEnsemble(
            *parts, timeline=timeline, member_decoder=of_members, draw_decoder=of_draws, paces=paces
        )
        return cls(options, question, design, ensemble)


def _terms(arrays: Mapping[str, Array], columns: int, sums: int) -> dict[str, torch.Tensor]:
    factors, terms, starts, targets, coefficients = (arrays[name] for name in TERM_ARRAYS)
    require_array(factors, "float32", (None, 4))
    require_array(factors[:, 0], "float32", (None,), 0, columns)
    require_array(terms, "int64", (None, 3), 0, len(factors))
    require_array(targets, "int64", (None,), 0, sums)
    require_array(starts, "int64", (len(terms) + 1,), 0, len(targets) + 1)
    require_array(coefficients, "float32", targets.shape)
    return {name: torch.tensor(arrays[name]) for name in TERM_ARRAYS}
