"""Checkpoints with a valid checksum and wrong contents, and those without single patients."""

from dataclasses import replace

import numpy as np
import pytest

from intact_models import CausalForest, CheckpointError, Estimator, IntactVAE
from intact_models.forest.merging import merge_small_leaves
from intact_models.forest.trees import Trees
from intact_models.storage.checkpoint import pack, unpack

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 3))
ARM = rng.integers(2, size=len(X))
Y = X[:, 0] + ARM * (1 + X[:, 1]) + rng.normal(size=len(X))
HARMLESS = {"model.design.level", "grid1.cells"}
"""Compared with values, and never used as indices."""


@pytest.fixture(scope="module")
def forest():
    return CausalForest(trees=200).fit(X, ARM, Y)


@pytest.fixture(scope="module")
def vae():
    return IntactVAE(folds=2).fit(X, ARM, Y)


@pytest.fixture(scope="module")
def times():
    status = np.arange(len(X)) % 3
    design = {"event": status == 1, "competing": status == 2, "horizon": 2}
    return IntactVAE(folds=2).fit(X, ARM, np.exp(Y / 2), **design)


def altered(checkpoint, part, change):
    """For each array that `change` applies to: its name, and the checkpoint with it changed."""
    header, arrays = unpack(getattr(checkpoint, part))
    for name, array in arrays.items():
        if array.size and (changed := change(array)) is not None:
            yield name, replace(checkpoint, **{part: pack(header, arrays | {name: changed})})


def is_refused(checkpoint):
    try:
        Estimator.restore(checkpoint)
    except CheckpointError:
        return True
    return False


@pytest.mark.parametrize("method", ["forest", "vae", "times"])
@pytest.mark.parametrize("far", [2**30, -(2**30)])
def test_an_index_out_of_range_is_refused(request, method, far):
    def astray(array):
        return np.full_like(array, far) if array.dtype.kind == "i" else None

    checkpoint = request.getfixturevalue(method).dump()
    cases = dict(altered(checkpoint, "model", astray))
    assert len(cases) > 5
    assert {name for name, case in cases.items() if not is_refused(case)} <= HARMLESS


@pytest.mark.parametrize("method", ["forest", "vae", "times"])
@pytest.mark.parametrize("part", ["model", "patients"])
def test_an_array_that_is_too_short_is_refused(request, method, part):
    checkpoint = request.getfixturevalue(method).dump()
    cases = dict(altered(checkpoint, part, lambda array: array[:0] if array.ndim else None))
    assert {name for name, case in cases.items() if not is_refused(case)} <= HARMLESS | {
        "model.arm1.shares"
    }


def test_a_tree_with_a_cycle_is_refused(forest):
    header, arrays = unpack(forest.dump().model)
    nodes = arrays["model.arm1.measure0.effect.nodes"].copy()
    nodes[7, :2] = 7
    assert is_refused(
        replace(
            forest.dump(), model=pack(header, arrays | {"model.arm1.measure0.effect.nodes": nodes})
        )
    )


def test_small_leaves_are_pooled_with_a_leaf_and_dropped_beside_a_subtree():
    nodes = np.array([[~0, ~1, 10], [0, ~2, 11], [~3, 1, 12]], np.int32)
    leaves = np.array([[1, 10], [1, 20], [1, 30], [1, 40], [1, 50]], np.float32)
    sizes = np.array([1, 4, 7, 2, 1], np.uint16)
    merged = merge_small_leaves(Trees(np.array([2, ~4], np.int32), nodes, leaves, sizes))
    assert merged.roots.tolist() == [0, ~2]
    assert merged.nodes.tolist() == [[~0, ~1, 11]]
    assert merged.sizes.tolist() == [5, 7, 5]
    assert merged.leaves[:, 1] == pytest.approx([18, 30, 430 / 15])


def test_a_forest_saved_without_patients_has_no_small_leaf_and_answers_alike(forest, tmp_path):
    before = forest.predict(X, basis="prior")
    forest.save(tmp_path / "shared", patients=False)
    shared = CausalForest.load(tmp_path / "shared")
    arrays = unpack(shared.dump().model)[1]
    assert min(arrays[name].min() for name in arrays if name.endswith(".sizes")) == 5
    after = shared.predict(X)
    assert set(after.basis) == {"forest"}
    assert np.abs(after.cate - before.cate).mean() < 0.2 * before.cate.std()
    assert not shared.forget_patients()
    assert (forest.predict(X, basis="prior").primary.table == before.primary.table).all()
