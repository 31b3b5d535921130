"""What a continuous outcome does for a rare event's effects, and the net benefit's coverage."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks.arms.designs import Case, make_case
from benchmarks.arms.fitting import fit, judge, load_method, parser_for
from benchmarks.simulations import named
from benchmarks.survival.accuracy import coverage, error

HIGHER_IS_BETTER, WEIGHTS = [True, False], [1, 20]
"""Of the score and the event."""


def score(method: Callable, case: Case) -> list[float]:
    """The event's error alone and with the score; coverage for both, and for the net benefit."""
    truth = case.effects[..., 0]
    model, _ = fit(method, replace(case.training, outcomes=case.training.outcomes[:, 1:]))
    alone = model.predict(named(case.held_out)).table[:, 0, 2]
    table, records = judge(method, case, higher_is_better=HIGHER_IS_BETTER, weights=WEIGHTS)
    benefits = [record["net_benefit"][case.training.labels[1]] for record in records]
    net = np.array([[benefit["estimate"], *benefit["interval"]] for benefit in benefits])
    return [
        error(alone[:, 0], truth[:, 1]),
        error(table[:, 1, 2, 0], truth[:, 1]),
        coverage(table[:, 0, 2], truth[:, 0]),
        coverage(table[:, 1, 2], truth[:, 1]),
        coverage(net, truth @ (np.where(HIGHER_IS_BETTER, 1, -1) * WEIGHTS)),
    ]


def main() -> None:
    args = parser_for(__doc__, replications=5).parse_args()
    method = load_method(args)
    for family in "related", "unrelated":
        runs = [score(method, make_case(family, r)) for r in range(args.replications)]
        alone, joint, *covered = np.mean(runs, axis=0)
        print(
            f"{family:9}  event's error {joint:.4f} ÷ {alone:.4f} alone = {joint / alone:.2f};",
            "covered: score {:.3f}, event {:.3f}, net benefit {:.3f}".format(*covered),
            flush=True,
        )


if __name__ == "__main__":
    main()
