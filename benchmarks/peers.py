"""The other tools, each run in a process of its own. Their answers are cached."""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.cache import CACHE, save
from benchmarks.cases import Case

PEERS = ("grf", "dbarts", "econml")


@dataclass(frozen=True)
class Run:
    effects: np.ndarray
    """Every row's CATE, as estimate, low and high. grf answers training rows out of bag."""
    seconds: float
    """The fit's time."""
    megabytes: float
    """The process's peak memory."""


def run_peer(peer: str, case: Case, threads: int, fresh: bool = False) -> Run:
    """A peer's answers. With `fresh` it runs even if they are cached, to be timed now."""
    x = case.matrix()
    if peer != "grf":  # the others take no missing values: they get the mean and an indicator
        missing = np.isnan(x)
        filled = np.where(missing, np.nanmean(x[~case.held_out], 0), x)
        x = np.column_stack([filled, missing[:, missing.any(0)]])
    outcome = np.where(case.held_out, 0, case.sample.outcome)
    rows = np.column_stack([case.held_out, case.sample.treatment, outcome, x])
    digest = hashlib.sha256(rows.tobytes()).hexdigest()[:12]
    path = CACHE / f"{case.family}-{case.replication}-{peer}-{digest}.npz"
    if fresh or not path.exists():
        save(path, _run_process(peer, rows, threads))
    with np.load(path) as file:
        return Run(file["effects"], float(file["seconds"]), float(file["megabytes"]))


def _run_process(peer: str, rows: np.ndarray, threads: int) -> Run:
    script = str(Path(__file__).with_name("peers.R"))
    command = [sys.executable, "-m", __spec__.name] if peer == "econml" else ["Rscript", script]
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "rows.csv"), rows, "%.17g", ",")
        environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
        if subprocess.call([*command, peer, folder, str(threads)], env=environment):
            raise SystemExit(f"{peer} failed; see its message above.")
        effects = np.loadtxt(Path(folder, "effects.csv"), delimiter=",")
        # The peak that `wait` reports would include this process's own.
        kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path(folder, "status").read_text())[0]
        return Run(effects, float(Path(folder, "seconds").read_text()), int(kilobytes) / 1024)


def _fit_econml(folder: Path, threads: int) -> None:
    """The counterpart of peers.R."""
    from econml.dml import CausalForestDML

    rows = np.loadtxt(folder / "rows.csv", delimiter=",")
    train, x = rows[:, 0] == 0, rows[:, 3:]
    start = time.perf_counter()
    model = CausalForestDML(discrete_treatment=True, n_jobs=threads, random_state=0)
    model.fit(rows[train, 2], rows[train, 1], X=x[train])
    (folder / "seconds").write_text(str(time.perf_counter() - start))
    effects = np.column_stack([model.effect(x), *model.effect_interval(x, alpha=0.05)])
    np.savetxt(folder / "effects.csv", effects, delimiter=",")
    (folder / "status").write_text(Path("/proc/self/status").read_text())


if __name__ == "__main__":
    _fit_econml(Path(sys.argv[2]), int(sys.argv[3]))
