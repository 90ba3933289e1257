"""What a report shows beside the figures."""

from dataclasses import dataclass

from tokwb.analysis.running_text import Integers
from tokwb.tokenizer.protocol import Tokenizer

_EXCERPTS = 40
_EXCERPT_CHARACTERS = 140
_EXCERPT_CHARACTERS_WITHOUT_SPACES = 40


@dataclass(frozen=True, kw_only=True)
class Exhibits:
    tokenizers: dict[str, Tokenizer]
    piece_counts: dict[str, Integers]
    """For each model, how often each id occurs in the first file."""
    excerpts: dict[str, list[str]]
    """For each file, short passages to choose from."""
    lm_order: int


def excerpts(documents: list[str], *, has_words: bool) -> list[str]:
    """The openings of evenly spaced documents."""
    documents = documents[:: 1 + len(documents) // _EXCERPTS]
    limit = _EXCERPT_CHARACTERS if has_words else _EXCERPT_CHARACTERS_WITHOUT_SPACES
    return [_opening(document, limit) for document in documents]


def _opening(document: str, limit: int) -> str:
    if len(document) <= limit:
        return document
    last_space = document.rfind(" ", limit // 2, limit + 1)
    return document[: last_space if last_space > 0 else limit]
