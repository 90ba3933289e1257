# mypy: disable-error-code="misc,operator,untyped-decorator,valid-type"
"""Byte-level encoding a chunk at a time, so that the pattern runs only on a miss of the cache."""

from collections.abc import Callable

import cython
from cython.cimports.libc.stdint import uint8_t
from cython.cimports.tokwb.kernel._segmenter import Segmenter
from cython.cimports.tokwb.kernel.letters import is_letters
from cython.cimports.tokwb.kernel.primitives import Size, Text


@cython.final
@cython.cclass
class ChunkSegmenter(Segmenter):
    """A chunk is one or more whole words of a named pattern, as `CHUNK_STEPS` cut them."""

    by_word: Segmenter
    split: object
    classes: cython.const[uint8_t][::1]  # by code point
    letter: uint8_t

    def __init__(
        self, by_word: Segmenter, split: Callable[[str], list[str]], classes: bytes, letter: int
    ) -> None:
        self.by_word, self.split, self.classes, self.letter = by_word, split, classes, letter

    def free_scratch(self) -> None:
        super().free_scratch()
        self.by_word.free_scratch()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def segment(self, word: Text, size: Size) -> cython.int:
        self.ids.clear()
        if is_letters(word, size, cython.address(self.classes[0]), self.letter):
            return self.add_word(word, size)
        with cython.gil:
            return self.add_matches(word[:size])

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def add_matches(self, chunk: bytes) -> cython.int:
        for match in self.split(chunk.decode()):
            word: bytes = match.encode()
            self.add_word(word, len(word))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def add_word(self, word: Text, size: Size) -> cython.int:
        self.by_word.segment(word, size)
        self.ids.insert(self.ids.end(), self.by_word.ids.begin(), self.by_word.ids.end())
        return 0
