"""Five public trials beside their unadjusted figures, and one registry's cumulative incidence.

The data are those of Moertel et al. 1995 (colon), Byar and Green 1980, Fleming and Harrington 1991
(pbc), Kalbfleisch and Prentice 1980 (veteran), Hammer et al. 1996 (ACTG 175) and Kyle et al. 2002
(mgus2).
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from polars import col

from intact_models import IntactVAE, Study, fit_with_report


def studies(data: Path) -> Iterator[tuple[str, Study]]:
    def study(file, covariates, rows, treated, time, event, horizon, competing=None):
        separator = " " if file.endswith(".txt") else ","
        table = pl.read_csv(
            data / file, separator=separator, null_values="NA", infer_schema_length=None
        ).filter(rows)
        roles = table.select(
            arm=treated, event=event, competing=False if competing is None else competing
        )
        ends = {"event": roles["event"], "competing": roles["competing"], "horizon": horizon}
        return Study.build(table.select(covariates.split()), roles["arm"], table[time], **ends)

    status, rx, trt = col("status"), col("rx"), col("trt")
    names = "sex age obstruct perfor adhere nodes differ extent surg"
    deaths = (col("etype") == 2) & (rx != "Lev")
    yield "colon", study("survival/colon.csv", names, deaths, rx != "Obs", "time", status, 1826)
    cancer, arms = status.str.contains("prostatic"), rx.str.contains("placebo|5.0")
    roles = arms, rx != "placebo", "dtime", cancer, 60, ~cancer & (status != "alive")
    yield "Byar", study("survival/byar_prostate.csv", "age wt hx hg sz sg", *roles)
    roles = trt.is_not_null(), trt == 1, "time", status == 2, 1826, status == 1
    yield "pbc", study("survival/pbc.csv", "age sex edema bili albumin protime stage", *roles)
    roles = True, trt == 2, "time", status, 180
    yield "veteran", study("survival/veteran.csv", "celltype karno diagtime age prior", *roles)
    names = "age wtkg hemo homo drugs karnof race gender str2 symptom cd40 cd80"
    roles = col("arms") < 2, col("arms"), "days", col("cens"), 1000
    yield "ACTG 175", study("actg175/ACTG175.txt", names, *roles)
    # It has no treatment, so the arms are alternate rows.
    roles = (
        True,
        col("id") % 2,
        "ptime",
        col("pstat"),
        120,
        (col("pstat") == 0) & (col("death") == 1),
    )
    yield "mgus2", study("survival/mgus2.csv", "age sex hgb creat mspike", *roles)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    for name, study in studies(parser.parse_args().data):
        model = IntactVAE()
        report = fit_with_report(model, study)
        for comparison in report.comparisons if name != "mgus2" else ():
            ate, crude = comparison.average_effects.ate, comparison.average_effects.crude
            print(
                f"{name:9} {comparison.measure:16} {ate.estimate:8.3f} ({ate.se:.3f}), unadjusted "
                f"{crude.estimate:8.3f}, gap {abs(ate.estimate - crude.estimate) / crude.se:.2f} SE"
            )
    adjusted = [
        [curve.adjusted[-1].estimate for curve in arm.curves] for arm in report.follow_up.arms
    ]
    answers = model.model_.levels(study.covariates)[:, ::2].mean((0, 2))
    print("mgus2's incidences: report", np.mean(adjusted, 0).round(4), "VAE", answers.round(4))


if __name__ == "__main__":
    main()
