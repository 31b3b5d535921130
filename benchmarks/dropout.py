"""How often the ATE's interval holds the truth when outcomes go missing by the covariates."""

import argparse
from itertools import product

import numpy as np
from scipy.special import expit

from intact_models import CausalForest, Study, fit_with_report

SHARES = 0.2, 0.4
MECHANISMS = {
    "linear": lambda x, arm: 1.2 * x[:, 0] + 0.5 * x[:, 1],
    "by arm": lambda x, arm: (0.3 + arm) * x[:, 0] + 0.5 * arm - 0.5 * x[:, 2],
    "curved": lambda x, arm: 1.5 * (x[:, 0] > 0.3) + 0.6 * np.abs(x[:, 1]),
}


def simulate(rng: np.random.Generator, rows: int, kind: str, mechanism: str, share: float):
    """A confounded study whose effect grows with the covariate that drives dropout, and its ATE."""
    x = rng.normal(size=(rows + 100_000, 8))
    base, effect = 0.6 * x[:, 0] + np.sin(x[:, 1]) + 0.4 * x[:, 2], 1 + x[:, 0]
    means = base[:, None] + np.outer(effect, (0, 1))
    means = expit(0.8 * means - 0.5) if kind == "binary" else means
    x, arm = x[:rows], 1 * (rng.random(rows) < expit(0.5 * x[:rows, 2]))
    own = means[np.arange(rows), arm]
    y = 1.0 * (rng.random(rows) < own) if kind == "binary" else rng.normal(own)
    leaving = MECHANISMS[mechanism](x, arm) + rng.logistic(size=rows)
    y[leaving > np.quantile(leaving, 1 - share)] = np.nan
    return Study.build(x, arm, y), np.diff(means[rows:]).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=30, help="for each of the 12 designs")
    parser.add_argument("--rows", type=int, default=1500)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, covered = np.random.default_rng(args.seed), []
    for design in product(("continuous", "binary"), MECHANISMS, SHARES):
        errors, holds = [], []
        for _ in range(args.studies):
            study, truth = simulate(rng, args.rows, *design)
            ate = fit_with_report(CausalForest(trees=200), study).average_effects.ate
            errors.append((ate.estimate - truth) / ate.se)
            holds.append(ate.interval[0] <= truth <= ate.interval[1])
        covered += holds
        print(
            *design, f"covers {np.mean(holds):.0%}, z {np.mean(errors):+.2f} ± {np.std(errors):.2f}"
        )
    print(f"All {len(covered)} studies: {np.mean(covered):.1%}")


if __name__ == "__main__":
    main()
