"""Error, coverage and time of Intact with several arms, beside grf, dbarts and EconML."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from benchmarks.arms.designs import (
    FAMILIES,
    GROUPS,
    REPLICATIONS,
    Case,
    Training,
    compared_families,
    make_case,
)
from benchmarks.arms.fitting import fit, load_method, parser_for
from benchmarks.arms.peers import PEERS, cached_run, run_peer
from benchmarks.simulations import named
from benchmarks.survival.accuracy import (
    INTACT,
    Runs,
    Scores,
    coverage,
    error,
    means_by_tool,
    overall,
)

TOOLS = {INTACT: "Intact", "grf": "grf", "dbarts": "dbarts", "econml": "EconML"}
ERRORS = {f"{tool} error": label for tool, label in TOOLS.items()}
TIMES = {f"{tool} seconds": f"{label} s" for tool, label in TOOLS.items()}
COLUMNS = (
    ERRORS
    | {"error ÷ grf": "÷ grf", "error ÷ best": "÷ best", "error ÷ pairwise": "÷ pairs"}
    | {f"{INTACT} cover": "Covers", f"{INTACT} level cover": "Levels"}
    | {key: TIMES[key] for key in (f"{INTACT} seconds", "grf seconds")}
    | {"seconds ÷ grf": "s ÷ grf"}
)
LEGEND = """Errors are root mean squares over held-out rows and contrasts. Covers: the share of true
effects inside their intervals. Levels: the same for each arm's value. Times are the processor's, on
one thread. `--method none` runs the peers alone."""


def score_intact(method: Callable, case: Case) -> Scores:
    model, seconds = fit(method, case.training)
    table = model.predict(named(case.held_out)).table
    levels, effects = np.split(table, [case.training.arms], axis=2)
    return {
        "error": error(effects[..., 0], case.effects),
        "cover": coverage(effects, case.effects),
        "level cover": coverage(levels, case.levels),
        "seconds": seconds,
    }


def score_pairwise(method: Callable, case: Case) -> Scores:
    """Of a two-arm model for each arm, fitted to its patients and the control's."""
    study, effects = case.training, []
    for arm in range(1, study.arms):
        rows = np.isin(study.arm, (0, arm))
        model, _ = fit(
            method, Training(study.x[rows], study.arm[rows] // arm, study.outcomes[rows], 2)
        )
        effects.append(model.predict(named(case.held_out)).table[:, :, 2, 0])
    return {"error": error(np.stack(effects, axis=2), case.effects)}


def summarise(tools: dict[str, Runs]) -> Scores:
    """One family's means. A ratio is over the replications that both tools have."""
    means = means_by_tool(tools)
    if not (ours := tools.get(INTACT)):
        return means
    for tool in tools.keys() - {INTACT}:
        runs = tools[tool]
        for key in next(iter(runs.values())):
            means[f"{key} ÷ {tool}"] = sum(ours[r][key] for r in runs) / sum(
                scores[key] for scores in runs.values()
            )
    if ratios := [means[f"error ÷ {peer}"] for peer in PEERS if peer in tools]:
        means["error ÷ best"] = max(ratios)
    return means


def show_row(title: str, scores: Scores, columns: dict[str, str]) -> None:
    cells = (f"{scores[key]:9.3g}" if key in scores else " " * 9 for key in columns)
    print(f"{title:18}{''.join(cells)}".rstrip(), flush=True)


def show_overall(means: dict[str, Scores], columns: dict[str, str]) -> None:
    """Means of the ratios (geometric) and of coverage, and the worst of each."""
    groups = {group: [f for f in means if FAMILIES[f].group == group] for group in GROUPS}
    if all(groups.values()):
        groups = {"all": list(means)} | groups
    for group, families in groups.items():
        mean, worst = {}, {}
        for key in columns:
            values = {family: means[family][key] for family in families if key in means[family]}
            if values and ("÷" in key or key.endswith("cover")):
                mean[key], family = overall(key, values)
                worst[key] = values[family]
        if mean:
            show_row(f"MEAN, {group}", mean, columns)
            show_row(f"WORST, {group}", worst, columns)


def main() -> None:
    parser = parser_for(f"{__doc__} {LEGEND}", REPLICATIONS)
    parser.add_argument("cases", nargs="*", help="families or groups; all by default")
    parser.add_argument("--pairwise", action="store_true", help="with 4 arms, also two-arm models")
    cache = parser.add_mutually_exclusive_group()
    cache.add_argument("--cached-peers", action="store_true", help="run no peer that is not cached")
    cache.add_argument("--fresh", action="store_true", help="run and time cached peers again")
    args = parser.parse_args()
    families = compared_families(args.cases)

    if args.method == "none":
        method, columns = None, {k: v for k, v in (ERRORS | TIMES).items() if INTACT not in k}
    else:
        method = load_method(args)
        columns = {k: v for k, v in COLUMNS.items() if args.pairwise or "pairwise" not in k}
        for family in "four_doses", "three_binary":  # so that no case is timed with compiling
            fit(method, make_case(family, 0, rows=300).training)

    print(" " * 18 + "".join(f"{label:>9}" for label in columns.values()), flush=True)
    means, missing = {}, defaultdict(int)
    for family in families:
        tools = defaultdict(dict)
        for replication in range(args.replications):
            case = make_case(family, replication)
            if method:
                tools[INTACT][replication] = score_intact(method, case)
                if args.pairwise and case.training.arms == 4:
                    tools["pairwise"][replication] = score_pairwise(method, case)
            for peer in PEERS:
                run = (
                    cached_run(peer, case)
                    if args.cached_peers
                    else run_peer(peer, case, args.fresh)
                )
                if run is None:
                    missing[family] += 1
                    continue
                wrong_by = error(run.effects, case.effects[:, 0])
                tools[peer][replication] = {"error": wrong_by, "seconds": run.seconds}
        means[family] = summarise(tools)
        show_row(family, means[family], columns)
    show_overall(means, columns)
    if missing:
        print("Peers' runs not cached:", ", ".join(f"{name} {n}" for name, n in missing.items()))


if __name__ == "__main__":
    main()
