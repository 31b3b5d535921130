"""Where the peers' answers are kept between runs."""

import hashlib
import os
from pathlib import Path

import numpy as np

CACHE = Path(__file__).parent / ".cache"


def path_for(name: str, numbers: np.ndarray) -> Path:
    """`numbers` are all that the peer is given."""
    # In single precision, since a double's last bits can depend on the number of BLAS threads.
    digest = hashlib.sha256(numbers.astype(np.float32).tobytes()).hexdigest()[:12]
    return CACHE / f"{name}-{digest}.npz"


def save(path: Path, run: object) -> None:
    CACHE.mkdir(exist_ok=True)
    partial = CACHE / f"partial-{os.getpid()}.npz"  # another benchmark may be reading the cache
    np.savez(partial, **vars(run))
    partial.replace(path)
