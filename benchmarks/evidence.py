"""The evidence report against grf: on public studies, on simulated ones, and its cost."""

import argparse
import hashlib
import subprocess
import tempfile
import time
import timeit
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat

from benchmarks import simulations
from benchmarks.cache import CACHE
from intact_models import CausalForest, IntactVAE, Study
from intact_models.evidence.parts import Estimate
from intact_models.pipeline import fit_with_report

NHEFS = "sex race age education smokeintensity smokeyrs exercise active wt71"
ACTG175 = "age wtkg hemo homo drugs karnof race gender str2 symptom cd40 cd80"
LALONDE = "age education black hispanic married nodegree re74 re75"
ROWS = 300
CONSTANT = simulations.constant_effect, simulations.zero_effect
VARYING = (
    simulations.small_study,
    simulations.subgroups,
    simulations.smooth_interactions,
    simulations.common_binary,
)


def public_studies(data: Path) -> Iterator[tuple[str, Study]]:
    def study(frame, covariates, treatment, outcome, clusters=None):
        frame = frame.drop_nulls(outcome)
        groups = clusters and frame[clusters].to_numpy()
        return Study.build(frame[covariates], frame[treatment], frame[outcome], clusters=groups)

    def read(path, **options):
        return pl.read_csv(data / path, null_values="NA", infer_schema_length=None, **options)

    trial, controls = (
        pl.DataFrame(pyreadstat.read_dta(data / f"lalonde/{name}.dta", output_format="dict")[0])
        for name in ("nsw_dw", "cps_controls")
    )
    mixed = pl.concat([trial.filter(treat=1), controls], how="diagonal_relaxed")
    schools = read("bruhn2016/bruhn2016_schoolrct.csv")
    actg175 = read("actg175/ACTG175.txt", separator=" ")
    yield "NHEFS", study(read("nhefs/NHEFS.csv"), NHEFS.split(), "qsmk", "wt82_71")
    yield "ACTG175", study(actg175, ACTG175.split(), "treat", "cd420")
    yield "LaLonde trial", study(trial, LALONDE.split(), "treat", "re78")
    yield (
        "bruhn2016",
        study(schools, schools.columns[3:], "treatment", schools.columns[0], "school"),
    )
    yield "LaLonde with CPS", study(mixed, LALONDE.split(), "treat", "re78")


def as_table(study: Study) -> np.ndarray:
    """The rows that evidence.R reads, with one column for each level of a category."""
    units = np.arange(study.rows) if study.clusters is None else study.clusters
    columns = [
        values[:, None] == range(len(covariate.levels)) if covariate.levels else values
        for covariate, values in zip(study.schema.covariates, study.covariates.T, strict=True)
    ]
    return np.column_stack([units, study.treatment, study.outcome, *columns])


def run_grf(studies: list[Study]) -> np.ndarray:
    """For each study: the ATE and its error, the ATT and its error, and the p-value. Cached."""
    tables = [as_table(study) for study in studies]
    digest = hashlib.sha256(b"".join(table.tobytes() for table in tables)).hexdigest()
    path = CACHE / f"evidence-{digest[:12]}.npy"
    if not path.exists():
        with tempfile.TemporaryDirectory() as folder:
            for number, table in enumerate(tables):
                np.savetxt(Path(folder, f"{number}.csv"), table, "%.17g", ",")
            script = Path(__file__).with_suffix(".R")
            subprocess.run(["Rscript", script, folder, str(len(studies))], check=True)
            CACHE.mkdir(exist_ok=True)
            np.save(path, np.loadtxt(Path(folder, "grf.csv"), delimiter=",", ndmin=2))
    return np.load(path)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_headings(*headings: str) -> None:
    print_row(*headings)
    print("|---" * len(headings) + "|")


def public(args: argparse.Namespace) -> None:
    print_headings(
        "Study",
        "Estimand",
        "Intact (SE)",
        "Interval",
        "grf (SE)",
        "Gap in SEs",
        "SE ÷ grf's",
        "Overlap",
    )
    for name, study in public_studies(args.data):
        report, [grf] = fit_with_report(IntactVAE(), study), run_grf([study])
        effects = report.average_effects
        estimand, ours = ("ATE", effects.ate) if effects.ate else ("ATT", effects.att)
        theirs, error = grf[:2] if effects.ate else grf[2:4]
        print_row(
            name,
            estimand,
            f"{ours.estimate:.2f} ({ours.se:.2f})",
            "{:.2f} to {:.2f}".format(*ours.interval),
            f"{theirs:.2f} ({error:.2f})",
            f"{(ours.estimate - theirs) / error:+.2f}",
            f"{ours.se / error:.2f}",
            next(check.status for check in report.checks if check.name == "overlap"),
        )


def covers(estimate: Estimate | None, truth: float) -> float:
    return np.nan if estimate is None else estimate.interval[0] <= truth <= estimate.interval[1]


def simulated(args: argparse.Namespace) -> None:
    """Half of the studies have a constant effect. The truth is the population's ATE."""
    results, groups = defaultdict(list), {"constant": CONSTANT, "varying": VARYING}
    for group, families in groups.items():
        for family in families:
            population = family(np.random.default_rng(0), 1_000_000)
            truth = (population.mu1 - population.mu0).mean()
            rngs = np.random.default_rng([args.seed, *family.__name__.encode()])
            samples = [family(rng, ROWS) for rng in rngs.spawn(args.studies // 2 // len(families))]
            studies = [Study.build(s.covariates, s.treatment, s.outcome) for s in samples]
            for study, grf in zip(studies, run_grf(studies), strict=True):
                report = fit_with_report(IntactVAE(), study)
                result = (
                    covers(report.average_effects.ate, truth),
                    abs(grf[0] - truth) <= 1.96 * grf[1],
                    report.heterogeneity.detected,
                    grf[4] < 0.05,
                )
                for key in family.__name__, f"all {group}", "all":
                    results[key].append(result)
    print_headings(
        "Family", "Studies", "ATE withheld", "Covers", "grf covers", "Heterogeneity", "By grf"
    )
    for key in sorted(results, key=lambda key: key.startswith("all") + (key == "all")):
        runs = np.array(results[key], float)
        shares = (f"{share:.1%}" for share in np.nanmean(runs, 0))
        print_row(key, len(runs), np.isnan(runs[:, 0]).sum(), *shares)


def cost(args: argparse.Namespace) -> None:
    """Processor time, which a busy machine changes little."""

    def seconds(work) -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    def microseconds(model, encoded) -> float:
        calls = timeit.repeat(lambda: model.predict_encoded(encoded, False), number=5, repeat=200)
        return min(calls) / 5e-6

    methods = IntactVAE, CausalForest
    for method in methods:
        method.warm_up()
    print_headings("Rows", "Both fits", "VAE with report", "Forest with report")
    for rows in args.rows:
        sample = simulations.poor_overlap(np.random.default_rng(rows), rows)
        study = Study.build(sample.covariates, sample.treatment, sample.outcome)
        models = [method() for method in methods]
        fits = sum(seconds(lambda m=m, s=study: m.fit_study(s)) for m in models)
        jobs = [seconds(lambda m=m, s=study: fit_with_report(m, s)) for m in models]
        print_row(rows, f"{fits:.1f} s", *(f"{job / fits:.2f}×" for job in jobs))
    print()
    print_headings("One patient", "Without flags", "Added if not flagged", "Added if flagged")
    for model in models:
        encoded = study.schema.encode_columns(sample.covariates)
        flagged = model.predict_encoded(encoded, False).flagged[:, :2].any(1)
        cases = [
            replace(encoded, values=encoded.values[[row]], extrapolated=np.zeros(1, bool))
            for row in (flagged.argmin(), flagged.argmax())
        ]
        with_flags = [microseconds(model, case) for case in cases]
        model._support = None
        without = [microseconds(model, case) for case in cases]
        times = without[0], *np.subtract(with_flags, without)
        print_row(model.method, *(f"{value:.0f} µs" for value in times))


def main() -> None:
    parts = {part.__name__: part for part in (public, simulated, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--studies", type=int, default=240, help="how many to simulate")
    parser.add_argument("--seed", type=int, default=1, help="for the simulated studies")
    parser.add_argument("--rows", type=int, nargs="+", default=[500, 5000], help="sizes to time")
    args = parser.parse_args()
    parts[args.part](args)


if __name__ == "__main__":
    main()
