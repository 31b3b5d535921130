"""Markdown for a card's detail, in which names from a study stay text."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#$@]|:(?=//)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )", re.I)
"""What could start Markdown, HTML or an automatic link."""


class CardText(NamedTuple):
    summaries: list[str]
    """Plain text, the fullest first."""
    blocks: list[str]
    notices: list[tuple[str, str]]
    """A title and a message for each warning, in plain text."""


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(map(text, row))} |" for row in (header, *rows))
    return "\n".join([head, "|---" * len(header) + "|", *body])


def text(words: str) -> str:
    """Markdown that shows as this text, on one line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(words.split()))
