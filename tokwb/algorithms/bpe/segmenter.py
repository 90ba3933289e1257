"""A BPE vocabulary, made ready for the kernel: to segment, or to sample by dropout."""

import re
from collections.abc import Callable, Collection
from functools import partial
from itertools import chain

from tokwb.algorithms.bpe._segmenter import BpeSegmenter, DropoutSegmenter, MergeTable
from tokwb.kernel._scanner import JoinScanner, Scanner
from tokwb.vocabulary import Kind, Vocabulary

# Of the characters that take three bytes.
_FIRST_BYTES = [bytes([byte]) for byte in range(0xE0, 0xF0)]
_LAST_BYTES = [bytes([byte]) for byte in range(0x80, 0xC0)]


def segmenter_maker(vocabulary: Vocabulary) -> Callable[[], BpeSegmenter]:
    """Each call of the result gives one thread its segmenter; they share the table."""
    return partial(BpeSegmenter, merge_table(vocabulary))


def merge_table(vocabulary: Vocabulary) -> MergeTable:
    whole_words = vocabulary.ids_of_kind(Kind.TEXT) if vocabulary.ignore_merges else {}
    # A byte-level model starts from bytes even where a character is a piece.
    characters = {} if vocabulary.rules.byte_level else character_ids(vocabulary)
    return MergeTable(vocabulary.merges, characters, vocabulary.byte_ids(), whole_words)


def character_ids(vocabulary: Vocabulary) -> dict[int, int]:
    """By code point."""
    pieces = vocabulary.ids_of_kind(Kind.TEXT).items()
    short = ((piece.decode(), id_) for piece, id_ in pieces if len(piece) <= 4)
    return {ord(text): id_ for text, id_ in short if len(text) == 1}


def parts_scanner(pieces: Collection[bytes], segmenter: BpeSegmenter) -> Scanner | None:
    """Cuts the words of a byte-level model between characters of Asian scripts, where it is safe.

    A part must not pass for a word that is looked up whole, and that the merges would split. So the
    characters at the ends of such a word join whatever is beside them.
    """
    if not all(byte in pieces for byte in _LAST_BYTES + _FIRST_BYTES):
        return None  # a byte that is dropped lets its neighbours meet
    odd = segmenter.unbuilt_wide_words()
    before = [byte + first.encode() for first in {word[0] for word in odd} for byte in _LAST_BYTES]
    after = [last.encode() + byte for last in {word[-1] for word in odd} for byte in _FIRST_BYTES]
    return JoinScanner(chain(pieces, before, after), by_byte=True, only_wide=True)


def dropout_segmenter(vocabulary: Vocabulary, dropout: float, state: int) -> DropoutSegmenter:
    return DropoutSegmenter(merge_table(vocabulary), dropout, state)


def word_splitter(vocabulary: Vocabulary) -> Callable[[str], list[str]]:
    """Cut before each run of white space, except between two characters that some piece joins.

    Dropout must run on words: a dropped merge is tried again after each merge that is made, so in
    a whole text nearly all would be made in the end.
    """
    pieces = (piece.decode(errors="ignore") for piece in vocabulary.ids_of_kind(Kind.TEXT))
    joined = {pair for piece in pieces for pair in re.findall(r"\S\s", piece)}
    if not joined:
        return re.compile(r"\s*\S+|\s+").findall
    exceptions = "|".join(f"{re.escape(left)}(?={re.escape(right)})" for left, right in joined)
    return re.compile(rf"(?<=\S)(?=\s)(?<!{exceptions})").split
