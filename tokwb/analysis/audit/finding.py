"""What an audit reports."""

from collections.abc import Iterable
from dataclasses import dataclass

from tokwb.tokenizer.protocol import Tokenizer


@dataclass(frozen=True, kw_only=True)
class Finding:
    kind: str
    count: int
    """How many cases there are. It is 0 for a finding that describes, and finds no fault."""
    summary: str
    examples: tuple[str, ...]
    """The worst first."""


def pieces_of(tokenizer: Tokenizer, ids: Iterable[int]) -> str:
    return " ".join(map(tokenizer.shown_piece, ids))
