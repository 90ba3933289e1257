"""BPE over bytes, inside the words that a pattern finds."""

from collections.abc import Callable
from functools import cached_property

from tokwb.algorithms.bpe._chunks import ChunkSegmenter
from tokwb.algorithms.bpe.segmenter import segmenter_maker
from tokwb.kernel._encoder import Joins
from tokwb.text.boundaries import Class, chunk_joins, class_table, cutter_for
from tokwb.text.patterns import pattern_splitter
from tokwb.tokenizer.native import NativeTokenizer, WholeTextTokenizer
from tokwb.vocabulary import Vocabulary


class AnyPatternTokenizer(NativeTokenizer):
    """No cut is known to be safe for a user's pattern, so it runs over the whole text."""

    def __init__(self, vocabulary: Vocabulary, name: str) -> None:
        super().__init__(vocabulary, name)
        self._split = pattern_splitter(vocabulary.rules.pattern, vocabulary.rules.digits)

    def _encode_plain(self, text: str, prefix_space: bool) -> list[int]:
        return self._encode_words(self._split(self._prepared(text, prefix_space)))


class NamedPatternTokenizer(WholeTextTokenizer):
    """The encoder cuts and caches chunks, as counting does."""

    @cached_property
    def _joins(self) -> Joins:
        cutter = cutter_for(self._rules)
        return Joins(chunk_joins(cutter.step), cutter.classes())

    @cached_property
    def _new_segmenter(self) -> Callable[[], object]:
        by_word = segmenter_maker(self._vocabulary)
        split = pattern_splitter(self._rules.pattern, self._rules.digits)
        return lambda: ChunkSegmenter(by_word(), split, class_table(), Class.LETTER)
