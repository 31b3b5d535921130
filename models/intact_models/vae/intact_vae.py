"""The estimator."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from intact_models.answers.estimates import Estimates
from intact_models.answers.model import Fit, HeldOut
from intact_models.arrays import Floats, Progress, stage
from intact_models.data.study import Study
from intact_models.errors import FitError
from intact_models.estimator import Estimator
from intact_models.vae.default_preset import fit_default
from intact_models.vae.ensemble.aggregation import aggregate, row_posteriors
from intact_models.vae.ensemble.ensemble import Ensemble
from intact_models.vae.ensemble.imbalance import conditional_imbalance
from intact_models.vae.ensemble.members import one_torch_thread
from intact_models.vae.ensemble.propensity import Assignment
from intact_models.vae.fitted import VAEModel
from intact_models.vae.model.design import Design
from intact_models.vae.model.lending import Loan
from intact_models.vae.options import VAEOptions
from intact_models.vae.paper_preset import fit_paper
from intact_models.vae.times.recipe import fit_times
from intact_models.vae.training_data import Fitted, TrainingData

PRESETS = {"default": fit_default, "paper": fit_paper}


class _OutcomeFit(NamedTuple):
    """The last two are for the rows that have the outcome."""

    ensemble: Ensemble
    metrics: dict[str, object]
    held_out: HeldOut
    by_structure: Floats
    posteriors: Floats


class IntactVAE(Estimator[VAEOptions]):
    """A β-Intact-VAE. A training row is answered from the posterior, any other from the prior.

    The keyword options are those of `VAEOptions`.
    """

    method, bases, has_score, time_share = VAEModel.method, ("prior", "posterior"), True, 0.7
    Options, Model = VAEOptions, VAEModel

    by_structure_: Floats
    """Structures × rows with an outcome × arms: `held_out_` before blending. It is not saved."""

    @classmethod
    def as_second_opinion(cls, other: Estimator[Any], study: Study) -> Self:
        return cls(other.seed, folds=2) if other.is_draft else cls(other.seed)

    def _fit(self, study: Study, progress: Progress) -> Fit:
        """Outcomes are fitted in turn, the most informative first, and each lends to the next."""
        options, parts, design = self.options, study.by_outcome, Design.build(study)
        if options.preset == "paper" and (study.arms > 2 or any(one.causes for one in parts)):
            raise FitError("The paper's recipe is for two arms, and has no decoder for times.")
        rarer = [one.question.outcome.rarer(one.measured[:, 0]) for one in parts]
        order = sorted(range(len(parts)), key=lambda p: (-rarer[p], -len(parts[p].observed_rows)))
        x, folds = design.columns(study.covariates), study.folds(options.folds, self.seed)
        fits: dict[int, _OutcomeFit] = {}
        # Members run side by side, so each small product is best left to one thread.
        with one_torch_thread(), threadpool_limits(1, "blas"):
            assignment = Assignment.fit(study, x, design, self.seed)
            model = VAEModel(options, study.question, design, assignment)
            for done, place in enumerate(order):
                data = TrainingData.build(parts[place], x, design, folds, assignment, self.seed)
                part = stage(progress, done / len(order), (done + 1) / len(order))
                fits[place] = fit = self._fit_outcome(data, parts[place], x, part)
                model.ensembles[place] = fit.ensemble
                if place != order[-1]:
                    noise = fit.ensemble.thin_data.noise
                    model.loans[place], lent = Loan.of(fit.held_out, data.likelihood, noise)
                    x = np.vstack([x, lent])
            del data, x
            prior = model.estimate(study.covariates[study.pattern_starts])
        in_order = [fits[place] for place in range(len(parts))]
        primary, literal = in_order[0], options.preset == "paper"
        self.by_structure_, metrics = primary.by_structure, primary.metrics
        if study.further:
            metrics["further_outcomes"] = [fit.metrics for fit in in_order[1:]]
        levels = np.concatenate([fit.held_out.levels for fit in in_order], 1)
        tables = [
            _seen(one, Estimates(prior.table[:, span]), fit.posteriors, literal).table
            for one, fit, span in zip(parts, in_order, study.question.spans, strict=True)
        ]
        own_effects = prior.cate[study.patterns]
        own_effects[study.observed_rows] = np.diff(primary.posteriors[:, 0])[:, 0]
        seen = Estimates(np.concatenate(tables, 1), shapes=prior.shapes)
        return Fit(
            model, metrics, replace(primary.held_out, levels=levels), seen, prior, own_effects
        )

    def _fit_outcome(
        self, data: TrainingData, study: Study, x: Floats, progress: Progress
    ) -> _OutcomeFit:
        """`study` and `x` have the rows without an outcome too, which no member sees."""
        recipe = PRESETS[self.options.preset] if study.status is None else fit_times
        try:
            fitted = recipe(data, self.options, self.seed, progress)
        except np.linalg.LinAlgError as error:
            raise FitError("The fit stopped giving finite numbers.") from error
        ensemble, places = fitted.ensemble, np.argsort(data.order)
        posteriors = (
            row_posteriors(data, ensemble) if fitted.posteriors is None else fitted.posteriors
        )
        held_out = HeldOut(fitted.out_of_fold.transpose(2, 0, 1)[places], folds=data.folds[places])
        metrics = _metrics(data.study, fitted, held_out)
        imbalance = conditional_imbalance(ensemble.members, data.x) if study.arms == 2 else None
        metrics["conditional_imbalance"] = imbalance
        held_out = held_out.with_others(
            study.observed_rows,
            study.rows,
            lambda rest: HeldOut(ensemble.levels(ensemble.padded(x[:, rest]))),
        )
        by_structure = fitted.by_structure.transpose(0, 2, 1)[:, places]
        return _OutcomeFit(ensemble, metrics, held_out, by_structure, posteriors[places])


def _seen(study: Study, prior: Estimates, posteriors: Floats, literal: bool) -> Estimates:
    """A pattern in which nobody has an outcome keeps the prior."""
    informed = np.isin(np.arange(len(prior)), study.patterns[study.observed_rows])
    seen = aggregate(study.observed, prior.take(informed), posteriors, literal)
    return seen.among(prior.take(~informed), informed)


def _metrics(study: Study, fitted: Fitted, held_out: HeldOut) -> dict[str, object]:
    metrics: dict[str, object] = {}
    if study.status is None:  # the report has a time's error, corrected for censoring
        errors = held_out.outcomes[np.arange(study.rows), study.treatment] - study.outcome
        size = np.abs(errors).max() or 1.0
        error = size * np.sqrt(np.average((errors / size) ** 2, weights=study.weights))
        metrics["out_of_fold_rmse"] = float(error)
    return metrics | {
        "beta": fitted.beta,
        "structure_weights": fitted.structures,
        "training_curves": fitted.curves,
    }
