"""Tokenizers that may cut words in Python: byte-level BPE by any pattern, and WordPiece."""

from collections.abc import Iterable
from functools import cached_property

from tokwb.kernel._decoder import Decoder
from tokwb.kernel._encoder import Encoder
from tokwb.text.bert_words import bert_words, continues_a_word, word_places
from tokwb.text.normalizing import clusters
from tokwb.text.patterns import pattern_splitter
from tokwb.text.scanning import UNCUT
from tokwb.tokenizer.native import NativeTokenizer, WholeTextTokenizer, segment_words
from tokwb.tokenizer.protocol import Span, Tokenizer
from tokwb.vocabulary import Kind, Vocabulary


class AnyPatternTokenizer(NativeTokenizer):
    """Byte-level BPE with a pattern that has no compiled scanner, and that `regex` runs."""

    _scanner = UNCUT

    def __init__(self, vocabulary: Vocabulary, name: str) -> None:
        super().__init__(vocabulary, name)
        self._split = pattern_splitter(vocabulary.rules.pattern, vocabulary.rules.digits)

    def _encode_plain(self, text: str, prefix_space: bool) -> list[int]:
        words = self._split(self._prepared(text, prefix_space))
        return self._encoders.run(Encoder.encode_joined, words)


def _words(text: str, prefix_space: bool) -> list[str]:
    words = bert_words(text)
    if not prefix_space and continues_a_word(text):
        words[0] = words[0].removeprefix(" ")
    return words


class WordPieceTokenizer(WholeTextTokenizer):
    """The longest pieces that fit, inside the words of BERT's rule. It loses text."""

    def _encode_plain(self, text: str, prefix_space: bool) -> list[int]:
        if prefix_space:
            return super()._encode_plain(text, True)
        return self._encode_words(_words(self._normalized(text), False))

    def _encode_words(self, words: list[str]) -> list[int]:
        """Segment words as they are. An encoder would put a space before each."""
        return segment_words(self._new_segmenter(), list(map(str.encode, words)))

    def _plain_spans(self, text: str, prefix_space: bool) -> list[Span]:
        origins = [(at, end) for part, at, end in clusters(text, self._rules) for _ in part]
        normalized = self._normalized(text)
        words = _words(normalized, prefix_space)
        spans: list[Span] = []
        for word, places in zip(words, word_places(normalized), strict=True):
            for id_ in self._encode_words([word]):
                piece, is_text = self.piece_bytes(id_), self._vocabulary.kinds[id_] is Kind.TEXT
                size = len(piece.decode().removeprefix(" ")) if is_text else len(places)
                start, end = origins[places[0]][0], origins[places[size - 1]][1]
                space_is_free = start > (spans[-1][1] if spans else 0)
                if piece.startswith(b" ") and space_is_free and text[start - 1].isspace():
                    start -= 1
                spans.append((start, end))
                places = places[size:]
        return spans

    def decode(
        self, ids: Iterable[int], *, skip_special: bool = False, prefix_space: bool = True
    ) -> str:
        if skip_special:
            kinds = self._vocabulary.kinds
            ids = [id_ for id_ in map(self._checked_id, ids) if kinds[id_] is not Kind.SPECIAL]
        return super().decode(ids, prefix_space=prefix_space)

    stream_decoder = Tokenizer.stream_decoder  # its text is not the bytes of its pieces

    @cached_property
    def _decoder(self) -> Decoder:
        """As in BERT's decoder, a reserved token is a word, and no space comes before `.,!?`."""
        spellings = [
            piece[piece.startswith((b" .", b" ,", b" !", b" ?")) :]
            if kind is Kind.TEXT
            else b" " + piece
            for piece, kind in zip(self._vocabulary.pieces, self._vocabulary.kinds, strict=True)
        ]
        return Decoder(spellings, (), True)
