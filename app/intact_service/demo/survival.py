"""A simulated trial with censored times and a competing event. No row is a real person.

Half of the patients get an anticoagulant. It prevents more strokes in those at higher risk, and
does less where the kidneys are weak. Some die of other causes first, and some leave the trial.
"""

from typing import Any

import numpy as np

STUDY: dict[str, Any] = {
    "name": "demo-survival",
    "description": (
        "SIMULATED data, not for clinical use. The effect of an anticoagulant on the risk of a "
        "stroke within five years, with death from other causes as a competing event."
    ),
    "covariates": ["age", "sex", "systolic_bp", "egfr", "prior_stroke"],
    "treatment": "anticoagulant",
    "outcome": "months",
    "status_column": "status",
    "event_value": "stroke",
    "censored_value": "censored",
    "horizon": 60,
    "id_column": "patient_id",
    "propensity": 0.5,
    "higher_is_better": False,
    "columns": {
        "age": {"unit": "years"},
        "systolic_bp": {"unit": "mmHg"},
        "egfr": {"unit": "mL/min/1.73 m²"},
        "months": {"unit": "months"},
    },
}
NEW_PATIENT: dict[str, Any] = {
    "age": 76,
    "sex": "F",
    "systolic_bp": 148,
    "egfr": 72,
    "prior_stroke": "yes",
}


def simulate_trial(rows: int = 2000, seed: int = 0) -> list[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    age = rng.normal(72, 8, rows).clip(45, 94).round()
    female, prior, treated = (rng.random(rows) < share for share in (0.45, 0.3, 0.5))
    systolic_bp = rng.normal(138, 16, rows).clip(95, 200).round()
    egfr = (rng.normal(68, 16, rows) - 0.6 * (age - 72)).clip(15, 120).round()

    risk = 0.04 * (age - 72) + 0.015 * (systolic_bp - 138) + 0.9 * prior
    effect = -0.7 - 0.015 * (egfr - 68)
    hazards = 0.005 * np.exp(risk + treated * effect), 0.002 * np.exp(0.07 * (age - 72))
    leaves = np.minimum(rng.exponential(400, rows), rng.uniform(48, 96, rows))
    times = np.stack([*(rng.exponential(1 / hazard) for hazard in hazards), leaves])

    columns = {
        "patient_id": [f"SIM-{number:04}" for number in range(1, rows + 1)],
        "age": age.astype(int).tolist(),
        "sex": np.where(female, "F", "M").tolist(),
        "systolic_bp": systolic_bp.astype(int).tolist(),
        "egfr": egfr.astype(int).tolist(),
        "prior_stroke": np.where(prior, "yes", "no").tolist(),
        "anticoagulant": np.where(treated, "yes", "no").tolist(),
        "months": times.min(0).round(1).tolist(),
        "status": np.array(["stroke", "other death", "censored"])[times.argmin(0)].tolist(),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
