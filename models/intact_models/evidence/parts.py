"""The parts of a report. They hold aggregates only, and no count from 1 to 4."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Count = Annotated[int | None, Field(description="Null where it is suppressed.")]
Interval = Annotated[tuple[float, float], Field(description="Low and high, at 95%.")]
Status = Literal["pass", "warn", "fail"]
Reason = Literal["missing_outcome", "missing_treatment", "other_arm", "refused_by_model"]
NOTABLE_LOSS = 8
"""In rows' worth of loss: more than two near-constant fits differ by."""


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Estimate(Part):
    estimate: float
    se: float = Field(
        description="The standard error, allowing for clusters and weights. That of an adjusted "
        "average effect also allows for measured confounding that the models may have missed."
    )
    interval: Interval


class Check(Part):
    name: str
    status: Status
    message: str


class ArmCounts(Part):
    control: Count
    treated: Count


class LeftOut(ArmCounts):
    reason: Reason
    unknown: Count = Field(description="Rows whose arm is not known; null where suppressed.")


class Rows(Part):
    used: int
    control: int
    treated: int
    clusters: int | None
    events: ArmCounts | None = Field(description="For a binary outcome, or by a time's horizon.")
    missing_outcome: ArmCounts | None = Field(
        None, description="Those of the rows used that lack an outcome. Null where none does."
    )
    left_out: list[LeftOut]
    missing_outcome_p_value: float | None = Field(
        description="Fisher's test that outcomes are missing as often in both arms."
    )


class ArmSummary(Part):
    count: Count = Field(description="Rows at this level, or with a value; null if suppressed.")
    mean: float | None = Field(description="The mean, or the level's share of the arm.")
    sd: float | None


class BaselineRow(Part):
    """A measurement, one level of a covariate, or its missing values."""

    covariate: str
    kind: Literal["number", "level", "missing"]
    level: str | None
    control: ArmSummary
    treated: ArmSummary


class Balance(Part):
    """Treated less control, in pooled standard deviations."""

    term: str
    before: float
    after: float = Field(description="After weighting by the inverse of the propensity.")
    after_overlap_weights: float


class Histogram(Part):
    edges: list[float] = Field(description="The first and last bins include the tails.")
    control: list[Count]
    treated: list[Count]


class Comparability(Part):
    """How alike the arms are, when patients are compared in one way."""

    coefficient: float = Field(description="The area that the arms' distributions share, 0 to 1.")
    share_comparable: float = Field(description="Patients with others like them in both arms.")


class Overlap(Part):
    propensity_known: bool
    propensity: Histogram
    equipoise: float = Field(description="The share with a preference score from 0.3 to 0.7.")
    effective_control: float = Field(description="The effective sample size after weighting.")
    effective_treated: float
    balance: list[Balance]
    covariates: Comparability
    prognostic_score: Comparability | None
    conditional_imbalance: float | None = Field(
        description="The term of the β-Intact-VAE paper's Theorem 2; lower is better balanced. "
        "Null where the posterior all but equals the prior, which would make it 0 in any study."
    )


class AverageEffects(Part):
    """Doubly robust estimates. One that the data cannot support is null, with its reason."""

    crude: Estimate = Field(
        description="The unadjusted difference of the arms' means; for a time, Kaplan-Meier's."
    )
    ate: Estimate | None = Field(description="Over all patients.")
    ate_reason: str | None
    att: Estimate | None = Field(description="Over the treated.")
    att_reason: str | None
    atc: Estimate | None = Field(description="Over the controls.")
    atc_reason: str | None
    overlap: Estimate | None = Field(description="Over those who could have had either arm.")
    overlap_reason: str | None
    model_mean: float = Field(description="The mean of the model's own held-out effects.")


class CurvePoint(Part):
    share: float = Field(description="The share of patients, taken in the order of the ranking.")
    toc: Estimate = Field(description="How far their effect exceeds the average, in that order.")
    qini: Estimate = Field(description="The same times `share`.")


class Rate(Part):
    """Rank-weighted average treatment effects. Above 0, the model ranks better than chance."""

    ranking: Literal["highest_first", "lowest_first"]
    autoc: Estimate
    qini: Estimate
    curve: list[CurvePoint]


class Group(Part):
    """Patients in one quantile of a prediction."""

    rows: int
    predicted: float
    observed: Estimate | None = Field(description="Null where it would rest on under 5 rows.")


class Loss(Part):
    name: str = Field(description="A method, `constant`, or `model` for one under evaluation.")
    loss: float = Field(description="The held-out R-loss; lower is closer.")
    minus_model: Estimate | None = Field(description="Above 0, the report's model is closer.")
    minus_constant: Estimate | None = Field(description="Below 0, this beats a constant effect.")


class Policy(Part):
    """The mean outcome under each rule. A gain is above 0 where the model's rule does better."""

    share_treated: float
    by_model: Estimate
    treat_all: Estimate
    treat_none: Estimate
    gain_over_all: Estimate
    gain_over_none: Estimate


class Heterogeneity(Part):
    detected: bool
    p_value: float
    verdict: str
    rows: int = Field(
        description="Rows behind `rate`, `quantiles` and `policy`: fewer than all without an ATE."
    )
    calibration_slope: Estimate | None = Field(
        description="Observed against predicted differences in effect; 1 is ideal."
    )
    effects: Histogram = Field(description="The distribution of predicted effects.")
    quantiles: list[Group]
    rate: Rate
    losses: list[Loss]
    policy: Policy | None
    policy_reason: str | None

    @property
    def beats_constant(self) -> bool:
        """Whether effects differ, and this model is clearly closer than one effect for all."""
        gap = self.losses[0].minus_constant
        return self.detected and gap is not None and gap.interval[1] < 0

    @property
    def loses_to_constant(self) -> bool:
        """Whether it is further from the data, and either that or its rule's loss is clear."""
        own, gap = self.losses[0], self.losses[0].minus_constant
        if gap is None or gap.estimate * self.rows <= NOTABLE_LOSS * own.loss:
            return False
        gains = (self.policy.gain_over_all, self.policy.gain_over_none) if self.policy else ()
        return gap.interval[0] > 0 or any(gain.interval[1] < 0 for gain in gains)


class Importance(Part):
    covariate: str
    effect_sd: float = Field(description="The spread of predicted effects that it accounts for.")
    share: float


class Coefficient(Estimate):
    term: str


class Drivers(Part):
    """Both lists are empty for a model that loses to one effect for all."""

    importance: list[Importance] = Field(description="The most important first.")
    projection: list[Coefficient] = Field(
        description="The best linear projection of the effect, per unit of each term."
    )
    projection_selected: bool = Field(
        description="Whether importance chose the terms, which makes their intervals too hopeful."
    )


NO_DRIVERS = Drivers(importance=[], projection=[], projection_selected=False)


class ArmFit(Part):
    rmse: float
    r_squared: float | None
    brier: float | None = Field(description="For a risk.")
    bias: Estimate | None = Field(description="The mean of predicted less observed.")
    calibration_slope: Estimate | None = Field(description="1 is ideal.")
    calibration: list[Group]


class ScoreGroup(Part):
    """Patients in one quantile of the prognostic score, here the mean of the VAE's μ0 and μ1."""

    score: float
    mu0: float
    mu1: float
    rows: ArmCounts
    observed_control: float | None
    observed_treated: float | None


class Fit(Part):
    control: ArmFit
    treated: ArmFit
    prognostic_score: list[ScoreGroup]
    training_curves: dict[str, list[float]] = Field(description="The VAE's.")


class Sensitivity(Part):
    """How strong a hidden confounder would have to be to explain the effect away."""

    measure: Literal["e_value", "robustness_value"]
    estimand: Literal["ate", "overlap"]
    value: float
    value_for_interval: float = Field(description="Enough to bring the interval to no effect.")
    risk_ratio: float | None
    explanation: str = Field(description="Empty for a trial with a known propensity.")


class TippingPoint(Part):
    """How far outcomes that are missing, or censored before the horizon, would have to lie from
    those of like patients for the ATE to be 0."""

    shift: float = Field(description="In both arms at once, in opposite directions.")
    shift_for_interval: float = Field(description="Enough to bring the interval to no effect.")
    control_alone: float | None = Field(description="Signed. Null if that arm has none unknown.")
    treated_alone: float | None
    explanation: str


class RiskCurve(Part):
    """One arm's risk by each time. A point is null where it would reveal a small count."""

    measure: str = Field(description="`risk` or `competing_risk`.")
    crude: list[Estimate | None] = Field(
        description="Kaplan-Meier's, or with competing events Aalen-Johansen's."
    )
    adjusted: list[Estimate | None] | None = Field(
        description="Doubly robust, had all patients been in this arm. Null without an ATE."
    )


class ArmFollowUp(Part):
    """The counts are of what happened by the horizon."""

    arm: str
    events: Count
    competing_events: Count
    censored: Count
    share_followed: float = Field(
        description="Kaplan-Meier's chance of not being censored before the horizon."
    )
    at_risk: list[Count] = Field(description="At each of `at_risk_times`.")
    curves: list[RiskCurve]


class FollowUp(Part):
    horizon: float
    times: list[float] = Field(description="Those of the curves.")
    at_risk_times: list[float]
    arms: list[ArmFollowUp] = Field(description="The control first.")


class Comparison(Part):
    """One arm against the control, in one measure of one outcome."""

    outcome: str
    measure: str
    arm: str
    average_effects: AverageEffects
    heterogeneity: Heterogeneity


class SecondOpinion(Part):
    method: str
    rows: int = Field(description="It was fitted to this many; a large study gives a subsample.")
    error: str | None = Field(description="Why it could not be fitted.")
