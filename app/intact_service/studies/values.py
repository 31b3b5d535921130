"""A stored column, as a study uses it: with the job's declarations applied, or else refused."""

import re

import polars as pl

from intact_models import (
    LIMIT_SIGN,
    MAX_LEVELS,
    TRUTH_WORDS,
    as_label,
    merge_spellings,
    numbers_among,
    read_number,
)
from intact_service.datasets.columns import (
    EITHER_WAY,
    ID_NAME,
    column_type,
    first_stray,
    holds_numbers,
)
from intact_service.datasets.table import quoted
from intact_service.studies.review import Review
from intact_service.studies.spec import Declaration

DATE_NAME = re.compile(r"(?i)(^|[^a-z])(dob|dt|visit)$|(?<!up)date|datum|fecha")
DATE_RANGES = (3_000, 60_000), (19_000_101, 21_001_231)
FEW_CODES = 12


def declared_column(
    name: str, column: pl.Series, declared: Declaration, found: Review
) -> pl.Series:
    """Without its missing codes, and with one spelling for each level."""
    codes = declared.missing_codes
    numbers = numbers_among(codes)
    if column.dtype != pl.String:
        return column.set(column.cast(pl.Float64).is_in(numbers), None) if numbers else column
    if codes:
        is_code = column.str.to_lowercase().is_in([code.lower() for code in codes])
        is_code |= column.cast(pl.Float64, strict=False).is_in(numbers).fill_null(False)
        column = column.set(is_code, None)
        if declared.type is None and not column.str.contains("^0[0-9]").any():
            rest = column.cast(pl.Float64, strict=False)
            column = rest if rest.count() == column.count() else column
    if column.dtype != pl.String or declared.match_case or column.n_unique() > 10 * MAX_LEVELS:
        return column
    if merged := merge_spellings(level_counts(column)):
        if column_type(column) != "boolean":
            pairs = (
                f"{quoted(rare)} as {quoted(usual)}" for rare, usual in list(merged.items())[:5]
            )
            found.warnings.append(
                f"In {quoted(name)}, spellings that differ only in case or spacing were read as "
                f"one: {', '.join(pairs)}. Declare match_case to keep them apart."
            )
        column = column.replace(merged)
    return column


def level_counts(column: pl.Series) -> dict[str, int]:
    counts = column.drop_nulls().rename("level").value_counts().sort("level")
    return {as_label(level): count for level, count in counts.rows()}


def as_numbers(
    name: str, column: pl.Series, declared: Declaration, found: Review
) -> pl.Series | None:
    """The column as numbers, or None with the first cell that is not one named."""
    if column.dtype != pl.String:
        return column
    numbers = column.cast(pl.Float64, strict=False)
    if declared.unit or declared.at_limit or declared.type == "numeric":
        others = column.filter(numbers.is_null()).drop_nulls().unique()
        bare = others.str.strip_suffix(declared.unit or "").str.strip_chars()
        codes = numbers_among(declared.missing_codes)
        coded = [
            cell for cell, text in zip(others, bare, strict=True) if read_number(text) in codes
        ]
        if declared.at_limit:
            bare = bare.str.replace(LIMIT_SIGN, "")
        if _may_be_thousands(bare) and not (numbers % 1 > 0).any():
            message = (
                f"{quoted(name)} has a number like 1.234 beside a unit or a sign, which may be a "
                "fraction or thousands. Write the file's cells as plain numbers."
            )
            found.refuse("ambiguous_number", name, message)
            return None
        if read := dict(zip(others, map(read_number, bare), strict=True)):
            column = column.set(column.is_in(coded), None) if coded else column
            rest = column.replace_strict(read, default=None, return_dtype=pl.Float64)
            numbers = numbers.fill_null(rest.fill_nan(None))
    if (stray := first_stray(column, numbers)) is None:
        return numbers
    advice = "Mend the file, or declare its missing codes, its unit, or its type."
    if not declared.at_limit and column.str.contains(f"{LIMIT_SIGN}[-+−.,]*[0-9]").any():
        advice = (
            "Declare at_limit to read a value such as >90 or <0.5 as its limit. Do not declare "
            "those as missing, which would discard the highest or lowest values."
        )
    found.refuse("mixed_types", name, f"{quoted(name)} should hold numbers, but {stray}. {advice}")
    return None


def _may_be_thousands(text: pl.Series) -> bool:
    """Whether some have a point, and each of those could stand between thousands."""
    pointed = text.filter(text.str.contains(r"[0-9]\.[0-9]"))
    return len(pointed) > 0 and pointed.str.contains(EITHER_WAY).all()


def as_covariate(
    name: str, column: pl.Series, declared: Declaration, found: Review
) -> pl.Series | None:
    """Numbers, booleans or levels; or None, with the reason that it cannot be a covariate."""
    kind = declared.type or _undeclared_type(name, column, declared, found)
    if kind == "numeric":
        return as_numbers(name, column, declared, found)
    if kind is not None and declared.bounds:
        found.refuse("invalid_bounds", name, f"{quoted(name)} is {kind}, so it has no bounds.")
    elif kind is not None and declared.at_limit:
        message = f"{quoted(name)} is {kind}, so it cannot be read at a limit."
        found.refuse("invalid_declaration", name, message)
    elif kind == "boolean":
        words = TRUTH_WORDS | {"1": True, "0": False}
        text = as_labels(column).str.to_lowercase()
        truths = text.replace_strict(words, default=None, return_dtype=pl.Boolean)
        if truths.count() == column.count():
            return truths
        message = f"{quoted(name)} must hold only true, false, yes, no, 1 or 0 to be a boolean."
        found.refuse("mixed_types", name, message)
    elif kind == "categorical":
        levels = column.drop_nulls().n_unique()
        if levels <= MAX_LEVELS and (declared.type or 2 * levels <= max(column.count(), 40)):
            return as_labels(column)
        found.refuse(
            "too_many_levels",
            name,
            f"{quoted(name)} has {levels} different values in {column.count()} rows, like an id or "
            f"free text. Leave it out, or group it into at most {MAX_LEVELS} categories.",
        )
    return None


def as_labels(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String)
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def _undeclared_type(
    name: str, column: pl.Series, declared: Declaration, found: Review
) -> str | None:
    kind = column_type(column)
    if kind == "date" or _is_day_count(name, column):
        found.refuse(
            "date_covariate",
            name,
            f"{quoted(name)} holds dates. Leave it out, or turn it into a number such as an age.",
        )
        return None
    if kind == "numeric" and _is_identifier(name, column):
        found.refuse(
            "id_covariate",
            name,
            f"{quoted(name)} looks like an id. Make it the id column or leave it out; if it is a "
            "measurement, declare its type as 'numeric'.",
        )
        return None
    if kind != "categorical":
        return kind
    if declared.unit or declared.bounds or declared.at_limit:
        return "numeric"
    if column.cast(pl.Float64, strict=False).count() < column.count():
        return "numeric" if holds_numbers(column) else kind
    if column.n_unique() <= FEW_CODES:
        found.warnings.append(
            f"{quoted(name)} holds digits that are stored as text, such as 007, and is "
            "fitted as categories. Declare its type as 'numeric' if they are amounts."
        )
        return kind
    found.refuse(
        "type_required",
        name,
        f"{quoted(name)} holds digits that are stored as text, such as 007. Leave it out if it is "
        "an id; otherwise declare its type as 'numeric' or 'categorical'.",
    )
    return None


def holds_dates(name: str, column: pl.Series) -> bool:
    return column_type(column) == "date" or _is_day_count(name, column)


def _is_day_count(name: str, column: pl.Series) -> bool:
    """A date that was saved as a number: as a spreadsheet's count of days, or as 20240131."""
    if not (column.dtype.is_numeric() and column.count() and DATE_NAME.search(name)):
        return False
    return any(column.is_between(low, high).all() for low, high in DATE_RANGES)


def _is_identifier(name: str, column: pl.Series) -> bool:
    """Whole numbers that are named like an id, or lie too close together never to repeat."""
    if not column.dtype.is_integer():
        return False
    present = column.drop_nulls()
    if ID_NAME.search(name):
        return present.n_unique() > max(2 * FEW_CODES, len(present) // 20)
    if len(present) < 100 or not all(part.is_unique().all() for part in (present[:1000], present)):
        return False
    median_gap: int = present.sort().diff().drop_nulls().sort()[len(present) // 2]
    return len(present) >= 100 * median_gap
