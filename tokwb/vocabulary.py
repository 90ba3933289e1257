"""A vocabulary: plain data that trainers make, files store and tokenizers run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

from tokwb.text.rules import TextRules

ROLES = ("bos", "eos", "pad")
SCORE_GRID = 128
"""Our scores are multiples of 1/128, so that sums are exact and every library breaks ties alike."""
EMPTY_TOKEN = b"[empty]"
"""The unused piece that stands for a token of no text, such as Whisper's. Its library counts it."""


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
    extras: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """What other formats keep beside a vocabulary, such as a chat template. It holds no ids."""

    # Steps that only imported models have.
    ignore_merges: bool = False
    """Byte-level BPE only: a word that is a piece is that piece, whatever the merges would give."""
    added: tuple[int, ...] = ()
    """The ids of text pieces that are cut out of a text before anything else happens to it."""
    metaspace: str = ""
    """If set, a text that starts with a space gets no other. With `always`, what follows an added
    or special token is such a text too; with `first` it gets no space."""
    dropped_bytes: tuple[int, ...] = ()
    """Byte-level only: the bytes that have no piece, and are left out of each word."""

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
    def empty_id(self) -> int | None:
        """The id of the token of no text, if there is one."""
        return self._ids_by_kind[Kind.UNUSED].get(EMPTY_TOKEN)

    def symbols_of(self, text: bytes) -> list[bytes]:
        """The smallest units of `text` that the model sees: characters, or bytes if byte-level."""
        if self.rules.byte_level or not is_utf8(text):
            return [bytes([byte]) for byte in text]
        return [char.encode() for char in text.decode()]

    def byte_ids(self) -> list[int]:
        """The ids of the 256 single bytes, -1 for a dropped one; none if others are missing."""
        ids = dict.fromkeys((bytes([value]) for value in self.dropped_bytes), -1)
        ids |= self._ids_by_kind[Kind.TEXT if self.rules.byte_level else Kind.BYTE]
        found = [ids[byte] for value in range(256) if (byte := bytes([value])) in ids]
        return found if len(found) == 256 else []

    def appended(
        self, pieces: Sequence[bytes], scores: Sequence[float] = (), kind: Kind = Kind.TEXT
    ) -> Self:
        """A copy with these pieces after the last id."""
        kinds, scores = self.kinds + (kind,) * len(pieces), (*self.scores, *scores)
        return replace(self, pieces=(*self.pieces, *pieces), kinds=kinds, scores=scores)

    def keeping(self, ids: Iterable[int]) -> Self:
        """Only these pieces, in this order, and the merges among them. Scores and ranks stay."""
        new_ids = {old: new for new, old in enumerate(ids)}
        return replace(
            self,
            pieces=tuple(self.pieces[id_] for id_ in new_ids),
            kinds=tuple(self.kinds[id_] for id_ in new_ids),
            scores=tuple(self.scores[id_] for id_ in new_ids) if self.scores else (),
            merges=tuple(
                Merge(rank, new_ids[left], new_ids[right], new_ids[result])
                for rank, left, right, result in self.merges
                if left in new_ids and right in new_ids and result in new_ids
            ),
            added=tuple(new_ids[id_] for id_ in self.added),
            roles={role: new_ids[id_] for role, id_ in self.roles.items()},
        )


def sums_exactly(scores: Iterable[float]) -> bool:
    """Whether the scores lie on our grid."""
    return all((score * SCORE_GRID).is_integer() for score in scores)


def is_utf8(piece: bytes) -> bool:
    return piece.decode("utf-8", "ignore").encode() == piece


def is_phrase(piece: bytes) -> bool:
    """Whether the piece spans two words."""
    return len(piece.split()) > 1
