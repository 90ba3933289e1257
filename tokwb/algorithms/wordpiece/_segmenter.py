# mypy: disable-error-code="attr-defined,misc,untyped-decorator,valid-type"
"""WordPiece encoding: again and again, take the longest piece that starts the rest of the word."""

import cython
from cython.cimports.libc.stdint import int32_t
from cython.cimports.tokwb.kernel._segmenter import Segmenter
from cython.cimports.tokwb.kernel._trie import Match, Trie, longest_match
from cython.cimports.tokwb.kernel.primitives import Size, Text

from tokwb import limits

WORD_LIMIT = cython.declare(Size, limits.BERT_WORD_LIMIT)


@cython.final
@cython.cclass
class WordPieceSegmenter(Segmenter):
    """A word has a space at its start at most, so only there can a starting piece fit."""

    trie: Trie
    unknown: int32_t

    def __init__(self, trie: Trie, unknown: int32_t) -> None:
        self.trie, self.unknown = trie, unknown

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def segment(self, word: Text, size: Size) -> cython.int:
        self.ids.clear()
        match: Match = Match(-1 if is_too_long(word, size) else 0, 0)
        while match.piece >= 0 and match.end < size:
            match = longest_match(self.trie.nodes.data(), word, match.end, size)
            self.ids.push_back(match.piece)
        if match.piece < 0:
            self.ids.assign(1, self.unknown)
        return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def is_too_long(word: Text, size: Size) -> cython.bint:
    characters: Size = 0
    for at in range(size):
        characters += word[at] & 0xC0 != 0x80 and word[at] != ord(" ")
    return characters > WORD_LIMIT
