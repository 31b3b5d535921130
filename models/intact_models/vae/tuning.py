"""The VAE's statistical constants. Change one only with the accuracy benchmark beside it.

Each comment gives a meaning, and then an origin:

- paper: Wu and Fukumizu's text.
- theory: it follows from the model, or is a convention of the field.
- calibrated: set for the intervals' coverage on the benchmark's public, paper and tuning groups.
- judged: chosen by hand, and kept because those groups bore it out. Nothing shows it to be best.
- cost: it bounds time or memory, and more would do no harm.
"""

from dataclasses import dataclass
from typing import NamedTuple

Rates = tuple[float, float, float, float]
"""The prior counts of linear terms, curved terms, pairs and triples."""
Numbers = tuple[float, ...]


class Sparsity(NamedTuple):
    """The prior over terms. It is a tuple so that kernels can be given it. All are judged."""

    columns: float = 8.0  # terms that the prior acts as if it had seen, over all columns
    levels: float = 0.4  # the same for each size of coefficient
    faint: float = 0.25  # what a term of the two least sizes counts for in those tallies
    backing: float = 0.1  # how far an effect's terms in one channel back those in another
    link: float = 0.125  # scales the odds of a term in an index's curve
    linear_even: float = 0.5  # the part of a line's odds that ignores its column's tally
    product: float = 0.7  # scales the odds of a curved term or a product


@dataclass(frozen=True)
class Tuning:
    # The terms that may be used
    bins: tuple[int, int] = 16, 128  # least and most bins of a column; cost
    coarse_knots: tuple[float, float, int] = 0.07, 0.93, 13  # quantiles for smooth shapes; judged
    log_slopes: Numbers = 3, 15, 80  # of a covariate's logarithms; judged
    sigmoid_slopes: Numbers = 1.2, 3  # of its gentle and its sharp sigmoids; judged
    index_rates: Numbers = 0.3, 0.5, 0.7, 0.9, 1.2, 1.6  # of an index's exponentials; judged
    index_slopes: Numbers = 0.8, 2.0, 5.0, 15.0  # of its sigmoids; judged
    knot_power: float = -0.6  # a knot's prior mass falls as this power of their number; judged
    curve_margin: float = 0.5  # deviations past an index's range where its curve may bend; judged
    stray_share: float = 0.01  # most rows that the search sets aside for a stray value; judged

    # Their prior
    sparsity: Sparsity = Sparsity()  # noqa: RUF009 - a tuple
    shape_counts: Numbers = 0, 3.0, 1, 1, 0.7, 0.7, 0.5, 0.3, 0  # factors seen, by shape; judged
    linear: Rates = 3, 0, 0, 0  # terms expected in a linear index; judged, as are the next four
    rich: Rates = 3, 2, 1, 0.3  # in a baseline or a curved index
    modifiers: Rates = 2, 1, 0.3, 0.1  # in an index of what modifies the effect
    few: Rates = 1, 0.5, 0.3, 0.1  # in an effect
    very_few: Rates = 0.1, 0.1, 0.03, 0.01  # in an effect beside such an index
    one_arm_rates: Numbers = 0.7, 0.2  # an effect's rates for the treated or controls alone; judged
    curve_rates: Numbers = 1, 0.5, 0.5, 0.5  # terms expected in a curve, by channel; judged
    faintest: Numbers = 2.5, 0.4  # the least coefficient: in standard errors, and at most; judged
    slab_sizes: Numbers = 2, 3  # the largest one, and a constant's, in outcome deviations; judged
    link_effect_unit: float = 0.5  # an effect's size beside the baseline's, under a link; judged
    effect_penalty: float = 5.0  # deviance for each unit of the effects' variance; judged

    # The search
    rounds: int = 40  # of the search; cost
    robust_round: int = 2  # the first that discounts outliers; judged
    noise_round: int = 13  # after which the noise is learned; judged
    first_kept_round: int = 18  # the earliest that is averaged; judged
    first_rows: int = 8192  # that the early rounds see; cost
    full_round_rows: int = 800_000  # rows times the rounds that see them all; cost
    sweeps: int = 3  # of Gibbs sampling in a round; cost
    proposals: tuple[int, ...] = 16, 70, 70, 24  # parents, scanned, varied and curve terms; cost
    max_terms: int = 400  # candidates in a round; cost
    start_terms: int = 180  # lines that the indices start from; cost
    start_ridge: Numbers = 5, 0.5  # the penalty there: a constant, and for each column; judged
    attempts: int = 4  # linearisations of a step before it is given up; judged
    cautious_rounds: int = 3  # of short steps, at the start and after a failure; judged
    step_slack: Numbers = 10, 6  # a step may add a + b√p deviance, as a draw of p terms may; judged
    average_slack: Numbers = 10, 3  # the same for an average over rounds; judged
    draws: int = 64  # posterior draws behind an interval; cost

    # The noise
    logistic_noise: float = 1.8  # the deviation that a logit implies, π/√3; theory
    variance_power: float = 1.5  # of the mean, under the log link: Poisson is 1, gamma 2; judged
    link_tail: float = 0.002  # the quantile that stands for the outcome's bound there; judged
    outlier_distance: float = 4.0  # in deviations, where a row has half its weight; judged
    one_sided: float = 2.5  # deviations beyond which a tail counts, and z for its imbalance; judged
    leaning: float = 6.0  # z² at which one arm's outliers lean one way, and are kept; judged
    heap_share: float = 0.4  # where so many outcomes are equal, none is an outlier; judged
    few_clusters: float = 6.0  # the design effect grows by this over their number; judged
    uneven_ratio: float = 2.0  # of variances at the outer deciles, to add the log link; judged
    variance_range: tuple[float, float] = 0.1, 20  # of a row's noise, beside the median's; judged
    latent_noise: float = 0.6  # how much of the noise starts in an index; judged
    large_beta: float = 3.0  # from here the ELBO leaves the noise to g, and trains briefly; judged
    brief_training: tuple[int, int] = 24, 192  # steps and batch then; cost
    long_training: tuple[int, int] = 48, 256  # otherwise; cost
    learning_rate: float = 0.2  # of that training; judged
    noise_penalties: Numbers = 0.05, 2  # on the level of log k, and on the slopes of log g; judged

    # The blend
    even_pull: float = 8.0  # towards equal weights, in one row's squared error; judged
    min_weight: float = 0.03  # under which a structure is dropped; cost
    error_limit: float = 4.0  # in upper quartiles of error, past which a row counts less; judged
    beta_gain: float = 0.003  # in log density per row, for another β to be taken; judged
    pooling_width: float = 2.0  # in mean squares, where a wild member has half its weight; judged
    extreme_residual: float = 4.0  # in deviations of an arm's bulk of residuals; judged
    min_chance: float = 0.1  # of an arm's share: the least propensity that weights a mean; judged

    # Intervals
    draw_share: float = 0.6  # what the draws' variance counts for; calibrated
    jackknife_share: float = 0.375  # and the members'; calibrated
    neighbourhood: float = 0.75  # expected patients that halve the thin-data variance; calibrated
    variance_cap: float = 10.0  # in variances, the most that one member or draw adds; judged
    propensity_rounds: int = 16  # of the search for who is treated; cost

    # Times
    segments: int = 4  # of a line through the thresholds, with as many events in each; judged
    segment_likeness: float = 0.7  # the correlation of neighbouring segments' log slopes; judged
    slope_wiggle: float = 0.25  # how far they stray from one slope; judged
    bend_sizes: Numbers = 0, 0.2, 0.6  # how far the arms' log slopes may differ; judged
    bend_chances: Numbers = 0.7, 0.15, 0.15  # the prior on those; judged
    link_chances: Numbers = 0.6, 0.15, 0.25  # the prior on hazards, odds and probit; judged
    refits: Numbers = 0.2, 0.45, 0.7, 1  # of thresholds, on the way to the kept rounds; cost
    longest_step: float = 8.0  # in f, that one row asks for; judged
    late_reach: float = 2.0  # in horizons, how far a structure that looks on does so; judged
    pace_rates: Rates = 0.5, 0.2, 0.05, 0.01  # terms expected in a pace; judged
    pace_rounds: tuple[int, int] = 10, 4  # of a search for it, and the first that is kept; cost
    link_refit: int = 1  # at which of those the link is chosen; judged
    time_pull: float = 20.0  # as `even_pull`, in deviance; judged
    time_shares: Numbers = 0.375, 0.6  # as `jackknife_share` and `draw_share`; calibrated
    time_noise: float = 1.8  # as `logistic_noise`, for thin data; calibrated

    # Several arms and outcomes
    familiar: float = 1.5  # terms that an arm's or a lent column is taken to be in already; judged
    least_loan: float = 0.02  # in the noise's deviations, the least spread that is lent; judged

    # Seen patients
    own_share: float = 0.25  # of the prior's variance at x, what its rows can still teach; judged
    min_repeated: int = 10  # patterns that must repeat to show the prior's misses; judged
    clear_miss: float = 2.0  # in standard errors, where they do; theory
    min_information: float = 0.01  # nats by which a posterior differs from the prior; judged

    # The paper preset
    hidden: tuple[int, ...] = 200, 200, 200  # units of each network; paper
    paper_adam: tuple[int, float] = 100, 1e-4  # batch and learning rate; paper
    validation_share: float = 0.3  # of a member's rows, by which it stops; paper
    paper_steps: tuple[int, ...] = 6000, 25, 20  # at most; between checks; checks of patience; cost


TUNING = Tuning()
