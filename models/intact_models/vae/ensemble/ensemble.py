"""A fitted model: members whose weighted mean is the answer, and draws that give its intervals."""

from dataclasses import dataclass, field

import numpy as np

from intact_models.answers.estimates import Estimates, Intervals
from intact_models.arrays import Floats
from intact_models.question.question import with_effects
from intact_models.vae.ensemble.members import Members, chunks
from intact_models.vae.ensemble.propensity import Assignment
from intact_models.vae.model.arms import count_columns


@dataclass(frozen=True)
class ThinData:
    """Widens intervals where an arm has few patients like this one.

    A sparse model's own uncertainty does not grow where it has no data but needs no term either.
    """

    assignment: Assignment
    neighbourhoods: float
    """The study's size, in units of the rows that halve the variance."""
    noise: float
    """The standard error of an arm's outcome where it has no patient at all."""

    def errors(self, x: Floats) -> Floats:
        """Arms × rows."""
        shares = self.assignment.chances(x)
        return np.asarray(self.noise / np.sqrt(1 + self.neighbourhoods * shares))


@dataclass(frozen=True)
class Ensemble:
    """An answer's variance is shares of the members' and of the draws', plus that of thin data."""

    members: Members
    draws: Members | None
    thin_data: ThinData
    member_share: float
    draw_share: float
    shifts: Floats = field(default_factory=lambda: np.zeros(1))
    """What is added to each arm, so that every row counts towards its mean."""
    shift_variances: Floats = field(default_factory=lambda: np.zeros(1))
    """What that adds to the variances of the levels and the effects. One 0 may stand for all."""

    def padded(self, x: Floats) -> Floats:
        """With room for the arms' columns, which the members fill in."""
        if (arms := self.members.arms) == 2:
            return x
        return np.concatenate([x, np.zeros((count_columns(arms), x.shape[1]), np.float32)])

    def levels(self, x: Floats) -> Floats:
        """Rows × measures × arms for design columns, from the prior."""
        members = self.members
        pooled = [members.pool(members.prior_outcomes(chunk)) for _, chunk in chunks(x)]
        return (np.hstack(pooled).T + self.shifts)[:, None]

    def answer(self, x: Floats) -> Estimates:
        """For design columns, from the prior."""
        if not x.shape[1]:
            return self._answer(np.zeros((len(x), 1), np.float32)).take(np.zeros(1, bool))
        return Estimates.join([self._answer(chunk) for _, chunk in chunks(x)])

    def _answer(self, x: Floats) -> Estimates:
        by_member = self.members.prior_outcomes(x)
        by_draw = self.draws.prior_outcomes(x) if self.draws else None
        levels, errors = self.members.pool(by_member), self.thin_data.errors(x)
        return Estimates(self._intervals(levels, by_member, by_draw, errors).table[:, None])

    def _intervals(
        self, levels: Floats, by_member: Floats, by_draw: Floats | None, errors: Floats
    ) -> Intervals:
        """Rows × quantities, from arms × rows of levels and of thin data's errors."""
        likelihood = self.members.network.likelihood
        centres, arms = self._linked(levels), len(levels)
        thin = (errors * likelihood.slopes(levels)) ** 2
        variances = np.concatenate([errors**2, thin[1:] + thin[0]])
        variances += self.spread(by_member, by_draw, centres) + self.shift_variances[:, None]
        shifts = with_effects(self.shifts[:, None]) if len(self.shifts) > 1 else 0.0
        ends = Intervals.normal(centres + shifts, np.sqrt(variances)).ends
        ends[:arms] = likelihood.unlink(ends[:arms])
        return Intervals.around((with_effects(levels) + shifts).T, ends.swapaxes(0, 1))

    def spread(self, by_member: Floats, by_draw: Floats | None, centres: Floats) -> Floats:
        """The variances of the levels and effects that the members and the draws account for."""
        variances = self.member_share * self.members.variances(self._linked(by_member), centres)
        if self.draws and by_draw is not None:
            variances += self.draw_share * self.draws.variances(self._linked(by_draw), centres)
        return variances

    def _linked(self, levels: Floats) -> Floats:
        """The levels and their effects, each on the scale on which its interval is symmetric."""
        values = with_effects(levels)
        values[..., : levels.shape[-2], :] = self.members.network.likelihood.link(levels)
        return values
