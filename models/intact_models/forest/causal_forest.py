"""The causal forest as an estimator: local centring, the effect forest, and the answers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from intact_models.arrays import Array, Floats, Integers, Progress
from intact_models.checkpoint import require, require_array
from intact_models.errors import FitError
from intact_models.estimator import Estimator
from intact_models.folds import assign_folds
from intact_models.forest.bagging import MAX_SPLITTING_ROWS, Clusters, grow_forest
from intact_models.forest.bias import FOLDS, Yardstick
from intact_models.forest.binning import Binning
from intact_models.forest.estimating import estimate
from intact_models.forest.merging import MIN_SHARED_ROWS, merge_small_leaves
from intact_models.forest.splitting import MAX_ROWS, Rules, Sample
from intact_models.forest.trees import Trees
from intact_models.study import Study

FORESTS = ("outcome", "propensity", "effect")
UNKNOWN_VARIANCE = 1e4
"""Stands for an infinite variance: a standard error of 100 times the outcome's deviation."""
MIN_TREATMENT_VARIANCE = 1e-3
"""The least share of the treatment's variance that the covariates must leave unexplained."""


class ForestOptions(BaseModel):
    """The defaults are those of grf's causal forest."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    trees: int = Field(
        2000,
        ge=100,
        le=20_000,
        description="Trees in the effect forest. The outcome and propensity forests get a quarter.",
    )
    min_node_size: int = Field(
        5, ge=1, le=5000, description="The treated rows, and the controls, that a leaf needs."
    )
    min_share: float = Field(
        0.05, ge=0, le=0.25, description="The least share of a node that either child gets."
    )
    tries: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description="The mean number of columns that a node tries; by default √p + 20, at most p.",
    )


@dataclass(frozen=True)
class OutOfBag:
    """For each row of the study, in its order: estimates by trees that never saw its cluster."""

    outcome: Floats
    """The expected outcome, whatever the arm."""
    propensity: Floats
    """The known one where the study has it. An estimated one can be exactly 0 or 1."""
    mu0: Floats
    mu1: Floats
    cate: Floats
    cate_se: Floats


class CausalForest(Estimator[ForestOptions]):
    """A generalized random forest. A training record gets its out-of-bag answer."""

    method = "causal_forest"
    bases = ("forest", "out_of_bag")
    has_standard_errors = True
    Options = ForestOptions

    out_of_bag_: OutOfBag
    """Set by a fit, and not saved."""
    _binning: Binning
    _forests: dict[str, Trees]
    _yardstick: Yardstick
    _units: Floats
    """The outcome's mean and standard deviation. Trees work with the outcome standardised."""
    _shares: Floats
    """The share that was treated, then the mean known propensity if there is one.

    They serve in place of a propensity forest when the known propensity is the same for all.
    """

    @property
    def importance_(self) -> dict[str, float]:
        """Each covariate's share of the effect forest's top splits."""
        self._check_fitted()
        sources = self._binning.sources
        shares = np.bincount(sources, self._forests["effect"].importance(len(sources)))
        names = [covariate.name for covariate in self.schema_.covariates]
        return dict(zip(names, shares.tolist(), strict=True))

    def propensity(self, values: Floats) -> Floats:
        if "propensity" not in self._forests:
            return np.full(len(values), self._shares[1])
        return self._estimate("propensity", self._binning.codes(values)).clip(0, 1)[0, :]

    def forget_patients(self) -> bool:
        """Also merges the leaves of under 5 rows, each of which nearly shows an outcome."""
        super().forget_patients()
        vars(self).pop("out_of_bag_", None)
        every = *self._forests.values(), self._yardstick.trees
        if all(trees.sizes.min() >= MIN_SHARED_ROWS for trees in every):
            return False
        self._forests = {name: merge_small_leaves(trees) for name, trees in self._forests.items()}
        self._yardstick = replace(self._yardstick, trees=merge_small_leaves(self._yardstick.trees))
        return True

    def effects(self, values: Floats) -> Floats:
        cate: Floats = self._units[1] * self._estimate("effect", self._binning.codes(values))[0, :]
        return np.clip(cate, -1, 1) if self.binary_ else cate

    def _fit(self, study: Study, progress: Progress) -> Floats:
        rng = np.random.default_rng([self.seed, len(FORESTS)])
        self._binning = Binning.fit(study.schema, study.covariates, rng)
        self._units = np.array([study.outcome.mean(), study.outcome.std()])
        self._forests = {}
        codes = self._binning.codes(study.covariates)
        clusters = Clusters.of(np.arange(study.rows) if study.clusters is None else study.clusters)
        y, arm = (study.outcome - self._units[0]) / self._units[1], study.treatment.astype(float)

        def grow(name: str, target: Floats, treatment: Floats, start: float, end: float) -> Floats:
            rules = self._rules(study, codes.shape[1], causal=name == "effect")
            self._forests[name], halves = grow_forest(
                Sample(codes, target, treatment, study.weights),
                clusters,
                rules,
                self.options.trees if rules.causal else max(self.options.trees // 4, 50),
                (self.seed, FORESTS.index(name)),
                lambda done: progress(start + done * (end - start)),
            )
            return estimate(self._forests[name], codes, halves)

        outcome = grow("outcome", y, arm, 0.0, 0.2)
        known = study.propensity
        self._shares = np.array(
            [np.average(a, 0, study.weights) for a in (arm, known) if a is not None]
        )
        if known is None or np.ptp(known) > 0:
            propensity = grow("propensity", arm if known is None else known, arm, 0.2, 0.4)
        else:
            propensity = self._estimate("propensity", codes)
        e = np.clip(propensity[0], 0, 1) if known is None else known
        if np.var(arm - e) < MIN_TREATMENT_VARIANCE * np.var(arm):
            raise FitError(
                "The covariates determine the treatment, so no treated patient has a comparable "
                "control. Leave out any covariate that records the treatment or follows from it."
            )
        effect = grow("effect", y - outcome[0], arm - e, 0.4, 0.9)
        self._measure(study)
        estimates, variances = self._combine(outcome, propensity, effect)
        self._yardstick = Yardstick.fit(
            Sample(codes, y, arm, study.weights),
            assign_folds(study, FOLDS, self.seed),
            estimates,
            [self.seed, len(FORESTS) + 1],
        )
        table = self._table(codes, estimates, variances)
        expected = self._units[0] + self._units[1] * outcome[0]
        mu0, mu1, cate = table[:, :, 0].T.copy()
        self.out_of_bag_ = OutOfBag(expected, e, mu0, mu1, cate, table[:, 2, 3].copy())
        progress(1.0)
        return study.pattern_means(table)[:, None]

    def _rules(self, study: Study, columns: int, causal: bool) -> Rules:
        options = self.options
        # Regression trees would otherwise have a leaf for every third row, and fill the model.
        nuisance_size = max(5, min(study.rows // 4, MAX_SPLITTING_ROWS) // 1000)
        return Rules(
            causal=causal,
            weighted=bool(np.ptp(study.weights) > 0),
            min_node_size=options.min_node_size if causal else nuisance_size,
            min_share=options.min_share,
            mean_tries=float(min(columns, options.tries or math.ceil(math.sqrt(columns) + 20))),
            max_depth=MAX_ROWS,
        )

    def _measure(self, study: Study) -> None:
        """Set the metrics, and say so if the study is too small for the trees."""
        trees, treated = self._forests["effect"], int(study.treatment.sum())
        split, size = float((trees.roots >= 0).mean()), self.options.min_node_size
        advice = (
            f"A tree splits on a quarter of the rows and needs {size} from each arm on both "
            f"sides, which takes over {8 * size} rows per arm; the study has {treated} treated "
            f"and {study.rows - treated} controls. Add rows, or lower min_node_size."
        )
        if not split:
            raise FitError(f"The study is too small for any tree to split. {advice}")
        warning = f"Most trees could not split, so effects differ less than they may. {advice}"
        self.metrics_ = {
            "trees": len(trees.roots),
            "leaves_per_tree": len(trees.leaves) / len(trees.roots),
            "share_of_trees_split": split,
            "warnings": [warning] if split < 0.5 else [],
        }

    def _estimate(self, name: str, codes: Integers) -> Floats:
        if name in self._forests:
            return estimate(self._forests[name], codes)
        # The outcome forest mixes the arms as they fell, not as the design meant them to.
        return np.array([[self._shares[0]], [0.0]]).repeat(len(codes), 1)

    def _answer(self, values: Floats) -> Floats:
        codes = self._binning.codes(values)
        forests = (self._estimate(name, codes) for name in FORESTS)
        return self._table(codes, *self._combine(*forests))

    def _combine(
        self, outcome: Floats, propensity: Floats, effect: Floats
    ) -> tuple[Floats, Floats]:
        """Estimates and variances of (mu0, mu1, cate), taking the three forests as independent."""
        e, cate, variance = propensity[0], effect[0], np.minimum(effect[1], UNKNOWN_VARIANCE)
        mu0, shared = outcome[0] - e * cate, outcome[1] + cate**2 * propensity[1]
        variances = shared + e**2 * variance, shared + (1 - e) ** 2 * variance, variance
        return np.array([mu0, mu0 + cate, cate]).T, np.array(variances).T

    def _table(self, codes: Integers, estimates: Floats, variances: Floats) -> Floats:
        """The table of `Effects` with standard errors, in the outcome's units."""
        centre, scale = self._units
        table = np.empty((len(codes), 3, 4))
        table[..., 0], table[..., 3] = estimates, np.sqrt(variances)
        table[..., 1:3] = self._yardstick.intervals(codes, estimates, variances)
        table *= scale
        table[:, :2, :3] += centre
        if self.binary_:
            _keep_risks_possible(table)
        return table

    def _state(self) -> Mapping[str, Array]:
        parts = {name: trees._asdict() for name, trees in self._forests.items()}
        parts["binning"], parts["yardstick"] = vars(self._binning), self._yardstick.trees._asdict()
        state = {f"{part}.{name}": parts[part][name] for part in parts for name in parts[part]}
        return state | {
            "units": self._units,
            "shares": self._shares,
            "start": self._yardstick.start,
            "gap": self._yardstick.mean_square_gap,
        }

    def _load_state(self, state: Mapping[str, Array]) -> None:
        parts: dict[str, dict[str, Array]] = {}
        for key, array in state.items():
            part, _, name = key.rpartition(".")
            parts.setdefault(part, {})[name] = array
        self._binning = Binning(**parts["binning"]).checked(len(self.schema_.covariates))
        columns = len(self._binning.sources)
        self._forests = {
            name: Trees(**parts[name]).checked(columns, 5 if name == "effect" else 2)
            for name in FORESTS
            if name != "propensity" or name in parts
        }
        require("propensity" in parts or len(state["shares"]) == 2)
        for name, length in ("units", 2), ("shares", None), ("start", 2), ("gap", 3):
            require_array(state[name], "float64", (length,))
        self._units, self._shares = state["units"], state["shares"]
        boosted = Trees(**parts["yardstick"]).checked(columns, 2)
        self._yardstick = Yardstick(boosted, state["start"], state["gap"])


def _keep_risks_possible(table: Floats) -> None:
    """Slide both risks together into 0 to 1, which keeps their difference, and trim intervals."""
    cate = np.clip(table[:, 2, 0], -1, 1)
    mu0 = np.clip(table[:, 0, 0], np.maximum(0, -cate), np.minimum(1, 1 - cate))
    estimates = np.array([mu0, mu0 + cate, cate]).T
    table[..., 0] = estimates
    table[..., 1] = np.minimum(table[..., 1], estimates)
    table[..., 2] = np.maximum(table[..., 2], estimates)
    table[..., :3] = np.clip(table[..., :3], [[0], [0], [-1]], 1)
