"""A WordPiece vocabulary, made ready for the kernel."""

from collections.abc import Callable
from functools import partial

from tokwb.algorithms.wordpiece._segmenter import WordPieceSegmenter
from tokwb.kernel._trie import Trie
from tokwb.vocabulary import Kind, Vocabulary


def segmenter_maker(vocabulary: Vocabulary) -> Callable[[], WordPieceSegmenter]:
    """Each call of the result gives one thread its segmenter; they share the trie."""
    pieces = vocabulary.ids_of_kind(Kind.TEXT)
    pieces.pop(b" ", None)  # it would start a word with none of its characters
    return partial(WordPieceSegmenter, Trie(pieces), vocabulary.kinds.index(Kind.UNKNOWN))
