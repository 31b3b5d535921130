"""A fitted model of a time to event. Its networks hold every cause's members, cause by cause."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from intact_models.answers.estimates import Estimates
from intact_models.arrays import Floats
from intact_models.survival.timeline import Timeline
from intact_models.vae.ensemble.ensemble import Ensemble
from intact_models.vae.ensemble.members import Members, chunks
from intact_models.vae.times.decoding import TimeDecoder

NO_CURVES = np.empty(0)


@dataclass(frozen=True, kw_only=True)
class TimeEnsemble(Ensemble):
    """An answer is the members' plain weighted mean, so its curves and measures agree."""

    timeline: Timeline
    member_decoder: TimeDecoder
    draw_decoder: TimeDecoder
    paces: Members
    """The members' log paces, and then the draws'."""

    @cached_property
    def weights(self) -> Floats:
        return self.members.weights[: self.member_decoder.links.shape[1]]

    def levels(self, x: Floats) -> Floats:
        return np.concatenate(
            [self.pooled(c, self.members.prior_outcomes(c)) for _, c in chunks(x)]
        )

    def pooled(self, x: Floats, f: Floats) -> Floats:
        """Rows × measures × arms, from the members' f for these rows."""
        latents = np.array([f, self.paces.prior_outcomes(x)[: len(f)]])
        return pooled_levels(self.member_decoder, latents, self.timeline, self.weights)

    def _answer(self, x: Floats) -> Estimates:
        assert self.draws
        timeline, rows, paces = self.timeline, x.shape[1], self.paces.prior_outcomes(x)
        f, drawn = self.members.prior_outcomes(x), self.draws.prior_outcomes(x)
        f, drawn = np.array([f, paces[: len(f)]]), np.array([drawn, paces[len(f) :]])
        by_member, curves = self.member_decoder.decode(f, timeline, self.weights)
        by_draw, _ = self.draw_decoder.decode(drawn, timeline, NO_CURVES)
        # Every measure lies from 0 to 1, so each can be treated as more rows of one risk.
        _, arms, measures, _ = by_member.shape
        by_member, by_draw = (part.reshape(len(part), arms, -1) for part in (by_member, by_draw))
        levels = (self.weights @ by_member.reshape(len(by_member), -1)).reshape(arms, -1)
        errors = np.tile(self.thin_data.errors(x), measures)
        table = self._intervals(levels, by_member, by_draw, errors).table
        table = table.reshape(measures, rows, -1, 3).swapaxes(0, 1).copy()
        table[:, 1] *= timeline.times[-1]
        return Estimates(table, shapes=curves.reshape(rows, -1).astype(np.float16))


def pooled_levels(
    decoder: TimeDecoder, latents: Floats, timeline: Timeline, weights: Floats
) -> Floats:
    """Rows × measures × arms, in their own units."""
    levels: Floats = np.tensordot(weights, decoder.decode(latents, timeline, NO_CURVES)[0], 1).T
    levels[:, 1] *= timeline.times[-1]
    return levels
