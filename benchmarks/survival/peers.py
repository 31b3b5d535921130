"""The other tools, each run in an R process of its own. Their answers are cached."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.cache import path_for, save
from benchmarks.survival.designs import Case

PEERS = ("grf", "aft_bart", "cox", "cox_interactions")


@dataclass(frozen=True)
class Run:
    effects: np.ndarray
    """Each held-out row's effect on the risk, and on the restricted mean."""
    seconds: float
    """The fit's time: the processor's with one thread, and the clock's with more."""
    threads: int


def cached_run(peer: str, case: Case) -> Run | None:
    path = _path(peer, case)
    if not path.exists():
        return None
    with np.load(path) as file:
        return Run(file["effects"], float(file["seconds"]), int(file["threads"]))


def run_peer(peer: str, case: Case, threads: int, fresh: bool = False) -> Run:
    """A peer's answers. With `fresh` it runs even if they are cached, to be timed now."""
    if not fresh and (run := cached_run(peer, case)):
        return run
    run = _run_process(peer, case, threads)
    save(_path(peer, case), run)
    return run


def _rows(case: Case) -> np.ndarray:
    study = case.training
    cause = study.event if study.competing is None else study.event + 2 * study.competing
    return np.column_stack([study.treatment, study.time, cause, study.x])


def _path(peer: str, case: Case) -> Path:
    numbers = np.r_[case.training.horizon, _rows(case).ravel(), case.held_out.ravel()]
    return path_for(f"survival-{case.family}-{case.replication}-{peer}", numbers)


def _run_process(peer: str, case: Case, threads: int) -> Run:
    script = str(Path(__file__).with_name("peers.R"))
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "rows.csv"), _rows(case), "%.17g", ",")
        np.savetxt(Path(folder, "held_out.csv"), case.held_out, "%.17g", ",")
        command = ["Rscript", script, peer, folder, str(case.training.horizon), str(threads)]
        limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
        if subprocess.call(command, env=os.environ | limits):
            raise SystemExit(f"{peer} failed; see its message above.")
        effects = np.loadtxt(Path(folder, "effects.csv"), delimiter=",")
        return Run(effects, float(Path(folder, "seconds").read_text()), threads)
