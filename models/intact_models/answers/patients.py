"""The per-patient index: the answers for training rows, found by fingerprint.

It holds no covariate, outcome or id in clear. It is patient data all the same: an answer
reflects its patient's outcome, and whoever can guess a record or an id can test the guess.
"""

import hashlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from intact_models.answers.estimates import Estimates
from intact_models.answers.flags import Flags, flag_columns
from intact_models.answers.model import Fit
from intact_models.arrays import Array, Floats, Integers, Mask
from intact_models.data.fingerprint import fingerprint_ids, fingerprint_rows
from intact_models.data.spelling import as_label
from intact_models.data.study import Study
from intact_models.errors import DataError
from intact_models.question.question import Question
from intact_models.storage.checkpoint import require, require_array
from intact_models.survival.timeline import Timelines

AMBIGUOUS = -1


@dataclass(frozen=True)
class PatientIndex:
    """One entry per distinct covariate pattern of the training rows."""

    keys: Integers
    seen: Estimates
    prior: Estimates | None
    flagged: Mask
    """As in a `Prediction`."""
    id_keys: Integers
    id_entries: Integers
    """Each id's entry, or AMBIGUOUS when its rows have different covariates."""
    id_salt: Array
    own_effects: Floats
    """The mean over each entry's rows, and then over each id's. Empty if the method has none."""

    @classmethod
    def build(cls, study: Study, fit: Fit, flags: Flags) -> Self:
        scores = None if fit.prior is None else fit.prior.outcomes
        flagged, _ = flags.of(study.covariates[study.pattern_starts], scores)
        keys = study.keys[study.pattern_starts]
        salt = hashlib.sha256(f"ids:{study.data_hash}".encode()).digest()
        row_ids = fingerprint_ids(study.ids or [], salt)
        id_keys, first, inverse = np.unique(row_ids, return_index=True, return_inverse=True)
        id_entries = study.patterns[first]
        id_entries[inverse[id_entries[inverse] != study.patterns[: len(inverse)]]] = AMBIGUOUS
        own: Floats = np.empty(0)
        if (by_row := fit.own_effects) is not None:
            by_id = np.bincount(inverse, by_row[: len(inverse)]) / np.bincount(inverse)
            own = np.append(study.pattern_means(by_row), by_id)
        id_salt = np.frombuffer(salt, np.uint8)
        return cls(keys, fit.seen, fit.prior, flagged, id_keys, id_entries, id_salt, own)

    def to_arrays(self) -> dict[str, Array]:
        arrays = vars(self) | {"seen": self.seen.table, "cate_se": self.seen.cate_se}
        arrays["shapes"] = self.seen.shapes
        arrays["prior"] = None if self.prior is None else self.prior.table
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(
        cls, arrays: dict[str, Array], question: Question, timelines: Timelines
    ) -> Self:
        """Refuse a stored index whose arrays do not fit together."""
        entries, ids = len(arrays["keys"]), len(arrays["id_keys"])
        table = entries, len(question.measures), question.quantities, 3
        require(entries)
        for name, dtype, shape in (
            ("keys", "uint64", (entries,)),
            ("seen", "float64", table),
            ("prior", "float64", table),
            ("cate_se", "float64", (entries,)),
            ("shapes", "float16", (entries, sum(own.curves.size for own in timelines.values()))),
            ("flagged", "bool", (entries, flag_columns(len(question.arms)))),
            ("id_keys", "uint64", (ids,)),
            ("id_salt", "uint8", (32,)),
            ("own_effects", "float64", ((entries + ids) * ("prior" in arrays),)),
        ):
            if name in arrays:
                require_array(arrays[name], dtype, shape)
        require_array(arrays["id_entries"], "int64", (ids,), AMBIGUOUS, entries)
        seen = Estimates(
            arrays.pop("seen"), arrays.pop("cate_se", None), arrays.pop("shapes", None)
        )
        prior = Estimates(arrays.pop("prior"), shapes=seen.shapes) if "prior" in arrays else None
        return cls(seen=seen, prior=prior, **arrays)

    def answers(
        self, entries: Integers, owners: Integers, found: Mask, unseen: Estimates | None
    ) -> tuple[Estimates, Estimates, Floats]:
        """The estimates, those as unseen, and the own effects, of rows of which some were found.

        `owners` are places in `own_effects`, and `unseen` answers the other rows, if any.
        """
        own = np.full(len(found), np.nan)
        if self.prior is not None:
            own[found] = self.own_effects[owners]
        seen = self.seen.take(entries)
        prior = seen if self.prior is None else self.prior.take(entries)
        if unseen is None:
            return seen, prior, own
        return seen.among(unseen, found), prior.among(unseen, found), own

    def find_rows(self, values: Floats) -> tuple[Mask, Integers]:
        """Which encoded rows were seen in training, and the entries of those."""
        return _search(self.keys, fingerprint_rows(values))

    def find_id(self, patient_id: Any) -> tuple[int, int] | None:
        """The id's entry, and its place in `own_effects`."""
        if not len(self.id_keys):
            raise DataError("no_ids", "id", "This model was trained without patient ids.")
        key = fingerprint_ids([as_label(patient_id)], self.id_salt.tobytes())
        found, places = _search(self.id_keys, key)
        if not found[0]:
            return None
        if (entry := int(self.id_entries[places[0]])) == AMBIGUOUS:
            message = "This patient has several rows with different covariates; send the record."
            raise DataError("ambiguous_id", "id", message)
        return entry, len(self.keys) + int(places[0])


def _search(sorted_keys: Integers, keys: Integers) -> tuple[Mask, Integers]:
    places = sorted_keys.searchsorted(keys)
    found = sorted_keys.take(places, mode="clip") == keys
    return found, places[found]
