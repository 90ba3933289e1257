"""A BPE vocabulary, made ready for dropout."""

import re
from collections.abc import Callable

from tokwb.algorithms.bpe._segmenter import DropoutSegmenter
from tokwb.algorithms.bpe.segmenter import merge_table
from tokwb.vocabulary import Kind, Vocabulary


def dropout_segmenter(vocabulary: Vocabulary, dropout: float, state: int) -> DropoutSegmenter:
    return DropoutSegmenter(merge_table(vocabulary), dropout, state)


def word_splitter(vocabulary: Vocabulary) -> Callable[[str], list[str]]:
    """Cut before each run of white space, except between two characters that some piece joins.

    Dropout must run on words: a dropped merge is tried again after each merge that is made, so in
    a whole text nearly all would be made in the end.
    """
    pieces = map(bytes.decode, vocabulary.ids_of_kind(Kind.TEXT))
    joined = {pair for piece in pieces for pair in re.findall(r"\S\s", piece)}
    if not joined:
        return re.compile(r"\s*\S+|\s+").findall
    exceptions = "|".join(f"{re.escape(left)}(?={re.escape(right)})" for left, right in joined)
    return re.compile(rf"(?<=\S)(?=\s)(?<!{exceptions})").split
