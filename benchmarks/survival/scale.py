"""Time and memory of a fit with its report, on 25 covariates and times that are all distinct."""

import argparse
import resource
import time

import numpy as np
from scipy.special import expit

from benchmarks.simulations import named, patients
from intact_models import METHODS, Study, fit_with_report

HORIZON = 5.0


def rates(x: np.ndarray) -> np.ndarray:
    """Rows × arms: a constant hazard."""
    base = -2 + 0.5 * x[:, 0] + 0.4 * np.sin(2 * x[:, 1]) + 0.1 * x[:, 10:20].sum(1)
    return np.exp(base[:, None] + np.outer(-0.4 + 0.3 * np.tanh(x[:, 5]), (0, 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--method", default="intact_vae", choices=METHODS)
    args = parser.parse_args()
    METHODS[args.method].warm_up(times=True)
    rng = np.random.default_rng(0)
    x, new = patients(rng, args.rows, 25), patients(rng, 10_000, 25)
    arm = 1 * (rng.random(args.rows) < expit(0.5 * x[:, 0]))
    event = rng.exponential(1 / rates(x)[np.arange(args.rows), arm])
    end = rng.exponential(10 * np.exp(0.3 * x[:, 0]))

    start, fitted = time.perf_counter(), []
    model = METHODS[args.method]()
    study = Study.build(named(x), arm, np.minimum(event, end), event=event < end, horizon=HORIZON)
    fit_with_report(model, study, progress=lambda done: fitted.append((done, time.perf_counter())))
    seconds = time.perf_counter() - start
    alone = next(now for done, now in fitted if done > model.time_share) - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    error = model.predict(named(new)).cate + np.diff(np.exp(-HORIZON * rates(new)))[:, 0]
    print(
        f"{args.rows:,} rows: about {alone:.0f} s to fit, {seconds:.0f} s with the report, peak "
        f"{gigabytes:.2f} GB with the data, error of the risk's effect {error.std():.4f}"
    )


if __name__ == "__main__":
    main()
