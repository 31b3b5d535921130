"""What a study says of which outcomes are wanted, and how much."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from intact_models.answers.choice import checked_weights
from intact_models.errors import DataError

Directions = bool | Sequence[bool | None] | None


@dataclass(frozen=True)
class Preferences:
    """The tuples have an entry for each outcome."""

    higher_is_better: tuple[bool | None, ...] = (None,)
    weights: tuple[float, ...] | None = None
    worthwhile: float = 0.0

    @classmethod
    def checked(
        cls,
        outcomes: int,
        higher_is_better: Directions,
        weights: Sequence[float] | None,
        worthwhile: float,
    ) -> Self:
        if isinstance(higher_is_better, Sequence):
            directions = tuple(higher_is_better)
        else:
            directions = (higher_is_better,) * (outcomes if higher_is_better is None else 1)
        for field, given in ("higher_is_better", directions), ("weights", weights):
            if given is not None and len(given) != outcomes:
                message = f"{field} needs an entry for each of the {outcomes} outcomes."
                raise DataError("invalid_value", field, message)
        if weights is not None:
            weights = checked_weights(list(weights), None not in directions).tolist()
        if not 0 <= worthwhile < math.inf or (worthwhile and None in directions):
            message = "worthwhile must be 0 or more, and needs higher_is_better."
            raise DataError("invalid_value", "worthwhile", message)
        return cls(directions, tuple(weights) if weights and outcomes > 1 else None, worthwhile)
