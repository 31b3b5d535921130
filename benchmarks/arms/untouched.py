"""Simulated studies that are kept out of tuning. Neither read nor run them while tuning."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from benchmarks.arms.samples import Sample, assign, observe


def diabetes_drugs(rng: Generator, n: int) -> Sample:
    """Health records of a second drug for type 2 diabetes: the change in HbA1c, in mmol/mol.

    The arms are a sulfonylurea, a DPP-4 inhibitor, an SGLT2 inhibitor and a GLP-1 agonist.
    """
    age = np.clip(rng.normal(61, 11, n), 25, 90).round()
    female = rng.random(n) < 0.42
    years = rng.gamma(2.5, 2.4 * age / 61).round(1)
    bmi = (np.exp(rng.normal(3.45, 0.18, n)) - 0.12 * (age - 61) + 1.2 * female).round(1)
    hba1c = (53 + rng.gamma(2.2, 9.5, n) - 0.1 * (age - 61)).round()
    egfr = np.clip(rng.normal(87 - 0.85 * (age - 61), 14), 30, 130).round()
    alt = np.exp(rng.normal(3.35 + 0.015 * (bmi - 32) - 0.2 * female, 0.45)).round()
    hdl = np.exp(rng.normal(0.08 - 0.008 * (bmi - 32) + 0.15 * female, 0.22)).round(2)
    pressure = rng.normal(133 + 0.25 * (age - 61), 14).round()
    heart = rng.random(n) < expit(-1.5 + 0.06 * (age - 61) - 0.5 * female)
    smoker, deprivation, year = rng.random(n) < 0.16, rng.integers(1, 6, n), rng.integers(0, 8, n)
    measured = [age, female, years, bmi, hba1c, egfr, alt, hdl, pressure]
    x = np.column_stack([*measured, heart, smoker, deprivation, year])

    old, heavy, high, late = (age - 61) / 11, (bmi - 32) / 6, (hba1c - 74) / 14, (year - 3.5) / 2.3
    choice = [
        0.4 * high - 0.25 * heavy - 0.3 * late,
        0.1 + 0.3 * old - 0.2 * high + 0.5 * (egfr < 60),
        -0.2 * old + 0.2 * heavy + 0.4 * late + 0.4 * heart - 1.2 * (egfr < 60),
        -0.7 - 0.2 * old + 0.6 * heavy + 0.15 * high + 0.2 * late,
    ]
    arm = assign(rng, np.column_stack(choice))

    duration = np.log1p(years) - 1.8
    common = -6.5 * high + 0.5 * np.maximum(high, 0) ** 2 + 2 * duration - 1.1 * old
    common += 0.4 * (deprivation - 3) + 0.8 * smoker
    response = [
        -12 - 1.2 * high + 0.9 * heavy + 2.2 * female + 1.2 * duration,
        -8 + 1.0 * high + 1.1 * heavy - 0.6 * old,
        -11.5 - 1.6 * high - 0.13 * (np.minimum(egfr, 100) - 85) - 2 * (np.log(alt) - 3.3),
        -12 - 0.8 * high - 3.8 * female + 2 * duration,
    ]
    noise = (rng.gamma(6, size=n) - 6) / 6**0.5 * 11 * (hba1c / 74)
    return observe(rng, x, arm, common[:, None] + np.column_stack(response), noise)


def smoking_cessation(rng: Generator, n: int) -> Sample:
    """A trial of aids to stop smoking, with a small placebo arm: abstinence at six months.

    The others are a lozenge, a patch, bupropion, patch with lozenge, and bupropion with lozenge.
    """
    dependence = rng.normal(size=n)
    age, female = np.clip(rng.normal(45, 11, n), 18, 80).round(), rng.random(n) < 0.58
    cigarettes = np.maximum(5 * np.round(np.exp(rng.normal(3 + 0.27 * dependence, 0.25)) / 5), 10)
    fagerstrom = np.clip(rng.normal(5.4 + 1.8 * dependence, 1.1), 0, 10).round()
    monoxide = np.exp(rng.normal(3.15 + 0.25 * dependence, 0.35)).round()
    metabolism = np.exp(rng.normal(-1.1 + 0.2 * female, 0.5)).round(2)
    attempts, education = rng.negative_binomial(2, 0.3, n), rng.binomial(4, 0.55, n)
    depression = rng.random(n) < 0.15 + 0.12 * female
    partner_smokes, menthol = rng.random(n) < 0.35, rng.random(n) < 0.6 - 0.08 * education
    confidence = np.clip(rng.normal(5.3 - 0.3 * dependence, 1.2), 1, 7).round()
    bmi = np.exp(rng.normal(3.33, 0.2, n)).round(1)
    measured = [age, female, cigarettes, fagerstrom, monoxide, metabolism, attempts, education]
    x = np.column_stack([*measured, depression, partner_smokes, menthol, confidence, bmi])
    arm = assign(rng, np.tile(np.log([2, 3, 3, 3, 3, 3]), (n, 1)))

    placebo = -1.15 - 0.16 * (fagerstrom - 5.4) - 0.35 * np.log(cigarettes / 20)
    placebo += 0.012 * (age - 45) + 0.18 * (education - 2) + 0.17 * (confidence - 5)
    placebo += 0.15 * (attempts > 0) - 0.35 * partner_smokes - 0.3 * depression - 0.2 * menthol
    fast, dependent = np.log(metabolism) + 1, expit(1.5 * (fagerstrom - 4))
    lozenge = 0.3 + 0.3 * dependent - 0.15 * fast
    patch = 0.7 - 0.5 * fast - 0.25 * female - 0.15 * (bmi > 30)
    bupropion = 0.45 + 0.35 * depression + 0.15 * fast
    second = lozenge * (0.2 + 0.6 * dependent)
    gains = [np.zeros(n), lozenge, patch, bupropion, patch + second, bupropion + 0.5 * second]
    return observe(rng, x, arm, expit(placebo[:, None] + np.column_stack(gains)), None)


UNTOUCHED = (diabetes_drugs, smoking_cessation)
