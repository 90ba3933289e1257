"""The base class of tokenizers that another library runs, and the limits of converting them."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tokwb.formats.huggingface.settings import FolderSettings
from tokwb.kernel._encoder import CompiledEncode
from tokwb.runtime.threads import thread_count
from tokwb.text.normalizing import check_text
from tokwb.text.notation import show
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import SCORE_GRID, Kind, Vocabulary, is_utf8, sums_exactly

SPACE_MARK = "\u2581"
NO_BYTE_FALLBACK = "no byte fallback, so that rare characters become unknown"
BYTE_OF_TOKEN = {f"<0x{value:02X}>": bytes([value]) for value in range(256)}

EncodeMany = Callable[[list[str]], list[list[int]]]


class Mismatch(NamedTuple):
    """A text whose ids differ before and after a conversion."""

    text: str
    before: list[int]
    after: list[int]
    reads_special: bool = False
    """Whether special tokens were read out of the text."""


class Limit(NamedTuple):
    """Something that a conversion is known not to carry over, and the mismatches it excuses."""

    statement: str
    explains: Callable[[Mismatch], bool] = lambda mismatch: False
    is_loss: bool = False
    """Whether it is worth a warning where no list of limits is shown."""


SPACE_MARK_LIMIT = Limit(
    "A literal U+2581 is a space in sentencepiece's notation and a character in tokwb's, "
    "so the ids of text that holds one differ.",
    lambda mismatch: SPACE_MARK in mismatch.text,
)


@dataclass(frozen=True)
class Description:
    """A foreign model in our terms."""

    vocabulary: Vocabulary
    """The closest that we can represent. It need not pass `validate`."""
    obstacles: tuple[str, ...]
    """The features that our segmenters lack. With none, `vocabulary` is the model."""
    limits: tuple[Limit, ...] = ()
    remarks: tuple[Limit, ...] = ()
    """Where its ids are not `AutoTokenizer`'s. `inspect` says so, as does writing a folder."""


def rounding_limits(vocabulary: Vocabulary) -> list[Limit]:
    """Sums of our own scores are exact. Other scores add up differently in each library."""
    scores = vocabulary.scores
    if sums_exactly(scores):
        return []

    def is_near_tie(mismatch: Mismatch) -> bool:
        before, after = (sum(scores[id_] for id_ in ids) for ids in mismatch[1:3])
        return math.isclose(before, after, rel_tol=1e-6)

    statement = (
        f"The scores are not multiples of 1/{SCORE_GRID}, so each library rounds their sums in its "
        "own way, and the ids may differ where two splits score almost alike."
    )
    return [Limit(statement, is_near_tie)]


def unicode_limits(vocabulary: Vocabulary) -> list[Limit]:
    if not vocabulary.rules.normalizes and not vocabulary.rules.pattern:
        return []
    statement = (
        "Each library has its own Unicode tables, so ids may differ on characters that Unicode "
        "added lately."
    )
    return [Limit(statement)]


def lookup_limits(tokens: list[str]) -> list[Limit]:
    """For tokens that `tokenizers` finds in text however it is set up."""
    if not tokens:
        return []
    statement = f"tokenizers may read text that spells a token such as {tokens[0]} as that token."
    return [Limit(statement, lambda mismatch: any(token in mismatch.text for token in tokens))]


def lacking_characters(tokens: list[str], vocabulary: Vocabulary) -> list[str]:
    """The tokens that cannot be spelled with a piece for each character."""
    known = vocabulary.ids_of_kind(Kind.TEXT)
    return [token for token in tokens if any(char.encode() not in known for char in token)]


def characters_without_pieces(vocabulary: Vocabulary) -> list[str]:
    """Name a character found only inside longer pieces, which each library treats its own way."""
    added, ids = set(vocabulary.added), vocabulary.ids_of_kind(Kind.TEXT)
    texts = {piece.decode(errors="ignore") for piece, id_ in ids.items() if id_ not in added}
    loose = sorted(set("".join(texts)) - texts)
    return [f"a character that has no piece of its own, '{show(c.encode())}'" for c in loose[:1]]


class ForeignTokenizer(CompiledEncode, Tokenizer):
    """Our kernels encode where they give its library's ids, and the library does all else.

    `vocabulary` only describes it, in our notation.
    """

    description: Description

    def __init__(self, name: str, files: dict[str, bytes], settings: FolderSettings) -> None:
        self._name, self.settings = name, settings
        self.files = files
        """The model as it is stored, by the name of the format. The first is what is run."""

    @cached_property
    def _vocabulary(self) -> Vocabulary:  # type: ignore[override]
        return self.description.vocabulary

    @abstractmethod
    def _by_library(self, text: str, prefix_space: bool = True) -> list[int]:
        """The library's ids for `_encode_plain`."""

    @abstractmethod
    def _encode_many(self, texts: list[str], threads: int) -> list[list[int]]:
        """The library's ids for texts that have been checked."""

    @abstractmethod
    def _decode_plain(self, ids: list[int]) -> str:
        """The library's text for ids that have been checked."""

    def _encode_plain(self, text: str, prefix_space: bool) -> list[int]:
        if prefix_space and (encoders := self._encoders_for([text], False)):
            self._ready_encoders = encoders.idle
            return encoders.encode(text)
        return self._by_library(text, prefix_space)

    def _encode_batch(self, texts: list[str], threads: int | None) -> list[list[int]]:
        return reference_ids(self, texts, threads)

    def decode(
        self, ids: Iterable[int], *, skip_special: bool = False, prefix_space: bool = True
    ) -> str:
        parts: list[str] = []
        stretch: list[int] = []
        for id_ in map(self._checked_id, ids):
            if id_ in self._dividers:
                parts.append(self._decode_stretch(stretch, prefix_space))
                parts.append("" if skip_special else self.piece(id_))
                stretch, prefix_space = [], self._space_follows_special
            elif not (skip_special and self.vocabulary.kinds[id_] is Kind.SPECIAL):
                stretch.append(id_)
        return "".join(parts) + self._decode_stretch(stretch, prefix_space)

    def _decode_stretch(self, ids: list[int], prefix_space: bool) -> str:
        if prefix_space or not ids:
            return self._decode_plain(ids) if ids else ""
        # A library takes a space off the start of a text only, so let another token start it.
        lead = self._leading_token
        return self._decode_plain(lead + ids)[len(self._decode_plain(lead)) :]

    @cached_property
    def _leading_token(self) -> list[int]:
        """Any one token that is visible text."""
        visible = (id_ for piece, id_ in self._text_ids.items() if piece.strip() and is_utf8(piece))
        return list(islice(visible, 1))


def reference_ids(tokenizer: Tokenizer, texts: list[str], threads: int | None) -> list[list[int]]:
    """`encode_batch`, for checks: a foreign model's ids always come from its library."""
    if not isinstance(tokenizer, ForeignTokenizer):
        return tokenizer.encode_batch(texts, threads=threads)
    for number, text in enumerate(texts):
        check_text(text, f"text {number}")
    return tokenizer._encode_many(texts, thread_count(threads))


def stored_file(tokenizer: Tokenizer, format_name: str) -> bytes | None:
    """A foreign model's own file, if it has one of that format."""
    return tokenizer.files.get(format_name) if isinstance(tokenizer, ForeignTokenizer) else None


def description_of(tokenizer: Tokenizer) -> Description:
    if isinstance(tokenizer, ForeignTokenizer):
        return tokenizer.description
    return Description(tokenizer.vocabulary, obstacles=())
