"""How these benchmarks call Intact: on one thread, as the peers are run.

The library is imported late, so that the peers can be run without it.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from functools import partial

from threadpoolctl import threadpool_limits

from benchmarks.arms.designs import Case, Training
from benchmarks.simulations import named


def parser_for(description: str, replications: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--method", default="intact_vae", help="intact_vae or causal_forest")
    parser.add_argument("--options", type=json.loads, default={}, help="the method's, as JSON")
    parser.add_argument("--replications", type=int, default=replications)
    return parser


def load_method(args: argparse.Namespace) -> Callable:
    """What makes an unfitted estimator."""
    os.environ["NUMBA_NUM_THREADS"] = "1"  # read when Numba is imported
    from intact_models import METHODS

    if args.method not in METHODS:
        raise SystemExit(f"Unknown method {args.method}; choose from {list(METHODS)}.")
    method = partial(METHODS[args.method], **args.options)
    threadpool_limits(1)
    return method


def _outcome(study: Training):
    if study.outcomes.shape[1] == 1:
        return study.outcomes[:, 0]
    from intact_models import OutcomeData

    return [OutcomeData(y, name=f"y{j}") for j, y in enumerate(study.outcomes.T)]


def fit(method: Callable, study: Training) -> tuple:
    """The model, and the processor's time for its fit."""
    data = study.covariates, study.arm, _outcome(study)
    start = time.process_time()
    model = method().fit(*data, arm_labels=study.labels)
    return model, time.process_time() - start


def judge(method: Callable, case: Case, **preferences) -> tuple:
    """Fit with a report: the held-out rows' table of answers, and their records with verdicts."""
    from intact_models import Study, VerdictRule, fit_with_report

    model, seen = method(), case.training
    study = Study.build(seen.covariates, seen.arm, _outcome(seen), arm_labels=seen.labels)
    rule = VerdictRule.of(fit_with_report(model, study, **preferences))
    prediction = model.predict(named(case.held_out))
    return prediction.table, prediction.to_records(rule)
