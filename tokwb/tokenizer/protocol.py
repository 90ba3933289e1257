"""What every tokenizer can do, whether our kernels run it or another library does."""

import codecs
import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any, Protocol

from tokwb.algorithms.table import algorithm_of
from tokwb.errors import TokwbError
from tokwb.runtime.files import StrPath
from tokwb.text.normalizing import check_text
from tokwb.text.notation import read_shown, show, show_apart, show_byte, spell
from tokwb.vocabulary import EMPTY_TOKEN, Kind, Vocabulary

if TYPE_CHECKING:
    from tokwb.tokenizer.encoders import Encoders, FlatIds as FlatIds

Span = tuple[int, int]


def flattened(rows: list[list[int]]) -> "FlatIds":
    """Rows of ids in the form of `encode_flat`."""
    import numpy as np

    offsets = np.fromiter(accumulate(map(len, rows), initial=0), np.int64)
    return np.fromiter(chain.from_iterable(rows), np.int32), offsets


def with_marks(flat: "FlatIds", before: list[int], after: list[int]) -> "FlatIds":
    """Put these ids around each text."""
    import numpy as np

    if not (marks := before + after):
        return flat
    ids, offsets = flat
    edges = [offsets[:-1]] * len(before) + [offsets[1:]] * len(after)
    # Marks for one place keep this order: a text's last, then the next one's first.
    ids = np.insert(ids, np.column_stack(edges).ravel(), np.tile(marks, len(offsets) - 1))
    return ids, offsets + len(marks) * np.arange(len(offsets))


class StreamDecoder(Protocol):
    """Decodes a token at a time. The parts add up to what `decode` gives for all the ids."""

    def push(self, id: int) -> str:
        """The text that this token completes, which may be none."""

    def flush(self) -> str:
        """End the stream, and give what was held back."""


class Tokenizer(ABC):
    """Turns text into ids and back. Immutable, picklable, and safe to share between threads."""

    def __init__(self, vocabulary: Vocabulary, name: str) -> None:
        self._vocabulary = vocabulary
        self._name = name

    def __repr__(self) -> str:
        return f"<Tokenizer {self.name!r}: {self.algo}, {self.vocab_size:,} pieces>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced

    @cached_property
    def _reduced(self) -> tuple[Any, ...]:
        """Kept, since a pool of processes pickles its tokenizer for each task."""
        from tokwb.formats.pickling import pickled_arguments, restore

        return restore, pickled_arguments(self)

    # What a kind of tokenizer supplies.

    @abstractmethod
    def _encode_plain(self, text: str, prefix_space: bool) -> list[int]:
        """Encode text in which nothing is a special token; refuse what `check_text` refuses."""

    @abstractmethod
    def _plain_spans(self, text: str, prefix_space: bool) -> list[Span]:
        """One span for each id of `_encode_plain`."""

    @abstractmethod
    def decode(
        self, ids: Iterable[int], *, skip_special: bool = False, prefix_space: bool = True
    ) -> str:
        """The text of `ids`. Bytes that make no character become U+FFFD."""

    def stream_decoder(
        self, *, skip_special: bool = False, prefix_space: bool = True
    ) -> StreamDecoder:
        """A decoder for ids that arrive one at a time."""
        return _TextStream(self, skip_special, prefix_space)

    def _encoders_for(self, texts: list[str], allow_special: bool) -> "Encoders | None":
        """The compiled encoders, if they take these texts whole. No texts stand for any."""
        return None

    def _encode_batch(self, texts: list[str], threads: int | None) -> list[list[int]]:
        """`_encode_plain` for texts that no compiled encoder takes whole."""
        return [self._encode_plain(text, True) for text in texts]

    # The vocabulary.

    @property
    def name(self) -> str:
        return self._name

    @property
    def vocabulary(self) -> Vocabulary:
        """For tokwb's own modules; not part of the public interface."""
        return self._vocabulary

    @property
    def algo(self) -> str:
        return self._vocabulary.algo

    @property
    def vocab_size(self) -> int:
        return len(self._vocabulary)

    @property
    def special_tokens(self) -> dict[str, int]:
        """Each special token's spelling, with its id."""
        return dict(self._special_ids)

    @property
    def bos_id(self) -> int | None:
        return self._vocabulary.roles.get("bos")

    @property
    def eos_id(self) -> int | None:
        return self._vocabulary.roles.get("eos")

    @property
    def pad_id(self) -> int | None:
        return self._vocabulary.roles.get("pad")

    def piece_bytes(self, id: int) -> bytes:
        piece = self._vocabulary.pieces[self._checked_id(id)]
        return b"" if piece == EMPTY_TOKEN and id == self._vocabulary.empty_id else piece

    def piece(self, id: int) -> str:
        """The piece as real text, such as `" fur"`. A lone byte is spelled `<0xE7>`."""
        piece = self.piece_bytes(id)
        return show_byte(piece[0]) if self._vocabulary.kinds[id] is Kind.BYTE else spell(piece)

    def shown_piece(self, id: int) -> str:
        """The piece as `segment` shows it, such as `"_fur"`."""
        piece, kind = self.piece_bytes(id), self._vocabulary.kinds[id]
        if kind is Kind.BYTE:
            return show_byte(piece[0])
        if kind is Kind.TEXT and piece in self._reserved_ids:
            return show_apart(show(piece))
        return show(piece)

    def id_of(self, piece: str) -> int | None:
        """The id of a piece as `piece` spells it, or None if there is no such piece."""
        return self._ids_by_piece.get(piece)

    def save(self, path: StrPath) -> None:
        """Write the model in the format that the name of `path` asks for."""
        from tokwb.formats.conversion import save

        save(self, path)

    # Encoding.

    def encode(
        self,
        text: str,
        *,
        bos: bool = False,
        eos: bool = False,
        prefix_space: bool = True,
        allow_special: bool = False,
    ) -> list[int]:
        """The ids of `text`. With `prefix_space=False` it continues an earlier text."""
        if not (bos or eos or allow_special):
            return self._encode_plain(text, prefix_space)
        first, last = self._marks(bos, eos)
        encode = self._encode_special if allow_special else self._encode_plain
        return [*first, *encode(text, prefix_space or bos), *last]

    def segment(
        self,
        text: str,
        *,
        bos: bool = False,
        eos: bool = False,
        prefix_space: bool = True,
        allow_special: bool = False,
    ) -> list[str]:
        """The pieces of `text` in the shown notation: `['_fur', 'ious', 'ly']`."""
        ids = self.encode(
            text, bos=bos, eos=eos, prefix_space=prefix_space, allow_special=allow_special
        )
        return [self.shown_piece(id_) for id_ in ids]

    def spans(
        self,
        text: str,
        *,
        bos: bool = False,
        eos: bool = False,
        prefix_space: bool = True,
        allow_special: bool = False,
    ) -> list[Span]:
        """Where each token of `encode` stands in `text`, as (start, end) in code points."""
        check_text(text)
        first, last = self._marks(bos, eos)
        find = self._special_spans if allow_special else self._plain_spans
        spans = find(text, prefix_space or bos)
        return [(0, 0)] * len(first) + spans + [(len(text), len(text))] * len(last)

    def encode_batch(
        self,
        texts: Iterable[str],
        *,
        bos: bool = False,
        eos: bool = False,
        allow_special: bool = False,
        threads: int | None = None,
    ) -> list[list[int]]:
        """`encode` for each text."""
        (first, last), listed = self._marks(bos, eos), self._listed(texts)
        if encoders := self._encoders_for(listed, allow_special):
            rows = encoders.encode_batch(listed, threads)
        else:
            rows = self._rows(listed, allow_special, threads)
        return [[*first, *row, *last] for row in rows] if bos or eos else rows

    def encode_flat(
        self,
        texts: Iterable[str],
        *,
        bos: bool = False,
        eos: bool = False,
        allow_special: bool = False,
        threads: int | None = None,
    ) -> "FlatIds":
        """All ids in one array, and offsets: text `i` is `ids[offsets[i]:offsets[i + 1]]`."""
        marks, listed = self._marks(bos, eos), self._listed(texts)
        if encoders := self._encoders_for(listed, allow_special):
            return with_marks(encoders.encode_flat(listed, threads), *marks)
        return with_marks(flattened(self._rows(listed, allow_special, threads)), *marks)

    def _rows(self, texts: list[str], allow_special: bool, threads: int | None) -> list[list[int]]:
        if allow_special:
            return [self._encode_special(text, True) for text in texts]
        return self._encode_batch(texts, threads)

    def _encode_block(self, block: bytes) -> "FlatIds | None":
        """`encode_flat` for valid UTF-8 with 0xFF before each text; None if it must be decoded."""
        encoders = self._encoders_for([], False)
        return encoders.encode_block(block) if encoders else None

    def decode_pieces(
        self, pieces: Iterable[str], *, skip_special: bool = False, prefix_space: bool = True
    ) -> str:
        """The text of pieces in the shown notation: the inverse of `segment`."""
        ids = [id_ for shown in pieces for id_ in self._ids_of_shown(shown)]
        return self.decode(ids, skip_special=skip_special, prefix_space=prefix_space)

    # Shared steps.

    def _encode_special(self, text: str, prefix_space: bool) -> list[int]:
        """Encode text out of which special tokens are read."""
        ids: list[int] = []
        for (start, end), special in self._stretches(text):
            space = self._space_follows_special if start else prefix_space
            ids += self._encode_plain(text[start:end], space) if special is None else [special]
        return ids

    def _special_spans(self, text: str, prefix_space: bool) -> list[Span]:
        """One span for each id of `_encode_special`."""
        spans: list[Span] = []
        for (start, end), special in self._stretches(text):
            if special is None:
                space = self._space_follows_special if start else prefix_space
                inner = self._plain_spans(text[start:end], space)
                spans += [(start + left, start + right) for left, right in inner]
            else:
                spans.append((start, end))
        return spans

    def _stretches(self, text: str) -> Iterator[tuple[Span, int | None]]:
        """Cut `text` into special tokens, each with its id, and the plain stretches between."""
        check_text(text)
        start = 0
        for match in self._special_pattern.finditer(text) if self._special_ids else ():
            yield (start, match.start()), None
            yield match.span(), self._special_ids[match[0]]
            start = match.end()
        yield (start, len(text)), None

    @property
    def _space_follows_special(self) -> bool:
        """Whether what follows a special token gets the first space, as a text of its own would."""
        return self._vocabulary.metaspace != "first"

    def _marks(self, bos: bool, eos: bool) -> tuple[list[int], list[int]]:
        return [self._role_id("bos")] if bos else [], [self._role_id("eos")] if eos else []

    def _role_id(self, role: str) -> int:
        if role not in self._vocabulary.roles:
            remedy = f"leave out `{role}=True`, or train a model with `{role}=`"
            raise TokwbError(f"{self.name} has no {role} token; {remedy}")
        return self._vocabulary.roles[role]

    def _checked_id(self, id_: int) -> int:
        try:
            if 0 <= operator.index(id_) < len(self._vocabulary.pieces):
                return operator.index(id_)
        except TypeError:
            raise TokwbError(f"the id {id_!r} is not a whole number") from None
        raise TokwbError(f"{self.name} has no id {id_}; its ids are 0 to {self.vocab_size - 1}")

    @staticmethod
    def _listed(texts: Iterable[str]) -> list[str]:
        if isinstance(texts, str):
            raise TokwbError("expected several texts, but got one string; put it in a list")
        return list(texts)

    def _ids_of_shown(self, shown: str) -> list[int]:
        piece = read_shown(shown)
        if piece in self._reserved_ids and shown == show(piece):
            return [self._reserved_ids[piece]]
        if piece in self._text_ids:
            return [self._text_ids[piece]]
        if not self._byte_ids or any(self._byte_ids[byte] < 0 for byte in piece):
            raise TokwbError(f"{self.name} has no piece '{show(piece)}'")
        return [self._byte_ids[byte] for byte in piece]

    @cached_property
    def _special_ids(self) -> dict[str, int]:
        specials = self._vocabulary.ids_of_kind(Kind.SPECIAL)
        return {piece.decode(): id_ for piece, id_ in specials.items()}

    @cached_property
    def _dividers(self) -> frozenset[int]:
        """The tokens after which a text starts anew. To WordPiece a special token is a word."""
        are_words = algorithm_of(self.algo).conventions.reserved_tokens_are_words
        return frozenset(() if are_words else self._special_ids.values())

    @cached_property
    def _special_pattern(self) -> re.Pattern[str]:
        longest_first = sorted(self._special_ids, key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first)))

    @cached_property
    def _reserved_ids(self) -> dict[bytes, int]:
        vocabulary = self._vocabulary
        return vocabulary.ids_of_kind(Kind.UNKNOWN) | vocabulary.ids_of_kind(Kind.SPECIAL)

    @cached_property
    def _text_ids(self) -> dict[bytes, int]:
        return self._vocabulary.ids_of_kind(Kind.TEXT)

    @cached_property
    def _byte_ids(self) -> list[int]:
        return self._vocabulary.byte_ids()

    @cached_property
    def _ids_by_piece(self) -> dict[str, int]:
        return {self.piece(id_): id_ for id_ in range(self.vocab_size)}


class _TextStream:
    """Decodes each token after the one before it, as a decoder may look that far back."""

    def __init__(self, tokenizer: Tokenizer, skip_special: bool, prefix_space: bool) -> None:
        self._tokenizer = tokenizer
        self._skip_special = skip_special
        self._starts_text = prefix_space
        self._shown: list[int] = []
        self._held: list[int] = []
        self._characters = codecs.getincrementaldecoder("utf-8")("replace")

    def push(self, id: int) -> str:
        tokenizer = self._tokenizer
        piece = tokenizer.piece_bytes(id)
        if id in tokenizer._dividers:
            text = self.flush()
            self._starts_text = tokenizer._space_follows_special
            return text + ("" if self._skip_special else piece.decode())
        if self._skip_special and tokenizer.vocabulary.kinds[id] is Kind.SPECIAL:
            return ""
        self._held.append(int(id))
        self._characters.decode(piece)
        inside_character = self._characters.getstate()[0]
        return "" if inside_character else self._release()

    def flush(self) -> str:
        text = self._release()
        self._starts_text, self._shown, self._held = True, [], []
        self._characters.reset()
        return text

    def _release(self) -> str:
        decode = partial(self._tokenizer.decode, prefix_space=self._starts_text)
        text = decode(self._shown + self._held)[len(decode(self._shown)) :]
        if text:  # until then the decoder may still be taking spaces off the start
            self._starts_text, self._shown, self._held = False, self._held, []
        return text
