"""One patient's answer and a scored file, for each kind of question, on the same covariates."""

import time

import numpy as np
import polars as pl

from benchmarks.service.stage import asker, parser, stage
from intact_service.demo.cohort import simulate_cohort

TIME = {"outcome": "months", "status_column": "status", "horizon": 12, "censored_value": 0}
EVENT = {"outcome": "event", "event_value": 1}
SEVERAL = [EVENT, TIME | {"event_value": [1, 2]}, {"outcome": "score"}]
JOBS = {
    "binary": EVENT,
    "time": TIME | {"event_value": [1, 2]},
    "competing events": TIME | {"event_value": 1},
    "4 arms, binary": EVENT | {"treatment": "dose", "control_value": 0},
    "4 arms, 3 outcomes": {"treatment": "dose", "control_value": 0, "outcome": None}
    | {"outcomes": [one | {"higher_is_better": False, "weight": 1} for one in SEVERAL]}
    | {"higher_is_better": None},
}


def cohort(rows: int, seed: int) -> pl.DataFrame:
    rng, frame = np.random.default_rng(seed), pl.DataFrame(simulate_cohort(rows, seed))
    dose, age = rng.integers(4, size=rows), (frame["age"].to_numpy() - 60) / 15
    risk = age - 0.2 * dose * (1 + age)
    times = rng.exponential([40 + 0 * risk, 25 * np.exp(-risk), 60 * np.exp(-age)])
    return frame.with_columns(
        dose=dose,
        dosed=1 * (dose > 1),
        months=times.min(0),
        status=times.argmin(0),
        event=1 * (rng.logistic(size=rows) < risk - 1),
        score=rng.normal(risk),
    )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--method", default="intact_vae")
    args = arguments.parse_args()
    with stage(args.database) as start:
        api, new = start("serve"), cohort(10_000, 1).write_csv()
        data = api.http.post("/v1/datasets", content=cohort(2000, 0).write_csv()).json()["id"]
        common = {"dataset_id": data, "method": args.method, "options": {}, "treatment": "dosed"}
        models, seconds = {}, {}
        for kind, job in JOBS.items():
            began = time.perf_counter()
            models[kind] = api.train(**common | {"treated_value": None} | job)["model"]
            seconds[kind] = time.perf_counter() - began
        askers = {kind: asker(api, f"/v1/models/{model}/effect") for kind, model in models.items()}
        # In turns, so that a drift in the machine's speed touches all alike.
        rounds = [
            [np.median([ask()[0] for _ in range(50)]) for ask in askers.values()] for _ in range(10)
        ]
        medians = np.median(rounds, 0)
        for (kind, model), median in zip(models.items(), medians, strict=True):
            assert askers[kind]()[1] == 200
            began = time.perf_counter()
            api.http.post(f"/v1/models/{model}/score", content=new).raise_for_status()
            rate = 10_000 / (time.perf_counter() - began)
            print(
                f"{kind:19} job {seconds[kind]:4.1f} s, one patient {median:.2f} ms "
                f"({median / medians[0]:.2f}×), file {rate:,.0f} rows a second"
            )


if __name__ == "__main__":
    main()
