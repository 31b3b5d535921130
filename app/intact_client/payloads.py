"""What the service takes and gives. Each is a plain dictionary, described in docs/api.md."""

from typing import Any, Literal, NotRequired, Required, TypedDict

Scope = Literal["predict", "cohort", "train", "admin"]
Direction = Literal["higher", "lower", "unclear", "withheld"]


class Fault(TypedDict):
    code: str
    field: str | None
    message: str


class Column(TypedDict):
    name: str
    type: str
    missing: int


class Dataset(TypedDict):
    id: str
    name: str | None
    rows: int
    columns: list[Column]
    notes: list[str]
    created_at: str


class Job(TypedDict):
    id: str
    name: str
    dataset_id: str
    evaluates: str | None
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    model: str | None
    error: str | None
    warnings: list[str]
    created_at: str
    started_at: str | None
    finished_at: str | None


class Version(TypedDict):
    """A list of versions leaves out the last four, and the lineage."""

    model: str
    name: str
    version: int
    aliases: list[str]
    method: str
    description: str
    created_at: str
    study: NotRequired[dict[str, Any]]
    input_schema: NotRequired[dict[str, Any]]
    metrics: NotRequired[dict[str, Any]]
    warnings: NotRequired[list[str]]


class Alias(TypedDict):
    name: str
    alias: str
    version: int
    history: list[int]


class Estimate(TypedDict):
    estimate: float
    interval: list[float]


class MeasureEstimates(TypedDict):
    outcome: str
    measure: str
    horizon: float | None
    arms: dict[str, Estimate]
    effects: dict[str, Estimate]


class ArmCurve(TypedDict):
    estimate: list[float]
    interval: list[list[float]]


class Curve(TypedDict):
    outcome: str
    measure: str
    times: list[float]
    arms: dict[str, ArmCurve]


class Prediction(TypedDict, total=False):
    """A record of a batch that could not be answered has only `model` and `error`.

    With over two arms, `estimates` takes the place of `mu0`, `mu1` and `cate`.
    """

    model: Required[str]
    mu0: float
    mu1: float
    cate: float
    mu0_interval: list[float]
    mu1_interval: list[float]
    cate_interval: list[float]
    cate_se: float
    basis: Literal["prior", "posterior", "forest", "out_of_bag"]
    flags: list[str]
    flagged_values: dict[str, list[str]]
    flagged_arms: dict[str, list[str]]
    verdict: Direction | Literal["not_worthwhile", "clear", "trade_off"]
    verdicts: dict[str, dict[str, Direction]]
    net_benefit: dict[str, Estimate]
    favoured_arm: str
    """`treated` or `control`, or with over two arms a label; otherwise `uncertain`."""
    favoured_by: Literal["patient", "study_average"]
    model_warnings: list[str]
    own_effect: float
    estimates: list[MeasureEstimates]
    curves: list[Curve]
    prior: dict[str, Any]
    contributions: dict[str, Any]
    error: Fault


class Key(TypedDict):
    id: str
    name: str
    scopes: list[Scope]
    created_at: str
    revoked_at: str | None
    key: NotRequired[str]
