"""Tokenizers that our own kernels run: a vocabulary and its segmenter."""

import codecs
from array import array
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

from tokwb.algorithms.table import ALGORITHMS
from tokwb.kernel._decoder import Decoder
from tokwb.kernel._encoder import CompiledEncode
from tokwb.kernel._scanner import JoinScanner, Scanner
from tokwb.kernel._word_encoder import Stage, WordEncoder
from tokwb.text.normalizing import check_text, clusters, normalize
from tokwb.tokenizer.encoders import Encoders
from tokwb.tokenizer.protocol import Span, StreamDecoder, Tokenizer
from tokwb.vocabulary import Kind, Vocabulary, is_phrase

LEAST_PHRASES = 20
"""Fewer pieces that span words take away too few cuts to be worth a second stage."""


def segment_words(segmenter: Any, words: list[bytes]) -> list[int]:
    """The ids of words that are cut already, with no encoder to scan or cache them."""
    ids, _ = segmenter.segment_each(b"".join(words), array("I", accumulate(map(len, words))))
    return array("i", ids).tolist()


class NativeTokenizer(Tokenizer):
    """What all our tokenizers share. Subclasses differ in how text reaches the encoder."""

    def __init__(self, vocabulary: Vocabulary, name: str) -> None:
        super().__init__(vocabulary, name)
        self._rules = vocabulary.rules

    def decode(
        self, ids: Iterable[int], *, skip_special: bool = False, prefix_space: bool = True
    ) -> str:
        ids = ids if type(ids) is list else list(ids)
        try:
            return self._decoder.decode(ids, skip_special, prefix_space)
        except (IndexError, OverflowError, TypeError):
            for id_ in ids:
                self._checked_id(id_)
            raise

    def stream_decoder(
        self, *, skip_special: bool = False, prefix_space: bool = True
    ) -> StreamDecoder:
        return _ByteStream(self, skip_special, prefix_space)

    def _plain_spans(self, text: str, prefix_space: bool) -> list[Span]:
        ids = self._encode_plain(text, prefix_space)
        # The pieces spell the normalised text, so give each of its bytes the span that it is from.
        byte_spans = [(0, 0)] if text and prefix_space and self._rules.first_space else []
        dropped = bytes(self._vocabulary.dropped_bytes)
        for cluster, start, end in clusters(text, self._rules):
            byte_spans += [(start, end)] * len(cluster.encode().translate(None, dropped))
        cuts = accumulate((len(self._vocabulary.pieces[id_]) for id_ in ids), initial=0)
        return [(byte_spans[first][0], byte_spans[last - 1][1]) for first, last in pairwise(cuts)]

    def _normalized(self, text: str) -> str:
        check_text(text)
        return normalize(text, self._rules)

    def _prepared(self, text: str, prefix_space: bool) -> str:
        text = self._normalized(text)
        return " " + text if text and prefix_space and self._rules.first_space else text

    @cached_property
    def _encoders(self) -> Encoders:
        normalizer = partial(normalize, rules=self._rules) if self._rules.normalizes else None
        return Encoders(self._new_stage, self.vocab_size, self._rules.first_space, normalizer)

    @cached_property
    def _new_stage(self) -> Callable[[], Stage]:
        if two_stages := self._two_stage_maker():
            return two_stages
        scanner, new_segmenter, pieces = self._scanner, self._new_segmenter, self._vocabulary.pieces
        parts = None
        if self._rules.pattern:
            from tokwb.algorithms.bpe.segmenter import parts_scanner

            parts = parts_scanner(self._text_ids, new_segmenter())
        return lambda: WordEncoder(scanner, new_segmenter(), pieces, parts)

    def _two_stage_maker(self) -> Callable[[], Stage] | None:
        word_stage = ALGORITHMS[self.algo].word_stage
        if self._rules.cuts_text or not word_stage:
            return None
        phrases = [id_ for piece, id_ in self._text_ids.items() if is_phrase(piece)]
        if len(phrases) < LEAST_PHRASES:
            return None
        from tokwb.algorithms.shared.phrases import two_stage_maker

        first = word_stage(self._vocabulary, phrases[0])
        return first and two_stage_maker(self._vocabulary, first, self._new_segmenter)

    @cached_property
    def _new_segmenter(self) -> Callable[[], Any]:
        return ALGORITHMS[self.algo].segmenter_maker(self._vocabulary)

    @cached_property
    def _scanner(self) -> Scanner:
        if not self._rules.cuts_text:
            return JoinScanner(self._text_ids, self._rules.byte_level)
        from tokwb.text.scanning import cutter_for

        return cutter_for(self._rules).scanner

    @cached_property
    def _decoder(self) -> Decoder:
        pieces, empty = list(self._vocabulary.pieces), self._vocabulary.empty_id
        # The kernel looks for a first space in a piece's first byte, so there it needs one.
        if empty is not None and not self._rules.first_space:
            pieces[empty] = b""
        return Decoder(pieces, self._special_ids.values(), self._rules.first_space)


class WholeTextTokenizer(CompiledEncode, NativeTokenizer):
    """A tokenizer whose compiled encoder takes whole texts, and pre-tokenizes them itself."""

    def __init__(self, vocabulary: Vocabulary, name: str) -> None:
        NativeTokenizer.__init__(self, vocabulary, name)
        self._first_space = self._rules.first_space

    def _encode_plain(self, text: str, prefix_space: bool) -> list[int]:
        if not self._rules.normalizes:
            self._ready_encoders = self._encoders.idle
        return self._encoders.encode(text, prefix_space)

    def _encoders_for(self, texts: list[str], allow_special: bool) -> Encoders | None:
        return None if allow_special else self._encoders


class _ByteStream:
    """Decodes token by token, and holds back the bytes of an unfinished character."""

    def __init__(self, tokenizer: Tokenizer, skip_special: bool, prefix_space: bool) -> None:
        self._tokenizer = tokenizer
        self._skip_special = skip_special
        self._at_start = prefix_space
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")

    def push(self, id: int) -> str:
        piece, vocabulary = self._tokenizer.piece_bytes(id), self._tokenizer.vocabulary
        special = vocabulary.kinds[id] is Kind.SPECIAL
        if special and self._skip_special:
            piece = b""
        elif not special and self._at_start and vocabulary.rules.first_space:
            piece = piece.removeprefix(b" ")
        self._at_start = special and self._tokenizer._space_follows_special
        return self._utf8.decode(piece)

    def flush(self) -> str:
        return self._utf8.decode(b"", final=True)
