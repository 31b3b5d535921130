"""What the effect goes with. Neither measure says that changing a covariate would change it."""

from itertools import chain

import numpy as np

from intact_models.arrays import Floats, Mask
from intact_models.data.small_counts import MIN_COUNT
from intact_models.evidence.inference import varies
from intact_models.evidence.inputs import ReportInputs
from intact_models.evidence.parts import Coefficient, Drivers, Importance
from intact_models.evidence.scores import Scores
from intact_models.evidence.terms import terms_of, without_reference

MIN_PAIRS, MAX_PAIRS = 50, 1000
MAX_TERMS, ROWS_PER_TERM = 20, 15


def describe_drivers(inputs: ReportInputs, scores: Scores, rows: Mask) -> Drivers:
    names, spreads = inputs.names, _spreads(inputs, scores.outcome)
    order = np.argsort(-spreads, kind="stable").tolist()
    shares = spreads**2 / ((spreads**2).sum() or 1)
    importance = [
        Importance(covariate=names[j], effect_sd=spreads[j], share=shares[j]) for j in order
    ]
    # In another study than the model's own, a covariate may be constant and so left out.
    places = {covariate.name: j for j, covariate in enumerate(scores.study.schema.covariates)}
    ranked = [places[names[j]] for j in order if names[j] in places]
    projection, selected = _projection(scores, rows, ranked)
    return Drivers(importance=importance, projection=projection, projection_selected=selected)


def _spreads(inputs: ReportInputs, outcome: Floats) -> Floats:
    """Jansen's total effect: from how predictions move when one value is another patient's."""
    study = inputs.study
    columns = len(inputs.names)
    pairs = int(np.clip(3 * study.rows // columns, MIN_PAIRS, MAX_PAIRS))
    rng = np.random.default_rng([inputs.seed, MAX_PAIRS])
    patients, donors = inputs.values[
        rng.choice(study.rows, (2, pairs), p=study.weights / study.weights.sum())
    ]
    before, spreads = inputs.effect(patients), np.zeros(columns)
    for j in range(columns):
        changed = patients.copy()
        changed[:, j] = donors[:, j]
        if varies(change := inputs.effect(changed) - before, outcome):
            spreads[j] = np.sqrt((change**2).mean() / 2)
    return spreads


def _projection(scores: Scores, rows: Mask, order: list[int]) -> tuple[list[Coefficient], bool]:
    """Least squares of the doubly robust scores on centred terms, so the intercept is the mean."""
    study, sampling = scores.study, scores.sampling[rows]
    in_arm = scores.in_arm[:, rows]
    room = min(MAX_TERMS, max(min(sampling.units, 2 * in_arm.sum(1).min()) // ROWS_PER_TERM, 1))
    columns: dict[str, Floats] = {"(average)": np.ones(int(rows.sum()))}
    selected = False
    basis = np.full((len(sampling.weights), 1), len(sampling.weights) ** -0.5)
    by_covariate = (terms_of(study.schema.covariates[j], study.covariates[:, j]) for j in order)
    for term in chain.from_iterable(map(without_reference, by_covariate)):
        values = term.filled[rows]
        unusual = values != np.median(values)
        centred = values - sampling.average(values)
        novel = centred - basis @ (centred @ basis)
        size = np.linalg.norm(novel)
        if (in_arm & unusual).sum(1).min() < MIN_COUNT or size < 1e-3 * np.linalg.norm(centred):
            continue
        if selected := len(columns) > room:
            break
        columns[term.name], basis = centred, np.column_stack([basis, novel / size])
    none, everyone = scores.potential_outcomes(rows)
    estimates = sampling.regress(np.column_stack(list(columns.values())), everyone - none)
    named = zip(columns, estimates, strict=True)
    return [Coefficient(term=name, **estimate.model_dump()) for name, estimate in named], selected
