"""How the time of a fit grows with arms and with outcomes, at a fixed number of rows."""

from functools import cache

import numpy as np

from benchmarks.arms.designs import Training
from benchmarks.arms.fitting import fit, load_method, parser_for
from benchmarks.simulations import patients


def simulate(rows: int, arms: int, outcomes: int, replication: int) -> Training:
    """A trial of doses. Its continuous outcomes share a severity, and each adds a covariate."""
    rng = np.random.default_rng(replication)
    x, arm = patients(rng, rows, 12), rng.permutation(rows) % arms
    severity = x[:, 0] + np.sin(x[:, 2]) - arm / (arms - 1) * (1 + np.tanh(x[:, 1]))
    y = severity[:, None] + 0.5 * x[:, 4 : 4 + outcomes] + rng.normal(size=(rows, outcomes))
    return Training(x, arm, y, arms)


def main() -> None:
    parser = parser_for(__doc__, replications=3)
    parser.add_argument("--rows", type=int, default=4000)
    args = parser.parse_args()
    method = load_method(args)

    @cache
    def seconds(arms: int, outcomes: int) -> float:
        fit(method, simulate(400, arms, outcomes, 0))  # so that compiling is not timed
        studies = (simulate(args.rows, arms, outcomes, r) for r in range(args.replications))
        return np.median([fit(method, study)[1] for study in studies])

    for title, sizes in (
        ("Arms", {arms: (arms, 1) for arms in (2, 4, 8)}),
        ("Outcomes", {outcomes: (2, outcomes) for outcomes in (1, 2, 4)}),
    ):
        cells = (
            f"{count}: {seconds(*size):.2f} s ({seconds(*size) / seconds(2, 1):.1f}×)"
            for count, size in sizes.items()
        )
        print(f"{title:9}", "   ".join(cells), flush=True)


if __name__ == "__main__":
    main()
