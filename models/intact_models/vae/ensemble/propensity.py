"""Learns who gets which arm, which says where each arm has patients."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from intact_models.arrays import Floats
from intact_models.data.study import Study
from intact_models.threads import in_threads
from intact_models.vae.ensemble.assembly import assemble
from intact_models.vae.likelihoods import Bernoulli
from intact_models.vae.model.design import Design
from intact_models.vae.model.sparse_parts import TermPrior
from intact_models.vae.search.dictionary import build_dictionary
from intact_models.vae.search.member import FittedMember, Observed, Round, Search
from intact_models.vae.search.structures import PROPENSITY
from intact_models.vae.tuning import TUNING

MAX_ROWS = 50_000


@dataclass(frozen=True)
class Assignment:
    """A member's one latent, plus its intercept, is the logit of an arm against all others.

    Two arms need only the member of the treated.
    """

    terms: TermPrior
    intercepts: Floats

    @classmethod
    def fit(cls, study: Study, x: Floats, design: Design, seed: int) -> Self:
        """`x` is the design's columns for the study's rows."""
        order = np.random.default_rng([seed, 1]).permutation(study.rows)[:MAX_ROWS]
        x, treatment, count = x.take(order, 1), study.treatment[order], TUNING.propensity_rounds
        weights = np.where(design.stray_rows(study.covariates), 1e-6, 1) * study.weights
        own, dictionary = weights[order].astype(np.float32), build_dictionary(x, 1)
        clusters = None if study.clusters is None else study.clusters[order]
        rounds = [Round(len(order), False, int(r >= count / 2)) for r in range(count)]

        def search(arm: int) -> FittedMember:
            given = (treatment == arm).astype(np.float32)
            observed = Observed(0, 0 * treatment, given, own, clusters, Bernoulli())
            rng = np.random.default_rng([seed, 4])
            return Search(PROPENSITY, dictionary, x, observed, rng).run(rounds)

        arms = range(study.arms) if study.arms > 2 else [1]
        network = assemble(list(in_threads(search, arms)), Bernoulli(), exact=True)
        assert isinstance(network.prior, TermPrior)
        curves = network.decoder.get_buffer("expected")[:, 0, 0]
        return cls(network.prior, curves.median(1).values.double().numpy())

    def chances(self, x: Floats) -> Floats:
        """Arms × rows."""
        logits = self.terms.features(x).numpy()[:, 0] + self.intercepts[:, None]
        if len(logits) == 1:
            return np.asarray(expit(logits * ((-1.0,), (1.0,))))
        chances = expit(logits) + 1e-300
        return np.asarray(chances / chances.sum(0))
