"""Four public trials with several arms, each as one default job through a running service.

    python -m benchmarks.arms.public --data ../shared/data

Each average effect stands beside the unadjusted figure, and the gap is in the latter's standard
errors. A figure marked * is the reference in the data's SOURCES.md; the others are the report's own
Kaplan-Meier, Aalen-Johansen or difference of means. The data are those of Moertel et al. 1995
(colon), Hammer et al. 1996 (ACTG 175), Byar and Green 1980, and Sandercock et al. 2011 (IST).
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from intact_client import Client

Reference = dict[tuple[str, str, str], tuple[float, float | None]]
"""By outcome, measure and arm: an effect, and its standard error if one is given."""


class Trial(NamedTuple):
    name: str
    data: Path | pl.DataFrame
    job: dict[str, Any]
    reference: Reference


def trials(data: Path) -> Iterator[Trial]:
    five_years = {"event_value": 1, "horizon": 1826, "higher_is_better": False}
    yield Trial(
        "colon",
        data / "survival/colon_wide.csv",
        {
            "treatment": "rx",
            "control_value": "Obs",
            "outcomes": [
                {"outcome": f"{event}_days", "status_column": event, **five_years}
                for event in ("death", "recur")
            ],
            "covariates": _names("sex age obstruct perfor adhere nodes differ extent surg"),
        },
        {
            ("death_days", "risk", "Lev+5FU"): (-0.108, 0.040),
            ("death_days", "risk", "Lev"): (-0.010, 0.040),
            ("death_days", "restricted_mean", "Lev+5FU"): (111, 47),
            ("death_days", "restricted_mean", "Lev"): (-16, 48),
            ("recur_days", "risk", "Lev+5FU"): (-0.165, 0.040),
            ("recur_days", "risk", "Lev"): (-0.010, None),
        },
    )
    yield Trial(
        "actg175",
        data / "actg175/ACTG175.txt",
        {
            "treatment": "arms",
            "control_value": 0,
            **{"outcome": "days", "status_column": "cens", **five_years, "horizon": 1000},
            "covariates": _names(
                "age wtkg hemo homo drugs karnof race gender str2 symptom cd40 cd80"
            ),
        },
        {
            ("days", "risk", arm): (effect, 0.029)
            for arm, effect in {"1": -0.163, "2": -0.157, "3": -0.128}.items()
        },
    )
    yield Trial(
        "byar",
        data / "survival/byar_prostate.csv",
        {
            "treatment": "rx",
            "control_value": "placebo",
            **{"outcome": "dtime", "status_column": "status", "horizon": 60},
            **{"event_value": "dead - prostatic ca", "censored_value": "alive"},
            "higher_is_better": False,
            "covariates": _names("stage age wt pf hx sbp dbp ekg hg sz sg ap bm"),
        },
        {
            ("dtime", "risk", "5.0 mg estrogen"): (0.215 - 0.276, None),
            ("dtime", "competing_risk", "5.0 mg estrogen"): (0.510 - 0.450, None),
        },
    )
    baseline = _names("RDELAY RCONSC SEX AGE RSLEEP RATRIAL RCT RVISINF RHEP24 RASP3 RSBP STYPE")
    baseline += ["RXASP", *(f"RDEF{number}" for number in range(1, 9))]
    # The pilot phase wrote the medium dose as H.
    ist = pl.read_csv(data / "ist/ist.csv.gz", infer_schema_length=None, encoding="utf8-lossy")
    yield Trial(
        "ist",
        ist.select(
            *baseline,
            heparin=pl.col("RXHEP").replace("H", "M"),
            ischaemic_stroke=pl.max_horizontal("ISC14", "NK14"),
            bleed=pl.max_horizontal("H14", "TRAN14"),
        ),
        {
            "treatment": "heparin",
            "control_value": "N",
            "propensity": {"N": 0.5, "L": 0.25, "M": 0.25},
            "outcomes": [
                {"outcome": outcome, "higher_is_better": False, "weight": 1}
                for outcome in ("ischaemic_stroke", "bleed")
            ],
            "covariates": baseline,
        },
        {},
    )


def _names(text: str) -> list[str]:
    return text.split()


def run(client: Client, trial: Trial) -> None:
    start = time.perf_counter()
    job = client.train(trial.data, name=f"public-{trial.name}", progress=False, **trial.job)
    seconds, report = time.perf_counter() - start, client.report(job["model"] or "")
    parts = report, *report["further"]
    failed = {
        check["name"] for own in parts for check in own["checks"] if check["status"] == "fail"
    }
    print(f"\n{trial.name}: {seconds:.1f} s; failed checks: {', '.join(sorted(failed)) or 'none'}")
    for own in report["comparisons"]:
        key, averages = (own["outcome"], own["measure"], own["arm"]), own["average_effects"]
        crude, ate = averages["crude"], averages["ate"]
        figure, error = trial.reference.get(key, (crude["estimate"], None))
        shown = averages["ate_reason"]
        if ate:
            gap = (ate["estimate"] - figure) / (error or crude["se"])
            shown = f"{ate['estimate']:9.4f} ({ate['se']:.4f})  gap {gap:+.2f}"
        mark = "*" if key in trial.reference else " "
        print(f"  {' / '.join(key):48} {figure:9.4f}{mark} {shown}")
    for arm, net in (report["net_benefit"] or {}).items():
        print(
            f"  net benefit of {arm}: "
            + (f"{net['estimate']:.4f} ({net['se']:.4f})" if net else "none")
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", help="Some of colon, actg175, byar and ist.")
    args = parser.parse_args()
    with Client() as client:
        for trial in trials(args.data):
            if not args.only or trial.name in args.only:
                run(client, trial)


if __name__ == "__main__":
    main()
