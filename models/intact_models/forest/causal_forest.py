"""The causal forest as an estimator: local centring, and then the effect forest."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from intact_models.answers.estimates import Estimates
from intact_models.answers.model import Fit, HeldOut
from intact_models.arrays import Floats, Progress, stage
from intact_models.data.study import Study
from intact_models.errors import FitError
from intact_models.estimator import Estimator
from intact_models.forest.bagging import MAX_SPLITTING_ROWS, grow_forest
from intact_models.forest.bias import FOLDS, BoostedTrees
from intact_models.forest.binning import Binning
from intact_models.forest.estimating import estimate
from intact_models.forest.measure import MeasureForests, combine
from intact_models.forest.merging import merge_small_leaves
from intact_models.forest.model import ForestModel, joint_propensity
from intact_models.forest.options import ForestOptions
from intact_models.forest.pair import PairForests
from intact_models.forest.splitting import MAX_ROWS, Rules, Sample
from intact_models.forest.trees import Trees
from intact_models.forest.tuning import Shrinkage, Target, choose_rules
from intact_models.observation.corrected import Corrected

FORESTS = ("outcome", "propensity", "effect")
GRF_NODE_SIZE, DRAFT_TREES = 5, 200
MANY_ANSWERS, FEWER_TREES = 500_000, 500
"""A second opinion that must give so many would take longer than the fit that it judges."""
MIN_TREATMENT_VARIANCE = 1e-3
"""The least share of the treatment's variance that the covariates must leave unexplained."""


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

    method, bases, time_share = ForestModel.method, ("forest", "out_of_bag"), 0.3
    Options, Model = ForestOptions, ForestModel

    model_: ForestModel
    out_of_bag_: OutOfBag
    """Set by a fit of two arms, and not saved."""

    @classmethod
    def as_second_opinion(cls, other: Estimator[Any], study: Study) -> Self:
        answers = study.rows * len(study.question.measures) * (study.arms - 1)
        return cls(other.seed, trees=FEWER_TREES) if answers > MANY_ANSWERS else cls(other.seed)

    @property
    def is_draft(self) -> bool:
        return self.options.trees <= DRAFT_TREES

    @property
    def importance_(self) -> dict[str, float]:
        """Each covariate's share of the first effect forest's top splits."""
        self._check_fitted()
        pair = self.model_.pairs[0]
        sources, trees = pair.binning.sources, pair.measures[0].forests.get("effect")
        shares = np.bincount(sources, trees.importance(len(sources)) if trees else 0.0 * sources)
        return dict(zip(self.schema_.names, shares.tolist(), strict=True))

    def _fit(self, study: Study, progress: Progress) -> Fit:
        """Each arm is fitted against the control. The other arms' rows are new to those forests."""
        rng, count = np.random.default_rng([self.seed, len(FORESTS)]), study.arms - 1
        binning = Binning.fit(study.schema, study.covariates, rng)
        self.model_ = model = ForestModel(self.options, study.question, [])
        self.metrics_, by_pair, chances = {}, [], []
        for arm in range(1, study.arms):
            part = stage(progress, (arm - 1) / count, arm / count)
            found, e, expected = self._fit_pair(study.pair(arm), binning, part)
            if count > 1:
                inside = np.isin(study.treatment, (0, arm))
                pair, others = model.pairs[-1], study.covariates[~inside]
                found, e_inside, e = (
                    found.among(pair.estimate(others), inside),
                    e,
                    np.empty(study.rows),
                )
                e[inside], e[~inside] = e_inside, pair.propensity(others)
            by_pair.append(found)
            chances.append(e)
        bag, errors = model.together(by_pair), None
        if bag.cate_se is not None:
            self.out_of_bag_ = OutOfBag(expected, e, bag.mu0, bag.mu1, bag.cate, bag.cate_se)
            errors = study.pattern_means(bag.cate_se)
        progress(1.0)
        amounts = [[own.shrinkages["effect"].amount for own in p.measures] for p in model.pairs]
        held_out = HeldOut(bag.levels.value, joint_propensity(chances), None, np.transpose(amounts))
        return Fit(
            model, self.metrics_, held_out, Estimates(study.pattern_means(bag.table), errors)
        )

    def _fit_pair(
        self, study: Study, binning: Binning, progress: Progress
    ) -> tuple[Estimates, Floats, Floats]:
        """Add a pair to the model, and give its answers, propensities and means, out of bag.

        Each measure gets forests of its own, on outcomes corrected for censoring and dropout.
        """
        known = study.propensity
        arm, codes = study.treatment.astype(float), binning.codes(study.covariates)
        shares = np.array([np.average(a, 0, study.weights) for a in (arm, known) if a is not None])
        self.model_.pairs.append(model := PairForests(study.question, binning, shares))
        if known is None or np.ptp(known) > 0:
            sample = Sample(codes, arm if known is None else known, arm, study.weights)
            target = Target(sample, study.units, causal=False)
            model.assignment, _, treated = self._grow("propensity", target, stage(progress, 0, 0.2))
        else:
            treated = model.share_treated(codes)
        e = np.clip(treated[0], 0, 1) if known is None else known
        if np.var(arm - e) < MIN_TREATMENT_VARIANCE * np.var(arm):
            raise FitError(
                "The covariates determine the treatment, so no patient in the arm "
                f"'{study.question.arms.labels[1]}' has a comparable control. Leave out any "
                "covariate that records the treatment or follows from it."
            )
        outcomes = [y for one in study.by_outcome for y in Corrected.of(one, self.seed).outcomes.T]
        found = []
        steps = np.linspace(0.2, 1, len(outcomes) + 1)
        for m, (measure, y) in enumerate(zip(study.question.measures, outcomes, strict=True)):
            model.measures.append(MeasureForests(measure, np.array([y.mean(), y.std() or 1])))
            sample, part = Sample(codes, y, arm, study.weights), stage(progress, *steps[m : m + 2])
            found.append(self._fit_measure(study, sample, treated, e, part))
        return model.together([own for own, _ in found]), e, found[0][1]

    def _fit_measure(
        self, study: Study, sample: Sample, treated: Floats, e: Floats, progress: Progress
    ) -> tuple[Estimates, Floats]:
        """Fill in the model's last measure. Gives its answers and expected outcomes, out of bag."""
        own = self.model_.pairs[-1].measures[-1]
        (centre, scale), arm = own.units, sample.treatment
        sample = sample._replace(outcome=(sample.outcome - centre) / scale)

        def grow(name: str, outcome: Floats, treatment: Floats, start: float, end: float) -> Floats:
            centred = sample._replace(outcome=outcome, treatment=treatment)
            target = Target(centred, study.units, name == "effect")
            trees, rules, found = self._grow(name, target, stage(progress, start, end))
            given = self.options.shrinkage
            given = given if target.causal or given == "auto" else 0.0
            own.shrinkages[name] = shrinkage = Shrinkage.fit(target, found[0], given)
            if target.causal and not self.metrics_:
                self._measure(trees, rules, shrinkage)
            if shrinkage.amount != 1:
                own.forests[name] = trees
            return shrinkage.apply(found)

        outcome = grow("outcome", sample.outcome, arm, 0.0, 0.25)
        effect = grow("effect", sample.outcome - outcome[0], arm - e, 0.25, 0.9)
        values, variances = combine(outcome, treated, effect)
        folds = study.folds(FOLDS, self.seed)
        own.boosted = BoostedTrees.fit(sample, folds, values, [self.seed, len(FORESTS) + 1])
        return own.finish(sample.codes, values, variances), centre + scale * outcome[0]

    def _grow(self, name: str, target: Target, progress: Progress) -> tuple[Trees, Rules, Floats]:
        """One of the forests, its rules, and its estimates and variances out of bag."""
        options, seed = self.options, (self.seed, FORESTS.index(name))
        rules, tuned = self._rules(target), options.shrinkage == "auto" and name != "propensity"
        if options.min_node_size == "auto" if target.causal else tuned:
            rules = choose_rules(target, rules, seed)
        count = options.trees if target.causal else max(options.trees // 4, 50)
        trees, halves = grow_forest(target.sample, target.clusters, rules, count, seed, progress)
        trees = merge_small_leaves(trees) if tuned else trees
        return trees, rules, estimate(trees, target.sample.codes, halves)

    def _rules(self, target: Target) -> Rules:
        options, (rows, columns) = self.options, target.sample.codes.shape
        size = GRF_NODE_SIZE if options.min_node_size == "auto" else options.min_node_size
        # Regression trees would otherwise have a leaf for every third row, and fill the model.
        nuisance_size = max(GRF_NODE_SIZE, min(rows // 4, MAX_SPLITTING_ROWS) // 1000)
        return Rules(
            causal=target.causal,
            weighted=bool(np.ptp(target.sample.weights) > 0),
            min_node_size=size if target.causal else nuisance_size,
            min_share=options.min_share,
            mean_tries=float(min(columns, options.tries or math.ceil(math.sqrt(columns) + 20))),
            max_depth=MAX_ROWS,
        )

    def _measure(self, trees: Trees, rules: Rules, shrinkage: Shrinkage) -> None:
        """Set the first effect forest's metrics, with a warning if the study is too small."""
        split, size = float((trees.roots >= 0).mean()), rules.min_node_size
        warning = (
            f"{'Most' if split else 'The'} trees could not split, so effects differ less than they "
            f"may. A tree splits on a quarter of the rows and needs {size} from each arm on both "
            f"sides, which takes over {8 * size} rows per arm. Add rows, or lower min_node_size."
        )
        chosen = self.options.min_node_size == "auto" and size > GRF_NODE_SIZE
        self.metrics_ = {
            "trees": len(trees.roots),
            "min_node_size": size,
            "shrinkage": shrinkage.amount,
            "leaves_per_tree": len(trees.leaves) / len(trees.roots),
            "share_of_trees_split": split,
            "warnings": [warning] if split < 0.5 and not chosen else [],
        }
