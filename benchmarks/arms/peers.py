"""The other tools, each run on one thread in a process of its own. Their answers are cached.

EconML runs under the interpreter that `ECONML_PYTHON` names, or else under this one.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.arms.designs import Case, Training
from benchmarks.cache import path_for, save

PEERS = ("grf", "dbarts", "econml")


@dataclass(frozen=True)
class Run:
    effects: np.ndarray
    """Held-out rows × the arms after the control."""
    seconds: float
    """The processor's time for the fit."""


def cached_run(peer: str, case: Case) -> Run | None:
    path = _path(peer, case)
    if not path.exists():
        return None
    with np.load(path) as file:
        return Run(file["effects"], float(file["seconds"]))


def run_peer(peer: str, case: Case, fresh: bool = False) -> Run:
    """A peer's answers. With `fresh` it runs even if they are cached, to be timed now."""
    if not fresh and (run := cached_run(peer, case)):
        return run
    run = _run_process(peer, case.training, case.held_out)
    save(_path(peer, case), run)
    return run


def _rows(study: Training) -> np.ndarray:
    return np.column_stack([study.arm, study.outcomes[:, 0], study.x])


def _path(peer: str, case: Case) -> Path:
    numbers = np.r_[_rows(case.training).ravel(), case.held_out.ravel()]
    return path_for(f"arms-{case.family}-{case.replication}-{peer}", numbers)


def _run_process(peer: str, study: Training, held_out: np.ndarray) -> Run:
    command = ["Rscript", str(Path(__file__).with_name("peers.R")), peer]
    if peer == "econml":
        command = [os.environ.get("ECONML_PYTHON", sys.executable), "-m", __spec__.name]
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "rows.csv"), _rows(study), "%.17g", ",")
        np.savetxt(Path(folder, "held_out.csv"), held_out, "%.17g", ",")
        if subprocess.call([*command, folder], env=os.environ | limits):
            raise SystemExit(f"{peer} failed; see its message above.")
        effects = np.loadtxt(Path(folder, "effects.csv"), delimiter=",", ndmin=2)
        return Run(effects, float(Path(folder, "seconds").read_text()))


def _fit_econml(folder: Path) -> None:
    """The counterpart of peers.R."""
    from econml.dml import CausalForestDML

    warnings.simplefilter("ignore", FutureWarning)  # scikit-learn warns of how EconML calls it

    rows, new = (np.loadtxt(folder / name, delimiter=",") for name in ("rows.csv", "held_out.csv"))
    arm = rows[:, 0].astype(int)
    start = time.process_time()
    model = CausalForestDML(discrete_treatment=True, n_jobs=1, random_state=0)
    model.fit(rows[:, 1], arm, X=rows[:, 2:])
    (folder / "seconds").write_text(str(time.process_time() - start))
    effects = [model.effect(new, T0=0, T1=other) for other in range(1, arm.max() + 1)]
    np.savetxt(folder / "effects.csv", np.column_stack(effects), delimiter=",")


if __name__ == "__main__":
    _fit_econml(Path(sys.argv[1]))
