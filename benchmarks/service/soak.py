"""Predictions, uploads and training while workers are killed: `python -m benchmarks.service.soak`.

Fails if a job is lost or fails for any reason but the kills, a process logs an error, a
prediction fails or changes, or the API's memory grows.
"""

import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil

from benchmarks.service.stage import Start, asker, logged_errors, parser, stage, upload
from intact_service.demo.cohort import simulate_cohort
from tests.service.harness import QUICK, Intact

JOBS_IN_FLIGHT = 3
MAX_GROWTH = 0.05
KILL_EVERY_SECONDS = 10, 30


class Soak:
    def __init__(self, start: Start, seconds: float) -> None:
        self.start, self.workers = start, [start("worker") for _ in range(2)]
        self.api: Intact = start("serve", "--no-worker")
        self.models = [self.api.train()["model"], self.api.train(**QUICK)["model"]]
        self.end = time.monotonic() + seconds
        self.counts, self.jobs, self.memory = Counter[str](), list[str](), list[float]()

    def going(self, pause: float) -> bool:
        time.sleep(max(0, min(pause, self.end - time.monotonic())))
        return time.monotonic() < self.end

    def predict(self, model: str) -> None:
        ask, batch = asker(self.api, f"/v1/models/{model}/effect"), simulate_cohort(200)
        expected, calls = json.loads(ask()[2]), 0
        while self.going(0.02):
            _, status, body = ask()
            right = status == 200 and json.loads(body) == expected
            if (calls := calls + 1) % 50 == 0:
                response = self.api.http.post(
                    f"/v1/models/{model}/predict", json={"records": batch}
                )
                right &= response.is_success and '"error"' not in response.text
            self.counts["predictions" if right else "failed predictions"] += 1

    def train(self, rng: random.Random) -> None:
        while self.going(2):
            dataset_id = upload(self.api, rng.randrange(300, 2000), rng.randrange(1000))
            self.counts["uploads"] += 1
            recent = [self.api.job(job_id)["finished_at"] for job_id in self.jobs[-20:]]
            if recent.count(None) < JOBS_IN_FLIGHT:
                job = self.api.submit(name="soak", dataset_id=dataset_id, **rng.choice([QUICK, {}]))
                self.jobs.append(job.raise_for_status().json()["id"])
            else:
                self.api.http.delete(f"/v1/datasets/{dataset_id}").raise_for_status()

    def kill(self, rng: random.Random) -> None:
        while self.going(rng.uniform(*KILL_EVERY_SECONDS)):
            victim = rng.choice(self.workers)
            if rng.random() < 0.3 and (fit := victim.fit_process()):
                with suppress(psutil.NoSuchProcess):
                    fit.kill()
                    self.counts["fit processes killed"] += 1
            else:
                victim.stop(kill=True)  # which also waits until no orphan is left
                self.workers[self.workers.index(victim)] = self.start("worker")
                self.counts["workers killed"] += 1

    def watch(self) -> None:
        while self.going(1):
            self.memory.append(psutil.Process(self.api.process.pid).memory_info().rss / 2**20)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seconds", type=float, default=300)
    args = arguments.parse_args()
    with stage(args.database) as start, ThreadPoolExecutor(5) as pool:
        soak = Soak(start, args.seconds)
        tasks = [pool.submit(soak.predict, model) for model in soak.models]
        tasks += [pool.submit(task, random.Random(0)) for task in (soak.train, soak.kill)]
        for task in *tasks, pool.submit(soak.watch):
            task.result()
        jobs = [soak.api.job(job_id, wait=200) for job_id in soak.jobs]
        listed = soak.api.http.get("/v1/models?name=soak&limit=1000").json()["items"]
        errors = logged_errors(soak.api)
    made = sorted(job["model"] for job in jobs if job["status"] == "succeeded")
    lost = sum(not (job["model"] or job["error"]) for job in jobs)
    one_each = made == sorted(version["model"] for version in listed)
    fifths = [float(np.median(part)) for part in np.array_split(soak.memory, 5)]
    print(dict(soak.counts), dict(Counter(job["status"] for job in jobs)))
    failed = [job for job in jobs if job["error"]]
    for line in *(f"Job {job['id']} failed: {job['error']}" for job in failed), *errors:
        print(line)
    print(f"Lost jobs: {lost}. One version for each job that succeeded: {one_each}.")
    print("The API's memory in each fifth of the run, MiB:", [round(size) for size in fifths])
    grew = fifths[-1] > (1 + MAX_GROWTH) * fifths[1]
    unexplained = errors or [job for job in failed if "cut short" not in job["error"]]
    wrong = lost or unexplained or not one_each or soak.counts["failed predictions"] or grew
    raise SystemExit(bool(wrong))


if __name__ == "__main__":
    main()
