"""The estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from intact_models.answers.model import Fit, HeldOut
from intact_models.arrays import Floats, Progress
from intact_models.data.study import Study
from intact_models.errors import FitError
from intact_models.estimator import Estimator
from intact_models.vae.default_preset import fit_default
from intact_models.vae.ensemble.aggregation import aggregate, row_posteriors
from intact_models.vae.ensemble.imbalance import conditional_imbalance
from intact_models.vae.ensemble.members import one_torch_thread
from intact_models.vae.fitted import VAEModel
from intact_models.vae.model.design import Design
from intact_models.vae.options import VAEOptions
from intact_models.vae.paper_preset import fit_paper
from intact_models.vae.times.recipe import fit_times
from intact_models.vae.training_data import Fitted, TrainingData

PRESETS = {"default": fit_default, "paper": fit_paper}


class IntactVAE(Estimator[VAEOptions]):
    """A β-Intact-VAE. A training row is answered from the posterior, any other from the prior.

    The keyword options are those of `VAEOptions`.
    """

    method, bases, has_score, time_share = VAEModel.method, ("prior", "posterior"), True, 0.7
    Options, Model = VAEOptions, VAEModel

    by_structure_: Floats
    """Structures × rows with an outcome × arms: `held_out_` before blending. It is not saved."""

    @classmethod
    def as_second_opinion(cls, other: Estimator[Any]) -> Self:
        return cls(other.seed, folds=2) if other.is_draft else cls(other.seed)

    def _fit(self, study: Study, progress: Progress) -> Fit:
        """Rows without an outcome say nothing of it given their covariates, and get the prior."""
        design, options, observed = Design.build(study), self.options, study.observed
        data = TrainingData.build(observed, design, options.folds, self.seed)
        if observed is not study:
            data = replace(data, everyone=TrainingData.build(study, design, 2, self.seed))
        places = np.argsort(data.order)
        recipe = PRESETS[options.preset] if study.status is None else fit_times
        # Members run side by side, so each small product is best left to one thread.
        with one_torch_thread(), threadpool_limits(1, "blas"):
            try:
                fitted = recipe(data, options, self.seed, progress)
            except np.linalg.LinAlgError as error:
                raise FitError("The fit stopped giving finite numbers.") from error
            model = VAEModel(options, study.question, design, fitted.ensemble)
            prior = model.estimate(study.covariates[study.pattern_starts])
            if fitted.posteriors is None:
                posteriors = row_posteriors(observed, data.x.take(places, 1), fitted.ensemble)
            else:
                posteriors = fitted.posteriors[places]
            imbalance = conditional_imbalance(fitted.ensemble.members, data.x)
        held_out = HeldOut(fitted.out_of_fold.transpose(2, 0, 1)[places], folds=data.folds[places])
        self.by_structure_ = fitted.by_structure.transpose(0, 2, 1)[:, places]
        metrics = _metrics(observed, fitted, held_out) | {"conditional_imbalance": imbalance}

        rows = study.observed_rows
        informed = np.isin(np.arange(len(prior)), study.patterns[rows])
        seen = aggregate(observed, prior.take(informed), posteriors, options.preset == "paper")
        own_effects = prior.cate[study.patterns]
        own_effects[rows] = np.diff(posteriors[:, 0])[:, 0]
        held_out = held_out.extended(model, study.covariates, rows)
        seen = seen.among(prior.take(~informed), informed)
        return Fit(model, metrics, held_out, seen, prior, own_effects)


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
