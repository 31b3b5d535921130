"""Studies kept out of tuning. Whoever tunes a method should not read this file."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from benchmarks.simulations import patients
from benchmarks.survival.laws import Law, Sample, assign, follow, log_normal


def registry_dropout(rng: Generator, n: int) -> Sample:
    """Months to a heart-failure admission. The sick leave one arm, and the well the other."""
    x = patients(rng, n, 14)
    age, ejection, kidney, diabetes, peptide = x[:, :5].T
    severity = 0.7 * np.log(peptide) - 0.4 * ejection + 0.4 * np.maximum(-kidney, 0) + 0.25 * age
    t = assign(rng, expit(-0.5 * age + 0.4 * kidney + 0.6 * diabetes - 0.2))
    control = severity + 0.3 * diabetes + 0.15 * (x[:, 6] ** 2 - 1)
    benefit = 0.15 + 0.6 * expit(-2.5 * ejection) + 0.25 * diabetes - 0.4 * (kidney < -1)
    law = Law(
        lambda time, arm: np.log1p((time / 38) ** 1.15 * np.exp(control - benefit * arm) * 1.1)
    )
    leaving = np.exp(np.where(t, 0.4 + 1.1 * np.tanh(severity), -0.4 - 0.9 * np.tanh(severity)))
    end = 60 * rng.weibull(1.1, n) / (leaving * np.exp(0.4 * x[:, 8]))
    return follow(rng, x, t, law, np.minimum(end, 60), 30)


def transplant_cohort(rng: Generator, n: int) -> Sample:
    """Months to relapse after intense or mild conditioning, with death in remission competing."""
    age, fitness, match, residual = rng.normal(size=(4, n))
    disease = rng.choice(3, n, p=[0.3, 0.45, 0.25]).astype(float)
    illnesses = rng.poisson(np.exp(0.3 + 0.35 * age - 0.2 * fitness)).astype(float)
    unrelated, residual = match > 0, residual + 0.4 * disease > 0.9
    x = np.column_stack(
        [age, fitness, disease, illnesses, unrelated, residual, patients(rng, n, 5)]
    )
    t = assign(rng, expit(0.3 - 0.8 * age - 0.2 * illnesses + 0.3 * disease))
    relapse = 0.3 * np.exp(0.2 * disease**2 + 0.6 * residual - 0.15 * unrelated + 0.15 * x[:, 7])
    toxicity = 0.07 * np.exp(0.3 * age + 0.2 * np.minimum(illnesses, 4) + 0.45 * unrelated)
    harm = 0.3 + 0.6 * expit(2 * age) + 0.3 * (illnesses >= 3)

    def relapsing(time, arm):
        speed = (time / (11 - 2 * disease + 2 * arm)) ** 1.8
        return relapse * np.exp(-arm * (0.2 + 0.6 * residual)) * (speed / (1 + speed) + time / 250)

    def dying(time, arm):
        early = toxicity * np.exp(harm * arm) * -np.expm1(-time / 4)
        return early + 0.002 * time * np.exp(0.4 * age - 0.3 * fitness)

    return follow(rng, x, t, Law(relapsing, dying), rng.uniform(12, 84, n), 36)


def clinic_visits(rng: Generator, n: int) -> Sample:
    """Weeks to relapse of an addiction, seen at visits. Some have relapsed by the first."""
    x = patients(rng, n, 10)
    x[:, 0] = np.clip(np.round(2 + 1.2 * x[:, 0]), 0, 5)
    severity, support, housed, attempts = x[:, 0] - 2, x[:, 2], x[:, 3], np.log(x[:, 4])
    t = assign(rng, expit(0.25 * severity + 0.5 * housed + 0.3 * x[:, 7] - 0.5))
    at_once = np.logaddexp(0, -2.4 + 0.4 * severity - 0.6 * housed)
    rate = 0.085 * np.exp(0.25 * severity - 0.35 * np.tanh(support) + 0.4 * attempts - 0.3 * housed)
    ratio = np.exp(-0.35 - 0.2 * severity - 0.45 * (support > 0) * (x[:, 5] > -0.5))

    def hazard(time, arm):
        dosed = np.minimum(time, 24) ** 0.6
        return at_once + rate * (dosed * ratio**arm + (time**0.6 - dosed) * (1 + 0.25 * arm))

    law = Law(hazard, visits=np.array([0.0, 4, 8, 12, 24, 36, 48, 60, 72]))
    end = rng.exponential(110 * np.exp(0.4 * housed - 0.1 * severity))
    return follow(rng, x, t, law, end, 48)


def small_trial(rng: Generator, n: int) -> Sample:
    """Months to death in a cancer trial, randomised 2 to 1. A marker predicts response."""
    x = patients(rng, n, 9)
    x[:, 1] = np.round(100 * expit(1.8 * x[:, 1] - 0.6), -1)
    t = assign(rng, np.full(n, 2 / 3))
    location = 2.5 - 0.3 * np.log(x[:, 4]) - 0.45 * x[:, 3] + 0.25 * x[:, 5] - 0.1 * x[:, 0]
    responds = (0.08 + 0.5 * x[:, 1] / 100) * (1 - 0.5 * x[:, 8])

    def hazard(time, arm):
        usual = log_normal(time, location, 0.9)
        lasting = log_normal(time, location + 1.5, 1.1)
        return -np.log((1 - arm * responds) * np.exp(-usual) + arm * responds * np.exp(-lasting))

    end = np.minimum(rng.uniform(16, 40, n), rng.exponential(200, n))
    return follow(rng, x, t, Law(hazard), end, 24)


def claims_cohort(rng: Generator, n: int) -> Sample:
    """Years to a fracture, from age, calendar year and 24 codes. The newer drug came in late."""
    age, year = rng.uniform(-1.7, 1.7, n), rng.random(n)
    frailty = 0.5 * age + rng.normal(size=n)
    codes = rng.random((n, 24)) < expit(np.linspace(-0.3, -3.2, 24) + 0.7 * frailty[:, None])
    x = np.column_stack([age, year, codes])
    burden = codes[:, ::2].sum(1)
    t = assign(rng, expit(-2.4 + 2.2 * year + 0.2 * burden + 0.7 * codes[:, 1]))
    rate = 0.03 * np.exp(0.3 * age + 0.12 * age**2 + 0.45 * np.sqrt(burden) + 0.5 * codes[:, 1])
    recent = 0.12 * codes[:, 3] * (1 + 0.3 * age)
    ratio = np.exp(-0.55 + 0.3 * np.maximum(age, 0) - 0.3 * codes[:, 1] + 0.5 * codes[:, 6])

    def hazard(time, arm):
        usual = rate * np.expm1(0.08 * time) / 0.08
        return usual * ratio**arm + recent * -np.expm1(-time / 0.7)

    end = np.minimum(3.2 + 4 * (1 - year), rng.exponential(7, n))
    return follow(rng, x, t, Law(hazard), end, 3)


UNTOUCHED = (
    (registry_dropout, 2000),
    (transplant_cohort, 2000),
    (clinic_visits, 2000),
    (small_trial, 600),
    (claims_cohort, 2000),
)
