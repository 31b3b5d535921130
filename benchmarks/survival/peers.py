"""The other tools, each run in an R process of its own. Their answers are cached."""

import hashlib
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.peers import CACHE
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
    CACHE.mkdir(exist_ok=True)
    partial = CACHE / f"partial-{os.getpid()}.npz"  # another benchmark may be reading the cache
    np.savez(partial, **vars(run))
    partial.replace(_path(peer, case))
    return run


def _rows(case: Case) -> np.ndarray:
    study = case.training
    cause = study.event if study.competing is None else study.event + 2 * study.competing
    return np.column_stack([study.treatment, study.time, cause, study.x])


def _path(peer: str, case: Case) -> Path:
    numbers = np.r_[case.training.horizon, _rows(case).ravel(), case.held_out.ravel()]
    # In single precision, since a double's last bits can depend on the number of BLAS threads.
    digest = hashlib.sha256(numbers.astype(np.float32).tobytes()).hexdigest()[:12]
    return CACHE / f"survival-{case.family}-{case.replication}-{peer}-{digest}.npz"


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
