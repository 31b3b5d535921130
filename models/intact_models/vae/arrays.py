"""A VAE's ensembles to named arrays, and back. Whatever a kernel indexes by is checked."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from intact_models.arrays import Array
from intact_models.question.outcomes import Outcome
from intact_models.storage.checkpoint import nested, require, require_array, within
from intact_models.survival.timeline import Timeline
from intact_models.vae.ensemble.ensemble import Ensemble, ThinData
from intact_models.vae.ensemble.members import Members
from intact_models.vae.ensemble.propensity import Assignment
from intact_models.vae.likelihoods import LIKELIHOODS
from intact_models.vae.model.dense_parts import dense_network
from intact_models.vae.model.sparse_parts import TERM_ARRAYS, TermPrior, sparse_network
from intact_models.vae.model.terms import GRID
from intact_models.vae.options import VAEOptions
from intact_models.vae.times.decoding import TimeDecoder
from intact_models.vae.times.ensemble import TimeEnsemble

TIME_PARTS = "timeline", "member_decoder", "draw_decoder"


def assignment_arrays(assignment: Assignment) -> dict[str, Array]:
    terms = {name: tensor.numpy() for name, tensor in assignment.terms.named_buffers()}
    return terms | {"intercepts": assignment.intercepts}


def load_assignment(arrays: Mapping[str, Array], columns: int, arms: int) -> Assignment:
    require_array(arrays["intercepts"], "float64", (count := arms if arms > 2 else 1,))
    return Assignment(TermPrior(count, 1, _terms(arrays, columns, count)), arrays["intercepts"])


def ensemble_arrays(ensemble: Ensemble) -> dict[str, Array]:
    parts = {}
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
        "thin_data": np.array([ensemble.thin_data.neighbourhoods, ensemble.thin_data.noise]),
    }


@dataclass(frozen=True)
class StoredEnsemble:
    arrays: dict[str, Array]
    options: VAEOptions
    outcome: Outcome
    columns: int
    arms: int

    def load(self, assignment: Assignment) -> Ensemble:
        arrays, arms, members = self.arrays, self.arms, self._members("members")
        draws = None if self.options.preset == "paper" else self._members("draws")
        require_array(shifts := arrays["shifts"], "float64", (None,))
        require_array(variances := arrays["shift_variances"], "float64", (2 * len(shifts) - 1,), 0)
        require(len(shifts) in (1, arms))
        member_share, draw_share = arrays["shares"].tolist()
        thin = ThinData(assignment, *arrays["thin_data"].tolist())
        parts = members, draws, thin, member_share, draw_share, shifts, variances
        if self.outcome.horizon is None:
            return Ensemble(*parts)
        assert draws
        timeline = Timeline(**within("timeline", arrays)).checked(
            len(self.outcome.measures) - 1, arms
        )
        of_members, of_draws = (
            TimeDecoder(**within(name, arrays)).checked(len(own.weights), timeline)
            for name, own in (("member_decoder", members), ("draw_decoder", draws))
        )
        paces = self._members("paces")
        require(len(paces.weights) == len(members.weights) + len(draws.weights))
        return TimeEnsemble(
            *parts, timeline=timeline, member_decoder=of_members, draw_decoder=of_draws, paces=paces
        )

    def _members(self, role: str) -> Members:
        options, likelihood = self.options, LIKELIHOODS[self.outcome.type]
        require_array(scales := self.arrays[f"{role}.scales"], "float64", (3, None))
        state, count = within(f"{role}.network", self.arrays), scales.shape[1]
        if options.preset == "paper":
            require(count <= options.folds)
            sizes = count, self.columns, options.latents
            network = dense_network(*sizes, likelihood, options.treatment_prior)
        else:
            curves, exact = state["decoder.expected"], role != "members"
            require_array(curves, "float32", (count, None, 2, len(GRID)))
            terms = _terms(within("prior", state), self.columns, count * curves.shape[1])
            network = sparse_network(terms, torch.tensor(curves), likelihood, exact)
        network.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
        weights, centres, units = scales.copy()
        return Members(network, weights, centres, units, self.arms)


def _terms(arrays: Mapping[str, Array], columns: int, sums: int) -> dict[str, torch.Tensor]:
    factors, terms, starts, targets, coefficients = (arrays[name] for name in TERM_ARRAYS)
    require_array(factors, "float32", (None, 4))
    require_array(factors[:, 0], "float32", (None,), 0, columns)
    require_array(terms, "int64", (None, 3), 0, len(factors))
    require_array(targets, "int64", (None,), 0, sums)
    require_array(starts, "int64", (len(terms) + 1,), 0, len(targets) + 1)
    require_array(coefficients, "float32", targets.shape)
    return {name: torch.tensor(arrays[name]) for name in TERM_ARRAYS}
