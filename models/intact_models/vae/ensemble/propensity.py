"""Learns who gets treated, which says where each arm has patients."""

import numpy as np

from intact_models.arrays import Floats
from intact_models.vae.ensemble.assembly import assemble
from intact_models.vae.ensemble.ensemble import ThinData
from intact_models.vae.likelihoods import Bernoulli
from intact_models.vae.model.sparse_parts import TermPrior
from intact_models.vae.search.dictionary import Dictionary, build_dictionary
from intact_models.vae.search.member import Observed, Round, Search
from intact_models.vae.search.structures import PROPENSITY
from intact_models.vae.training_data import TrainingData
from intact_models.vae.tuning import TUNING

MAX_ROWS = 50_000


def fit_thin_data(data: TrainingData, dictionary: Dictionary, noise: float, seed: int) -> ThinData:
    """`dictionary` is that of the data's rows."""
    neighbourhoods = len(data.arm) / TUNING.neighbourhood
    if data.everyone:
        data = data.everyone
        dictionary = build_dictionary(data.x, 1)
    arm, weights = data.arm, data.search_weights.astype(np.float32)
    observed = Observed(0, 0 * arm, arm.astype(np.float32), weights, data.clusters, Bernoulli())
    search = Search(PROPENSITY, dictionary, data.x, observed, np.random.default_rng([seed, 4]))
    count = TUNING.propensity_rounds
    rounds = [Round(min(len(arm), MAX_ROWS), False, int(r >= count / 2)) for r in range(count)]
    network = assemble([search.run(rounds)], Bernoulli(), exact=True)
    assert isinstance(network.prior, TermPrior)
    intercept = float(network.decoder.get_buffer("expected")[0, 0, 0].median())
    return ThinData(network.prior, intercept, neighbourhoods, noise)


def typical_noise(data: TrainingData, out_of_fold: Floats) -> float:
    """From arms × rows of held-out predictions."""
    errors = np.abs(np.where(data.arm, out_of_fold[1], out_of_fold[0]) - data.outcome)
    return data.likelihood.typical_noise(errors)
