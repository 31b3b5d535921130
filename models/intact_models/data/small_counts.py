"""Counts so small that they could single a patient out."""

from collections.abc import Sequence

MIN_COUNT = 5


def is_small(count: float) -> bool:
    return 0 < count < MIN_COUNT


def discreet(count: int) -> str:
    """A count for a warning, which is stored and so must tell no more than the report."""
    return f"fewer than {MIN_COUNT}" if is_small(count) else f"{count:,}"


def safe_steps(counts: Sequence[int]) -> list[bool]:
    """Which of a running count's values can be shown, so that no step between them is small."""
    safe, last = list[bool](), 0
    for count in counts:
        safe.append(not is_small(count - last) and not is_small(counts[-1] - count))
        last = count if safe[-1] else last
    return safe
