"""The search's kernels, against plain versions."""

from itertools import product

import numpy as np
from scipy.special import softmax
from scipy.stats import multivariate_normal

from intact_models.vae.model import terms
from intact_models.vae.search import sparsity
from intact_models.vae.search.dictionary import build_dictionary
from intact_models.vae.search.gibbs import sample_levels
from intact_models.vae.search.keys import INDEX, key_of, pack, unpack
from intact_models.vae.search.scan import scan
from intact_models.vae.search.working import outlier_weights


def covariates(rng, rows):
    return rng.normal(size=(3, rows)).astype(np.float32)


def test_keys_give_back_channels_and_factors_in_any_order():
    keys = np.array([key_of(2, 7, 0, 500_000), key_of(2, 500_000, 7, 0), pack(5, 0)])
    channels, factors = unpack(keys)
    assert channels.tolist() == [2, 2, 5]
    assert factors.tolist() == [[500_000, 7, 0], [500_000, 7, 0], [0, 0, 0]]


def test_scan_finds_a_step_under_its_parent_with_its_z_score():
    rng = np.random.default_rng(0)
    x = covariates(rng, 5000)
    dictionary = build_dictionary(x, 1)
    residuals = (x[0] * (x[2] > 0.6) + rng.normal(size=5000)).astype(np.float32)
    parents = np.array([[0, 0, 0], [dictionary.first[0], 0, 0]])
    gains, preference = np.ones((INDEX, 5000), np.float32), np.zeros(len(dictionary.factors))
    chosen, evidence = scan(dictionary, np.zeros(2, int), parents, x, gains, residuals, preference)
    _, shape, knot, _ = dictionary.factors[chosen[1, 2, 1]]
    assert shape == terms.STEP
    assert abs(knot - 0.6) < 0.05

    term = x[0] * x[2]
    term -= x[0] * (x[0] @ term) / (x[0] @ x[0])
    np.testing.assert_allclose(
        evidence[1, 2, 0], (term @ residuals) ** 2 / (term @ term), rtol=0.05
    )


def test_sampler_matches_the_posterior_over_all_models():
    """Three correlated candidates in classes of their own, so that their priors are independent."""
    rng = np.random.default_rng(1)
    features = rng.normal(size=(3, 30)) + 1.5 * rng.normal(size=30)
    y = 0.35 * features[0] + rng.normal(size=30)
    variances = np.array([0, *np.geomspace(0.05, 2, sparsity.LEVELS - 1) ** 2, 9])
    none = np.zeros((3, 3), int)
    families, odds = np.full(3, sparsity.LINK), np.array([0.3, 0.6, 0.2])
    traits = sparsity.Traits(np.arange(3), families, none, none, np.ones(3), 8 * odds)

    log_weights, means = [], []
    for levels in product(range(sparsity.LEVELS), repeat=3):
        v = variances[list(levels)]
        covariance = np.eye(30) + features.T @ (v[:, None] * features)
        prior = np.log(odds / (sparsity.LEVELS - 1))[v > 0].sum()
        log_weights.append(prior + multivariate_normal.logpdf(y, cov=covariance))
        means.append(v * (features @ np.linalg.solve(covariance, y)))

    levels = np.zeros(3, int)
    usage = sparsity.count_usage(traits, levels, INDEX, np.zeros(1))
    gram, score = features @ features.T, features @ y
    mean = sample_levels(gram, score, levels, variances, traits, usage, 20_000, rng)
    np.testing.assert_allclose(mean, softmax(log_weights) @ means, atol=0.01)


def trust(residuals):
    return outlier_weights(residuals, np.zeros(len(residuals), int))


def test_outliers_on_both_sides_are_discounted_but_a_skewed_tail_is_not():
    rng = np.random.default_rng(0)
    assert trust(rng.standard_t(2, 2000)).min() < 0.05
    assert trust(rng.normal(size=2000)).mean() > 0.98
    assert trust(rng.lognormal(size=2000) - np.exp(0.5)).min() == 1
