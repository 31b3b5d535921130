"""The share of patients who get a favoured arm, of four that do not differ."""

import numpy as np

from benchmarks.arms.designs import make_case
from benchmarks.arms.fitting import judge, load_method, parser_for


def main() -> None:
    # A verdict that rests on the study's average is every patient's, so this takes many studies.
    args = parser_for(__doc__, replications=20).parse_args()
    method, shares = load_method(args), []
    for replication in range(args.replications):
        case = make_case("no_differences", replication)
        _, records = judge(method, case, higher_is_better=True)
        labels = case.training.labels
        shares.append(np.mean([record["favoured_arm"] in labels for record in records]))
    print(
        f"{np.mean(shares):.1%} of patients have a favoured arm: some in "
        f"{np.count_nonzero(shares)} of {len(shares)} studies, and {max(shares):.1%} in the worst"
    )


if __name__ == "__main__":
    main()
