"""Why a word splits as it does: the record that each algorithm's `explaining.py` fills in.

A model sees the word only after its normaliser and its pre-tokenizer, which may be another
library's. The pieces that `encode` gives spell what it saw, so every explanation starts from those.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from tokwb.vocabulary import Vocabulary


class Explained(Protocol):
    """What an algorithm may ask of the tokenizer that it explains. Every `Tokenizer` is one."""

    @property
    def name(self) -> str: ...
    @property
    def vocabulary(self) -> Vocabulary: ...
    def encode(self, text: str, *, prefix_space: bool = True) -> list[int]: ...
    def spans(self, text: str) -> list[tuple[int, int]]: ...
    def shown_piece(self, id: int) -> str: ...


def shown_pieces(tokenizer: Explained, ids: Iterable[int]) -> tuple[str, ...]:
    return tuple(map(tokenizer.shown_piece, ids))


@dataclass(frozen=True, kw_only=True)
class MergeStep:
    rank: int
    """From 0. Of the merges that are possible, the lowest goes first."""
    left: str
    right: str
    position: int
    """Where the joined piece is in `pieces`."""
    pieces: tuple[str, ...]
    """The whole word after this merge."""


@dataclass(frozen=True, kw_only=True)
class Split:
    pieces: tuple[str, ...]
    score: float
    """The sum of its pieces' log probabilities."""
    probability: float
    """Among all splits of the word."""


@dataclass(frozen=True, kw_only=True)
class LongestMatch:
    rest: str
    """What was left of the word."""
    piece: str
    """The longest piece that `rest` starts with, or the unknown token."""
    shorter: tuple[str, ...]
    """The other pieces that `rest` starts with, the longest first."""


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """Pieces are in the shown notation. The fields of the other algorithms are empty."""

    text: str
    model: str
    algo: str
    pieces: tuple[str, ...]
    ids: tuple[int, ...]
    symbols: tuple[str, ...] = ()
    """BPE and unigram: the characters, or bytes, that the model starts from."""
    merges: tuple[MergeStep, ...] = ()
    """BPE, in the order applied."""
    splits: tuple[Split, ...] = ()
    """Unigram, the best first."""
    boundaries: tuple[float, ...] = ()
    """Unigram: the probability of a boundary after each symbol but the last."""
    matches: tuple[LongestMatch, ...] = ()
    """WordPiece, one for each token."""
