"""What every method shares: fitting a study, and telling seen patients from unseen ones."""

import copy
import os
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar, cast

import numpy as np
from pydantic import BaseModel

from intact_models.answers import model
from intact_models.answers.contributions import Contributions, typical_values
from intact_models.answers.estimates import Estimates
from intact_models.answers.flags import Flags
from intact_models.answers.overlap import OverlapFlags
from intact_models.answers.patients import PatientIndex
from intact_models.answers.prediction import Prediction
from intact_models.answers.rarity import Rarity
from intact_models.arrays import Floats, Integers, Mask, Progress
from intact_models.data.frames import as_columns
from intact_models.data.schema import Encoded, Schema
from intact_models.data.study import Study
from intact_models.errors import DataError, FitError, IntactError
from intact_models.question.question import Question
from intact_models.storage import saving
from intact_models.storage.checkpoint import Checkpoint, as_damage
from intact_models.survival.timeline import Timeline, Timelines

OptionsT = TypeVar("OptionsT", bound=BaseModel)


class Estimator(ABC, Generic[OptionsT]):
    """A method that estimates each patient's treatment effect, in scikit-learn's manner."""

    method: ClassVar[str]
    bases: ClassVar[tuple[str, str]]
    """What an answer's `basis` is called, for an unseen and for a seen record."""
    has_score: ClassVar[bool] = False
    """Whether its model's `outcomes` are a prognostic score, by which it can flag poor overlap."""
    time_share: ClassVar[float]
    """Roughly its part of a fit with a report, for the progress."""
    Options: type[OptionsT]
    Model: ClassVar[type[model.Model]]

    schema_: Schema
    question_: Question
    model_: model.Model
    flags_: Flags
    typical_: Floats
    timelines_: Timelines
    patients_: PatientIndex | None
    metrics_: dict[str, Any]
    """JSON-ready measures of the fit."""
    held_out_: model.HeldOut
    """For the rows of the `Study`, in its order. It is not saved."""

    def __init__(self, seed: int = 0, **options: Any) -> None:
        self.seed = seed
        self.options = self.Options(**options)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({settings})"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The seed and the options that were given."""
        given = sorted(self.options.model_fields_set)
        return {"seed": self.seed} | {name: getattr(self.options, name) for name in given}

    def set_params(self, **params: Any) -> Self:
        Estimator.__init__(self, **(self.get_params() | params))
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "schema_")

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so it is installed whenever the import is reached."""
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(allow_nan=True, categorical=True, string=True, dict=True)
        return Tags(None, TargetTags(required=True), input_tags=inputs)

    def fit(self, X: Any, treatment: Any, outcome: Any, **design: Any) -> Self:
        """Fit to arrays or a data frame. The arguments are those of `Study.build`."""
        return self.fit_study(Study.build(X, treatment, outcome, **design))

    def fit_study(self, study: Study, progress: Progress | None = None) -> Self:
        vars(self).pop("schema_", None)  # a fit that fails leaves the estimator unfitted
        fit = self._fit(study, progress or (lambda fraction: None))
        if not all(part.finite.all() for part in (fit.seen, fit.prior) if part is not None):
            raise FitError("The fit gave answers that are not finite numbers.")
        self.model_, self.metrics_, self.held_out_ = fit.model, fit.metrics, fit.held_out
        overlap = None
        if self.has_score:
            overlap = OverlapFlags.build(fit.model, study, fit.held_out.outcomes)
        self.flags_ = Flags(Rarity.build(study), study.arms, overlap)
        self.typical_ = typical_values(study)
        self.timelines_ = {
            place: Timeline.of(one.observed)
            for place, one in enumerate(study.by_outcome)
            if one.status is not None
        }
        self.patients_ = PatientIndex.build(study, fit, self.flags_)
        self.schema_, self.question_ = study.schema, study.question
        return self

    def flag_overlap_by(self, overlap: OverlapFlags, study: Study) -> None:
        """Take on the flags of another method's fit to the same study."""
        assert self.patients_ is not None
        self.flags_ = replace(self.flags_, overlap=overlap)
        flagged, _ = self.flags_.of(study.covariates[study.pattern_starts], None)
        self.patients_ = replace(self.patients_, flagged=flagged)

    @classmethod
    def as_second_opinion(cls, other: "Estimator[Any]", study: Study) -> Self:
        """Unfitted, with the settings that suit the other's report on this study."""
        return cls(other.seed)

    @property
    def is_draft(self) -> bool:
        """Whether its options ask for speed before accuracy."""
        return False

    @classmethod
    def warm_up(cls, times: bool = False) -> None:
        """Load or compile the kernels now, so that the first real fit does not wait for them.

        With `times`, also those that only a time to event needs.
        """
        x = np.random.default_rng(0).normal(size=(120, 2))
        arm, y = np.arange(len(x)) % 2, x.sum(1) + np.arange(len(x)) % 3
        cls().fit(x, arm, y).predict(x + 0.1)
        if times:
            cls().fit(x, arm, abs(y), event=np.arange(len(x)) % 5 > 0, horizon=2).predict(x + 0.1)

    def predict(self, X: Any, basis: Literal["prior"] | None = None) -> Prediction:
        """Answer each row. With `basis="prior"`, training rows too are answered as unseen."""
        if basis not in (None, "prior"):
            raise DataError("invalid_value", "basis", "The basis must be 'prior' or None.")
        return self.predict_encoded(self._encode(X), seen=basis is None)

    def predict_encoded(self, encoded: Encoded, seen: bool = True) -> Prediction:
        """Answer the records that the schema accepted; as unseen ones unless `seen`."""
        values, index = encoded.values, self.patients_
        found = np.zeros(len(values), bool)
        if seen and index is not None:
            found, entries = index.find_rows(values)
        if index is None or not found.any():
            estimates = self.model_.estimate(values)
            prior, own_effect = estimates, np.full(len(values), np.nan)
        else:
            unseen = None if found.all() else self.model_.estimate(values[~found])
            estimates, prior, own_effect = index.answers(entries, entries, found, unseen)
        flagged, causes = self.flags_.of(values, prior.outcomes if self.has_score else None)
        return self._prediction(estimates, prior, own_effect, found, flagged, causes)

    def predict_patient(self, patient_id: Any) -> Prediction | None:
        """The answer for a training patient, or None when no training row had this id."""
        self._check_fitted()
        if (index := self.patients_) is None:
            raise DataError("no_ids", "id", "This model has no per-patient index.")
        if (places := index.find_id(patient_id)) is None:
            return None
        (entry, own), found = np.array(places)[:, None], np.array([True])
        answers = index.answers(entry, own, found, None)
        # The index holds no values, and so cannot tell which of them raised a flag.
        return self._prediction(*answers, found, index.flagged[entry], np.empty((1, 0), np.uint8))

    def predict_propensity(self, X: Any) -> Floats:
        """Each row's probability of treatment, or with over two arms that of each arm."""
        values = self._encode(X).values
        return self.model_.propensity(values)

    def explain(self, X: Any, basis: Literal["prior"] | None = None) -> Contributions:
        """Each covariate's contribution to the `cate` that `predict` gives for each row."""
        return self.explain_encoded(self._encode(X).values, self.predict(X, basis))

    def explain_encoded(self, values: Floats, answers: Prediction) -> Contributions:
        """The same for encoded records and their answers."""
        if len(self.question_.arms) > 2:
            message = "Contributions add up to `cate`, which only a model of two arms has."
            raise DataError("no_contributions", "contributions", message)
        return Contributions.of(self.model_.effects, self.typical_, values, answers)

    def has_seen(self, values: Floats) -> Mask:
        """Which encoded records equal a training row. None do once patients are forgotten."""
        index = self.patients_
        return np.zeros(len(values), bool) if index is None else index.find_rows(values)[0]

    def forget_patients(self) -> bool:
        """Drop what comes from single patients. True if that changes the answers for others."""
        self._check_fitted()
        before, self.model_, self.patients_ = self.model_, self.model_.shareable(), None
        for name in "held_out_", "out_of_bag_":
            vars(self).pop(name, None)
        return self.model_ is not before

    def dump(self) -> Checkpoint:
        self._check_fitted()
        return saving.dump(self)

    @classmethod
    def restore(cls, checkpoint: Checkpoint) -> Self:
        """The model in a checkpoint, or CheckpointError whatever is wrong with it."""
        with as_damage():
            return cast(Self, saving.restore(checkpoint, cls))

    def save(self, path: str | os.PathLike[str], patients: bool = True) -> None:
        """Write a checkpoint. With `patients=False` it is of the model after `forget_patients`."""
        saved = copy.copy(self)
        if not patients:
            saved.forget_patients()
        saved.dump().write(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.restore(Checkpoint.read(path))

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise IntactError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def _encode(self, X: Any) -> Encoded:
        self._check_fitted()
        return self.schema_.encode_columns(as_columns(X)).checked()

    def _prediction(
        self,
        estimates: Estimates,
        prior: Estimates,
        own_effect: Floats,
        seen: Mask,
        flagged: Mask,
        causes: Integers,
    ) -> Prediction:
        has_prior = self.bases[0] == "prior"
        return Prediction(
            estimates.table,
            estimates.cate_se,
            estimates.shapes,
            question=self.question_,
            timelines=self.timelines_,
            seen=seen,
            bases=self.bases,
            flagged=flagged,
            names=self.schema_.names,
            causes=causes,
            prior=prior if has_prior else None,
            own_effect=own_effect if has_prior and len(self.question_.arms) == 2 else None,
        )

    @abstractmethod
    def _fit(self, study: Study, progress: Progress) -> model.Fit: ...
