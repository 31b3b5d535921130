"""Error, coverage and time of Intact on censored times, beside grf, AFT-BART and Cox models."""

import argparse
import json
import os
import time
from collections import defaultdict

import numpy as np
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks.simulations import named
from benchmarks.survival.designs import FAMILIES, REPLICATIONS, Case, load_cases, make_case
from benchmarks.survival.peers import PEERS, cached_run, run_peer

Scores = dict[str, float]
Runs = dict[int, Scores]
"""One tool's scores in one family, by replication."""

INTACT = "intact"
MEASURES = {"mean": 1, "risk": 0}
"""Where each stands in a table of answers."""
CURVE_TIMES = {"quarter": 0.25, "half": 0.5}

TOOLS = {INTACT: "Intact"} | dict(zip(PEERS, ("grf", "BART", "Cox", "Cox×arm"), strict=True))
TABLES = {
    title: {f"{tool} {key}": label for tool, label in TOOLS.items()}
    | {f"{key} ÷ grf": "÷ grf", f"{key} ÷ best": "÷ best"}
    | {f"{INTACT} {key} cover": "Covers", f"{INTACT} {key} level cover": "Levels"}
    | {f"{INTACT} {key} width": "Width"}
    for key, title in (("mean", "Restricted mean"), ("risk", "Risk"))
} | {
    "Curves": {
        f"{INTACT} quarter": "Error at ¼",
        f"{INTACT} quarter cover": "Covers at ¼",
        f"{INTACT} half": "Error at ½",
        f"{INTACT} half cover": "Covers at ½",
        f"{INTACT} competing": "Competing effect",
        f"{INTACT} competing cover": "Covers competing",
    },
    "Fit, s": {f"{tool} seconds": label for tool, label in TOOLS.items()}
    | {"seconds ÷ grf": "÷ grf"},
}
LEGEND = """Errors are root mean squares over held-out rows. Covers: the share of true effects (or
curves) inside their intervals. Levels: the same for each arm's value. Width: of the effect's
interval, in errors."""


def error(estimates: np.ndarray, truth: np.ndarray) -> float:
    return np.sqrt(np.mean((estimates - truth) ** 2))


def coverage(answers: np.ndarray, truth: np.ndarray) -> float:
    # The margin is for rounding, where the truth is exactly 0 or on an interval's bound.
    return np.mean((answers[..., 1] - 1e-9 <= truth) & (truth <= answers[..., 2] + 1e-9))


def score(effects: np.ndarray, truth: np.ndarray, seconds: float) -> Scores:
    errors = {key: error(effects[:, m], truth[:, m, 2]) for key, m in MEASURES.items()}
    return errors | {"seconds": seconds}


def score_intact(case: Case, truth: np.ndarray, estimator, threads: int) -> Scores:
    study, new = case.training, named(case.held_out)
    design = {"event": study.event, "competing": study.competing, "horizon": study.horizon}
    clock = time.process_time if threads == 1 else time.perf_counter  # as the peers are timed
    start = clock()
    model = estimator.fit(study.covariates, study.treatment, study.time, **design)
    seconds = clock() - start
    table = model.predict(new).table
    scores = score(table[:, :, 2, 0], truth, seconds)
    for key, m in MEASURES.items():
        scores[f"{key} cover"] = coverage(table[:, m, 2], truth[:, m, 2])
        scores[f"{key} level cover"] = coverage(table[:, m, :2], truth[:, m, :2])
        scores[f"{key} width"] = np.diff(table[:, m, 2, 1:]).mean()
    if study.competing is not None:
        scores["competing"] = error(table[:, 2, 2, 0], truth[:, 2, 2])
        scores["competing cover"] = coverage(table[:, 2, 2], truth[:, 2, 2])
    curves = model.predict(new).curves
    times = np.asarray(curves.times, float)
    for key, share in CURVE_TIMES.items():
        nearest = np.abs(times - share * study.horizon).argmin()
        answers, risks = curves.table[:, 0, :2, nearest], case.risks(times[nearest])[:, 0]
        scores[key] = error(answers[..., 0], risks)
        scores[f"{key} cover"] = coverage(answers, risks)
    return scores


def means_by_tool(tools: dict[str, Runs]) -> Scores:
    return {
        f"{tool} {key}": np.mean([scores[key] for scores in runs.values()])
        for tool, runs in tools.items()
        for key in next(iter(runs.values()))
    }


def summarise(tools: dict[str, Runs]) -> Scores:
    """One family's means. A ratio is over the replications that both tools have."""
    means = means_by_tool(tools)
    if not (ours := tools.get(INTACT)):
        return means
    for key in (*MEASURES, "seconds"):
        ratios = {
            peer: sum(ours[r][key] for r in runs) / sum(scores[key] for scores in runs.values())
            for peer, runs in tools.items()
            if peer != INTACT
        }
        if "grf" in ratios:
            means[f"{key} ÷ grf"] = ratios["grf"]
        if key in MEASURES:
            means[f"{INTACT} {key} width"] /= means[f"{INTACT} {key}"]
            if ratios:
                means[f"{key} ÷ best"] = max(ratios.values())
    return means


def overall(key: str, values: dict[str, float]) -> tuple[float, str]:
    """The families' mean (geometric, except for coverage), and the worst family."""
    if key.endswith("cover"):
        return np.mean(list(values.values())), min(values, key=values.get)
    return np.exp(np.log(list(values.values())).mean()), max(values, key=values.get)


def show(means: dict[str, Scores]) -> None:
    console = Console(width=130, highlight=False)
    groups = {"all": list(means)} | {
        group: [family for family in means if FAMILIES[family].group == group]
        for group in ("tuning", "untouched")
    }
    if not (groups["tuning"] and groups["untouched"]):
        del groups["all"]
    for title, columns in TABLES.items():
        keys = [key for key in columns if any(key in scores for scores in means.values())]
        if not keys:
            continue
        table = Table(title, *(columns[key] for key in keys), box=None, pad_edge=False)
        for family, scores in means.items():
            table.add_row(family, *(f"{scores[key]:.3g}" if key in scores else "" for key in keys))
        worsts = []
        for group, families in groups.items():
            cells, worst = {}, []
            for key in keys:
                values = {family: means[family][key] for family in families if key in means[family]}
                if values and ("÷" in key or key.endswith(("cover", "width"))):
                    mean, family = overall(key, values)
                    cells[key] = f"{mean:.3g}"
                    if not key.endswith("width"):
                        worst.append(f"{columns[key]} {values[family]:.3g} {family}")
            if cells:
                table.add_row(f"MEAN, {group}", *(cells.get(key, "") for key in keys))
                worsts.append(f"Worst, {group}: {'; '.join(worst)}")
        console.print(table)
        console.print("".join(f"{line}\n" for line in worsts), soft_wrap=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=LEGEND)
    parser.add_argument("cases", nargs="*", help="families or groups; all by default")
    parser.add_argument("--replications", type=int, default=REPLICATIONS)
    parser.add_argument("--method", default="intact_vae", help="or none, for the peers alone")
    parser.add_argument("--options", type=json.loads, default={}, help="the method's, as JSON")
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--threads", type=int, default=1, help="for Intact and for grf")
    cache = parser.add_mutually_exclusive_group()
    cache.add_argument("--cached-peers", action="store_true", help="run no peer that is not cached")
    cache.add_argument("--fresh", action="store_true", help="run and time cached peers again")
    args = parser.parse_args()

    method = None
    if args.method != "none":
        os.environ["NUMBA_NUM_THREADS"] = str(args.threads)  # read when Numba is imported
        from intact_models import METHODS

        method = METHODS[args.method]
        method.warm_up()
        # Compile what only censored times use, so that the first case is not timed with it.
        small = make_case("competing_events", 0, rows=300)
        score_intact(small, small.truth(), method(**args.options), args.threads)
    threadpool_limits(args.threads)

    results, missing, grf_threads = defaultdict(lambda: defaultdict(dict)), defaultdict(int), set()
    for case in load_cases(args.cases, args.replications):
        tools, truth = results[case.family], case.truth()
        if method:
            estimator = method(**args.options)
            tools[INTACT][case.replication] = score_intact(case, truth, estimator, args.threads)
        for peer in args.peers:
            if args.cached_peers:
                run = cached_run(peer, case)
            else:
                run = run_peer(peer, case, args.threads, args.fresh)
            if run is None:
                missing[case.family] += 1
                continue
            tools[peer][case.replication] = score(run.effects, truth, run.seconds)
            if peer == "grf":
                grf_threads.add(run.threads)
    show({family: summarise(tools) for family, tools in results.items()})
    if missing:
        print("Peers' runs not cached:", ", ".join(f"{name} {n}" for name, n in missing.items()))
    if method and (others := grf_threads - {args.threads}):
        print(f"Intact had {args.threads} threads, but grf's cached times had {sorted(others)}.")


if __name__ == "__main__":
    main()
