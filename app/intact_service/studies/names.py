"""The columns that a job names: loading them, and finding the names that are wrong."""

import difflib
from collections import Counter
from collections.abc import Collection

from intact_models import normalise
from intact_service.datasets import store
from intact_service.datasets.table import Columns, quoted
from intact_service.storage.database import Database
from intact_service.studies.hidden_censoring import status_candidates
from intact_service.studies.review import Review
from intact_service.studies.spec import OUTCOME_FIELDS, JobSpec

MAX_SUGGESTIONS = 50


def load_table(db: Database, dataset_id: str, spec: JobSpec) -> Columns:
    """The part of a stored data set that a job reads."""
    names = needed_columns(spec, store.column_names(db, dataset_id))
    return store.load_columns(db, dataset_id, names)


def needed_columns(spec: JobSpec, available: Collection[str]) -> set[str]:
    """Those that the job names, the nearest to any that it misspells, and any likely status."""
    named = dict.fromkeys([*(name for _, name in spec.roles()), *spec.columns])
    unknown = [name for name in named if name not in available][:MAX_SUGGESTIONS]
    nearest = {near for name in unknown if (near := _nearest(name, available))}
    statuses = (status_candidates(one, available) for one in spec.by_outcome())
    return nearest.union(*statuses, named.keys() & available)


def check_names(spec: JobSpec, table: Columns, found: Review) -> set[str]:
    """Each column must exist, in roles that can go together. Gives those that do not."""
    roles, misplaced = spec.roles(), set[str]()
    for role, name in dict.fromkeys([*roles, *(("columns", name) for name in spec.columns)]):
        if name not in table and name not in misplaced:
            nearest = _nearest(name, table) if len(misplaced) < MAX_SUGGESTIONS else None
            hint = f" Did you mean {quoted(nearest, 200)}?" if nearest else ""
            found.refuse(
                "unknown_column", role, f"The data has no column {quoted(name, 200)}.{hint}"
            )
            misplaced.add(name)
    for (role, name), count in Counter(roles).items():
        if count > 1 and role in OUTCOME_FIELDS:
            message = f"{quoted(name)} is the {role} of two outcomes. Each needs its own column."
            found.refuse("repeated_column", "outcomes", message)
        elif count > 1:
            found.refuse("repeated_column", role, f"{quoted(name)} is listed twice in {role}.")
    alone = "id_column", "status_column", "outcome", "treatment"
    sole = {name: role for role in alone for own, name in roles if own == role}
    for other, name in roles:
        role = sole.get(name, other)
        if role != other and (role, other) != ("id_column", "cluster_column"):
            message = f"{quoted(name)} is the {role}, so it cannot also be in {other}."
            found.refuse("conflicting_roles", other, message)
            misplaced.add(name)
    weighing = {name for role, name in roles if role in ("weight_column", "propensity")}
    if spec.cluster_column and spec.cluster_column in weighing:
        message = f"{quoted(spec.cluster_column)} names clusters, so it holds no weights."
        found.refuse("conflicting_roles", "cluster_column", message)
    return misplaced


def _nearest(name: str, available: Collection[str]) -> str | None:
    spellings = {normalise(other): other for other in available}
    matches = difflib.get_close_matches(normalise(name[:200]), spellings, n=1)
    return spellings[matches[0]] if matches else None
