"""Brings what earlier releases stored up to today's formats, as it is read.

Each step takes one format to the next, and gives the old model every fix that needs no refit.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from intact_models.answers.rarity import RARELY_MISSING_SHARE, Rarity
from intact_models.arrays import Array
from intact_models.data.declarations import Declared
from intact_models.data.extremes import Tally
from intact_models.data.ranges import pair_of_codes, wide_bounds
from intact_models.data.schema import Covariate
from intact_models.evidence.checks import EFFECT_CHECKS
from intact_models.evidence.parts import NO_DRIVERS, Check
from intact_models.evidence.report import FORMAT_VERSION, Report
from intact_models.evidence.sensitivity import NOT_REMOVED, explained
from intact_models.question.measures import ANYTHING
from intact_models.storage.checkpoint import nested, unpack, within

Header = dict[str, Any]
Arrays = dict[str, Array]
SLIGHT_IMBALANCE = 0.01
"""Below this, a first-format imbalance comes of a posterior that equals the prior."""


def upgrade_checkpoint(header: Header, arrays: Arrays, patients: Arrays | None) -> None:
    """In place. The header's `format_version` is that of both parts."""
    for step in CHECKPOINT_STEPS[header["format_version"] - 1 :]:
        step(header, arrays, patients)


def upgrade_report(stored: Any) -> Any:
    """A report's JSON in today's format. The first format had no version."""
    if not isinstance(stored, dict):
        return stored
    version = stored.get("format_version", 1)
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"This version of Intact reads reports up to format {FORMAT_VERSION}.")
    for step in REPORT_STEPS[version - 1 :]:
        stored = step(stored)
    return stored


def upgrade_schema(stored: Any) -> Any:
    """An input schema's JSON, which the registry keeps beside the checkpoint."""
    with suppress(KeyError, TypeError):  # a Schema already, or for pydantic to refuse
        return stored | {"covariates": list(map(_covariate_1_to_2, stored["covariates"]))}
    return stored


def _covariate_1_to_2(fields: Header) -> Header:
    """It had wide bounds unless they were declared, and those allowed negatives."""
    if "bounds_declared" in fields or not (fields["range"] and fields["bounds"]):
        return fields
    (low, high), (floor, ceiling) = fields["range"], fields["bounds"]
    if (floor, ceiling) != wide_bounds(low, high):
        return fields | {"bounds_declared": True}
    return fields | {"bounds": (max(floor, 0.0) if low >= 0 else floor, ceiling)}


def _checkpoint_1_to_2(header: Header, arrays: Arrays, patients: Arrays | None) -> None:
    header["schema"] = upgrade_schema(header["schema"])
    covariates, old = header["schema"]["covariates"], arrays.copy()
    outcome = "binary" if header["binary"] else "continuous"
    header["question"] = {"outcomes": [{"type": outcome}], "arms": {}}
    vae, parts = None, dict[str, Arrays]()
    if header["method"] == "intact_vae":
        vae = parts["model"] = _vae_1_to_2(old)
        _drop_slight_imbalance(header["metrics"])
    else:
        header["options"]["shrinkage"] = 0.0
        shrinkages = dict.fromkeys(("outcome", "effect"), np.zeros(3))
        own = old | nested({"boosted": within("yardstick", old), "shrinkage": shrinkages})
        parts["model"] = nested({"arm1": old | nested({"measure0": own})})
        if "lender" in old:
            header["scorer"], lent = unpack(old["lender"].tobytes())
            vae = parts["scorer"] = _vae_1_to_2(lent)
    rarely_missing = np.ones(len(covariates), bool)
    if vae is not None:
        parts["grid1"] = within("score_support", vae)
        parts["grid1"]["frame"] = parts["grid1"].pop("grid")
        indicators = vae["design.level"] == -2  # their centres are the shares that were missing
        shares = vae["design.centre"][indicators]
        rarely_missing[vae["design.source"][indicators]] = shares < RARELY_MISSING_SHARE
        _find_pairs_of_codes(covariates, vae)
    ranges = np.array([covariate["range"] or ANYTHING for covariate in covariates], float)
    none, (gaps, terms, weights) = np.empty(0, np.int64), (np.empty((0, n)) for n in (2, 5, 0))
    parts["rarity"] = Rarity(
        ranges, rarely_missing, none, gaps, none, terms, weights, gaps
    )._asdict()
    arrays |= nested(parts)
    if patients is not None:
        _patients_1_to_2(header, patients)


def _vae_1_to_2(old: Arrays) -> Arrays:
    low, high = np.outer(ANYTHING, np.ones(len(old["design.source"])))
    own = old | {k.replace("panel", "scales"): old[k] for k in old if k.endswith(".panel")}
    own |= {"thin_data": old["support"][1:], "shifts": np.zeros(1), "shift_variances": np.zeros(1)}
    added = {"design.low": low, "design.high": high, "propensity.intercepts": old["support"][:1]}
    return old | added | nested({"outcome0": own}) | {"order": np.zeros(1, np.int64)}


def _find_pairs_of_codes(covariates: list[Header], vae: Arrays) -> None:
    """The design scaled a number by its whole range only if it had two values."""
    numbers = vae["design.level"] == -1
    for j, scale in zip(vae["design.source"][numbers], vae["design.scale"][numbers], strict=True):
        covariate = Covariate(**covariates[j])
        if covariate.range and not covariate.bounds_declared and scale == np.ptp(covariate.range):
            pair = pair_of_codes(Tally.of(np.array(covariate.range)), Declared(unit=covariate.unit))
            covariates[j]["only_values"] = pair


def _patients_1_to_2(header: Header, patients: Arrays) -> None:
    """The row-level posterior becomes `own_effect`. No count of rows was kept to weigh it by."""
    answers = patients.pop("answers")  # entries × (seen, prior) × quantities × (value, ends, error)
    patients["flagged"] = np.pad(patients["flagged"], [(0, 0), (0, 2)])
    if header["method"] != "intact_vae":
        patients["seen"], patients["cate_se"] = answers[..., :3], answers[:, 0, 2, 3]
        patients["own_effects"] = np.empty(0)
        return
    own, literal = answers[:, 0, 2, 0], header["options"]["preset"] == "paper"
    patients["seen"], patients["prior"] = answers[:, [0 if literal else 1]], answers[:, [1]]
    patients["own_effects"] = np.append(own, own[patients["id_entries"]])


def _report_1_to_2(stored: Header) -> Header:
    report = Report.model_validate(stored)
    randomised, changes = report.overlap.propensity_known, dict[str, Any]()
    if report.sensitivity:
        changes["sensitivity"] = explained(report.sensitivity, randomised)
    if randomised:
        changes["assumptions"] = [a.removesuffix(NOT_REMOVED).strip() for a in report.assumptions]
    if report.heterogeneity.loses_to_constant:
        changes["drivers"] = NO_DRIVERS
    report = report.model_copy(update=changes)
    for place, check in enumerate(report.checks):
        if check.name in EFFECT_CHECKS:
            status, message = EFFECT_CHECKS[check.name](report)
            report.checks[place] = Check(name=check.name, status=status, message=message)
    upgraded: Header = report.model_dump(mode="json") | {"format_version": 2}
    _drop_slight_imbalance(upgraded["overlap"])
    return stored | upgraded


def _drop_slight_imbalance(fields: Header) -> None:
    if (fields.get("conditional_imbalance") or 0) < SLIGHT_IMBALANCE:
        fields["conditional_imbalance"] = None


CHECKPOINT_STEPS = (_checkpoint_1_to_2,)
REPORT_STEPS = (_report_1_to_2,)
