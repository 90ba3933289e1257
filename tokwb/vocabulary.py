"""A vocabulary: plain data that trainers make, files store and tokenizers run."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from tokwb.errors import TokwbError, check_choice
from tokwb.limits import MAX_PIECE_BYTES, MAX_VOCAB_SIZE
from tokwb.text.notation import show
from tokwb.text.rules import TextRules

ALGORITHMS = ("unigram", "bpe", "wordpiece")
ROLES = ("bos", "eos", "pad")


class Kind(StrEnum):
    UNKNOWN = "unknown"
    SPECIAL = "special"
    BYTE = "byte"
    """One byte of a character that has no piece."""
    TEXT = "text"
    """A character or a learned piece. In a byte-level model the 256 bytes are of this kind too."""
    UNUSED = "unused"
    """Holds an id, and is never produced."""


class Merge(NamedTuple):
    """The pieces `left` and `right` join into `result`. The lowest rank goes first.

    Imported models may have several merges for one result, and merges that share a rank; of
    those, the leftmost in the text goes first.
    """

    rank: int
    left: int
    right: int
    result: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Vocabulary:
    """Ids are positions in `pieces`. No order of kinds may be assumed.

    Pieces hold real spaces. A WordPiece piece that starts a word starts with one.
    """

    algo: str
    pieces: tuple[bytes, ...]
    kinds: tuple[Kind, ...]
    scores: tuple[float, ...] = ()
    """Unigram only: a log probability for each id. It is read for `Kind.TEXT` alone."""
    merges: tuple[Merge, ...] = ()
    """BPE only, in order of rank."""
    rules: TextRules = field(default_factory=TextRules)
    roles: Mapping[str, int] = field(default_factory=dict)
    """The ids of the tokens that serve as `bos`, `eos` and `pad`."""
    origin: Mapping[str, str | int] = field(default_factory=dict, compare=False)

    def __len__(self) -> int:
        return len(self.pieces)

    def ids_of_kind(self, kind: Kind) -> dict[bytes, int]:
        """The id of each piece of one kind."""
        return self._ids_by_kind[kind].copy()

    @cached_property
    def _ids_by_kind(self) -> dict[Kind, dict[bytes, int]]:
        by_kind: dict[Kind, dict[bytes, int]] = {kind: {} for kind in Kind}
        for id_, kind in enumerate(self.kinds):
            by_kind[kind][self.pieces[id_]] = id_
        return by_kind

    @property
    def fallback(self) -> str:
        """What becomes of a character that has no piece."""
        return "unknown" if self.algo == "wordpiece" else "bytes"

    def byte_ids(self) -> list[int]:
        """The ids of the 256 single bytes, or no ids if some are missing."""
        ids = self.ids_of_kind(Kind.TEXT if self.rules.byte_level else Kind.BYTE)
        found = [ids[byte] for value in range(256) if (byte := bytes([value])) in ids]
        return found if len(found) == 256 else []


def validate(vocabulary: Vocabulary) -> None:
    """Refuse whatever our segmenters could not run. Kernels trust what passes."""
    check_choice("the algorithm", vocabulary.algo, ALGORITHMS)
    if not 0 < len(vocabulary) <= MAX_VOCAB_SIZE:
        raise TokwbError(f"it has {len(vocabulary):,} pieces; 1 to {MAX_VOCAB_SIZE:,} are allowed")
    word_rules = {"unigram": ["classes"], "bpe": ["classes", "pattern"], "wordpiece": ["bert"]}
    if vocabulary.rules.word_rule not in word_rules[vocabulary.algo]:
        raise TokwbError(f"{vocabulary.algo} cannot use the word rule {vocabulary.rules.word_rule}")
    _check_pieces(vocabulary)
    _check_fallback(vocabulary)
    _check_scores(vocabulary)
    _check_merges(vocabulary)
    for role, id_ in vocabulary.roles.items():
        check_choice("a role", role, ROLES)
        is_id = type(id_) is int and 0 <= id_ < len(vocabulary)
        if not is_id or vocabulary.kinds[id_] not in (Kind.SPECIAL, Kind.UNKNOWN):
            raise TokwbError(f"the {role} id, {id_!r}, is not that of a special token")


def _check_pieces(vocabulary: Vocabulary) -> None:
    pieces, kinds = vocabulary.pieces, vocabulary.kinds
    if len(kinds) != len(pieces):
        raise TokwbError("it does not have one kind for each piece")
    if b"" in pieces:
        raise TokwbError(f"piece {pieces.index(b'')} is empty")
    longest = max(pieces, key=len)
    if len(longest) > MAX_PIECE_BYTES:
        raise TokwbError(f"piece {pieces.index(longest)} is over {MAX_PIECE_BYTES} bytes long")
    if len(set(zip(pieces, kinds, strict=True))) < len(pieces):
        (piece, _), _ = Counter(zip(pieces, kinds, strict=True)).most_common(1)[0]
        raise TokwbError(f"it has a duplicate piece, '{show(piece)}'")
    holding_bytes = (Kind.BYTE, Kind.TEXT) if vocabulary.rules.byte_level else (Kind.BYTE,)
    for id_, piece in enumerate(pieces):
        if not piece.isascii() and kinds[id_] not in holding_bytes and not is_utf8(piece):
            raise TokwbError(f"piece {id_}, '{show(piece)}', is not UTF-8")


def is_utf8(piece: bytes) -> bool:
    return piece.decode("utf-8", "ignore").encode() == piece


def _check_fallback(vocabulary: Vocabulary) -> None:
    if any(len(piece) != 1 for piece in vocabulary.ids_of_kind(Kind.BYTE)):
        raise TokwbError("a piece of the kind 'byte' is longer than one byte")
    if vocabulary.fallback == "unknown":
        if Kind.UNKNOWN not in vocabulary.kinds:
            raise TokwbError("it has no unknown token")
    elif not vocabulary.byte_ids():
        raise TokwbError("it lacks some of the 256 byte pieces, so it would lose text")


def _check_scores(vocabulary: Vocabulary) -> None:
    if len(vocabulary.scores) != (len(vocabulary) if vocabulary.algo == "unigram" else 0):
        raise TokwbError("a unigram model, and no other, has a score for each piece")
    largest = math.ldexp(1, 128)  # what float32, and so every export, can hold
    for id_, score in enumerate(vocabulary.scores):
        if not -largest < score < largest:
            raise TokwbError(f"the score of piece {id_} is {score}, not a finite 32-bit number")


def _check_merges(vocabulary: Vocabulary) -> None:
    if vocabulary.merges and vocabulary.algo != "bpe":
        raise TokwbError("only a BPE model has merges")
    pieces, kinds, size, text = vocabulary.pieces, vocabulary.kinds, len(vocabulary), Kind.TEXT
    last_rank = 0
    for rank, left, right, result in vocabulary.merges:
        if not (0 <= left < size and 0 <= right < size and 0 <= result < size):
            raise TokwbError(f"the merge of {left} and {right} into {result} names an unknown id")
        if not last_rank <= rank < 2**31 - 1:
            raise TokwbError(f"the merge into {result} has rank {rank}: out of order or of range")
        if pieces[left] + pieces[right] != pieces[result] or not (
            kinds[left] is kinds[right] is kinds[result] is text
        ):
            raise TokwbError(f"the merge of {left} and {right} does not spell piece {result}")
        last_rank = rank
    if len({merge[1:3] for merge in vocabulary.merges}) < len(vocabulary.merges):
        raise TokwbError("it has the same merge twice")
