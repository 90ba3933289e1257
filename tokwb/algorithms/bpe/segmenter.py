"""A BPE vocabulary, made ready for the kernel."""

from collections.abc import Callable
from functools import partial

from tokwb.algorithms.bpe._segmenter import BpeSegmenter, MergeTable
from tokwb.vocabulary import Kind, Vocabulary


def segmenter_maker(vocabulary: Vocabulary) -> Callable[[], BpeSegmenter]:
    """Each call of the result gives one thread its segmenter; they share the table."""
    return partial(BpeSegmenter, merge_table(vocabulary))


def merge_table(vocabulary: Vocabulary) -> MergeTable:
    character_ids: dict[int, int] = {}
    if not vocabulary.rules.byte_level:  # which starts from bytes even where a character is a piece
        for piece, id_ in vocabulary.ids_of_kind(Kind.TEXT).items():
            if len(piece) <= 4 and len(text := piece.decode()) == 1:
                character_ids[ord(text)] = id_
    return MergeTable(vocabulary.merges, character_ids, vocabulary.byte_ids())
